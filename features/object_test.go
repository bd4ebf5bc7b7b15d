package features

import (
	"errors"
	"image"
	"image/color"
	"image/draw"
	"math"
	"testing"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/tokenmatch"
	"github.com/sparsight/sparsight/matrix"
)

func TestObjectPlanesAreNormalisedRGB(t *testing.T) {
	img := image.NewRGBA(image.Rect(3, 5, 40, 25))
	draw.Draw(img, img.Rect, image.NewUniform(color.RGBA{255, 0, 51, 255}), image.Point{}, draw.Src)
	for channel, plane := range convertToInput(img, 28) {
		expected := []float64{(1 - 0.485) / 0.229, -0.456 / 0.224, (0.2 - 0.406) / 0.225}[channel]
		if actual := plane.At(27, 27); math.Abs(float64(actual)-expected) > 1e-5 {
			t.Errorf("channel %d is %v, expected %v", channel, actual, expected)
		}
	}
}

func TestComputeWindowIsSquareAndInsideTheImage(t *testing.T) {
	wide := image.Rect(10, 20, 250, 140)
	for _, c := range []struct{ bounds, cells, expected image.Rectangle }{
		{wide, image.Rect(4, 4, 7, 8), image.Rect(80, 40, 160, 120)},
		{wide, image.Rect(11, 0, 12, 1), image.Rect(210, 20, 250, 60)},
		{wide, image.Rect(0, 0, 6, 12), image.Rect(10, 20, 150, 140)},
		{wide, image.Rect(1, 1, 11, 11), wide},
		{image.Rect(0, 0, 1, 1), image.Rect(3, 3, 4, 4), image.Rect(0, 0, 1, 1)},
	} {
		if actual := computeWindow(c.bounds, c.cells); actual != c.expected {
			t.Errorf("the window of cells %v in %v is %v, expected %v", c.cells, c.bounds, actual, c.expected)
		}
	}
}

func TestRotateImageTurnsClockwiseAboutTheCentre(t *testing.T) {
	img := image.NewGray(image.Rect(10, 20, 15, 25))
	img.SetGray(12, 20, color.Gray{255})
	if red, _, _, _ := rotateImage(img, 90).At(14, 22).RGBA(); red < 0xfe00 {
		t.Errorf("the right pixel is %#x, expected the white of the top pixel", red)
	}
}

func TestTokenAxesAreOrthonormal(t *testing.T) {
	gram := matrix.New(tokenmatch.TokenDims, tokenmatch.TokenDims)
	kernel.Gram(gram, getTokenProjections()[0].axes)
	if gram.AddDiagonal(-1); kernel.Norm(gram.Data) > 1e-3 {
		t.Errorf("the Gram matrix is %v from the identity", kernel.Norm(gram.Data))
	}
}

func TestObjectFeaturesReportAMissingModel(t *testing.T) {
	img := image.NewGray(image.Rect(0, 0, 8, 8))
	for _, kind := range []string{Hybrid, EmbeddingOnly} {
		set, err := New(Options{Kind: kind, Objects: true, Models: Models{Directory: t.TempDir()}})
		if err != nil {
			t.Fatal(err)
		}
		err = set.Extractors[0].Extract(t.Context(), matrix.New(1, set.Groups()[0].Width()), []Crop{{Image: img, Window: img.Rect}})
		if !errors.Is(err, hub.ErrUnavailable) {
			t.Errorf("%s: error is %v, expected %v", kind, err, hub.ErrUnavailable)
		}
	}
}
