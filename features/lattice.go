package features

import (
	"image"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/matrix"
)

// A lattice is the points at which votes are pooled into a grid of histograms:
// the centres of the cells, and wherever a shift can take them. Distances count
// half cells.
type lattice struct {
	step         int // the distance between points
	rows, cols   int // points
	channelCount int
	pooling      separable
	blockOffsets [][]int32 // in the grid, of each block at each shift
}

// newLattice returns the smallest lattice that covers the first shiftCount shifts.
func newLattice(h *histograms, shiftCount int) *lattice {
	radius := 0
	for _, shift := range shifts[:shiftCount] {
		radius = max(radius, shift.X)
	}
	l := &lattice{step: 1, channelCount: h.channelCount}
	if radius == 0 {
		l.step = 2
	}
	newAxisFilter := func(pixels int) (*raster.Filter, int) {
		var centres []float64
		for position := 1 - radius; position < 2*pixels/cellSize+radius; position += l.step {
			centres = append(centres, float64(position)*cellSize/2)
		}
		return raster.NewFilter(raster.Tents(pixels, centres, cellSize)), len(centres)
	}
	l.pooling.down, l.rows = newAxisFilter(h.height)
	l.pooling.across, l.cols = newAxisFilter(h.width)
	for _, shift := range shifts[:shiftCount] {
		offsets := make([]int32, h.blockRows*h.blockCols)
		for block := range offsets {
			corner := h.getBlockPosition(block).Mul(2 * blockCells).Add(shift).Add(image.Pt(radius, radius)).Div(l.step)
			offsets[block] = int32(corner.X*l.rows*l.channelCount + l.getRowOffset(corner.Y))
		}
		l.blockOffsets = append(l.blockOffsets, offsets)
	}
	return l
}

// poolVotes fills w.grid from w.votes. A row of the grid is a column of the image,
// so that pooling across is a product as wide as pooling down.
func (l *lattice) poolVotes(w *histogramWorkspace) {
	w.strips.Resize(l.rows, w.votes.Cols)
	w.transposed.Resize(w.votes.Cols/l.channelCount, l.rows*l.channelCount)
	w.grid.Resize(l.cols, l.rows*l.channelCount)
	l.pooling.down.Down(w.strips, w.votes)
	for y := range l.rows {
		kernel.Transpose(w.transposed.ColRange(l.getRowOffset(y), l.getRowOffset(y)+l.channelCount), matrix.From(l.channelCount, w.transposed.Rows, w.strips.Row(y)))
	}
	l.pooling.across.Down(w.grid, w.transposed)
	kernel.Sqrt(w.grid.Data)
}

// getRowOffset returns the index of point y's histogram in a row of the grid. Points
// one cell apart are adjacent there, so that a block's histograms are contiguous.
func (l *lattice) getRowOffset(y int) int {
	if l.step == 1 {
		y = y/2 + y%2*(l.rows+1)/2
	}
	return y * l.channelCount
}

// gatherViews sets row i of dst to the histograms of every block at shifts[i], each scaled to unit length.
func (l *lattice) gatherViews(dst, grid matrix.Matrix) {
	for view := range dst.Rows {
		kernel.GatherUnitBlocks(dst.Row(view), grid.Data, l.blockOffsets[view], blockCells, blockCells*l.channelCount, 2/l.step*grid.Stride)
	}
}
