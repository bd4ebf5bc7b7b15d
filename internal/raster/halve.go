package raster

import (
	"image"

	"github.com/sparsight/sparsight/internal/kernel"
)

// HalveGray averages each square of four pixels. It drops an odd last row or
// column, and the result's bounds start at the origin.
func HalveGray(src *image.Gray) *image.Gray {
	dst := image.NewGray(image.Rectangle{Max: src.Rect.Size().Div(2)})
	for y := range dst.Rect.Max.Y {
		kernel.HalveRows(dst.Pix[y*dst.Stride:][:dst.Stride], src.Pix[2*y*src.Stride:], src.Pix[(2*y+1)*src.Stride:])
	}
	return dst
}
