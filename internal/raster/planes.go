package raster

import (
	"encoding/binary"
	"image"
	"image/color"
	"image/draw"

	"github.com/sparsight/sparsight/internal/kernel"
)

// Planes returns img's luma plane, followed by its Cb and Cr planes unless img is
// grey. Every plane's bounds start at the origin, and chroma may be subsampled.
// The planes of an *image.Gray or *image.YCbCr share its pixels.
func Planes(img image.Image) []*image.Gray {
	bounds := img.Bounds()
	switch m := img.(type) {
	case *image.YCbCr:
		last := bounds.Max.Sub(image.Pt(1, 1))
		chroma := image.Rect(0, 0, m.COffset(last.X, bounds.Min.Y)+1, m.COffset(bounds.Min.X, last.Y)/m.CStride+1)
		return []*image.Gray{Luma(m), {Pix: m.Cb, Stride: m.CStride, Rect: chroma}, {Pix: m.Cr, Stride: m.CStride, Rect: chroma}}
	case *image.Gray, *image.Gray16:
		return []*image.Gray{Luma(m)}
	}
	chroma := image.Rectangle{Max: bounds.Size().Add(image.Pt(1, 1)).Div(2)}
	luma, cb, cr := image.NewGray(bounds.Sub(bounds.Min)), image.NewGray(chroma), image.NewGray(chroma)
	forEachRGBARow(img, func(y int, row []byte) {
		kernel.LumaBytes(luma.Pix[y*luma.Stride:][:luma.Stride], row)
		if y%2 == 1 {
			return
		}
		for x := range chroma.Max.X {
			i := y/2*cb.Stride + x
			_, cb.Pix[i], cr.Pix[i] = color.RGBToYCbCr(row[8*x], row[8*x+1], row[8*x+2])
		}
	})
	return []*image.Gray{luma, cb, cr}
}

// Luma returns the first of img's [Planes].
func Luma(img image.Image) *image.Gray {
	bounds := img.Bounds().Sub(img.Bounds().Min)
	switch m := img.(type) {
	case *image.Gray:
		return &image.Gray{Pix: m.Pix, Stride: m.Stride, Rect: bounds}
	case *image.YCbCr:
		return &image.Gray{Pix: m.Y, Stride: m.YStride, Rect: bounds}
	}
	luma := image.NewGray(bounds)
	forEachRGBARow(img, func(y int, row []byte) { kernel.LumaBytes(luma.Pix[y*luma.Stride:][:luma.Stride], row) })
	return luma
}

// forEachRGBARow calls visit with each row of img as 8-bit RGBA, counting from 0.
func forEachRGBARow(img image.Image, visit func(y int, row []byte)) {
	bounds := img.Bounds()
	buffer := image.NewRGBA(image.Rect(0, 0, bounds.Dx(), 1))
	readRow := func(y int) []byte {
		draw.Draw(buffer, buffer.Rect, img, bounds.Min.Add(image.Pt(0, y)), draw.Src)
		return buffer.Pix
	}
	switch m := img.(type) {
	case *image.RGBA:
		readRow = func(y int) []byte { return m.Pix[y*m.Stride:][:buffer.Stride] }
	case *image.Gray16:
		readRow = newDeepRowReader(buffer.Pix, m.Pix, m.Stride, bounds.Dy(), [3]int{0, 0, 0}, 2)
	case *image.RGBA64:
		readRow = newDeepRowReader(buffer.Pix, m.Pix, m.Stride, bounds.Dy(), [3]int{0, 2, 4}, 8)
	}
	for y := range bounds.Dy() {
		visit(y, readRow(y))
	}
}

// newDeepRowReader returns a function that converts row y of 16-bit pixels into rgba.
// The largest level maps to 255, because a camera may use only the low 10 or 12 bits.
func newDeepRowReader(rgba, pix []byte, stride, height int, channelOffsets [3]int, pixelBytes int) func(y int) []byte {
	width, maxLevel := len(rgba)/4, uint32(1)
	getLevel := func(x, y, offset int) uint32 {
		return uint32(binary.BigEndian.Uint16(pix[y*stride+x*pixelBytes+offset:]))
	}
	for y := range height {
		for x := range width {
			for _, offset := range channelOffsets {
				maxLevel = max(maxLevel, getLevel(x, y, offset))
			}
		}
	}
	gain := 255 << 16 / maxLevel
	return func(y int) []byte {
		for x := range width {
			for channel, offset := range channelOffsets {
				rgba[4*x+channel] = byte((getLevel(x, y, offset)*gain + 1<<15) >> 16)
			}
		}
		return rgba
	}
}
