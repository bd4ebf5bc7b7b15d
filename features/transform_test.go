package features

import (
	"context"
	"errors"
	"image"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/matrix"
)

// extractImages returns the transformer of a learned kind of features, and its input for the images.
func extractImages(t testing.TB, o Options, images ...image.Image) (*Transformer, matrix.Matrix) {
	group, samples := extractViews(t, o, 1, images...)
	return group.Transformer, samples
}

func mustFit(t testing.TB, f *Transformer, samples matrix.Matrix) Transform {
	transform, err := f.Fit(t.Context(), samples)
	if err != nil {
		t.Fatal(err)
	}
	return transform
}

func mustApply(t testing.TB, transform Transform, samples matrix.Matrix) matrix.Matrix {
	features, err := transform.Apply(t.Context(), samples)
	if err != nil {
		t.Fatal(err)
	}
	return features
}

func TestTransformsOfOneImage(t *testing.T) {
	blank := image.NewGray(image.Rect(0, 0, 9, 9))
	for _, kind := range []string{Eigenfaces, Pyramid} {
		t.Run(kind, func(t *testing.T) {
			f, samples := extractImages(t, Options{Kind: kind, Dims: 100}, synth.Face(1, 0, synth.None), synth.Face(2, 0, synth.None), blank)
			transform := mustFit(t, f, samples.RowRange(0, 1))
			features := mustApply(t, transform, samples)
			self, other := kernel.Dot(features.Row(0), features.Row(0)), kernel.Dot(features.Row(0), features.Row(1))
			if features.Cols != 100 || !(self > 0.99999 && other < 0.9999) {
				t.Errorf("%d features; cosine %g with itself and %g with another face", features.Cols, self, other)
			}
			ofBlank := mustApply(t, mustFit(t, f, samples.RowRange(2, 3)), samples)
			if size := kernel.Norm(features.Data) + kernel.Norm(ofBlank.Data); !(size < 4) {
				t.Errorf("a blank gives features of length %g", size)
			}

			data, _ := transform.MarshalBinary()
			loaded, err := f.Load(data)
			if err != nil || !slices.Equal(mustApply(t, loaded, samples).Data, features.Data) {
				t.Errorf("the loaded transform differs; error %v", err)
			}
			longer, _ := extractImages(t, Options{Kind: kind, Dims: 101})
			_, truncated := f.Load(data[:len(data)-1])
			if _, foreign := longer.Load(data); !errors.Is(truncated, binenc.ErrCorrupt) || !errors.Is(foreign, binenc.ErrCorrupt) {
				t.Errorf("loading truncated data: %v; of other options: %v", truncated, foreign)
			}
			if _, err := transform.Apply(t.Context(), features); err == nil || !strings.Contains(err.Error(), "have 100 values each") {
				t.Errorf("samples of the wrong length: %v", err)
			}
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			if _, err := f.Fit(ctx, samples); !errors.Is(err, context.Canceled) {
				t.Errorf("cancelled: %v", err)
			}
		})
	}
}

func TestEigenfacesAreThePrincipalAxes(t *testing.T) {
	var faces []image.Image
	for person := range 50 {
		faces = append(faces, synth.Face(person, 0, synth.None))
	}
	f, samples := extractImages(t, Options{Kind: Eigenfaces, Dims: 5}, faces...)
	got := mustFit(t, f, samples).(*eigenspace).axes
	kernel.NormalizeRows(samples)
	expected, _ := linalg.Principal(samples, 5)
	for j := range expected.Rows {
		if cosine := kernel.Dot(got.Row(j), expected.Row(j)); !(cosine*cosine > 0.999) {
			t.Errorf("axis %d has cosine %g with the singular vector", j, cosine)
		}
	}
}

// drawRing draws a ring, or a square frame, at a random position and contrast.
func drawRing(random *rand.Rand, square bool) image.Image {
	grey := matrix.New(pyramidSide, pyramidSide)
	cx, cy, level := 48+random.IntN(16), 48+random.IntN(16), 0.3+0.7*random.Float32()
	for y := range grey.Rows {
		for x := range grey.Cols {
			dx, dy := (x-cx)*(x-cx), (y-cy)*(y-cy)
			distance := dx + dy
			if square {
				distance = max(dx, dy)
			}
			if distance > 30*30 && distance < 34*34 {
				grey.Set(y, x, level)
			}
		}
	}
	return raster.Image(grey)
}

func TestPyramidTellsShapesApartWhereverTheyLie(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var images []image.Image
	for i := range 8 {
		images = append(images, drawRing(random, i%2 == 1))
	}
	f, samples := extractImages(t, Options{Kind: Pyramid}, images...)
	features := mustApply(t, mustFit(t, f, samples.RowRange(0, 2)), samples)
	for i := 2; i < features.Rows; i++ {
		own, other := kernel.Dot(features.Row(i), features.Row(i%2)), kernel.Dot(features.Row(i), features.Row(1-i%2))
		if !(own > other+0.05) {
			t.Errorf("image %d: cosine %g with its own shape and %g with the other", i, own, other)
		}
	}
}

func BenchmarkTransforms(b *testing.B) {
	var faces []image.Image
	for person := range 100 {
		faces = append(faces, synth.Face(person, 0, synth.None))
	}
	for _, kind := range []string{Eigenfaces, Pyramid} {
		f, samples := extractImages(b, Options{Kind: kind}, faces...)
		transform := mustFit(b, f, samples)
		b.Run(kind+"/fit", func(b *testing.B) {
			for b.Loop() {
				mustFit(b, f, samples)
			}
		})
		b.Run(kind+"/apply", func(b *testing.B) {
			for b.Loop() {
				mustApply(b, transform, samples.RowRange(0, 1))
			}
		})
	}
}
