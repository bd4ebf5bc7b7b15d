package learners

import (
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

// moments are the sufficient statistics of samples Y and codes X for the squared
// error |Y - XD|² as a function of the atoms D.
type moments struct {
	gram  matrix.Matrix // X'X
	cross matrix.Matrix // X'Y
}

func (m *moments) compute(samples, codes matrix.Matrix) {
	m.gram.Resize(codes.Cols, codes.Cols)
	m.cross.Resize(codes.Cols, samples.Cols)
	kernel.TMul(m.gram, codes, codes)
	kernel.TMul(m.cross, codes, samples)
}

// solve moves the atoms to the least squared error plus damping times the
// squared length of the move.
func (m moments) solve(atoms matrix.Matrix, damping float32) error {
	inverse, err := linalg.DampedInverse(m.gram.Clone(), damping)
	if err != nil {
		return err
	}
	descent := m.cross.Clone()
	kernel.Gemm(false, false, -1, m.gram, atoms, 1, descent)
	kernel.Gemm(false, false, 1, inverse, descent, 1, atoms)
	return nil
}

// sweep is one round of block coordinate descent. For each atom j in turn,
// target is the samples' residual without atom j, weighted by j's codes, so
// that target/gram[j][j] minimises the error. solve turns it into the new atom.
func (m moments) sweep(atoms matrix.Matrix, solve func(j int, target []float32)) {
	const panelWidth = 32 // atoms whose targets come from one matrix product
	targets := matrix.New(min(panelWidth, atoms.Rows), atoms.Cols)
	change := make([]float32, atoms.Cols)
	for top := 0; top < atoms.Rows; top += panelWidth {
		bottom := min(top+panelWidth, atoms.Rows)
		targets := targets.RowRange(0, bottom-top)
		targets.Copy(m.cross.RowRange(top, bottom))
		kernel.Gemm(false, false, -1, m.gram.RowRange(top, bottom), atoms, 1, targets)
		for j := top; j < bottom; j++ {
			atom, target := atoms.Row(j), targets.Row(j-top)
			kernel.Axpy(m.gram.At(j, j), atom, target)
			solve(j, target)
			copy(change, target)
			kernel.Axpy(-1, atom, change)
			copy(atom, target)
			for k := j + 1; k < bottom; k++ {
				kernel.Axpy(-m.gram.At(k, j), change, targets.Row(k-top))
			}
		}
	}
}

// addScaled adds alpha x to dst.
func addScaled(dst matrix.Matrix, alpha float32, x matrix.Matrix) {
	for i := range dst.Rows {
		kernel.Axpy(alpha, x.Row(i), dst.Row(i))
	}
}

// computeInnerProduct returns the sum of the products of a's and b's elements.
func computeInnerProduct(a, b matrix.Matrix) (sum float64) {
	for i := range a.Rows {
		sum += float64(kernel.Dot(a.Row(i), b.Row(i)))
	}
	return sum
}
