package explain

import (
	"bytes"
	"image"
	"image/png"
	"testing"
)

func TestPNGIsLossless(t *testing.T) {
	whole := image.NewRGBA(image.Rect(0, 0, 9, 7))
	for i := range whole.Pix {
		if whole.Pix[i] = byte(i * i); i%4 == 3 {
			whole.Pix[i] = 255
		}
	}
	expected := whole.SubImage(image.Rect(2, 1, 7, 6))
	decoded, err := png.Decode(bytes.NewReader(EncodePNG(expected)))
	if err != nil || decoded.Bounds().Size() != expected.Bounds().Size() {
		t.Fatalf("got %v", err)
	}
	for i := range 25 {
		if x, y := i%5, i/5; decoded.At(x, y) != expected.At(x+2, y+1) {
			t.Fatalf("pixel (%d, %d) is %v, expected %v", x, y, decoded.At(x, y), expected.At(x+2, y+1))
		}
	}
}
