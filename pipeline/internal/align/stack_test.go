package align

import (
	"image"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/matrix"
)

// drawWaves returns a magnified crop of a smooth pattern, moved by warp, with a landmark that moves with it.
func drawWaves(frequency float64, warp similarityWarp, getNoise func() float64) Crop {
	img := image.NewGray(image.Rect(0, 0, 160, 192))
	for i := range img.Pix {
		z := (complex(float64(i%160), float64(i/160)) - warp.offset) / warp.scale
		img.Pix[i] = uint8(128 + 40*math.Sin(frequency*real(z)) + 40*math.Cos(1.3*frequency*imag(z)) + getNoise())
	}
	landmark := warp.scale*(60+80i) + warp.offset
	return Crop{Box: image.Rect(0, 0, 48, 64), Crop: features.Crop{
		Image: img, Window: img.Rect.Inset(windowMargin), Landmarks: features.Landmarks{{X: float32(real(landmark)), Y: float32(imag(landmark))}},
	}}
}

func getZero() float64 { return 0 }

func TestRegisterImageRecoversASimilarity(t *testing.T) {
	expected, still := similarityWarp{cmplx.Rect(1.03, 0.04), 3 - 5i}, drawWaves(0.1, identityWarp, getZero)
	var template matrix.Matrix
	raster.Grey(&template, still.Image)
	warp, correlation := registerImage(raster.Luma(drawWaves(0.1, expected, getZero).Image), template, still.Window)
	if cmplx.Abs(warp.scale-expected.scale) > 0.002 || cmplx.Abs(warp.offset-expected.offset) > 0.2 || !(correlation > 0.999) {
		t.Errorf("got %v at a correlation of %g, expected %v", warp, correlation, expected)
	}
	if _, correlation := registerImage(raster.Luma(still.Image), matrix.New(192, 160), still.Window); !math.IsNaN(correlation) {
		t.Errorf("a blank template has a correlation of %g", correlation)
	}
}

func TestStackAveragesRegisteredCrops(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	getNoise := func() float64 { return 8 * random.NormFloat64() }
	var stack Stack
	for i := range maxStackCount + 1 {
		if isAdded := stack.Add(drawWaves(0.1, similarityWarp{1, complex(float64(i%3), -float64(i%4))}, getNoise)); isAdded != (i < maxStackCount) {
			t.Fatalf("crop %d: Add returned %t", i, isAdded)
		}
	}
	clean, squaredError := raster.Luma(drawWaves(0.1, identityWarp, getZero).Image), 0.0
	for x := 32; x < 128; x++ {
		squaredError += math.Pow(255*float64(stack.planes[0].At(90, x))-float64(clean.GrayAt(x, 90).Y), 2) / 96
	}
	if landmark := stack.ComputeMean().Landmarks[0]; squaredError > 3*3 || math.Hypot(float64(landmark.X-60), float64(landmark.Y-80)) > 0.3 {
		t.Errorf("the noise is %.1f levels, from 8, and the landmark is at %v", math.Sqrt(squaredError), landmark)
	}
}

func TestStackRefusesOtherViewsAndLargeFaces(t *testing.T) {
	var stack Stack
	large := drawWaves(0.1, identityWarp, getZero)
	large.Box = large.Window
	if stack.Add(large) || !stack.Add(drawWaves(0.1, identityWarp, getZero)) || stack.Add(drawWaves(0.15, identityWarp, getZero)) {
		t.Errorf("the stack has %d crops, expected only the second", stack.Count())
	}
}
