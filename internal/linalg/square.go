package linalg

import (
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Square is a workspace for a matrix that is to be inverted. Its rows are padded
// with zeros, to a multiple of the kernels' vector width.
type Square struct {
	matrix.Matrix
	Padded []float32 // every row with its padding, for sums over all elements
}

// Reset makes s an n by n matrix of zeros.
func (s *Square) Reset(n int) {
	whole := matrix.Matrix{Data: s.Padded}
	whole.Resize(n, (n+kernel.Line-1)/kernel.Line*kernel.Line)
	clear(whole.Data)
	s.Matrix, s.Padded = whole.ColRange(0, n), whole.Data
}

// Invert overwrites a positive definite s with its inverse. It is the fastest
// method up to a few dozen rows, and allocates nothing.
func (s *Square) Invert() { kernel.Invert(s.Padded, s.Rows, s.Stride) }
