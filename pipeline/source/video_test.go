package source

import (
	"bytes"
	"errors"
	"image"
	"image/jpeg"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/sparsight/sparsight/pipeline/decode"
)

func TestVideoSources(t *testing.T) {
	var encoded strings.Builder
	must(t, jpeg.Encode(&encoded, image.NewGray(image.Rect(0, 0, 8, 8)), nil))
	frame, mp4 := encoded.String(), "\x00\x00\x00\x18ftypmp42"
	const twoFrames = "=(frame 0: <nil>)(frame 1: <nil>)]"
	t.Setenv("PATH", t.TempDir())
	for content, expected := range map[string]string{
		frame + frame: twoFrames,
		strings.Repeat("--b\r\nContent-Type: image/jpeg\r\n\r\n"+frame+"\r\n", 2): twoFrames,
		frame + mp4 + frame: "=]", // a motion photo
		mp4:                 "needs ffmpeg, which is not on PATH",
	} {
		files{"a.jpg": content, "b": content}.chdirInto(t)
		for _, path := range []string{"a.jpg", "b", "-"} {
			expectContains(t, path, describeListing(t, Open(path, Options{Stdin: strings.NewReader(content)}), Unlabelled), expected)
		}
	}

	files{"a.jpg": frame + frame, "b.mp4": mp4, "c.mjpeg": frame + frame}.chdirInto(t)
	expectContains(t, "directory", describeListing(t, Dir("."), Unlabelled), "[a.jpg=("+decode.ErrVideo.Error()+") c.mjpeg"+twoFrames+" 1 skipped")
	listing, err := Open("b.mp4", Options{}).List(t.Context(), Labelled)
	must(t, err)
	if err := listing.Items[0].WithImage(t.Context(), nil); !errors.Is(err, decode.ErrVideo) {
		t.Errorf("a video read as an image: got %v", err)
	}
}

// A slowFile is a regular file whose bytes arrive at the pace of a live stream.
type slowFile struct{ fs.File }

func (f slowFile) Read(p []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return f.File.Read(p[:min(len(p), 16)])
}

func TestRedirectedFileLosesNoFrame(t *testing.T) {
	const frameCount = 100
	var frame bytes.Buffer
	must(t, jpeg.Encode(&frame, image.NewGray(image.Rect(0, 0, 8, 8)), nil))
	file, err := fstest.MapFS{"a": {Data: bytes.Repeat(frame.Bytes(), frameCount)}}.Open("a")
	must(t, err)
	synctest.Test(t, func(t *testing.T) {
		listing, err := Open("-", Options{Stdin: slowFile{file}}).List(t.Context(), Unlabelled)
		must(t, err)
		count := 0
		for _, err := range listing.Items[0].Frames(t.Context()) {
			must(t, err)
			count++
			time.Sleep(time.Second)
		}
		if count != frameCount {
			t.Errorf("got %d frames, expected %d", count, frameCount)
		}
	})
}

func TestTarIsNotTakenForVideo(t *testing.T) {
	files{"a.tar": makeImageFiles("ann/1.pgm").tar(t, "citywide/")}.chdirInto(t) // "wide" at offset 4 also starts a MOV file
	expectContains(t, "a.tar", describeListing(t, Open("a.tar", Options{}), Labelled), "[ann/1.pgm=ann]")
}
