package raster

import (
	"image"
	"math/rand/v2"
	"testing"
)

func TestHalveGrayRoundsTheMeanOfEachSquare(t *testing.T) {
	full := image.NewGray(image.Rect(0, 0, 30, 9))
	_, _ = rand.NewChaCha8([32]byte{}).Read(full.Pix)
	for width := 2; width <= 27; width++ {
		src := full.SubImage(image.Rect(3, 2, 3+width, 9)).(*image.Gray)
		got := HalveGray(src)
		if expected := image.Rect(0, 0, width/2, 3); got.Rect != expected {
			t.Fatalf("bounds %v, expected %v", got.Rect, expected)
		}
		for i, v := range got.Pix {
			x, y := 3+2*(i%got.Stride), 2+2*(i/got.Stride)
			sum := int(src.GrayAt(x, y).Y) + int(src.GrayAt(x+1, y).Y) + int(src.GrayAt(x, y+1).Y) + int(src.GrayAt(x+1, y+1).Y)
			if int(v) != (sum+2)/4 {
				t.Fatalf("width %d: the square at %d,%d sums to %d, and gave %d", width, x, y, sum, v)
			}
		}
	}
}
