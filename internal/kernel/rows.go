package kernel

import (
	"math"
	"slices"

	"github.com/sparsight/sparsight/matrix"
)

// FilterRows multiplies src by a banded matrix: row i of dst is the sum over k of
// weights[i][k] times row starts[i]+k of src. dst must not overlap src.
func FilterRows(dst, src, weights matrix.Matrix, starts []int32) {
	sameLength(dst.Cols, src.Cols)
	sameLength(dst.Rows, len(starts))
	if dst.Rows == 0 || dst.Cols == 0 {
		return
	}
	_, _, _ = dst.Row(dst.Rows-1), weights.Row(dst.Rows - 1)[0], src.RowRange(int(slices.Min(starts)), int(slices.Max(starts))+weights.Cols)
	filterRows(dst.Data, dst.Stride, src.Data, src.Stride, src.Cols, weights.Data, weights.Stride, weights.Cols, starts)
}

// GatherUnitBlocks fills dst with a block for each of offsets, scaled to unit length. A block is
// a matrix of runCount rows of runLength values, runStride apart, at that offset in src.
// A block of zeros stays zero.
func GatherUnitBlocks(dst, src []float32, offsets []int32, runCount, runLength, runStride int) {
	sameLength(len(dst), len(offsets)*runCount*runLength)
	if len(dst) == 0 {
		return
	}
	_, _ = src[slices.Min(offsets)], src[int(slices.Max(offsets)):][(runCount-1)*runStride:][runLength-1]
	gatherUnitBlocks(dst, src, offsets, runCount, runLength, runStride)
}

func filterRowsGo(dst []float32, dstStride int, src []float32, srcStride, cols int, weights []float32, weightStride, tapCount int, starts []int32) {
	for i, start := range starts {
		row := dst[i*dstStride:][:cols]
		clear(row)
		for k, weight := range weights[i*weightStride:][:tapCount] {
			axpyGo(weight, src[(int(start)+k)*srcStride:][:cols], row)
		}
	}
}

func gatherUnitBlocksGo(dst, src []float32, offsets []int32, runCount, runLength, runStride int) {
	for i, offset := range offsets {
		block := dst[i*runCount*runLength:][:runCount*runLength]
		for run := range runCount {
			copy(block[run*runLength:][:runLength], src[int(offset)+run*runStride:])
		}
		scaleGo(1/float32(math.Sqrt(float64(max(dotGo(block, block), minSquaredNorm)))), block)
	}
}
