package nn

import (
	"fmt"
	"image"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
)

const (
	cacheLineFloats = 16
	maxKernelSize   = 256
)

// A windowAxis is a sliding window along the rows or the columns. Each position
// gives repeatCount equal outputs, which is 1 except in upsampling.
type windowAxis struct{ size, stride, padBefore, padAfter, repeatCount int }

// countOutputs returns the number of outputs for inputCount pixels, or at most 0 if the window does not fit.
func (a windowAxis) countOutputs(inputCount int) int {
	return countElements([]int{(inputCount + a.padBefore + a.padAfter - a.size + a.stride) / a.stride, a.repeatCount})
}

// countInputs returns the most pixels, padding included, that outputCount adjacent outputs read.
func (a windowAxis) countInputs(outputCount int) int {
	return (outputCount+a.repeatCount-2)/a.repeatCount*a.stride + a.size
}

// findInputs returns the range of the inputCount pixels that outputs [start, end) read.
func (a windowAxis) findInputs(start, end, inputCount int) (inputStart, inputEnd int) {
	return max(0, start/a.repeatCount*a.stride-a.padBefore), min((end-1)/a.repeatCount*a.stride-a.padBefore+a.size, inputCount)
}

// geometry is the sliding window of a layer.
type geometry struct {
	rows, columns windowAxis
	tapCount      int // source elements per output element
}

// pointwiseGeometry is the window of a layer that maps each pixel separately.
var pointwiseGeometry = geometry{windowAxis{1, 1, 0, 0, 1}, windowAxis{1, 1, 0, 0, 1}, 1}

func (g *geometry) getGeometry() *geometry { return g }

// isSquare reports whether both axes have the given size, stride and padding.
func (g *geometry) isSquare(size, stride, padding int) bool {
	return g.rows == g.columns && g.rows == windowAxis{size, stride, padding, padding, 1}
}

// parseGeometry reads the window attributes of a Conv or MaxPool node.
func parseGeometry(n *node, kernelShape []int) (geometry, error) {
	strides, pads := n.getInts("strides", 1, 1), n.getInts("pads", 0, 0, 0, 0)
	switch autoPad := n.attributes["auto_pad"].text; {
	case len(kernelShape) != 2 || len(strides) != 2 || len(pads) != 4:
		return geometry{}, fmt.Errorf("%w: the window is not 2-dimensional", ErrUnsupported)
	case autoPad != "" && autoPad != "NOTSET" && autoPad != "VALID":
		return geometry{}, fmt.Errorf("%w: auto_pad %.80q", ErrUnsupported, autoPad)
	case !slices.Equal(n.getInts("dilations", 1, 1), []int{1, 1}) || n.getInt("ceil_mode", 0) != 0:
		return geometry{}, fmt.Errorf("%w: dilations or ceil_mode", ErrUnsupported)
	}
	var axes [2]windowAxis
	for i := range axes {
		a := windowAxis{kernelShape[i], strides[i], pads[i], pads[i+2], 1}
		if min(a.size, a.stride) < 1 || max(a.size, a.stride) > maxKernelSize || min(a.padBefore, a.padAfter) < 0 || max(a.padBefore, a.padAfter) >= a.size {
			return geometry{}, fmt.Errorf("%w: kernel_shape %v, strides %v, pads %v", ErrUnsupported, kernelShape, strides, pads)
		}
		axes[i] = a
	}
	return geometry{axes[0], axes[1], axes[0].size * axes[1].size}, nil
}

// A windowGrid is the source of a rectangle of output pixels.
type windowGrid struct {
	kernel.PixelGrid
	strides [3]int // between the source's channels, rows and columns
}

func newWindowGrid(data []float32, g *geometry, size image.Point, strides [3]int) windowGrid {
	return windowGrid{kernel.PixelGrid{
		Data: data, RowCount: size.Y, ColumnCount: size.X,
		RowStride: g.rows.stride * strides[1], ColumnStride: g.columns.stride * strides[2],
	}, strides}
}

// findSource returns the source pixels, padding included, that the output pixels read.
func (g *geometry) findSource(output image.Rectangle) image.Rectangle {
	origin := image.Pt(output.Min.X*g.columns.stride-g.columns.padBefore, output.Min.Y*g.rows.stride-g.rows.padBefore)
	return image.Rect(0, 0, g.columns.countInputs(output.Dx()), g.rows.countInputs(output.Dy())).Add(origin)
}

// getPaddedRow returns row y of the channels-last s.src, or zeros if that is outside it.
func (t *scratch) getPaddedRow(s *stage, y int) []float32 {
	if y < 0 || y >= s.src.height {
		return resizeBuffer(&t.zeros, s.src.width*s.src.pixelStride)
	}
	return s.src.getRow(y)
}

// padBand is padSource for output rows [start, end), in channels-last order.
func (t *scratch) padBand(s *stage, start, end int, padValue float32) windowGrid {
	return t.padSource(s, image.Rect(0, start, s.dst.width, end), padValue, false)
}

// padSource copies the source of the output pixels into t.input, with padValue
// outside the image. The copy is planar if isPlanar, which s.src must then be.
func (t *scratch) padSource(s *stage, output image.Rectangle, padValue float32, isPlanar bool) windowGrid {
	source := s.getGeometry().findSource(output)
	height, width := source.Dy(), source.Dx()
	pixelStride := kernel.PadChannels(s.src.channels) + cacheLineFloats // not a power of 2, which would cause cache conflicts
	strides, size := [3]int{1, width * pixelStride, pixelStride}, height*width*pixelStride
	if isPlanar {
		strides, size = [3]int{height * width, width, 1}, s.src.channels*height*width
	}
	data := resizeBuffer(&t.input, size)
	if clear(data); padValue != 0 {
		for i := range data {
			data[i] = padValue
		}
	}
	inside := source.Intersect(image.Rect(0, 0, s.src.width, s.src.height))
	for y := inside.Min.Y; y < inside.Max.Y; y++ {
		dst := data[(y-source.Min.Y)*strides[1]+(inside.Min.X-source.Min.X)*strides[2]:]
		s.src.copyRow(dst, y, inside.Min.X, inside.Max.X, strides[0], strides[2])
	}
	return newWindowGrid(data, s.getGeometry(), output.Size(), strides)
}

// copyRow writes columns [start, end) of row y to dst, with the given strides.
// channelStride must be 1 unless m is planar.
func (m *featureMap) copyRow(dst []float32, y, start, end, channelStride, columnStride int) {
	if m.pixelStride != 0 {
		row := m.getRow(y)
		for x := start; x < end; x++ {
			copy(dst[(x-start)*columnStride:], row[x*m.pixelStride:][:m.channels])
		}
		return
	}
	for c := range m.channels {
		for i, v := range m.data[(c*m.height+y)*m.width:][start:end] {
			dst[c*channelStride+i*columnStride] = v
		}
	}
}
