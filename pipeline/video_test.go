package pipeline_test

import (
	"errors"
	"image/jpeg"
	"io"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func TestLiveVisitsAreAnsweredOnceAndEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const visitLength = 30
		g := open(t, newPath(t), pipeline.Options{Crop: pipeline.CropNone})
		for person := range 4 {
			enroll(t, g, source.Images(label(person), synth.Face(person, 1, synth.None), synth.Face(person, 2, synth.None)))
		}
		reader, camera := io.Pipe()
		defer camera.Close()
		go func() { // it never ends the stream
			for i := range 2 * visitLength {
				_ = jpeg.Encode(camera, synth.Face(i/visitLength, 9, synth.None), nil)
				time.Sleep(time.Second / 10)
			}
			_ = jpeg.Encode(camera, synth.Face(2, 9, synth.None), nil)
		}()
		next, stop := iter.Pull2(g.ClassifyAll(t.Context(), source.Open("-", source.Options{Stdin: reader}), pipeline.Query{}))
		defer stop()
		for person := range 3 { // the last is answered when the stream pauses
			answer, err, _ := next()
			must(t, err)
			if v := answer.Video; answer.Label != label(person) || v.Track != person+1 || v.FirstFrame != person*visitLength || v.LastFrame > v.FirstFrame+10 {
				t.Errorf("person %d: got %q at %+v", person, answer.Label, v)
			}
		}
	})
}

func TestLiveStreamEndsWhenFeaturesChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := newPath(t)
		g := open(t, path, pipeline.Options{Crop: pipeline.CropNone})
		enroll(t, g, source.Images(label(0), synth.Face(0, 1, synth.None)), source.Images(label(1), synth.Face(1, 1, synth.None)))
		reader, camera := io.Pipe()
		defer camera.Close()
		go func() {
			for jpeg.Encode(camera, synth.Face(0, 1, synth.None), nil) == nil {
				time.Sleep(time.Second / 10)
			}
		}()
		defer time.Sleep(time.Second) // lets the encoder see the closed pipe
		defer reader.Close()
		next, stop := iter.Pull2(g.ClassifyAll(t.Context(), source.Open("-", source.Options{Stdin: reader}), pipeline.Query{PerFrame: true}))
		defer stop()
		readAnswers := func() (err error) { // enough frames for the stream to be classified as live
			for i := 0; i < 20 && err == nil; i++ {
				_, err, _ = next()
			}
			return err
		}
		must(t, readAnswers())
		enroll(t, g, source.Images(label(2), synth.Face(2, 1, synth.None)))
		must(t, readAnswers())

		enroll(t, open(t, path, pipeline.Options{Features: "pixels"}), source.Images(label(3), synth.Face(3, 1, synth.None)))
		if err := readAnswers(); !errors.Is(err, pipeline.ErrFeaturesChanged) {
			t.Errorf("got %v, expected ErrFeaturesChanged", err)
		}
	})
}
