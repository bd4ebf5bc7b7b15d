package sparse

import (
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// damping, relative to the diagonal of a Gram matrix, is added to it so that
// float32 can invert it even if its atoms are dependent.
const damping = 2e-6

// factor tracks the inverse of the Gram matrix G of a changing set of atoms, as
// a lower triangular R with R'R = G⁻¹. Unlike a Cholesky factor of G, it solves
// a system in one pass, with no row waiting for the one before.
type factor struct {
	size  int
	r     matrix.Matrix // zero outside the triangle in use
	carry []float32
}

func (f *factor) reset() {
	for i := range f.size {
		clear(f.r.Row(i)[:i+1])
	}
	f.size = 0
}

// solve sets dst to G⁻¹g and returns g'G⁻¹g. Both vectors are padded to whole runs.
func (f *factor) solve(dst, g []float32) float32 {
	return kernel.LowerSquare(dst, f.r, f.size, g)
}

// computeInverse sets dst to G⁻¹.
func (f *factor) computeInverse(dst matrix.Matrix) {
	r := f.r.RowRange(0, f.size).ColRange(0, f.size)
	kernel.TMul(dst, r, r)
}

// push adds an atom, given its least-squares code over the others and its
// squared distance from their span.
func (f *factor) push(code []float32, distance float32) {
	if f.size == f.r.Rows {
		n := kernel.Pad(f.size + f.size/2 + 1)
		grown := newAlignedMatrix(n, n)
		grown.RowRange(0, f.size).ColRange(0, f.size).Copy(f.r)
		f.r, f.carry = grown, make([]float32, n)
	}
	row, scale := f.r.Row(f.size), 1/sqrt(distance)
	kernel.Axpy(-scale, code[:f.size], row[:f.size])
	row[f.size] = scale
	f.size++
}

// remove takes out atom i: rotations gather column i into one row, and both go.
// It returns that row c, without its column, and the pivot p that was there. The
// new inverse is the old one less c'c.
func (f *factor) remove(i int) (c []float32, p float32) {
	c = f.carry[:f.size]
	copy(c, f.r.Row(i))
	p = c[i]
	c[i] = 0
	squares := p * p
	for row := i + 1; row < f.size; row++ {
		src, dst := f.r.Row(row), f.r.Row(row-1)
		squares += src[i] * src[i]
		norm := sqrt(squares)
		cos, sin := p/norm, src[i]/norm
		kernel.Rotate(dst[:i], c[:i], src[:i], cos, sin)
		kernel.Rotate(dst[i:row], c[i:row], src[i+1:row+1], cos, sin)
		p = norm
	}
	f.size--
	clear(f.r.Row(f.size)[:f.size+1])
	return c[:f.size], p
}
