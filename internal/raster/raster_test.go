package raster

import (
	"image"
	"image/color"
	"image/draw"
	"math"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

func TestEveryKindOfImageGivesItsLuma(t *testing.T) {
	orange := color.RGBA{200, 120, 40, 255}
	const luma = (0.299*200 + 0.587*120 + 0.114*40) / 255
	r := image.Rect(3, 5, 40, 9)
	for _, img := range []draw.Image{image.NewGray(r), image.NewGray16(r), image.NewRGBA(r), image.NewNRGBA64(r)} {
		img.Set(39, 8, orange)
		var grey matrix.Matrix
		Grey(&grey, img)
		if got := float64(grey.At(3, 36)); math.Abs(got-luma) > 0.003 || grey.At(3, 35) != 0 {
			t.Errorf("%T: the last two pixels are %v and %v, expected 0 and %v", img, grey.At(3, 35), got, luma)
		}
	}
}

func TestResizeKeepsARamp(t *testing.T) {
	ramp := func(m matrix.Matrix, y, x int) float32 {
		return (float32(y)+0.5)/float32(m.Rows) + 2*(float32(x)+0.5)/float32(m.Cols)
	}
	src := matrix.New(90, 70)
	for i := range src.Data {
		src.Data[i] = ramp(src, i/src.Cols, i%src.Cols)
	}
	for _, dst := range []matrix.Matrix{matrix.New(30, 41), matrix.New(140, 100)} {
		Resize(dst, src)
		for y := 2; y < dst.Rows-2; y++ {
			for x := 2; x < dst.Cols-2; x++ {
				if got, expected := dst.At(y, x), ramp(dst, y, x); math.Abs(float64(got-expected)) > 0.003 {
					t.Fatalf("%dx%d: (%d, %d) is %v, expected %v", dst.Cols, dst.Rows, x, y, got, expected)
				}
			}
		}
	}
}

func TestShrinkingAveragesFineStripes(t *testing.T) {
	src, dst := matrix.New(4, 120), matrix.New(1, 20)
	for i := range src.Data {
		src.Data[i] = float32(i % 2)
	}
	Resize(dst, src)
	for x, v := range dst.Data {
		if v < 0.45 || v > 0.55 {
			t.Errorf("column %d is %v, expected a half", x, v)
		}
	}
}
