package linalg

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Eigen returns the eigenvalues of a finite symmetric matrix, largest first,
// and their unit eigenvectors as rows. Both are zero if the factorisation fails.
func Eigen(symmetric matrix.Matrix) (values []float32, vectors matrix.Matrix) {
	n := symmetric.Rows
	values, vectors = make([]float32, n), matrix.New(n, n)
	var eigen mat.EigenSym
	if n == 0 || !eigen.Factorize(mat.NewSymDense(n, symmetric.Dense().RawMatrix().Data), true) {
		return values, vectors
	}
	var columns mat.Dense
	eigen.VectorsTo(&columns)
	for j, value := range eigen.RawValues() {
		values[n-1-j] = float32(value)
		for i := range n {
			vectors.Set(n-1-j, i, float32(columns.At(i, j)))
		}
	}
	return values, vectors
}

// ComputeSmallerGram returns a a' or a'a, whichever is smaller. The two have the same
// eigenvalues but for zeros.
func ComputeSmallerGram(a matrix.Matrix) matrix.Matrix {
	if a.Rows <= a.Cols {
		gram := matrix.New(a.Rows, a.Rows)
		kernel.Gram(gram, a)
		return gram
	}
	gram := matrix.New(a.Cols, a.Cols)
	kernel.TMul(gram, a, a)
	return gram
}

// Principal returns at most k leading right singular vectors of samples, and
// the energy (squared singular value) along each. Directions that hold only
// rounding error are left out.
func Principal(samples matrix.Matrix, k int) (axes matrix.Matrix, energies []float32) {
	energies, vectors := Eigen(ComputeSmallerGram(samples))
	k = min(k, len(energies))
	for k > 0 && energies[k-1] <= 1e-6*energies[0] {
		k--
	}
	if samples.Rows > samples.Cols {
		return vectors.RowRange(0, k), energies[:k]
	}
	axes = matrix.New(k, samples.Cols)
	kernel.Mul(axes, vectors.RowRange(0, k), samples)
	kernel.NormalizeRows(axes)
	return axes, energies[:k]
}

// EstimateLargestEigenvalue estimates the largest eigenvalue of a positive semidefinite matrix,
// by power iteration from its longest row.
func EstimateLargestEigenvalue(a matrix.Matrix) (value float32) {
	v, next := matrix.New(1, a.Cols), matrix.New(1, a.Cols)
	for i := range a.Rows {
		if length := kernel.Norm(a.Row(i)); length > value {
			value = length
			copy(v.Data, a.Row(i))
		}
	}
	for range 10 {
		kernel.Mul(next, v, a)
		value = kernel.Normalize(next.Data)
		v, next = next, v
	}
	return value
}

// Spectral returns f(a) for a symmetric a: the matrix with a's eigenvectors
// and f of its eigenvalues. Negative eigenvalues count as zero.
func Spectral(a matrix.Matrix, f func(float64) float64) matrix.Matrix {
	values, vectors := Eigen(a)
	scaled := vectors.Clone()
	for i, v := range values {
		kernel.Scale(float32(f(math.Max(float64(v), 0))), scaled.Row(i))
	}
	result := matrix.New(a.Rows, a.Rows)
	kernel.TMul(result, vectors, scaled)
	return result
}
