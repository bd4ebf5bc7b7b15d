package linalg

import (
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// ComputeMeanRow returns the mean of m's rows, or zeros if it has none.
func ComputeMeanRow(m matrix.Matrix) []float32 {
	mean := make([]float32, m.Cols)
	for i := range m.Rows {
		kernel.Axpy(1/float32(m.Rows), m.Row(i), mean)
	}
	return mean
}
