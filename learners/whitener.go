package learners

import (
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

// Whitener is a square root of a precision matrix, up to scale. With no Basis
// it is Map itself. Where there were fewer samples than dimensions it is the
// identity plus Basis' Map Basis, which is never formed.
type Whitener struct {
	Basis, Map matrix.Matrix
}

// Apply sets dst to the whitened rows of src.
func (w *Whitener) Apply(dst, src matrix.Matrix) { w.multiply(dst, src, false) }

func (w *Whitener) multiply(dst, src matrix.Matrix, transpose bool) {
	if w.Basis.Rows == 0 {
		kernel.Gemm(false, transpose, 1, src, w.Map, 0, dst)
		return
	}
	inside, change := matrix.New(src.Rows, w.Basis.Rows), matrix.New(src.Rows, w.Basis.Rows)
	kernel.MulT(inside, src, w.Basis)
	kernel.Gemm(false, transpose, 1, inside, w.Map, 0, change)
	dst.Copy(src)
	kernel.Gemm(false, false, 1, change, w.Basis, 1, dst)
}

// applyInverse maps whitened rows back. Map is upper triangular, and so is the identity
// plus Map where there is a Basis.
func (w *Whitener) applyInverse(rows matrix.Matrix) matrix.Matrix {
	lower := w.Map.T()
	if w.Basis.Rows == 0 {
		columns := rows.T()
		linalg.SolveLower(lower, columns)
		return columns.T()
	}
	inside := matrix.New(w.Basis.Rows, rows.Rows)
	kernel.MulT(inside, w.Basis, rows)
	change, plain := inside.Clone(), rows.Clone()
	lower.AddDiagonal(1)
	linalg.SolveLower(lower, change)
	addScaled(change, -1, inside)
	kernel.Gemm(true, false, 1, change, w.Basis, 1, plain)
	return plain
}
