package kernel

import (
	"math"
	"slices"

	"github.com/sparsight/sparsight/matrix"
)

// PadChannels returns the stride of a pixel of channelCount channels in a
// channels-last feature map: a whole number of vectors. The convolutions write
// the padding channels, and never let them affect the others.
func PadChannels(channelCount int) int { return roundUp(channelCount, levels[level].laneCount) }

// Activation is the function that follows a convolution. It is PReLU if Slopes
// has a value for each output channel, and otherwise clamps to [Low, High].
type Activation struct {
	Low, High float32
	Slopes    []float32
}

// The kinds of activation that the kernels distinguish.
const (
	identity = iota
	clampLow
	clampBoth
	prelu
)

func (a Activation) getKind() int {
	switch {
	case a.Slopes != nil:
		return prelu
	case a.High <= math.MaxFloat32:
		return clampBoth
	case a.Low >= -math.MaxFloat32:
		return clampLow
	}
	return identity
}

// NoActivation is the identity.
var NoActivation = Activation{Low: float32(math.Inf(-1)), High: float32(math.Inf(1))}

// Taps holds the offsets of the source elements that one output pixel reads, in
// the order of a filter's weights. The zero value is empty.
type Taps struct {
	byteOffsets    []int32
	span           int // the largest offset plus 1, in elements
	shape, strides [3]int
}

// Set enumerates a window of shape[0] channels, shape[1] rows and shape[2]
// columns, whose elements are strides apart. The window must span under 2 GiB.
func (t *Taps) Set(shape, strides [3]int) {
	if t.span > 0 && shape == t.shape && strides == t.strides {
		return
	}
	*t = Taps{t.byteOffsets[:0], 1, shape, strides}
	for i, size := range shape {
		t.span += (size - 1) * strides[i]
	}
	if slices.Min(shape[:]) < 1 || slices.Min(strides[:]) < 0 || t.span >= 1<<31/word {
		panic("kernel: window is out of range")
	}
	for c := range shape[0] {
		for y := range shape[1] {
			for x := range shape[2] {
				t.byteOffsets = append(t.byteOffsets, int32(word*(c*strides[0]+y*strides[1]+x*strides[2])))
			}
		}
	}
}

// The rows of a panel: the biases, the slopes, and then one for each tap.
const (
	biasRow = iota
	slopeRow
	firstTapRow
)

// packedFilter holds a convolution's parameters in panels of adjacent output channels.
type packedFilter struct {
	panels                []float32
	pixelStride, tapCount int
	low, high             float32
	kind                  int
}

// packFilter takes the weights of output channels [start, end) from getWeights, as rows of tapCount values.
func packFilter(getWeights func(start, end int) matrix.Matrix, tapCount int, biases []float32, activation Activation, maxPanelWidth int) packedFilter {
	channelCount := len(biases)
	f := packedFilter{pixelStride: PadChannels(channelCount), tapCount: tapCount, low: activation.Low, high: activation.High, kind: activation.getKind()}
	if activation.Slopes != nil {
		sameLength(channelCount, len(activation.Slopes))
	}
	f.panels = Allocate(f.pixelStride * (firstTapRow + f.tapCount))
	for start := 0; start < channelCount; start += maxPanelWidth {
		end, width := min(start+maxPanelWidth, channelCount), min(maxPanelWidth, f.pixelStride-start)
		panel := f.panels[start*(firstTapRow+f.tapCount):]
		copy(panel[biasRow*width:], biases[start:end])
		if activation.Slopes != nil {
			copy(panel[slopeRow*width:], activation.Slopes[start:end])
		}
		Transpose(matrix.From(tapCount, width, panel[firstTapRow*width:]).ColRange(0, end-start), getWeights(start, end))
	}
	return f
}

// getPanel returns the panel of a dense filter that starts at channel.
func (f *packedFilter) getPanel(channel int) (panel []float32, width int) {
	return f.panels[channel*(firstTapRow+f.tapCount):], min(levels[level].filterWidth, f.pixelStride-channel)
}

// Filter is a dense convolution with its bias and activation. It is safe for concurrent use.
type Filter struct{ packedFilter }

// NewFilter packs weights, which has a row for each output channel and a column for each tap.
func NewFilter(weights matrix.Matrix, biases []float32, activation Activation) *Filter {
	return &Filter{packFilter(weights.RowRange, weights.Cols, biases, activation, levels[level].filterWidth)}
}

// PixelGrid locates the windows of RowCount by ColumnCount output pixels: the
// window of pixel (y, x) starts at Data[y*RowStride+x*ColumnStride].
type PixelGrid struct {
	Data                    []float32
	RowCount, ColumnCount   int
	RowStride, ColumnStride int
}

// checkBounds panics unless dst holds exactly the grid's output pixels, and Data
// holds windowSpan elements from the start of each window.
func (g *PixelGrid) checkBounds(dst []float32, pixelStride, windowSpan int) {
	sameLength(len(dst), g.RowCount*g.ColumnCount*pixelStride)
	if min(g.RowCount, g.ColumnCount) < 1 || min(g.RowStride, g.ColumnStride) < 0 ||
		(g.RowCount-1)*g.RowStride+(g.ColumnCount-1)*g.ColumnStride+windowSpan > len(g.Data) {
		panic("kernel: pixel grid is larger than its data")
	}
}

