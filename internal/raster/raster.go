// Package raster turns images into matrices of grey levels, from 0 for black to
// 1 for white, and filters them. Levels stay in floating point so that dark and
// 16-bit pictures keep their detail.
package raster

import (
	"image"
	"image/color"
	"image/draw"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Grey resizes the workspace dst to img and fills it with img's luma.
func Grey(dst *matrix.Matrix, img image.Image) {
	b := img.Bounds()
	dst.Resize(b.Dy(), b.Dx())
	for i := range dst.Rows {
		row, y := dst.Row(i), b.Min.Y+i
		switch img := img.(type) {
		case *image.Gray:
			kernel.Widen(row, img.Pix[img.PixOffset(b.Min.X, y):][:len(row)], 1.0/255)
		case *image.YCbCr:
			kernel.Widen(row, img.Y[img.YOffset(b.Min.X, y):][:len(row)], 1.0/255)
		case *image.RGBA:
			kernel.Luma(row, img.Pix[img.PixOffset(b.Min.X, y):][:4*len(row)])
		case *image.Gray16:
			for x := range row {
				row[x] = float32(img.Gray16At(b.Min.X+x, y).Y) / 0xffff
			}
		default:
			for x := range row {
				row[x] = float32(color.Gray16Model.Convert(img.At(b.Min.X+x, y)).(color.Gray16).Y) / 0xffff
			}
		}
	}
}

var greys = sync.Pool{New: func() any { return new(matrix.Matrix) }}

// Stretch fills dst with the grey levels of img, whatever their two sizes.
func Stretch(dst matrix.Matrix, img image.Image) {
	grey := greys.Get().(*matrix.Matrix)
	defer greys.Put(grey)
	Grey(grey, img)
	Resize(dst, *grey)
}

// Image rounds grey levels to an 8-bit picture, clipping those outside 0 to 1.
func Image(grey matrix.Matrix) *image.Gray {
	img := image.NewGray(image.Rect(0, 0, grey.Cols, grey.Rows))
	for y := range grey.Rows {
		for x, v := range grey.Row(y) {
			img.Pix[y*img.Stride+x] = uint8(255*min(max(v, 0), 1) + 0.5)
		}
	}
	return img
}

// Channel is [Grey] for the red (0), green (1) or blue (2) of img.
func Channel(dst *matrix.Matrix, img image.Image, channel int) {
	b := img.Bounds()
	rgba, ok := img.(*image.RGBA)
	if !ok {
		rgba = image.NewRGBA(b)
		draw.Draw(rgba, b, img, b.Min, draw.Src)
	}
	dst.Resize(b.Dy(), b.Dx())
	for y := range dst.Rows {
		row, pixels := dst.Row(y), rgba.Pix[rgba.PixOffset(b.Min.X, b.Min.Y+y)+channel:]
		for x := range row {
			row[x] = float32(pixels[4*x]) * (1.0 / 255)
		}
	}
}
