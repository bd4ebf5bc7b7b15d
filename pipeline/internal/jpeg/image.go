package jpeg

import (
	"image"
	"image/color"

	"github.com/sparsight/sparsight/internal/kernel"
)

func (c *component) stride() int { return 8 * c.blocksPerRow }

// A batchBlock is one block's view of a batch's interleaved coefficients.
type batchBlock [63*kernel.DCTBatchSize + 1]int32

// add adds value to coefficient k, in zigzag order, modulo 64.
func (b *batchBlock) add(k uint, value int16) {
	b[int(zigzag[k&63]&63)*kernel.DCTBatchSize] += int32(value)
}

// nextBlock returns zeroed storage for the coefficients of the block at column x
// and row y. Its samples are written by the next flush.
func (c *component) nextBlock(x, y int) *batchBlock {
	if len(c.batchOffsets) == kernel.DCTBatchSize {
		c.flush()
	}
	c.batchOffsets = append(c.batchOffsets, 8*(y*c.stride()+x))
	return (*batchBlock)(c.batch.Coefficients[len(c.batchOffsets)-1:])
}

func (c *component) flush() {
	c.batch.Transform(c.samples, c.stride(), c.batchOffsets)
	c.batchOffsets = c.batchOffsets[:0]
}

// finish transforms the pending blocks, which in a progressive frame are all of them.
func (c *component) finish() {
	for i := range c.coefficients {
		dst := c.nextBlock(i%c.blocksPerRow, i/c.blocksPerRow)
		for k, value := range &c.coefficients[i] {
			dst.add(uint(k), value)
		}
	}
	c.flush()
}

// subsampleRatios maps the luma samples that share a chroma sample to package image's names.
var subsampleRatios = map[image.Point]image.YCbCrSubsampleRatio{
	{1, 1}: image.YCbCrSubsampleRatio444, {2, 1}: image.YCbCrSubsampleRatio422, {4, 1}: image.YCbCrSubsampleRatio411,
	{1, 2}: image.YCbCrSubsampleRatio440, {2, 2}: image.YCbCrSubsampleRatio420, {4, 2}: image.YCbCrSubsampleRatio410,
}

func (d *decoder) toImage(file []byte) image.Image {
	for i := range d.components {
		d.components[i].finish()
	}
	bounds, luma := image.Rect(0, 0, d.Width, d.Height), &d.components[0]
	if len(d.components) == 1 {
		return &image.Gray{Pix: luma.samples, Stride: luma.stride(), Rect: bounds}
	}
	cb, cr, isYCbCr := &d.components[1], &d.components[2], d.isYCbCr(file)
	ratio, ok := subsampleRatios[image.Pt(d.maxH/cb.h, d.maxV/cb.v)]
	if ok && isYCbCr && len(d.components) == 3 && luma.h == d.maxH && luma.v == d.maxV &&
		cb.h == cr.h && cb.v == cr.v && d.maxH%cb.h == 0 && d.maxV%cb.v == 0 {
		return &image.YCbCr{
			Y: luma.samples, Cb: cb.samples, Cr: cr.samples,
			YStride: luma.stride(), CStride: cb.stride(), SubsampleRatio: ratio, Rect: bounds,
		}
	}
	return d.toRGBA(isYCbCr)
}

// isYCbCr reports whether the first three components are luma and chroma, as opposed to RGB or CMY.
func (d *decoder) isYCbCr(file []byte) bool {
	const transformOffset = 6
	_, isJFIF := findApplicationData(file, markerAPP0, "JFIF\x00")
	adobe, _ := findApplicationData(file, markerAPPE, "Adobe")
	switch c := d.components; {
	case isJFIF && len(c) == 3:
		return true
	case len(adobe) > transformOffset:
		return adobe[transformOffset] != 0
	default:
		return len(c) == 3 && string([]byte{c[0].id, c[1].id, c[2].id}) != "RGB"
	}
}

// toRGBA converts any sampling and colour space. Inks are stored inverted, as Adobe writes them.
func (d *decoder) toRGBA(isYCbCr bool) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, d.Width, d.Height))
	for y := range d.Height {
		row := img.Pix[y*img.Stride:][:img.Stride]
		for i := range d.components {
			c := &d.components[i]
			samples := c.samples[y*c.v/d.maxV*c.stride():]
			for x := range d.Width {
				row[4*x+i] = samples[x*c.h/d.maxH]
			}
		}
		for ; len(row) > 0; row = row[4:] {
			if isYCbCr {
				row[0], row[1], row[2] = color.YCbCrToRGB(row[0], row[1], row[2])
			}
			switch {
			case len(d.components) == 3:
			case isYCbCr:
				row[0], row[1], row[2] = color.CMYKToRGB(row[0], row[1], row[2], ^row[3])
			default:
				row[0], row[1], row[2] = color.CMYKToRGB(^row[0], ^row[1], ^row[2], ^row[3])
			}
			row[3] = 0xff
		}
	}
	return img
}
