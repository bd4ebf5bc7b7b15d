package features

import (
	"math"
	"math/rand/v2"

	"github.com/sparsight/sparsight/matrix"
)

// Stored features are only comparable with those of the same projection, so the
// draws here use nothing but PCG's specified integers and exact arithmetic.

// newGaussianMatrix returns a seeded matrix of nearly normal values with unit variance.
// Each is the centred sum of four uniform 16-bit draws.
func newGaussianMatrix(rows, cols int, seed uint64) matrix.Matrix {
	const mean, deviation = 2 * 0xffff, 37837.227 // 65536/sqrt(3)
	m, source := matrix.New(rows, cols), rand.NewPCG(seed, 0)
	for i := range m.Data {
		u := source.Uint64()
		m.Data[i] = float32(int64(u&0xffff+u>>16&0xffff+u>>32&0xffff+u>>48)-mean) * (1 / deviation)
	}
	return m
}

// newDCTBasis returns the orthonormal DCT-IV matrix of size n.
func newDCTBasis(n int) matrix.Matrix {
	m := matrix.New(n, n)
	for i := range n {
		for j := range n {
			m.Set(i, j, float32(math.Sqrt(2/float64(n))*math.Cos(math.Pi*float64((2*i+1)*(2*j+1))/float64(4*n))))
		}
	}
	return m
}

// newRandomProjection returns a random projection with orthonormal columns: some of the
// columns of an orthogonal basis, its rows shuffled and given random signs. It
// preserves distances as a Gaussian matrix does (Ailon and Chazelle 2006), with
// no factorisation to wait for at each start.
func newRandomProjection(basis matrix.Matrix, dims int, source *rand.PCG) matrix.Matrix {
	m := matrix.New(basis.Rows, dims)
	columns := newPermutation(basis.Cols, source)[:dims]
	for i, from := range newPermutation(basis.Rows, source) {
		sign := float32(source.Uint64()>>63)*2 - 1
		src, dst := basis.Row(from), m.Row(i)
		for j, column := range columns {
			dst[j] = sign * src[column]
		}
	}
	return m
}

func newPermutation(n int, source *rand.PCG) []int {
	order := make([]int, n)
	for i := range order {
		j := source.Uint64() % uint64(i+1)
		order[i], order[j] = order[j], i
	}
	return order
}
