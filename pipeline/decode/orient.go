package decode

import (
	"encoding/binary"
	"image"
	"math/bits"
)

// An orientation is a transposition followed by flips, any of them optional.
type orientation struct{ transpose, flipX, flipY bool }

// apply transforms one of the types that normalize returns, without converting it.
func (o orientation) apply(img image.Image) image.Image {
	if o == (orientation{}) {
		return img
	}
	size := img.Bounds().Size()
	bounds := image.Rectangle{Max: o.transformSize(size)}
	switch img := img.(type) {
	case *image.YCbCr:
		if transformed := o.transformYCbCr(img); transformed != nil {
			return transformed
		}
	case *image.Gray:
		return &image.Gray{Pix: o.transformPlane(plane{img.Pix, img.Stride, 1, size}), Stride: bounds.Dx(), Rect: bounds}
	case *image.Gray16:
		return &image.Gray16{Pix: o.transformPlane(plane{img.Pix, img.Stride, 2, size}), Stride: 2 * bounds.Dx(), Rect: bounds}
	case *image.RGBA:
		return &image.RGBA{Pix: o.transformPlane(plane{img.Pix, img.Stride, 4, size}), Stride: 4 * bounds.Dx(), Rect: bounds}
	case *image.RGBA64:
		return &image.RGBA64{Pix: o.transformPlane(plane{img.Pix, img.Stride, 8, size}), Stride: 8 * bounds.Dx(), Rect: bounds}
	}
	return o.apply(drawOnWhite(img))
}

func (o orientation) transformSize(size image.Point) image.Point {
	if o.transpose {
		return image.Pt(size.Y, size.X)
	}
	return size
}

// chromaCells gives the pixels that share a colour sample, for the ratios that
// are still among them when transposed.
var chromaCells = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio444: {1, 1}, image.YCbCrSubsampleRatio420: {2, 2},
	image.YCbCrSubsampleRatio422: {2, 1}, image.YCbCrSubsampleRatio440: {1, 2},
}

// transformYCbCr returns nil for the rare ratios that cannot be transposed.
func (o orientation) transformYCbCr(img *image.YCbCr) *image.YCbCr {
	cell, ok := chromaCells[img.SubsampleRatio]
	if !ok {
		return nil
	}
	luma := img.Rect.Size()
	chroma := image.Pt((luma.X+cell.X-1)/cell.X, (luma.Y+cell.Y-1)/cell.Y)
	transformed := &image.YCbCr{
		Y:       o.transformPlane(plane{img.Y, img.YStride, 1, luma}),
		Cb:      o.transformPlane(plane{img.Cb, img.CStride, 1, chroma}),
		Cr:      o.transformPlane(plane{img.Cr, img.CStride, 1, chroma}),
		YStride: o.transformSize(luma).X, CStride: o.transformSize(chroma).X, Rect: image.Rectangle{Max: o.transformSize(luma)},
	}
	for ratio, c := range chromaCells {
		if c == o.transformSize(cell) {
			transformed.SubsampleRatio = ratio
		}
	}
	return transformed
}

// A plane is rows of pixels of depth bytes each.
type plane struct {
	pix           []byte
	stride, depth int
	size          image.Point
}

// transformPlane returns the pixels of src in the new orientation, with no gaps between rows.
func (o orientation) transformPlane(src plane) []byte {
	size := o.transformSize(src.size)
	// The pixel at (x, y) of the result starts at origin + x*right + y*down.
	origin, right, down := 0, src.depth, src.stride
	if o.transpose {
		right, down = down, right
	}
	if o.flipX {
		origin, right = origin+(size.X-1)*right, -right
	}
	if o.flipY {
		origin, down = origin+(size.Y-1)*down, -down
	}
	dst := make([]byte, size.X*size.Y*src.depth)
	var done image.Point
	if src.depth == 1 {
		done = image.Pt(size.X&^7, size.Y&^7)
		// A transposition uses up each cache line that it reads before moving right.
		band := 8
		if o.transpose {
			band = 64
		}
		for top := 0; top < done.Y; top += band {
			for x := 0; x < done.X; x += 8 {
				for y := top; y < min(top+band, done.Y); y += 8 {
					transformTile(dst[y*size.X+x:], size.X, src.pix, origin+x*right+y*down, right, down)
				}
			}
		}
	}
	for y := range size.Y {
		x := 0
		if y < done.Y {
			x = done.X
		}
		for ; x < size.X; x++ {
			copy(dst[(y*size.X+x)*src.depth:][:src.depth], src.pix[origin+x*right+y*down:])
		}
	}
	return dst
}

// transformTile moves 8x8 bytes as eight words, which is how a large photo is rotated
// in a small part of the time that decoding it takes.
func transformTile(dst []byte, stride int, src []byte, origin, right, down int) {
	along, across := right, down // along is the step of one byte
	if right != 1 && right != -1 {
		along, across = down, right
	}
	var w [8]uint64
	for i := range w {
		if along == 1 {
			w[i] = binary.LittleEndian.Uint64(src[origin+i*across:])
		} else {
			w[i] = bits.ReverseBytes64(binary.LittleEndian.Uint64(src[origin+i*across-7:]))
		}
	}
	if along != right {
		transposeBytes(&w)
	}
	for i, word := range w {
		binary.LittleEndian.PutUint64(dst[i*stride:], word)
	}
}

// transposeBytes swaps the off-diagonal quarters of the whole, then of each
// quarter, then of each 2x2 block.
func transposeBytes(w *[8]uint64) {
	swap := func(i, j, shift int, mask uint64) {
		t := (w[i]>>shift ^ w[j]) & mask
		w[i], w[j] = w[i]^t<<shift, w[j]^t
	}
	for i := range 4 {
		swap(i, i+4, 32, 0x00000000ffffffff)
	}
	for _, i := range [...]int{0, 1, 4, 5} {
		swap(i, i+2, 16, 0x0000ffff0000ffff)
	}
	for i := 0; i < 8; i += 2 {
		swap(i, i+1, 8, 0x00ff00ff00ff00ff)
	}
}
