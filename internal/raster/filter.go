package raster

import (
	"math"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Filter is a linear map along one axis of an image: a blur, a change of size or a
// pooling. Its matrix is banded, and only the band is kept.
type Filter struct {
	starts  []int32       // the first input of each output
	weights matrix.Matrix // a row for each output
}

// NewFilter returns the filter whose output i is row i of weights times the input.
func NewFilter(weights matrix.Matrix) *Filter {
	starts, tapCount := make([]int32, weights.Rows), 1
	for i := range starts {
		row := weights.Row(i)
		start, end := max(slices.IndexFunc(row, func(w float32) bool { return w != 0 }), 0), len(row)
		for end > start && row[end-1] == 0 {
			end--
		}
		starts[i], tapCount = int32(start), max(tapCount, end-start)
	}
	f := &Filter{starts, matrix.New(weights.Rows, tapCount)}
	for i := range starts {
		starts[i] = min(starts[i], int32(weights.Cols-tapCount))
		copy(f.weights.Row(i), weights.Row(i)[starts[i]:])
	}
	return f
}

// Down filters each column of src into dst.
func (f *Filter) Down(dst, src matrix.Matrix) { kernel.FilterRows(dst, src, f.weights, f.starts) }

var intermediatePool = sync.Pool{New: func() any { return new(matrix.Matrix) }}

// Across filters each row of src into dst, which may be src.
func (f *Filter) Across(dst, src matrix.Matrix) {
	buffer := intermediatePool.Get().(*matrix.Matrix)
	defer intermediatePool.Put(buffer)
	buffer.Resize(src.Cols+dst.Cols, src.Rows)
	input, output := buffer.RowRange(0, src.Cols), buffer.RowRange(src.Cols, buffer.Rows)
	kernel.Transpose(input, src)
	f.Down(output, input)
	kernel.Transpose(dst, output)
}

// Apply filters src down and then across, into dst, which may be src.
func Apply(dst, src matrix.Matrix, down, across *Filter) {
	intermediate := intermediatePool.Get().(*matrix.Matrix)
	defer intermediatePool.Put(intermediate)
	intermediate.Resize(dst.Rows, src.Cols)
	down.Down(*intermediate, src)
	across.Across(dst, *intermediate)
}

// Gaussian returns the weights that blur n values, repeating the two end ones.
func Gaussian(n int, sigma float64) matrix.Matrix {
	weights := matrix.New(n, n)
	radius := int(4*sigma + 0.5)
	for i := range n {
		row := weights.Row(i)
		for offset := -radius; offset <= radius; offset++ {
			row[min(max(i+offset, 0), n-1)] += float32(math.Exp(-float64(offset*offset) / (2 * sigma * sigma)))
		}
		sumToOne(row)
	}
	return weights
}

// Tents returns the weights that average n values under a tent of the given
// radius at each centre. Value j covers the interval from j to j+1, and a
// centre outside them all moves to the nearer end.
func Tents(n int, centres []float64, radius float64) matrix.Matrix {
	weights := matrix.New(len(centres), n)
	for i, centre := range centres {
		centre = min(max(centre, 0), float64(n))
		row := weights.Row(i)
		for j := max(int(centre-radius), 0); j < min(int(centre+radius)+1, n); j++ {
			row[j] = float32(max(0, 1-math.Abs(float64(j)+0.5-centre)/radius))
		}
		sumToOne(row)
	}
	return weights
}

func sumToOne(row []float32) {
	var sum float32
	for _, w := range row {
		sum += w
	}
	kernel.Scale(1/sum, row)
}

// Resize stretches src over dst, bilinearly, and averages where it shrinks.
func Resize(dst, src matrix.Matrix) {
	Apply(dst, src, getResizer(dst.Rows, src.Rows), getResizer(dst.Cols, src.Cols))
}

// resizerCache holds the latest filters: a batch of crops mostly has one size.
var resizerCache struct {
	sync.Mutex
	entries []cachedResizer
}

type cachedResizer struct {
	out, in int
	*Filter
}

// getResizer returns the filter from in values to out values.
func getResizer(out, in int) *Filter {
	const maxEntries, maxCachedInput = 256, 1024 // a filter's size grows with its input's
	if in > maxCachedInput {
		return newResizer(out, in)
	}
	resizerCache.Lock()
	defer resizerCache.Unlock()
	entries := resizerCache.entries
	if i := slices.IndexFunc(entries, func(r cachedResizer) bool { return r.out == out && r.in == in }); i >= 0 {
		return entries[i].Filter
	}
	f := newResizer(out, in)
	resizerCache.entries = slices.Insert(entries[:min(len(entries), maxEntries-1)], 0, cachedResizer{out, in, f})
	return f
}

func newResizer(out, in int) *Filter {
	step := float64(in) / float64(out)
	centres := make([]float64, out)
	for i := range centres {
		centres[i] = (float64(i) + 0.5) * step
	}
	return NewFilter(Tents(in, centres, max(step, 1)))
}
