package linalg

import (
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Orthonormalize returns an orthonormal basis of the rows of a, in a's
// storage, by Gram-Schmidt. Rows that add nothing to the span are dropped.
func Orthonormalize(a matrix.Matrix) matrix.Matrix {
	rank := 0
	for i := range a.Rows {
		row := a.Row(rank)
		copy(row, a.Row(i))
		length := kernel.Norm(row)
		for range 2 { // once leaves rounding error in proportion to what it removed
			for j := range rank {
				kernel.Axpy(-kernel.Dot(row, a.Row(j)), a.Row(j), row)
			}
		}
		if kernel.Normalize(row) > 1e-5*length {
			rank++
		}
	}
	return a.RowRange(0, rank)
}