// Convolve writes the output pixels of src to dst, [PadChannels] apart. residual
// is nil, or is laid out as dst and added before the activation.
func (f *Filter) Convolve(dst, residual []float32, src PixelGrid, taps *Taps) {
	sameLength(len(taps.byteOffsets), f.tapCount)
	src.checkBounds(dst, f.pixelStride, taps.span)
	if residual != nil {
		sameLength(len(dst), len(residual))
	}
	for channel := 0; channel < f.pixelStride; channel += levels[level].filterWidth {
		panel, width := f.getPanel(channel)
		for y := range src.RowCount {
			start := y*src.ColumnCount*f.pixelStride + channel
			convolvePanel(dst[start:], residual[min(start, len(residual)):], f.pixelStride, src.ColumnCount, width,
				src.Data[y*src.RowStride:], src.ColumnStride, taps.byteOffsets, panel, f.low, f.high, f.kind)
		}
	}
}

// DepthwiseFilter convolves each channel separately, with its bias and
// activation. It is safe for concurrent use.
type DepthwiseFilter struct{ packedFilter }

// NewDepthwiseFilter packs weights, which has a row for each channel and a column for each tap.
func NewDepthwiseFilter(weights matrix.Matrix, biases []float32, activation Activation) *DepthwiseFilter {
	return &DepthwiseFilter{packFilter(weights.RowRange, weights.Cols, biases, activation, levels[level].laneCount)}
}

// Convolve writes the output pixels of src to dst, [PadChannels] apart. taps is
// the window of the first channel, and the other channels follow it in src.
func (f *DepthwiseFilter) Convolve(dst []float32, src PixelGrid, taps *Taps) {
	sameLength(len(taps.byteOffsets), f.tapCount)
	src.checkBounds(dst, f.pixelStride, taps.span+f.pixelStride-1)
	for i := range src.RowCount * src.ColumnCount {
		window := src.Data[i/src.ColumnCount*src.RowStride+i%src.ColumnCount*src.ColumnStride:]
		convolveChannels(dst[i*f.pixelStride:][:f.pixelStride], window, taps.byteOffsets, f.panels, f.low, f.high, f.kind)
	}
}

// The ways in which convolveChannels3x3 stores its pixels.
const (
	noPooling     = iota
	poolFirstRow  // the maximum of each two
	poolSecondRow // the maximum of each two and of dst's pixel
)

// Convolve3x3 writes one output row of a 3x3 filter to dst, from three source rows
// that it pads with a zero pixel at each end. stride is 1 or 2.
func (f *DepthwiseFilter) Convolve3x3(dst, top, middle, bottom []float32, stride int) {
	srcWidth := f.check3x3(top, middle, bottom, stride)
	dstWidth := ceilDiv(srcWidth, stride)
	sameLength(len(dst), dstWidth*f.pixelStride)
	convolveChannels3x3(dst, top, middle, bottom, f.pixelStride, srcWidth, dstWidth, stride, noPooling, f.panels, f.low, f.high, f.kind)
}

// Convolve3x3Pooled is [MaxPool2x2] of the two rows that [DepthwiseFilter.Convolve3x3]
// computes from four source rows at stride 1.
func (f *DepthwiseFilter) Convolve3x3Pooled(dst []float32, rows [4][]float32) {
	for i, pooling := range [...]int{poolFirstRow, poolSecondRow} {
		srcWidth := f.check3x3(rows[i], rows[i+1], rows[i+2], 1)
		sameLength(len(dst), srcWidth/2*f.pixelStride)
		_ = dst[0]
		convolveChannels3x3(dst, rows[i], rows[i+1], rows[i+2], f.pixelStride, srcWidth, srcWidth&^1, 1, pooling, f.panels, f.low, f.high, f.kind)
	}
}

// check3x3 panics unless f can convolve the three rows, and returns their pixel count.
func (f *DepthwiseFilter) check3x3(top, middle, bottom []float32, stride int) (srcWidth int) {
	if f.tapCount != 9 || len(middle) < f.pixelStride || stride < 1 || stride > 2 {
		panic("kernel: not a 3x3 filter of stride 1 or 2")
	}
	sameLength(len(top), len(middle))
	sameLength(len(bottom), len(middle))
	return len(middle) / f.pixelStride
}

// MaxPool2x2 sets each pixel of dst to the maximum of two pixels of top and two
// of bottom. Pixels have channelCount channels and are [PadChannels] apart.
func MaxPool2x2(dst, top, bottom []float32, channelCount int) {
	pixelStride := PadChannels(channelCount)
	sameLength(len(dst), max(1, len(dst)/pixelStride)*pixelStride)
	maxPool2x2(dst, top[:2*len(dst):len(top)], bottom[:2*len(dst):len(bottom)], pixelStride)
}
