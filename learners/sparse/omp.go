package sparse

import (
	"context"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
)

// OMP is orthogonal matching pursuit. It adds the atom that correlates most with
// the residual, fits the signal to all the atoms chosen, and repeats. It stops
// early when no atom can lower the residual.
type OMP struct {
	Sparsity int // the most atoms in a code

	// OrderRecursive adds the atom that lowers the residual most instead. That
	// fits better when atoms are correlated, and is what SPAMS calls OMP.
	OrderRecursive bool
}

// minSquaredDistance is the squared distance from the span of the chosen atoms below which
// a unit atom counts as inside it. Nearer ones would get weights of mostly rounding.
const minSquaredDistance = 1e-4

// Over implements [Coder].
func (o OMP) Over(dictionary matrix.Matrix) (Encoder, error) {
	if o.Sparsity < 1 {
		return nil, usererror.Usagef("sparsity must be at least 1, not %d", o.Sparsity)
	}
	steps := min(o.Sparsity, dictionary.Rows, dictionary.Cols)
	return newPursuit(dictionary, 128, func(*pursuit) solver {
		s := &ompSolver{
			basis:   newAlignedMatrix(steps, dictionary.Rows),
			factor:  make([]float32, 0, steps*(steps-1)/2),
			support: make([]int32, steps),
			weights: make([]float32, steps),
			scales:  make([]float32, steps),
		}
		if o.OrderRecursive {
			s.distances = newAlignedMatrix(1, dictionary.Rows).Row(0)
			s.ones = slices.Repeat([]float32{1}, len(s.distances))
		}
		return s
	})
}

// Follow is Over for a dictionary whose values change, as they do in learning.
// Each call of encode codes over the atoms as they then are, in the memory of
// the last call, so calls must not overlap.
func (o OMP) Follow(dictionary matrix.Matrix) (encode func(ctx context.Context, signals matrix.Matrix) ([]Code, error), err error) {
	encoder, err := o.Over(dictionary)
	if err != nil {
		return nil, err
	}
	p := encoder.(*pursuit)
	return func(ctx context.Context, signals matrix.Matrix) ([]Code, error) {
		if err := p.reload(); err != nil {
			return nil, err
		}
		return p.EncodeCompact(ctx, signals)
	}, nil
}

// ompSolver orthonormalises the chosen atoms without forming them: row k of
// basis holds the inner products of the kth orthonormal vector with every atom.
// Its columns at the support are the Cholesky factor of the support's Gram
// matrix, so one triangular solve at the end gives the weights.
type ompSolver struct {
	basis   matrix.Matrix
	factor  []float32 // the rows of the Cholesky factor, without their diagonal elements
	support []int32
	weights []float32
	scales  []float32 // one over the factor's diagonal

	distances []float32 // if order-recursive, of each atom from the basis, squared
	ones      []float32 // the distances from an empty basis
}

func (s *ompSolver) solve(ctx context.Context, p *problem) Code {
	copy(s.distances, s.ones)
	s.factor = s.factor[:0]
	k, atom := 0, kernel.ArgMaxAbs(p.correlations)
	for ; abs(p.correlations[atom]) > negligibleCorrelation*p.length; k++ {
		s.factor = s.factor[:len(s.factor)+k]
		along, distance := s.factor[len(s.factor)-k:], float32(1) // the atom's coordinates in the basis
		column, stride := s.basis.Data[atom:], s.basis.Stride
		for j := range along {
			coordinate := column[j*stride]
			along[j], distance = coordinate, distance-coordinate*coordinate
		}
		if distance < minSquaredDistance {
			break
		}
		s.support[k], s.scales[k] = int32(atom), 1/sqrt(distance)
		s.weights[k] = p.correlations[atom] * s.scales[k]
		if k == len(s.support)-1 { // the last row of the basis would only choose a further atom
			return s.backSubstitute(k + 1)
		}
		products := s.basis.Row(k)
		if p.gram.Rows > 0 {
			products = p.gram.Row(atom)
		} else if correlate(products[:p.atoms.Rows], p.atoms, p.atoms.Row(atom)); ctx.Err() != nil {
			break
		}
		atom = kernel.Pursue(p.correlations, s.distances, products, s.basis, along, s.scales[k], s.weights[k], 2*minSquaredDistance)
	}
	return s.backSubstitute(k)
}

// backSubstitute turns the signal's first k coordinates in the basis into weights.
func (s *ompSolver) backSubstitute(k int) Code {
	support, weights := s.support[:k], s.weights[:k]
	for i := k - 1; i >= 0; i-- {
		weights[i] *= s.scales[i]
		kernel.Axpy(-weights[i], s.factor[i*(i-1)/2:][:i], weights[:i])
	}
	return Code{support, weights}
}
