package learners

import (
	"cmp"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

// Noise estimates the Bayesian model's noise precision Φ.
//
// With as many atoms as samples the training residuals are zero, so the estimate
// comes from held-out ones: the residual of each sample from a ridge fit by the
// others of its class. A sample that is alone in its class is its own residual.
type Noise struct {
	Shrinkage float64 // of the covariance, in mean eigenvalues; 1 by default
	Ridge     float64 // of the held-out fits, in mean squared lengths; 0.5 by default
	Prior     Prior   // regularises the estimate when samples are few
}

// computeSampleWeight is how much each of a class's n samples counts in statistics that
// all classes share, so that one large class cannot decide them.
func computeSampleWeight(n int) float32 { return min(1, 12/float32(n)) }

// Whitener returns a square root of the precision.
func (n Noise) Whitener(samples matrix.Matrix, labels []int) (*Whitener, error) {
	const chunkSize = 64 // samples fitted together, which keeps the cost linear
	residuals, weights := matrix.New(samples.Rows, samples.Cols), make([]float32, 0, samples.Rows)
	for _, members := range Members(samples.Rows, labels) {
		for rows := range slices.Chunk(members, chunkSize) {
			computeHeldOutResiduals(residuals.RowRange(len(weights), len(weights)+len(rows)), selectRows(samples, rows), float32(cmp.Or(n.Ridge, 0.5)))
			for range rows {
				weights = append(weights, computeSampleWeight(len(members)))
			}
		}
	}
	return mixture{float32(cmp.Or(n.Shrinkage, 1)), n.Prior}.fit(residuals, weights)
}

// computeHeldOutResiduals sets each row of dst to that sample's residual from a ridge fit by
// the rest. With K the inverse of the ridged Gram matrix, it is (KY)_i / K_ii.
func computeHeldOutResiduals(dst, samples matrix.Matrix, ridge float32) {
	var k linalg.Square
	k.Reset(samples.Rows)
	kernel.Gram(k.Matrix, samples)
	k.AddDiagonal(max(ridge*k.Trace()/float32(k.Rows), minDivisor))
	k.Invert()
	for i := range k.Rows {
		kernel.Scale(1/k.At(i, i), k.Row(i))
	}
	kernel.Mul(dst, k.Matrix, samples)
}
