package learners

import (
	"math"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

// Regularizer is a penalty that drives atoms towards orthogonality: the sum of a
// convex h over the eigenvalues of their Gram matrix (Xie et al. 2018).
type Regularizer string

// The three relaxed Bregman divergences from the identity.
const (
	SFN Regularizer = "sfn" // squared Frobenius norm: h(x) = (x-1)² + x
	VND Regularizer = "vnd" // von Neumann divergence: h(x) = (x+ε) log(x+ε)
	LDD Regularizer = "ldd" // log-determinant divergence: h(x) = x log(1/ε) - log(x+ε)
)

// Regularizers lists the penalties, the default first.
func Regularizers() []Regularizer { return []Regularizer{SFN, VND, LDD} }

// computeDerivative is h'.
func (r Regularizer) computeDerivative(x float64) float64 {
	const epsilon = 0.01
	switch r {
	case VND:
		return math.Log(x+epsilon) + 1
	case LDD:
		return math.Log(1/epsilon) - 1/(x+epsilon)
	default:
		return 2*x - 1
	}
}

// computeGradient sets dst to half the penalty's gradient, h'(AA')A = A h'(A'A), on
// whichever side is smaller. It returns the range of h' over the eigenvalues,
// which is the scale of the gradient's effect on unit atoms.
func (r Regularizer) computeGradient(dst, atoms matrix.Matrix) (scale float32) {
	gram := linalg.ComputeSmallerGram(atoms)
	var lowerBound float32
	if r == LDD { // its h' falls steeply near zero, along directions in which the atoms have little energy
		lowerBound = min(gram.Trace()/float32(gram.Rows)/4, 1)
	}
	scale = float32(r.computeDerivative(float64(linalg.EstimateLargestEigenvalue(gram))) - r.computeDerivative(float64(lowerBound)))
	if r == VND || r == LDD {
		gram = linalg.Spectral(gram, r.computeDerivative)
	} else { // a linear h' needs no eigenvectors
		kernel.Scale(2, gram.Data)
		gram.AddDiagonal(-1)
	}
	if atoms.Rows <= atoms.Cols {
		kernel.Mul(dst, gram, atoms)
	} else {
		kernel.Mul(dst, atoms, gram)
	}
	return scale
}

// projectToTangent removes from each row of gradient its part along that unit atom,
// which normalising would undo.
func projectToTangent(gradient, atoms matrix.Matrix) {
	for j := range atoms.Rows {
		kernel.Axpy(-kernel.Dot(gradient.Row(j), atoms.Row(j)), atoms.Row(j), gradient.Row(j))
	}
}
