package learners

import (
	"fmt"
	"math"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

// Prior is what is known of the noise before any sample is seen.
type Prior struct {
	Covariance matrix.Matrix // of any scale
	Weight     float32       // how many samples it is worth
}

// mixture is the scale mixture of Gaussians that models both noise and atoms:
// row i has precision U_i Φ, with a Jeffreys prior on U_i.
type mixture struct {
	shrinkage float32 // the matrix Gamma prior's W, in mean eigenvalues
	prior     Prior
}

// fit returns a square root of Φ for rows, each of which counts for its weight.
func (m mixture) fit(rows matrix.Matrix, weights []float32) (*Whitener, error) {
	// The rows' lengths give the first U, and their whitened lengths the second.
	// With the prior W on Φ, further iterations change it negligibly.
	workspace := rows.Clone()
	first, err := m.invertCovariance(workspace, reweightRows(workspace, rows, weights))
	if err != nil {
		return nil, err
	}
	first.Apply(workspace, rows)
	return m.invertCovariance(workspace, reweightRows(workspace, rows, weights))
}

// reweightRows replaces the whitened rows by the rows times the root of U_i and of their
// weights, and returns the total weight. U_i is capped, or a sample that has a copy,
// and so no residual, would dominate.
func reweightRows(whitened, rows matrix.Matrix, weights []float32) (total float32) {
	energies := make([]float32, rows.Rows)
	var mean float32
	for i := range energies {
		energies[i] = kernel.Dot(whitened.Row(i), whitened.Row(i))
		mean += energies[i] / float32(rows.Rows)
	}
	whitened.Copy(rows)
	for i, energy := range energies {
		kernel.Scale(sqrt32(weights[i]/max(energy, mean/4, minDivisor)), whitened.Row(i))
		total += weights[i]
	}
	return total
}

// invertCovariance inverts the shrunk covariance of rows that are worth count samples.
func (m mixture) invertCovariance(rows matrix.Matrix, count float32) (_ *Whitener, err error) {
	const maxDenseDims = 1024 // dimensions up to which a dense matrix is cheap anyway
	var w Whitener
	dims := float32(rows.Cols)
	if rows.Cols > max(rows.Rows, maxDenseDims) && m.prior.Weight == 0 {
		if w.Basis, err = computeSpanBasis(rows); err != nil {
			return nil, err
		}
		inside := matrix.New(rows.Rows, rows.Rows)
		kernel.MulT(inside, rows, w.Basis)
		rows = inside
	}
	covariance := matrix.New(rows.Cols, rows.Cols)
	kernel.TMul(covariance, rows, rows)

	// In units of W, so that directions with no variance are left as they are.
	unit := dims / m.shrinkage / max(count+m.prior.Weight, 1)
	kernel.Scale(unit*count/max(covariance.Trace(), minDivisor), covariance.Data)
	if m.prior.Weight > 0 {
		kernel.Axpy(unit*m.prior.Weight/m.prior.Covariance.Trace(), m.prior.Covariance.Data, covariance.Data)
	}
	covariance.AddDiagonal(1)
	if w.Map, err = linalg.ComputeWhitener(covariance); err != nil {
		return nil, fmt.Errorf("estimating the noise precision: %w", err)
	}
	if w.Basis.Rows > 0 {
		w.Map.AddDiagonal(-1)
	}
	return &w, nil
}

// computeSpanBasis returns orthonormal rows that span the given ones, but for rows that
// shrink to zero where those are dependent.
func computeSpanBasis(rows matrix.Matrix) (matrix.Matrix, error) {
	gram, basis := linalg.ComputeSmallerGram(rows), rows.Clone()
	gram.AddDiagonal(max(1e-3*gram.Trace()/float32(gram.Rows), minDivisor))
	if err := linalg.Cholesky(gram); err != nil {
		return matrix.Matrix{}, fmt.Errorf("finding the span of the residuals: %w", err)
	}
	linalg.SolveLower(gram, basis)
	return basis, nil
}

// minDivisor keeps a divisor from being zero.
const minDivisor = 1e-20

func sqrt32(x float32) float32 { return float32(math.Sqrt(float64(x))) }
