package kernel

import (
	"image"
	"math"
)

// maxLineLength is the most samples that sampleLine takes.
const maxLineLength = 256

// SampleGrid fills dst by interpolating src bilinearly: pixel (x, y) at origin +
// x columnStep + y rowStep. These have 16 fractional bits, and count from src's top
// left pixel. It repeats the edge of src, which is not empty, beyond its bounds.
// Every level gives the same bytes.
func SampleGrid(dst, src *image.Gray, origin, columnStep, rowStep image.Point) {
	size, last := dst.Rect.Size(), src.Rect.Size().Sub(image.Pt(1, 1))
	_ = src.Pix[last.Y*src.Stride+last.X]
	// The assembly has 32-bit coordinates and offsets, and reads squares of four pixels.
	fitsAssembly := min(last.X, last.Y, src.Stride) > 0 && max(last.X, last.Y) <= math.MaxInt16 && len(src.Pix) <= math.MaxInt32
	for _, corner := range [...]image.Point{{0, 0}, {size.X, 0}, {0, size.Y}, size} {
		p := origin.Add(columnStep.Mul(corner.X)).Add(rowStep.Mul(corner.Y))
		fitsAssembly = fitsAssembly && max(p.X, p.Y, -p.X, -p.Y) <= math.MaxInt32
	}
	var scratch [3 * maxLineLength]int32
	for i, lineCount := 0, ceilDiv(size.X, maxLineLength); i < lineCount; i++ {
		columns := span{0, size.X}.part(i, lineCount, 1)
		for y := range size.Y {
			line, p := dst.Pix[y*dst.Stride:][columns.start:columns.end], origin.Add(columnStep.Mul(columns.start)).Add(rowStep.Mul(y))
			const fractionMask = 0xff00 // the bits that weight the pixels
			switch x := p.X >> 16; {
			case columnStep == image.Pt(1<<16, 0) && (p.X|p.Y)&fractionMask == 0 && x >= 0 && x+len(line) <= last.X+1:
				copy(line, src.Pix[min(max(p.Y>>16, 0), last.Y)*src.Stride+x:])
			case fitsAssembly && len(line) >= levels[level].laneCount:
				sampleLine(line, src.Pix, src.Stride, last.X, last.Y, p.X, p.Y, columnStep.X, columnStep.Y, scratch[:])
			default:
				sampleLineGo(line, src.Pix, src.Stride, last.X, last.Y, p.X, p.Y, columnStep.X, columnStep.Y, nil)
			}
		}
	}
}

// HalveRows sets each byte of dst to the rounded mean of two bytes of above and two of below.
func HalveRows(dst, above, below []byte) {
	above, below = above[:2*len(dst):len(above)], below[:2*len(dst):len(below)]
	var doneCount int
	if len(dst) >= 2*levels[level].laneCount {
		doneCount = len(dst) &^ 1
		halveRows(dst[:doneCount], above, below)
	}
	halveRowsGo(dst[doneCount:], above[2*doneCount:], below[2*doneCount:])
}

// ConvertYCbCr sets red, green and blue to gain times the full-range BT.601
// colour of each pixel, clamped to [0, 255]. All slices have the same length.
func ConvertYCbCr(red, green, blue []float32, luma, cb, cr []byte, gain float32) {
	for _, length := range [...]int{len(green), len(blue), len(luma), len(cb), len(cr)} {
		sameLength(len(red), length)
	}
	if len(red) < levels[level].laneCount {
		convertYCbCrGo(red, green, blue, luma, cb, cr, gain)
	} else {
		convertYCbCr(red, green, blue, luma, cb, cr, gain)
	}
}

// sampleLineGo weights the pixels by the top 8 bits of each coordinate's fraction.
func sampleLineGo(dst, src []byte, stride, lastX, lastY, x, y, stepX, stepY int, _ []int32) {
	for i := range dst {
		left, right := min(max(x>>16, 0), lastX), min(max(x>>16+1, 0), lastX)
		above, below := src[min(max(y>>16, 0), lastY)*stride:], src[min(max(y>>16+1, 0), lastY)*stride:]
		mix := func(a, b, position int) int { return a<<8 + (b-a)*(position>>8&255) }
		dst[i] = byte((mix(mix(int(above[left]), int(above[right]), x), mix(int(below[left]), int(below[right]), x), y) + 1<<15) >> 16)
		x, y = x+stepX, y+stepY
	}
}

func halveRowsGo(dst, above, below []byte) {
	for x := range dst {
		dst[x] = byte((int(above[2*x]) + int(above[2*x+1]) + int(below[2*x]) + int(below[2*x+1]) + 2) >> 2)
	}
}

func convertYCbCrGo(red, green, blue []float32, luma, cb, cr []byte, gain float32) {
	clampLevel := func(v float32) float32 { return min(max(v, 0), 255) }
	for i := range red {
		y, u, v := gain*float32(luma[i]), gain*(float32(cb[i])-128), gain*(float32(cr[i])-128)
		red[i], green[i], blue[i] = clampLevel(y+1.402*v), clampLevel(y-0.344136*u-0.714136*v), clampLevel(y+1.772*u)
	}
}

// ToFixedPoint returns a point with 16 fractional bits, as [SampleGrid] takes it.
func ToFixedPoint(x, y float64) image.Point {
	return image.Pt(int(math.Round(x*(1<<16))), int(math.Round(y*(1<<16))))
}
