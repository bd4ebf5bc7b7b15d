package align

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"reflect"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/internal/synth"
)

func fillImage[T draw.Image](img T, c color.Color) T {
	draw.Draw(img, img.Bounds(), image.NewUniform(c), image.Point{}, draw.Src)
	return img
}

func recodeAsJPEG(t testing.TB, img image.Image) image.Image {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, img, &jpeg.Options{Quality: 95}); err != nil {
		t.Fatal(err)
	}
	img, err := jpeg.Decode(&file)
	if err != nil {
		t.Fatal(err)
	}
	return img
}

func TestCropWholeKeepsAspectDepthAndColor(t *testing.T) {
	orange, twelveBits := color.RGBA{200, 100, 20, 255}, color.Gray16{0x0abc}
	large := image.Rect(3, 5, 603, 306)
	for name, test := range map[string]struct {
		img       image.Image
		keepColor bool
		size      image.Point
		expected  color.Color
		tolerance uint32
	}{
		"RGB":            {fillImage(image.NewRGBA(large), orange), true, image.Pt(256, 128), orange, 2 << 8},
		"JPEG":           {recodeAsJPEG(t, fillImage(image.NewRGBA(large), orange)), true, image.Pt(256, 128), orange, 2 << 8},
		"RGB to grey":    {fillImage(image.NewRGBA(large), orange), false, image.Pt(256, 128), color.GrayModel.Convert(orange), 0},
		"12-bit grey":    {fillImage(image.NewGray16(large), twelveBits), true, image.Pt(256, 128), twelveBits, 0},
		"12-bit RGB":     {fillImage(image.NewRGBA64(image.Rect(0, 0, 9, 7)), twelveBits), false, image.Pt(9, 7), twelveBits, 0},
		"one pixel wide": {fillImage(image.NewGray(image.Rect(0, 0, 1, 900)), color.White), false, image.Pt(1, 256), color.White, 0},
	} {
		img := cropWhole(test.img, test.keepColor).Subject()
		corner := img.At(img.Bounds().Max.X-1, img.Bounds().Max.Y-1)
		r, g, b, _ := corner.RGBA()
		er, eg, eb, _ := test.expected.RGBA()
		if img.Bounds().Size() != test.size || max(max(r, er)-min(r, er), max(g, eg)-min(g, eg), max(b, eb)-min(b, eb)) > test.tolerance {
			t.Errorf("%s: got %v of %v, expected %v of %v", name, img.Bounds().Size(), corner, test.size, test.expected)
		}
	}
}

func TestCropMarshalRoundTrip(t *testing.T) {
	gray := raster.Luma(synth.Face(1, 1, synth.None))
	for _, c := range []Crop{
		cropSample(t, drawRoom(synth.Figure{X: 150, Y: 120, Height: 150})),
		cropWhole(gray.SubImage(image.Rect(4, 6, 50, 70)), false),
		cropWhole(synth.Object(1, 2, 3), true),
		cropWhole(fillImage(image.NewGray16(image.Rect(0, 0, 3, 2)), color.Gray16{0x1234}), false),
	} {
		data, _ := c.MarshalBinary()
		var decoded Crop
		if err := decoded.UnmarshalBinary(data); err != nil {
			t.Fatal(err)
		}
		if decoded.Window != c.Window || decoded.Box != c.Box || decoded.Landmarks != c.Landmarks ||
			reflect.TypeOf(decoded.Image) != reflect.TypeOf(c.Image) || !bytes.Equal(synth.PNG(decoded.Image), synth.PNG(c.Image)) {
			t.Errorf("a %T of %v changed", c.Image, c.Image.Bounds())
		}
		if err := decoded.UnmarshalBinary(data[:len(data)-1]); !errors.Is(err, binenc.ErrCorrupt) {
			t.Errorf("a truncated crop gave %v, expected %v", err, binenc.ErrCorrupt)
		}
	}
}

func TestFormat1FaceGetsLandmarks(t *testing.T) {
	var record binenc.Writer
	for _, v := range []int{1, 128, 160, 16, 16, 112, 144, 10, 20, 85, 120} {
		record.Int(v)
	}
	record.Bytes(make([]byte, 128*160))
	var c Crop
	// The window is 1.04 units high, and the right eye is 0.18 left of its centre and 0.08 above.
	expected := features.Point{X: 63.5 - 0.18*128/1.04, Y: 79.5 - 0.08*128/1.04}
	if err := c.UnmarshalBinary(record); err != nil || computeDistance(c.Landmarks[0], expected) > 0.01 {
		t.Errorf("got the eye %v and %v, expected %v", c.Landmarks[0], err, expected)
	}
}

func FuzzUnmarshalBinary(f *testing.F) {
	crop, _ := cropWhole(image.NewGray(image.Rect(0, 0, 8, 8)), false).MarshalBinary()
	face, _ := Crop{Crop: features.Crop{
		Image: image.NewYCbCr(image.Rect(0, 0, 4, 4), image.YCbCrSubsampleRatio420), Window: image.Rect(1, 1, 3, 3), Landmarks: features.Landmarks{{X: 1}},
	}}.MarshalBinary()
	geometry, _ := Geometry{}.MarshalBinary()
	f.Add(crop)
	f.Add(face)
	f.Add(geometry)
	f.Fuzz(func(t *testing.T, data []byte) {
		if c := new(Crop); c.UnmarshalBinary(data) == nil {
			c.Subject().At(c.Window.Max.X-1, c.Window.Max.Y-1)
		}
		if g := new(Geometry); g.UnmarshalBinary(data) == nil && !isValidFrame(g.getFrame()) {
			t.Errorf("accepted the frame %v", g.frame)
		}
	})
}
