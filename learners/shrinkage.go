package learners

import (
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

// FitShrunkWhitener returns a square root of the precision of residuals, which have dof
// degrees of freedom. The covariance is shrunk towards a multiple of the identity by as
// much as its sampling error calls for: little if a few directions dominate it, and
// entirely if it cannot be told from isotropic noise.
func FitShrunkWhitener(residuals matrix.Matrix, dof float64) (*Whitener, error) {
	const (
		// oddsFactor multiplies the odds of the shrinkage intensity, which is optimal
		// for the covariance and too low for its inverse.
		oddsFactor = 3
		// The bounds, in mean eigenvalues, keep the covariance well conditioned in float32.
		minShrinkage, maxShrinkage = 1e-3, 1e3
	)
	weighted := residuals.Clone()
	count := reweightRows(weighted, residuals, slices.Repeat([]float32{1}, residuals.Rows))
	shrinkage := maxShrinkage
	if intensity := computeOASIntensity(weighted, dof); intensity < 1 {
		shrinkage = min(max(oddsFactor*intensity/(1-intensity), minShrinkage), maxShrinkage)
	}
	return mixture{shrinkage: float32(shrinkage)}.invertCovariance(weighted, count)
}

// computeOASIntensity returns the oracle approximating shrinkage intensity of the rows'
// covariance (Chen, Wiesel, Eldar and Hero 2010). It is 1 for rows of zeros.
func computeOASIntensity(rows matrix.Matrix, dof float64) float64 {
	gram := linalg.ComputeSmallerGram(rows)
	kernel.Scale(1/max(gram.Trace(), minDivisor), gram.Data)
	squaredNorm := computeInnerProduct(gram, gram)
	return min((squaredNorm+1)/((dof+1)*max(squaredNorm-1/float64(rows.Cols), 0)), 1)
}
