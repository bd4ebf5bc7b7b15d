package kernel

import (
	"math"
	"sync"

	"github.com/sparsight/sparsight/matrix"
)

// A quantised row is countPairs words of int16 pairs, then its step, by which the
// integers are multiplied, and then padding to quantizeRows's stride.
const (
	// int16Norm is the Euclidean norm of a quantised row. By the Cauchy-Schwarz
	// inequality, no inner product of two rows overflows an int32.
	int16Norm = 32767
	// minSquaredNorm keeps the step of a zero row positive.
	minSquaredNorm = 1e-30
	// minInt16Size is the least depth and output count at which quantising pays.
	minInt16Size = 32
)

// Linear is an affine map of rows followed by an activation: a fully connected
// layer, or a 1x1 convolution of pixels. It is safe for concurrent use.
//
// Where the CPU multiplies int16 faster than float32, Linear quantises each row
// of the weights and of the input to 16 bits. Relative to the product of the two
// rows' norms, an output's error is then typically 1e-5, and at most √depth/32767.
type Linear struct {
	filter  packedFilter
	taps    Taps // unused if isInt16
	depth   int
	isInt16 bool
}

// NewLinear packs weights, which has a row for each output and a column for each input.
func NewLinear(weights matrix.Matrix, biases []float32, activation Activation) *Linear {
	l := &Linear{depth: weights.Cols}
	l.isInt16 = (level == avx2 || level == avx512 && hasByteDot) &&
		min(weights.Rows, weights.Cols) >= minInt16Size && weights.Cols%levels[level].laneCount == 0
	if !l.isInt16 {
		l.filter = NewFilter(weights, biases, activation).packedFilter
		l.taps.Set([3]int{weights.Cols, 1, 1}, [3]int{1, 0, 0})
		return l
	}
	buffer := quantizedBuffers.Get().(*[]float32)
	defer quantizedBuffers.Put(buffer)
	getWeights := func(start, end int) matrix.Matrix { return quantizeRows(buffer, weights.RowRange(start, end)) }
	l.filter = packFilter(getWeights, countPairs(l.depth)+1, biases, activation, levels[level].filterWidth)
	return l
}

var paddedOutputs = sync.Pool{New: func() any { return new(matrix.Matrix) }}

// Map is Apply without a residual, for a dst that has no padding columns.
func (l *Linear) Map(dst, src matrix.Matrix) {
	if sameLength(PadChannels(dst.Cols), l.filter.pixelStride); dst.Cols == l.filter.pixelStride {
		l.Apply(dst, nil, src)
		return
	}
	padded := paddedOutputs.Get().(*matrix.Matrix)
	defer paddedOutputs.Put(padded)
	padded.Resize(dst.Rows, l.filter.pixelStride)
	l.Apply(*padded, nil, src)
	dst.Copy(padded.ColRange(0, dst.Cols))
}

// Apply sets each row of dst to the outputs for that row of src. dst's column
// count is [PadChannels] of the output count. residual is nil, or is laid out as
// dst.Data, which it may be, and is added before the activation. A row of dst
// depends only on its own row of src, to the last bit.
func (l *Linear) Apply(dst matrix.Matrix, residual []float32, src matrix.Matrix) {
	const maxBandRows, tileRows = 144, 6
	f := &l.filter
	sameLength(src.Cols, l.depth)
	sameLength(dst.Cols, f.pixelStride)
	if sameLength(dst.Rows, src.Rows); residual != nil {
		sameLength(len(dst.Data), len(residual))
	}
	buffer := quantizedBuffers.Get().(*[]float32)
	defer quantizedBuffers.Put(buffer)
	bandCount := ceilDiv(src.Rows, maxBandRows)
	for i := range bandCount {
		band := span{0, src.Rows}.part(i, bandCount, tileRows)
		input, output := src.RowRange(band.start, band.end), dst.RowRange(band.start, band.end)
		if l.isInt16 {
			input = quantizeRows(buffer, input)
		}
		for channel := 0; channel < f.pixelStride; channel += levels[level].filterWidth {
			panel, width := f.getPanel(channel)
			addend := residual[min(band.start*dst.Stride+channel, len(residual)):]
			if l.isInt16 {
				multiplyInt16Panel(output.Data[channel:], addend, dst.Stride, input.Rows, width,
					input.Data, input.Stride, input.Cols-1, panel, f.low, f.high, f.kind)
			} else {
				convolvePanel(output.Data[channel:], addend, dst.Stride, input.Rows, width,
					input.Data, input.Stride, l.taps.byteOffsets, panel, f.low, f.high, f.kind)
			}
		}
	}
}

