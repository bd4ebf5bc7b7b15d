package decode

import (
	"encoding/binary"
	"image"
	"image/color"
	"image/draw"
	"math/bits"
)

// normalize returns img as one of the five types that the package promises, with
// transparency composited over white. It may reuse img's memory.
func normalize(img image.Image) image.Image {
	switch img := img.(type) {
	case *image.YCbCr, *image.Gray:
		return img
	case *image.Gray16:
		return scaleToFullRange(img)
	case *image.Paletted:
		return expandPalette(img)
	case *image.RGBA:
		flattenAlpha(img.Pix, true)
		return img
	case *image.NRGBA:
		flattenAlpha(img.Pix, false)
		return (*image.RGBA)(img)
	case *image.RGBA64:
		flattenAlpha16(img.Pix, true)
		return img
	case *image.NRGBA64:
		flattenAlpha16(img.Pix, false)
		return (*image.RGBA64)(img)
	}
	return drawOnWhite(img)
}

func drawOnWhite(img image.Image) image.Image {
	canvas := image.NewRGBA(img.Bounds())
	draw.Draw(canvas, canvas.Bounds(), image.White, image.Point{}, draw.Src)
	draw.Draw(canvas, canvas.Bounds(), img, img.Bounds().Min, draw.Over)
	return canvas
}

// flattenAlpha composites 8-bit RGBA over white in place. It is nearly free for an opaque image.
func flattenAlpha(pix []byte, premultiplied bool) {
	const twoAlphas = 0xff000000_ff000000
	for len(pix) >= 16 && binary.LittleEndian.Uint64(pix)&binary.LittleEndian.Uint64(pix[8:])&twoAlphas == twoAlphas {
		pix = pix[16:]
	}
	for ; len(pix) >= 4; pix = pix[4:] {
		alpha := int(pix[3])
		if alpha == 255 {
			continue
		}
		for c, v := range pix[:3] {
			level := int(v)
			if !premultiplied {
				level = (level*alpha + 127) / 255
			}
			pix[c] = byte(min(level+255-alpha, 255))
		}
		pix[3] = 255
	}
}

// flattenAlpha16 is flattenAlpha for 16-bit samples.
func flattenAlpha16(pix []byte, premultiplied bool) {
	for ; len(pix) >= 8; pix = pix[8:] {
		alpha := uint32(binary.BigEndian.Uint16(pix[6:]))
		if alpha == 0xffff {
			continue
		}
		for c := 0; c < 6; c += 2 {
			level := uint32(binary.BigEndian.Uint16(pix[c:]))
			if !premultiplied {
				level = (level*alpha + 0x7fff) / 0xffff
			}
			binary.BigEndian.PutUint16(pix[c:], uint16(min(level+0xffff-alpha, 0xffff)))
		}
		pix[6], pix[7] = 0xff, 0xff
	}
}

// expandPalette replaces indices by colours. An index past the palette is black.
func expandPalette(img *image.Paletted) image.Image {
	var table [256][4]byte
	grey := true
	for i := range table {
		c := color.RGBA{A: 255}
		if i < len(img.Palette) {
			c = color.RGBAModel.Convert(img.Palette[i]).(color.RGBA)
		}
		table[i] = [4]byte{c.R, c.G, c.B, c.A}
		flattenAlpha(table[i][:], true)
		grey = grey && c.R == c.G && c.G == c.B
	}
	if grey {
		for i, index := range img.Pix {
			img.Pix[i] = table[index][0]
		}
		return &image.Gray{Pix: img.Pix, Stride: img.Stride, Rect: img.Rect}
	}
	pix := make([]byte, 4*len(img.Pix))
	for i, index := range img.Pix {
		*(*[4]byte)(pix[4*i:]) = table[index]
	}
	return &image.RGBA{Pix: pix, Stride: 4 * img.Stride, Rect: img.Rect}
}

// scaleToFullRange scales up a 16-bit image that uses only its low 8, 10, 12 or 14
// bits, as scientific and industrial cameras write. An 8-bit image that was
// widened has equal bytes in each pixel, and stays as dark as it was.
func scaleToFullRange(img *image.Gray16) image.Image {
	var used uint16
	widened := true
	for p := img.Pix; len(p) >= 2; p = p[2:] {
		used |= binary.BigEndian.Uint16(p)
		widened = widened && p[0] == p[1]
	}
	depth := max(8, (bits.Len16(used)+1)&^1)
	if widened || depth == 16 {
		return img
	}
	for p := img.Pix; len(p) >= 2; p = p[2:] {
		v := binary.BigEndian.Uint16(p)
		binary.BigEndian.PutUint16(p, v<<(16-depth)|v>>(2*depth-16))
	}
	return img
}
