package source

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/internal/jpeg"
	"github.com/sparsight/sparsight/pipeline/internal/video"
)

// A Frame is one JPEG image of a video, for [decode.With]. It may be damaged.
type Frame = video.Frame

// ErrNoFFmpeg is the error for a video other than MJPEG when ffmpeg is not on PATH.
var ErrNoFFmpeg = video.ErrNoFFmpeg

// A frameReader starts reading a video.
type frameReader func(context.Context) iter.Seq2[Frame, error]

// IsVideo reports whether the item is read with [Item.Frames]. Its other methods then return [decode.ErrVideo].
func (it Item) IsVideo() bool { return it.frames != nil && it.Err == nil }

// Frames yields the frames of an item that [Item.IsVideo], until an error. A pipe can
// be read only once; if it is live and the caller falls behind, frames are dropped.
// While a pipe is idle, it yields ticks whose Idle is not 0.
func (it Item) Frames(ctx context.Context) iter.Seq2[Frame, error] { return it.frames(ctx) }

// findMJPEG returns a reader of the item's frames if its name or content is MJPEG's, or else nil.
func findMJPEG(item Item, head []byte) frameReader {
	extension := strings.ToLower(path.Ext(item.Rel))
	isVideo := extension == ".mjpeg" || extension == ".mjpg" || video.IsMultipart(head)
	if !isVideo && bytes.HasPrefix(head, []byte(jpeg.Signature)) {
		if file, _, err := item.open(); err == nil {
			_, isVideo, _ = video.ProbeMJPEG(file) // an error recurs when the item is read
			file.Close()
		}
	}
	if !isVideo {
		return nil
	}
	return func(context.Context) iter.Seq2[Frame, error] {
		return func(yield func(Frame, error) bool) {
			file, _, err := item.open()
			if err != nil {
				yield(Frame{}, usererror.Cause(err))
				return
			}
			defer file.Close()
			video.SplitFrames(file)(yield)
		}
	}
}

// findVideoFile is findMJPEG for a file on disk, which may also be a container for ffmpeg.
func findVideoFile(item Item, head []byte) frameReader {
	if container, ok := video.SniffContainer(head); ok && !decode.LooksLikeImage(head) {
		return func(ctx context.Context) iter.Seq2[Frame, error] { return container.TranscodeFile(ctx, item.Name) }
	}
	return findMJPEG(item, head)
}

// findVideoStream returns a reader of a stream's frames, or else nil and a reader of the whole stream.
// It drops no frame if isRecording, or if the format cannot be live, however slowly they are transcoded.
func findVideoStream(in *bufio.Reader, head []byte, isRecording bool) (frameReader, io.Reader, error) {
	if container, ok := video.SniffContainer(head); ok && !decode.LooksLikeImage(head) {
		read := func(ctx context.Context) iter.Seq2[Frame, error] { return container.TranscodeStream(ctx, in) }
		return dropLateFramesUnless(isRecording || container.NeedsSeeking, read), nil, nil
	}
	isVideo, stream := video.IsMultipart(head), io.Reader(in)
	if bytes.HasPrefix(head, []byte(jpeg.Signature)) {
		probed, isSequence, err := video.ProbeMJPEG(in)
		if isVideo, stream = isSequence, io.MultiReader(bytes.NewReader(probed), in); err != nil {
			return nil, nil, usererror.Cause(err)
		}
	}
	if !isVideo {
		return nil, stream, nil
	}
	return dropLateFramesUnless(isRecording, func(context.Context) iter.Seq2[Frame, error] { return video.SplitFrames(stream) }), nil, nil
}

func dropLateFramesUnless(isRecording bool, read frameReader) frameReader {
	if isRecording {
		return read
	}
	return func(ctx context.Context) iter.Seq2[Frame, error] { return video.DropLateFrames(ctx, read(ctx)) }
}

// getFileSize returns -1 unless r is a file on disk, as standard input is after a redirection.
func getFileSize(r io.Reader) int64 {
	if file, ok := r.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info.Size()
		}
	}
	return -1
}
