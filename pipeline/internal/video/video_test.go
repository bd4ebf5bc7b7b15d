package video

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	stdjpeg "image/jpeg"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/sparsight/sparsight/pipeline/internal/jpeg"
)

// encodeFrame returns a noisy frame of about 2 KB, identified by its width.
func encodeFrame(width int) []byte {
	img := image.NewGray(image.Rect(0, 0, width, 48))
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix)
	var file bytes.Buffer
	_ = stdjpeg.Encode(&file, img, nil)
	return file.Bytes()
}

// describeFrames gives each frame's width, "damaged", or the error.
func describeFrames(frames iter.Seq2[Frame, error]) string {
	var results []string
	for frame, err := range frames {
		if err != nil {
			results = append(results, err.Error())
		} else if img, err := jpeg.Decode(frame.Data); err != nil {
			results = append(results, "damaged")
		} else {
			results = append(results, fmt.Sprint(img.Bounds().Dx()))
		}
	}
	return strings.Join(results, " ")
}

func TestSplitFrames(t *testing.T) {
	a, b, c := encodeFrame(50), encodeFrame(51), encodeFrame(52)
	part := []byte("\r\n--frame\r\nContent-Type: image/jpeg\r\nContent-Length: 1\r\n\r\n")
	withThumbnail := slices.Concat(b[:2], []byte{0xff, 0xe1, byte((len(a) + 2) >> 8), byte(len(a) + 2)}, a, b[2:])
	for name, test := range map[string]struct {
		parts    [][]byte
		expected string
	}{
		"plain":               {[][]byte{a, b, c}, "50 51 52"},
		"multipart":           {[][]byte{part, a, part, b, part, c, []byte("\r\n--frame--\r\n")}, "50 51 52"},
		"padded":              {[][]byte{a, make([]byte, 4096), b}, "50 51"},
		"thumbnail":           {[][]byte{a, withThumbnail, c}, "50 51 52"},
		"no EOI":              {[][]byte{a, b[:len(b)-2], c}, "50 51 52"},
		"cut in the scan":     {[][]byte{a, b[:1000], c}, "50 damaged 52"},
		"cut in the header":   {[][]byte{a, b[:30], c, a}, "50 damaged 52 50"},
		"start lost":          {[][]byte{a, b[200:], c}, "50 damaged 52"},
		"ends within a frame": {[][]byte{a, b[:1000]}, "50 damaged"},
		"empty":               {[][]byte{part}, "the video has no frames"},
	} {
		stream := slices.Concat(test.parts...)
		for _, r := range []io.Reader{bytes.NewReader(stream), iotest.OneByteReader(bytes.NewReader(stream))} {
			if got := describeFrames(SplitFrames(r)); got != test.expected {
				t.Errorf("%s, from %T: got %q, expected %q", name, r, got, test.expected)
			}
		}
	}
}

func TestProbeDoesNotWaitForTheEndOfAStream(t *testing.T) {
	frames := slices.Concat(encodeFrame(50), encodeFrame(50))
	data, isSequence, err := ProbeMJPEG(io.MultiReader(bytes.NewReader(frames), iotest.ErrReader(errors.New("read too far"))))
	if err != nil || !isSequence || !bytes.Equal(data, frames) {
		t.Errorf("got %d bytes, %t, %v", len(data), isSequence, err)
	}
}

func TestOnlyLiveStreamsDropFrames(t *testing.T) {
	const frameCount, cameraInterval = 3000, time.Second / 30
	for name, test := range map[string]struct {
		backlog        int // frames that are available at once
		processingTime time.Duration
		drops          bool
	}{
		"live, keeping up":     {0, cameraInterval / 2, false},
		"live, too slow":       {0, 3 * cameraInterval, true},
		"live after a backlog": {200, 3 * cameraInterval, true},
		"recording":            {frameCount, 3 * cameraInterval, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			getCaptureTime := func(index int) time.Time { return start.Add(time.Duration(index-test.backlog) * cameraInterval) }
			camera := func(yield func(Frame, error) bool) {
				for i := range frameCount {
					if time.Sleep(time.Until(getCaptureTime(i))); !yield(Frame{Index: i}, nil) {
						return
					}
				}
			}
			count, last := 0, -1
			for frame, err := range DropLateFrames(t.Context(), camera) {
				if lag := time.Since(getCaptureTime(frame.Index)); err != nil || frame.Index <= last || test.drops && count > 10 && lag > 2*time.Second {
					t.Fatalf("%s: frame %d after %d, %v late: %v", name, frame.Index, last, lag, err)
				}
				count, last = count+1, frame.Index
				time.Sleep(test.processingTime)
			}
			if last != frameCount-1 || (count < frameCount) != test.drops {
				t.Errorf("%s: %d frames, up to index %d", name, count, last)
			}
		})
	}
}

func TestCancellationEndsAnIdleStream(t *testing.T) {
	reader, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := describeFrames(DropLateFrames(ctx, SplitFrames(reader))); got != context.Canceled.Error() {
		t.Errorf("got %q", got)
	}
}

func TestMissingFFmpegIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	if got := describeFrames(Container{demuxer: "avi"}.TranscodeFile(t.Context(), "a.avi")); got != ErrNoFFmpeg.Error() {
		t.Errorf("got %q", got)
	}
}

func TestTranscode(t *testing.T) {
	if _, err := exec.LookPath("ffmpeg"); err != nil {
		t.Skip(err)
	}
	t.Chdir(t.TempDir())
	encode := exec.Command("ffmpeg", "-v", "error", "-f", "mjpeg", "-i", "-", "-q", "1", "a.mp4", "-q", "1", "a.ts")
	encode.Stdin = bytes.NewReader(bytes.Repeat(encodeFrame(640), 3))
	if output, err := encode.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, name := range []string{"a.mp4", "a.ts"} {
		const oddName = "-y %03d.txt" // an option, a pattern and another format's extension
		data, err := os.ReadFile(name)
		if err = errors.Join(err, os.Rename(name, oddName)); err != nil {
			t.Fatal(err)
		}
		container, _ := SniffContainer(data[:512])
		for _, frames := range []iter.Seq2[Frame, error]{container.TranscodeFile(t.Context(), oddName), container.TranscodeStream(t.Context(), bytes.NewReader(data))} {
			if got := describeFrames(frames); got != "640 640 640" {
				t.Errorf("%s: got %q", name, got)
			}
		}
	}
	if got := describeFrames(Container{demuxer: "mov"}.TranscodeStream(t.Context(), strings.NewReader("text"))); !strings.HasPrefix(got, "ffmpeg cannot decode it: ") {
		t.Errorf("a damaged file: got %q", got)
	}
}

func FuzzSplitFrames(f *testing.F) {
	f.Add(slices.Concat(encodeFrame(1), []byte("--frame\r\n\r\n"), encodeFrame(2)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		SniffContainer(stream)
		rest := stream
		for frame, err := range SplitFrames(bytes.NewReader(stream)) {
			if err != nil {
				return // no frames
			}
			var found bool
			if _, rest, found = bytes.Cut(rest, frame.Data); !found {
				t.Fatalf("frame %d is not a later part of the stream", frame.Index)
			}
		}
	})
}
