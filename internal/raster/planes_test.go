package raster

import (
	"image"
	"image/color"
	"image/draw"
	"slices"
	"testing"
)

func TestPlanesOfEachImageType(t *testing.T) {
	bounds, orange := image.Rect(3, 5, 10, 10), color.RGBA{200, 100, 20, 255}
	y, cb, cr := color.RGBToYCbCr(orange.R, orange.G, orange.B)
	for _, test := range []struct {
		img      draw.Image
		color    color.Color
		expected []byte
	}{
		{image.NewRGBA(bounds), orange, []byte{y, cb, cr}},
		{image.NewNRGBA(bounds), orange, []byte{y, cb, cr}},
		{image.NewGray(bounds), color.Gray{77}, []byte{77}},
		{image.NewGray16(bounds), color.Gray16{0x0fff}, []byte{255}},
		{image.NewRGBA64(bounds), color.Gray16{0x03ff}, []byte{255, 128, 128}},
	} {
		draw.Draw(test.img, bounds, image.NewUniform(test.color), image.Point{}, draw.Src)
		planes := Planes(test.img)
		var corners []byte
		for _, plane := range planes {
			corners = append(corners, plane.GrayAt(plane.Rect.Dx()-1, plane.Rect.Dy()-1).Y)
		}
		if !slices.Equal(corners, test.expected) || planes[0].Rect != image.Rect(0, 0, 7, 5) {
			t.Errorf("%T: levels %v in %v, expected %v", test.img, corners, planes[0].Rect, test.expected)
		}
	}
}
