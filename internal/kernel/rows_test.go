package kernel

import (
	"slices"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

func TestFilterRowsIsABandedProduct(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for _, cols := range []int{1, 7, 23, 24, 25, 47, 48, 49, 84, 96, 131} {
			const inputCount, outputCount = 12, 5
			src, weights := f.matrix(inputCount, cols), f.matrix(outputCount, 1+f.IntN(inputCount))
			starts, dense := make([]int32, outputCount), matrix.New(outputCount, inputCount)
			for i := range starts {
				starts[i] = int32(f.IntN(inputCount - weights.Cols + 1))
				copy(dense.Row(i)[starts[i]:], weights.Row(i))
			}
			got, expected := f.matrix(outputCount, cols), matrix.New(outputCount, cols)
			FilterRows(got, src, weights, starts)
			Mul(expected, dense, src)
			requireCloseMatrix(t, got, expected, 1e-5, cols)
		}
	})
}

func TestGatheredBlocksHaveUnitLength(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for _, runLength := range []int{1, 5, 24, 36, 50} {
			const runCount = 3
			src := f.matrix(4*runCount, runLength+2)
			src.RowRange(0, runCount).Clear()
			var offsets []int32
			var expected [][]float32
			for _, corner := range [][2]int{{3 * runCount, 2}, {0, 0}, {runCount + 1, 1}} {
				block := src.RowRange(corner[0], corner[0]+runCount).ColRange(corner[1], corner[1]+runLength).Clone().Data
				Normalize(block)
				offsets, expected = append(offsets, int32(corner[0]*src.Stride+corner[1])), append(expected, block)
			}
			got := f.matrix(1, len(offsets)*runCount*runLength)
			GatherUnitBlocks(got.Row(0), src.Data, offsets, runCount, runLength, src.Stride)
			requireCloseMatrix(t, got, matrix.From(1, got.Cols, slices.Concat(expected...)), 1e-6, runLength)
		}
	})
}
