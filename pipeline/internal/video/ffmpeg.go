package video

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os/exec"
	"strings"
	"time"

	"github.com/sparsight/sparsight/internal/usererror"
)

// ErrNoFFmpeg is the error for a video other than MJPEG when ffmpeg cannot be found.
var ErrNoFFmpeg = usererror.Hint(errors.New("this video format needs ffmpeg, which is not on PATH"),
	"install it: apt install ffmpeg, brew install ffmpeg, or winget install ffmpeg")

// signatures maps magic numbers to ffmpeg's demuxers. None of them is a playlist, which could open other files or URLs.
var signatures = []struct {
	demuxer string
	offset  int
	magic   string
}{
	{"mov", 4, "ftyp"}, {"mov", 4, "moov"}, {"mov", 4, "mdat"}, {"mov", 4, "wide"},
	{"matroska", 0, "\x1a\x45\xdf\xa3"}, {"avi", 8, "AVI "}, {"flv", 0, "FLV\x01"}, {"ogg", 0, "OggS\x00"},
	{"asf", 0, "\x30\x26\xb2\x75"}, {"mpeg", 0, "\x00\x00\x01\xba"}, {"ivf", 0, "DKIF"}, {"dhav", 0, "DHAV"},
	{"h264", 0, "\x00\x00\x00\x01\x67"}, {"h264", 0, "\x00\x00\x00\x01\x27"}, {"h264", 0, "\x00\x00\x00\x01\x09"},
	{"hevc", 0, "\x00\x00\x00\x01\x40"}, {"hevc", 0, "\x00\x00\x00\x01\x46"},
}

// A Container is a video format that ffmpeg decodes.
type Container struct {
	demuxer      string
	NeedsSeeking bool // its index follows its frames
}

// SniffContainer identifies a video from its first 512 bytes.
func SniffContainer(head []byte) (Container, bool) {
	if bytes.HasPrefix(head, []byte("YUV4MPEG2 ")) {
		return Container{demuxer: "yuv4mpegpipe"}, true
	}
	if bytes.IndexByte(head, 0) < 0 { // text may hold any of the other magic numbers
		return Container{}, false
	}
	for _, s := range signatures {
		if bytes.HasPrefix(head[min(s.offset, len(head)):], []byte(s.magic)) {
			return Container{s.demuxer, s.demuxer == "mov" && bytes.Contains(head, []byte("mdat"))}, true
		}
	}
	for offset, packetSize := range map[int]int{0: 188, 4: 192} { // a transport stream has only a sync byte per packet
		if end := offset + 2*packetSize; end < len(head) && head[offset] == 0x47 && head[offset+packetSize] == 0x47 && head[end] == 0x47 {
			return Container{demuxer: "mpegts"}, true
		}
	}
	return Container{}, false
}

// TranscodeFile yields the frames of the file at path, upright and with square pixels.
func (c Container) TranscodeFile(ctx context.Context, path string) iter.Seq2[Frame, error] {
	// The prefix keeps a name such as "-y" or "concat:a|b" from being read as an option or a URL.
	return c.transcode(ctx, nil, "-protocol_whitelist", "file", "-i", "file:"+path)
}

// TranscodeStream is [Container.TranscodeFile] for a stream.
func (c Container) TranscodeStream(ctx context.Context, r io.Reader) iter.Seq2[Frame, error] {
	if c.NeedsSeeking {
		return c.transcode(ctx, r, "-protocol_whitelist", "cache,pipe", "-read_ahead_limit", "-1", "-i", "cache:pipe:0")
	}
	return c.transcode(ctx, r, "-protocol_whitelist", "pipe", "-i", "pipe:0")
}

func (c Container) transcode(ctx context.Context, stdin io.Reader, input ...string) iter.Seq2[Frame, error] {
	args := append([]string{"-nostdin", "-loglevel", "error", "-f", c.demuxer}, input...)
	args = append(args, "-map", "0:V:0", "-fps_mode", "passthrough", "-vf", "scale=iw*sar:ih",
		"-pix_fmt", "yuvj420p", "-q:v", "2", "-huffman", "default", "-flush_packets", "1", "-f", "mjpeg", "pipe:1")
	return func(yield func(Frame, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var log logHead
		ffmpeg := exec.CommandContext(ctx, "ffmpeg", args...)
		ffmpeg.Stdin, ffmpeg.Stderr = stdin, &log
		ffmpeg.WaitDelay = time.Second // an idle stdin must not block Wait
		stdout, err := ffmpeg.StdoutPipe()
		if err == nil {
			err = ffmpeg.Start()
		}
		if errors.Is(err, exec.ErrNotFound) {
			err = ErrNoFFmpeg
		}
		if err != nil {
			yield(Frame{}, err)
			return
		}
		var splitErr error
		for frame, err := range SplitFrames(stdout) {
			if splitErr = err; err == nil && !yield(frame, nil) {
				cancel()
				_ = ffmpeg.Wait() // it was killed
				return
			}
		}
		if err := errors.Join(ffmpeg.Wait(), splitErr); ctx.Err() != nil {
			yield(Frame{}, ctx.Err())
		} else if err != nil {
			yield(Frame{}, fmt.Errorf("ffmpeg cannot decode it: %s", log.getFirstLine(err)))
		}
	}
}

// logHead is a writer that keeps only its first bytes, since a live stream logs without end.
type logHead struct{ text []byte }

func (f *logHead) Write(p []byte) (int, error) {
	f.text = append(f.text, p[:min(len(p), 512-len(f.text))]...)
	return len(p), nil
}

// getFirstLine returns the first line of the log, or of err if the log is empty.
func (f *logHead) getFirstLine(err error) string {
	line, _, _ := strings.Cut(string(f.text)+err.Error(), "\n")
	return line
}
