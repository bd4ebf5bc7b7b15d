// Package linalg holds small factorisations of float32 matrices, which the learners
// repeat thousands of times in a fit. Unlike gonum's, they do not panic.
package linalg

import (
	"errors"
	"math"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// panelWidth is the number of columns that are factored together. All earlier ones
// enter by one matrix product, so a large matrix is not read again for every row.
const panelWidth = 128

// ErrNotPositiveDefinite reports a failed Cholesky factorisation.
var ErrNotPositiveDefinite = errors.New("a matrix is not positive definite, or holds values that are not finite")

// Cholesky overwrites a with the lower triangular l for which l l' = a. If it returns
// [ErrNotPositiveDefinite], the contents of a are unspecified.
func Cholesky(a matrix.Matrix) error {
	for first := 0; first < a.Rows; first += panelWidth {
		rest := a.RowRange(first, a.Rows)
		columns := rest.ColRange(first, min(first+panelWidth, a.Rows))
		if first > 0 {
			done := rest.ColRange(0, first)
			kernel.Gemm(false, true, -1, done, done.RowRange(0, columns.Cols), 1, columns)
		}
		if !factorPanel(columns) {
			return ErrNotPositiveDefinite
		}
		for i := range columns.Cols {
			clear(rest.Row(i)[first+i+1:])
		}
	}
	return nil
}

// factorPanel finds the leading columns of a Cholesky factor, row by row.
func factorPanel(a matrix.Matrix) bool {
	for i := range a.Rows {
		row := a.Row(i)
		for j := range min(i, a.Cols) {
			above := a.Row(j)
			row[j] = (row[j] - kernel.Dot(row[:j], above[:j])) / above[j]
		}
		if i < a.Cols {
			pivot := row[i] - kernel.Dot(row[:i], row[:i])
			if !(pivot > 0) {
				return false
			}
			row[i] = float32(math.Sqrt(float64(pivot)))
		}
	}
	return true
}

// SolveLower overwrites b with the solution x of l x = b.
func SolveLower(l, b matrix.Matrix) {
	const maxDirectRows = 16 // solved by substitution; more are split recursively
	if n := l.Rows; n > maxDirectRows {
		half := (n + maxDirectRows) / (2 * maxDirectRows) * maxDirectRows
		upper, lower := b.RowRange(0, half), b.RowRange(half, n)
		SolveLower(l.RowRange(0, half), upper)
		kernel.Gemm(false, false, -1, l.RowRange(half, n).ColRange(0, half), upper, 1, lower)
		SolveLower(l.RowRange(half, n).ColRange(half, n), lower)
		return
	}
	for i := range l.Rows {
		row := b.Row(i)
		for j := range i {
			kernel.Axpy(-l.At(i, j), b.Row(j), row)
		}
		kernel.Scale(1/l.At(i, i), row)
	}
}

// ComputeWhitener returns a w with w w' equal to the inverse of covariance, so that
// rows with that covariance, multiplied by w, have the identity's.
func ComputeWhitener(covariance matrix.Matrix) (matrix.Matrix, error) {
	l := covariance.Clone()
	if err := Cholesky(l); err != nil {
		return matrix.Matrix{}, err
	}
	n, inverse := l.Rows, matrix.Identity(l.Rows)
	for first := 0; first < n; first += panelWidth { // above these columns' diagonal, all stays zero
		SolveLower(l.RowRange(first, n).ColRange(first, n), inverse.RowRange(first, n).ColRange(first, min(first+panelWidth, n)))
	}
	return inverse.T(), nil
}

// Inverse returns the inverse of a positive definite matrix.
func Inverse(a matrix.Matrix) (matrix.Matrix, error) {
	w, err := ComputeWhitener(a)
	inverse := matrix.New(w.Rows, w.Rows)
	kernel.Gram(inverse, w)
	return inverse, err
}
