package nn

import (
	"fmt"
	"image"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// convolution is the Conv operator, with the operators that were folded into it.
type convolution struct {
	geometry
	inputChannels, groupCount int

	// The parameters, until pack replaces them by one of the filters.
	weights matrix.Matrix // output channel by tap, shared with other nodes
	channelTransform

	dense     *kernel.Filter
	depthwise *kernel.DepthwiseFilter
	linear    *kernel.Linear // on each window's pixels, concatenated
}

func compileConv(c *compiler, n *node) error {
	weights, err := c.getConstant(n.getInput(1))
	if err != nil {
		return err
	}
	if len(weights.Shape) != 4 || len(weights.Data) == 0 {
		return fmt.Errorf("%w: weights have shape %v, expected 4 non-zero dimensions", ErrUnsupported, weights.Shape)
	}
	outputChannels, groupCount := weights.Shape[0], n.getInt("group", 1)
	if groupCount < 1 || outputChannels%groupCount != 0 {
		return fmt.Errorf("%w: group %d with %d output channels", ErrMalformed, groupCount, outputChannels)
	}
	conv := &convolution{
		inputChannels: groupCount * weights.Shape[1], groupCount: groupCount,
		weights: matrix.From(outputChannels, len(weights.Data)/outputChannels, weights.Data),
	}
	if conv.geometry, err = parseGeometry(n, weights.Shape[2:]); err != nil {
		return err
	}
	if !conv.isDepthwise() {
		conv.tapCount = countElements([]int{conv.inputChannels, conv.tapCount})
	}
	if err := c.charge(countElements([]int{kernel.PadChannels(outputChannels), conv.tapCount + 4})); err != nil {
		return err
	}
	conv.channelTransform = newIdentityTransform(outputChannels)
	if n.getInput(2) != "" {
		biases, err := c.getVector(n.getInput(2), outputChannels)
		if err != nil {
			return err
		}
		copy(conv.shifts, biases)
	}
	return c.appendStep(n, conv, n.getInput(0))
}

func (c *convolution) isDepthwise() bool {
	return c.groupCount == c.inputChannels && c.groupCount == c.weights.Rows
}

// pack builds the filter. A grouped convolution that is not depthwise becomes a
// dense one with block-diagonal weights.
func (c *convolution) pack() {
	weights := c.weights
	if weights.Cols != c.tapCount || slices.ContainsFunc(c.scales, func(v float32) bool { return v != 1 }) {
		weights = matrix.New(weights.Rows, c.tapCount)
		for i, scale := range c.scales {
			firstTap := i / (weights.Rows / c.groupCount) * c.weights.Cols % c.tapCount
			kernel.Axpy(scale, c.weights.Row(i), weights.Row(i)[firstTap:][:c.weights.Cols])
		}
	}
	switch {
	case c.isDepthwise():
		c.depthwise = kernel.NewDepthwiseFilter(weights, c.shifts, c.activation)
	case c.isSquare(1, 1, 0):
		c.linear = kernel.NewLinear(weights, c.shifts, c.activation)
	case c.inputChannels >= minUnfoldedChannels:
		c.linear = kernel.NewLinear(moveChannelsLast(weights, c.inputChannels), c.shifts, c.activation)
	default:
		c.dense = kernel.NewFilter(weights, c.shifts, c.activation)
	}
	c.weights.Data = nil
}

// minUnfoldedChannels is the input channel count from which copying each window
// into one row (im2col) costs less than [kernel.Linear] saves.
const minUnfoldedChannels = 32

// moveChannelsLast reorders each row of weights from channel by tap to tap by channel.
func moveChannelsLast(weights matrix.Matrix, channelCount int) matrix.Matrix {
	reordered, tapCount := matrix.New(weights.Rows, weights.Cols), weights.Cols/channelCount
	for i := range weights.Rows {
		kernel.Transpose(matrix.From(tapCount, channelCount, reordered.Row(i)), matrix.From(channelCount, tapCount, weights.Row(i)))
	}
	return reordered
}

func (c *convolution) countOutputChannels(inputChannels int) (int, error) {
	if inputChannels != c.inputChannels {
		return 0, fmt.Errorf("%w: input has %d channels, expected %d", ErrShape, inputChannels, c.inputChannels)
	}
	return c.weights.Rows, nil
}

func (c *convolution) computeRows(s *stage, start, end int, t *scratch) {
	switch isChannelsLast := s.src.pixelStride != 0; {
	case c.linear != nil && isChannelsLast && c.isSquare(1, 1, 0):
		c.computePointwise(s, start, end)
	case c.linear != nil:
		c.applyLinear(s, start, c.unfoldWindows(s, start, end, t))
	case c.dense != nil && isChannelsLast:
		c.computeDense(s, image.Pt(0, start), t.padBand(s, start, end, 0), &t.taps)
	case c.dense != nil:
		for y := start; y < end; y++ {
			c.computePlanarRow(s, y, t)
		}
	case isChannelsLast && (c.isSquare(3, 1, 1) || c.isSquare(3, 2, 1)):
		c.computeDepthwise3x3(s, start, end, t)
	default:
		band := t.padBand(s, start, end, 0)
		t.taps.Set([3]int{1, c.rows.size, c.columns.size}, band.strides)
		c.depthwise.Convolve(s.dst.getRows(start, end), band.PixelGrid, &t.taps)
	}
}

// computeDense writes the output pixels from origin on: part of a row, or whole rows.
func (c *convolution) computeDense(s *stage, origin image.Point, grid windowGrid, taps *kernel.Taps) {
	start, size := origin.X*s.dst.pixelStride, grid.RowCount*grid.ColumnCount*s.dst.pixelStride
	dst, residual := s.dst.getRows(origin.Y, origin.Y+grid.RowCount), s.getResidual(origin.Y, origin.Y+grid.RowCount)
	if residual != nil {
		residual = residual[start:][:size]
	}
	taps.Set([3]int{c.inputChannels, c.rows.size, c.columns.size}, grid.strides)
	c.dense.Convolve(dst[start:][:size], residual, grid.PixelGrid, taps)
}

// computePlanarRow reads a planar image in place, and copies only the windows that include padding.
func (c *convolution) computePlanarRow(s *stage, y int, t *scratch) {
	src := &s.src
	left := min((c.columns.padBefore+c.columns.stride-1)/c.columns.stride, s.dst.width)
	right := max(left, c.columns.countOutputs(src.width-c.columns.padAfter))
	for _, columns := range [][2]int{{0, left}, {left, right}, {right, s.dst.width}} {
		output := image.Rect(columns[0], y, columns[1], y+1)
		switch source := c.findSource(output); {
		case output.Empty():
		case source.In(image.Rect(0, 0, src.width, src.height)):
			data, strides := src.data[source.Min.Y*src.width+source.Min.X:], [3]int{src.height * src.width, src.width, 1}
			c.computeDense(s, output.Min, newWindowGrid(data, &c.geometry, output.Size(), strides), &t.inPlaceTaps)
		default:
			c.computeDense(s, output.Min, t.padSource(s, output, 0, true), &t.taps)
		}
	}
}

// getResidual returns rows [start, end) of the residual, or nil if there is none.
func (s *stage) getResidual(start, end int) []float32 {
	if s.residual.data == nil {
		return nil
	}
	return s.residual.getRows(start, end)
}

// computePointwise treats contiguous source rows as one row of pixels.
func (c *convolution) computePointwise(s *stage, start, end int) {
	for start < end {
		rows := s.src.getRows(start, end)
		start = c.applyLinear(s, start, matrix.From(len(rows)/s.src.pixelStride, s.src.pixelStride, rows))
	}
}

// unfoldWindows returns a row for each pixel of output rows [start, end): the pixels of its window.
func (c *convolution) unfoldWindows(s *stage, start, end int, t *scratch) matrix.Matrix {
	pixelCount := (end - start) * s.dst.width
	windows := matrix.From(pixelCount, c.tapCount, resizeBuffer(&t.input, pixelCount*c.tapCount))
	for i := range pixelCount {
		source := c.findSource(image.Rect(0, 0, 1, 1).Add(image.Pt(i%s.dst.width, start+i/s.dst.width)))
		inside := source.Intersect(image.Rect(0, 0, s.src.width, s.src.height))
		if inside != source {
			clear(windows.Row(i))
		}
		for y := inside.Min.Y; y < inside.Max.Y; y++ {
			tap := (y-source.Min.Y)*c.columns.size + inside.Min.X - source.Min.X
			s.src.copyRow(windows.Row(i)[tap*c.inputChannels:], y, inside.Min.X, inside.Max.X, 1, c.inputChannels)
		}
	}
	return windows
}

// applyLinear writes output rows from start on, given the windows of their pixels, and returns the row after them.
func (c *convolution) applyLinear(s *stage, start int, pixels matrix.Matrix) (end int) {
	end = start + pixels.Rows/s.dst.width
	dst := matrix.From(pixels.Rows, s.dst.pixelStride, s.dst.getRows(start, end))
	c.linear.Apply(dst, s.getResidual(start, end), pixels.ColRange(0, c.tapCount))
	return end
}

func (c *convolution) computeDepthwise3x3(s *stage, start, end int, t *scratch) {
	for y := start; y < end; y++ {
		centre := y * c.rows.stride
		c.depthwise.Convolve3x3(s.dst.getRow(y), t.getPaddedRow(s, centre-1), s.src.getRow(centre), t.getPaddedRow(s, centre+1), c.rows.stride)
	}
}

// compileGemm handles Gemm and MatMul with a constant right-hand matrix.
func compileGemm(c *compiler, n *node) error {
	weights, err := c.getConstant(n.getInput(1))
	if err != nil {
		return err
	}
	if len(weights.Shape) != 2 || len(weights.Data) == 0 || n.getInt("transA", 0) != 0 {
		return fmt.Errorf("%w: transA, or weights that are not a matrix", ErrUnsupported)
	}
	b, transB := matrix.From(weights.Shape[0], weights.Shape[1], weights.Data), n.getInt("transB", 0) != 0
	inputSize, outputSize := b.Rows, b.Cols
	if transB {
		inputSize, outputSize = b.Cols, b.Rows
	}
	alpha, beta, biases := n.getFloat("alpha", 1), float32(0), []float32(nil)
	if n.getInput(2) != "" {
		if biases, err = c.getVector(n.getInput(2), outputSize); err != nil {
			return err
		}
		beta = n.getFloat("beta", 1)
	}
	return c.appendStep(n, operator(func(w *workspace, inputs []value) (value, error) {
		x := inputs[0]
		if !slices.Equal(x.shape, []int{1, inputSize}) {
			return value{}, fmt.Errorf("%w: input has shape %v, expected [1 %d]", ErrShape, x.shape, inputSize)
		}
		output, err := w.newValue([]int{1, outputSize}, false)
		if err == nil {
			copy(output.data, biases)
			kernel.Gemm(false, transB, alpha, matrix.From(1, inputSize, x.data), b, beta, matrix.From(1, outputSize, output.data))
		}
		return output, err
	}), n.getInput(0))
}