var quantizedBuffers = sync.Pool{New: func() any { return new([]float32) }}

// countPairs returns the number of int16 pairs in a quantised row: whole vectors.
func countPairs(depth int) int { return roundUp(depth/2, levels[level].laneCount) }

// quantizeRows returns the quantised rows of src, in *buffer, which it grows if necessary.
func quantizeRows(buffer *[]float32, src matrix.Matrix) matrix.Matrix {
	laneCount, pairCount := levels[level].laneCount, countPairs(src.Cols)
	stride, rowCount := pairCount+laneCount, max(src.Rows, laneCount)
	if len(*buffer) < rowCount*(stride+2) {
		*buffer = make([]float32, rowCount*(stride+2))
	}
	_ = src.Row(src.Rows - 1)
	steps, scales := (*buffer)[rowCount*stride:][:rowCount], (*buffer)[rowCount*(stride+1):]
	if src.Rows >= laneCount {
		quantizeInt16(*buffer, stride, src.Data, src.Stride, src.Cols, steps, scales)
	} else {
		for i := range src.Rows { // strides of 0 repeat the row in every lane
			quantizeInt16((*buffer)[i*stride:], 0, src.Row(i), 0, src.Cols, steps, scales)
		}
	}
	return matrix.From(src.Rows, stride, *buffer).ColRange(0, pairCount+1)
}

// quantizeInt16Go quantises a row for each element of steps, and stores the steps
// and their reciprocals. The assembly needs a row for each lane, and a depth of
// at least two whole vectors. It orders a row's integers differently.
func quantizeInt16Go(dst []float32, dstStride int, src []float32, srcStride, depth int, steps, scales []float32) {
	for i := range steps {
		row, pairs := src[i*srcStride:][:depth], dst[i*dstStride:][:countPairs(depth)+1]
		steps[i] = float32(math.Sqrt(float64(dotGo(row, row)+minSquaredNorm))) / int16Norm
		scales[i] = 1 / steps[i]
		round := func(v float32) uint32 { return uint32(uint16(int16(math.RoundToEven(float64(v * scales[i]))))) }
		clear(pairs)
		for k := range depth / 2 {
			pairs[k] = math.Float32frombits(round(row[2*k]) | round(row[2*k+1])<<16)
		}
		pairs[len(pairs)-1] = steps[i]
	}
}

// multiplyInt16PanelGo is convolvePanelGo for quantised rows of pairCount pairs,
// a multiple of 4, and a panel of such rows, transposed.
func multiplyInt16PanelGo(dst, residual []float32, dstStride, pixelCount, panelWidth int,
	src []float32, srcStride, pairCount int, panel []float32, low, high float32, kind int) {
	for i := range pixelCount {
		row, sums := src[i*srcStride:], plainVector(panel[biasRow*panelWidth:])
		for c := range sums {
			var sum int32
			for k := range pairCount {
				a, b := int32(math.Float32bits(row[k])), int32(math.Float32bits(panel[(firstTapRow+k)*panelWidth+c]))
				sum += int32(int16(a))*int32(int16(b)) + (a>>16)*(b>>16)
			}
			if sums[c] += float32(sum) * row[pairCount] * panel[(firstTapRow+pairCount)*panelWidth+c]; len(residual) > 0 {
				sums[c] += residual[i*dstStride+c]
			}
		}
		storeActivated(dst[i*dstStride:], sums, panel, low, high, kind)
	}
}
