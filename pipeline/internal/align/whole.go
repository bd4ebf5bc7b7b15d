package align

import (
	"encoding/binary"
	"image"
	"image/color"
	"image/draw"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/matrix"
)

// maxWholeSide is the longest side of a whole image's crop, in pixels.
const maxWholeSide = 256

// cropWhole reduces img to at most maxWholeSide pixels. The result shares img's pixels
// if img already has the size and type of a stored crop.
func cropWhole(img image.Image, keepColor bool) Crop {
	size, model := img.Bounds().Size(), img.ColorModel()
	long := max(size.X, size.Y, maxWholeSide)
	size = image.Pt(max(1, (size.X*maxWholeSide+long/2)/long), max(1, (size.Y*maxWholeSide+long/2)/long))
	switch {
	case keepColor && model != color.GrayModel && model != color.Gray16Model:
		img = resizeColor(img, size)
	case model == color.Gray16Model || model == color.RGBA64Model || model == color.NRGBA64Model:
		img = resizeGray16(img, size)
	default:
		img = resizePlane(raster.Luma(img), size)
	}
	return Crop{Crop: features.Crop{Image: img, Window: img.Bounds()}}
}

// resizePlane halves plane as often as it can, which is nearly free, and resizes the rest.
func resizePlane(plane *image.Gray, size image.Point) *image.Gray {
	for plane.Rect.Dx() >= 2*size.X && plane.Rect.Dy() >= 2*size.Y {
		plane = raster.HalveGray(plane)
	}
	if plane.Rect.Size() == size {
		return plane
	}
	return raster.Image(resizeLevels(plane, size))
}

func resizeLevels(img image.Image, size image.Point) matrix.Matrix {
	levels := matrix.New(size.Y, size.X)
	raster.Stretch(levels, img)
	return levels
}

func resizeGray16(img image.Image, size image.Point) *image.Gray16 {
	if m, ok := img.(*image.Gray16); ok && m.Rect.Size() == size {
		return m
	}
	resized := image.NewGray16(image.Rectangle{Max: size})
	for i, v := range resizeLevels(img, size).Data {
		binary.BigEndian.PutUint16(resized.Pix[2*i:], uint16(0xffff*min(v, 1)+0.5))
	}
	return resized
}

// resizeColor works plane by plane, so that a large JPEG is converted to RGB only once it is small.
func resizeColor(img image.Image, size image.Point) *image.RGBA {
	if img.Bounds().Size() == size {
		return toRGBA(img)
	}
	resized := image.NewYCbCr(image.Rectangle{Max: size}, image.YCbCrSubsampleRatio444)
	dst := raster.Planes(resized)
	for i, plane := range raster.Planes(img) {
		src := resizePlane(plane, size)
		for y := range size.Y {
			copy(dst[i].Pix[y*size.X:][:size.X], src.Pix[y*src.Stride:])
		}
	}
	return toRGBA(resized)
}

func toRGBA(img image.Image) *image.RGBA {
	if m, ok := img.(*image.RGBA); ok {
		return m
	}
	m := image.NewRGBA(img.Bounds())
	draw.Draw(m, m.Rect, img, m.Rect.Min, draw.Src)
	return m
}
