// Package video delivers a video as a sequence of JPEG frames. It splits MJPEG
// itself, and has ffmpeg transcode other formats.
package video

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/sparsight/sparsight/pipeline/internal/jpeg"
)

// MaxFrameBytes is the largest size of one frame.
const MaxFrameBytes = 32 << 20

// maxSeparatorBytes is more than the boundary and headers of a multipart stream take.
// More than that between two frames, padding aside, is a frame that has lost its start.
const maxSeparatorBytes = 512

// A Frame is one JPEG image of a video. It may be damaged.
type Frame struct {
	Index  int // from 0; a gap means that frames were dropped
	Data   []byte
	IsLive bool // the stream arrives in real time
	// Idle, if not 0, makes this a tick without an image: it is the time since a pipe's last frame.
	Idle time.Duration
}

var multipartStart = regexp.MustCompile(`(?is)^\s*(--|HTTP/1|Content-).*(image/jpe?g|multipart/x-mixed-replace|content-length)`)

// IsMultipart reports whether a stream that starts with head is multipart MJPEG, as cameras serve it over HTTP.
func IsMultipart(head []byte) bool {
	text, _, hasFrame := bytes.Cut(head, []byte(jpeg.Signature))
	return multipartStart.Match(text) || hasFrame && bytes.HasPrefix(bytes.TrimSpace(text), []byte("--"))
}

// ProbeMJPEG reads just enough of a stream that starts with a JPEG image to tell
// whether more frames follow, and returns what it has read.
func ProbeMJPEG(r io.Reader) (data []byte, isSequence bool, err error) {
	const lookahead = 256 << 10 // past the first image: padding, and the second one's header
	var delimiter jpeg.Delimiter
	for end := -1; err == nil && len(data) < MaxFrameBytes && (end < 0 || len(data) < end+lookahead); {
		var n int
		data = slices.Grow(data, 64<<10)
		n, err = r.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; end < 0 {
			end = delimiter.FindEnd(data)
		}
		if end >= 0 && end < len(data) && jpeg.IsSequence(data) {
			return data, true, nil
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data, false, err
}

// SplitFrames yields each frame of an MJPEG stream as soon as its last byte
// arrives. It goes by JPEG's own markers, so it needs no multipart parser, and
// tolerates the boundaries and lengths that cameras get wrong.
func SplitFrames(r io.Reader) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, 1<<20), 2*MaxFrameBytes)
		scanner.Split(new(splitter).split)
		index := 0
		for ; scanner.Scan(); index++ {
			if !yield(Frame{Index: index, Data: bytes.Clone(scanner.Bytes())}, nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(Frame{}, err)
		} else if index == 0 {
			yield(Frame{}, errors.New("the video has no frames"))
		}
	}
}

type splitter struct {
	delimiter  jpeg.Delimiter
	strayBytes int // since the last frame, without padding
}

// split is a [bufio.SplitFunc]. An empty token stands for a frame that could not be delimited.
func (s *splitter) split(data []byte, atEOF bool) (advance int, token []byte, err error) {
	start := bytes.Index(data, []byte(jpeg.Signature))
	if start < 0 {
		advance = max(len(data)-len(jpeg.Signature), 0)
		s.countStray(data[:advance])
		return advance, nil, nil
	}
	if s.countStray(data[:start]); s.strayBytes > maxSeparatorBytes {
		s.strayBytes = 0
		return start, []byte{}, nil
	}
	frame := data[start:]
	end := s.delimiter.FindEnd(frame)
	switch {
	case end >= 0:
	case atEOF || len(frame) >= MaxFrameBytes:
		end = len(frame)
	default:
		return start, nil, nil
	}
	*s = splitter{}
	return start + end, frame[:end], nil
}

func (s *splitter) countStray(data []byte) {
	for _, b := range data {
		if jpeg.IsStray(b) {
			s.strayBytes++
		}
	}
}
