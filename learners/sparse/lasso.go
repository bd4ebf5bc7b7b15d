package sparse

import (
	"context"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Lasso minimises |y - xD|²/2 + Lambda |x|₁. It uses an active-set method, which
// ends at the optimum and does not slow down when atoms are correlated, as gradient
// methods do.
type Lasso struct {
	Lambda float64
}

// Over implements [Coder].
func (l Lasso) Over(dictionary matrix.Matrix) (Encoder, error) {
	if err := checkLambda(l.Lambda); err != nil {
		return nil, err
	}
	return newPursuit(dictionary, 2048, func(p *pursuit) solver { return newLassoSolver(p, l.Lambda) })
}

// minExcessRatio ends a round once the largest excess of a correlation over its
// penalty has fallen to this fraction of the first: by then atoms off the
// shortlist are likely to have larger ones.
const minExcessRatio = 0.25

// lassoSolver works in rounds. Each measures every atom's correlation with the
// residual, which is the costly part, and shortlists the atoms whose correlation
// most exceeds their penalty. These enter the support one at a time, for as long
// as they still do. A code is optimal when no atom does.
type lassoSolver struct {
	*problem
	penalties []float32 // Lambda, for each unit atom
	bounds    []float32 // the penalties, but infinite on the support and the padding
	current   []float32 // each atom's correlation with the residual
	residual  []float32

	support []int32
	weights []float32
	signs   []float32
	factor  factor
	g, h    []float32 // a right-hand side for the factor, and its solution

	shortlist shortlist
}

// shortlist is a small copy of the problem, restricted to a round's candidates.
type shortlist struct {
	atoms      [kernel.Run]int32
	count      int                 // the candidates that violate their bounds; the rest of each array is unused
	start, now [kernel.Run]float32 // correlations with the signal, and with the residual
	limits     [kernel.Run]float32
	cross      matrix.Matrix // inner products with the support's atoms, a row each
	slots      []int32       // the rows of cross, in the order of the support; then the free ones
}

var infinity = float32(math.Inf(1))

func newLassoSolver(p *pursuit, lambda float64) *lassoSolver {
	n, maxSupportSize := p.dictionary.Rows, min(p.dictionary.Rows, p.dictionary.Cols+kernel.Run) // damping lets a few more in than there are dimensions
	s := &lassoSolver{
		penalties: slices.Repeat([]float32{infinity}, kernel.Pad(n)),
		bounds:    make([]float32, kernel.Pad(n)),
		current:   newAlignedMatrix(1, n).Row(0),
		residual:  make([]float32, kernel.Pad(p.dictionary.Cols)),
		g:         newAlignedMatrix(1, maxSupportSize).Row(0),
		h:         newAlignedMatrix(1, maxSupportSize).Row(0),
		shortlist: shortlist{cross: newAlignedMatrix(maxSupportSize, kernel.Run), slots: make([]int32, maxSupportSize)},
	}
	for j, length := range p.lengths {
		s.penalties[j] = float32(lambda / float64(length))
	}
	for i := range maxSupportSize {
		s.shortlist.slots[i] = int32(i)
	}
	return s
}

func (s *lassoSolver) solve(ctx context.Context, p *problem) Code {
	s.problem, s.support, s.weights, s.signs = p, s.support[:0], s.weights[:0], s.signs[:0]
	s.factor.reset()
	copy(s.bounds, s.penalties)
	// Every round lowers the objective, so the bound only guards against rounding.
	for range 100 + len(s.shortlist.slots) {
		s.updateCorrelations()
		tolerance := s.computeTolerance()
		refined := s.refine(tolerance)
		if isChanged := s.runRound(tolerance); !isChanged && !refined || ctx.Err() != nil {
			break
		}
	}
	return Code{s.support, s.weights}
}

// computeTolerance returns the rounding error to expect in a correlation.
func (s *lassoSolver) computeTolerance() float32 {
	return negligibleCorrelation * (s.length + kernel.Norm(s.weights)) * sqrt(1+float32(len(s.support))/32)
}

// updateCorrelations correlates the residual with every atom.
func (s *lassoSolver) updateCorrelations() {
	if s.gram.Rows > 0 {
		kernel.Deduct(s.current, s.correlations, s.gram, s.support, s.weights)
		return
	}
	copy(s.residual, s.signal)
	kernel.Deduct(s.residual, s.residual, s.atoms, s.support, s.weights)
	correlate(s.current[:s.atoms.Rows], s.atoms, s.residual)
}

// refine corrects the drift of rounding by a Newton step towards the optimum on
// the support, where each correlation equals its penalty.
func (s *lassoSolver) refine(tolerance float32) bool {
	var drift float32
	for i, atom := range s.support {
		s.g[i] = s.current[atom] - s.signs[i]*s.penalties[atom]
		drift = max(drift, abs(s.g[i]))
	}
	if drift <= tolerance {
		return false
	}
	s.factor.solve(s.h, s.g)
	step, leaving := s.findStepToZero(1, 1)
	kernel.Axpy(step, s.h[:len(s.weights)], s.weights)
	if leaving >= 0 {
		s.removeFromSupport(leaving)
	}
	return true
}

// findStepToZero returns how far the weights can move along direction times h, up to
// step, before one of them gets to zero, and which that is, or -1.
func (s *lassoSolver) findStepToZero(direction, step float32) (float32, int) {
	leaving, h := -1, s.h[:len(s.weights)]
	for i, weight := range s.weights {
		if sign := s.signs[i]; sign*(weight+step*direction*h[i]) < 0 {
			step, leaving = max(-weight/(direction*h[i]), 0), i
		}
	}
	return step, leaving
}

// runRound shortlists atoms and adds them, by descending excess. It reports
// whether the code changed.
func (s *lassoSolver) runRound(tolerance float32) (changed bool) {
	l := &s.shortlist
	kernel.Peaks(&l.atoms, s.current, s.bounds)
	l.count = 0
	for _, atom := range l.atoms {
		if c := l.count; abs(s.current[atom]) > s.bounds[atom] {
			l.atoms[c], l.start[c], l.now[c], l.limits[c] = atom, s.correlations[atom], s.current[atom], s.bounds[atom]
			l.count++
		}
	}
	for c := l.count; c < kernel.Run; c++ {
		l.limits[c] = infinity
	}
	_, maxExcess := l.findMaxExcess()
	if maxExcess <= tolerance {
		return false
	}
	for i, atom := range s.support {
		s.computeCrossProducts(l.cross.Row(int(l.slots[i])), atom)
	}
	for {
		k := len(s.support)
		kernel.Deduct(l.now[:], l.start[:], l.cross, l.slots[:k], s.weights)
		c, excess := l.findMaxExcess()
		if excess <= max(tolerance, minExcessRatio*maxExcess) {
			return changed
		}
		l.limits[c] = infinity
		changed = s.addToSupport(c, excess) || changed
	}
}

// findMaxExcess returns the candidate whose correlation most exceeds its penalty.
func (l *shortlist) findMaxExcess() (candidate int, excess float32) {
	candidate = kernel.ArgMaxExcess(&l.now, &l.limits)
	return candidate, max(abs(l.now[candidate])-l.limits[candidate], 0)
}

// computeCrossProducts sets dst to an atom's inner products with the shortlist.
func (s *lassoSolver) computeCrossProducts(dst []float32, atom int32) {
	candidates := s.shortlist.atoms[:s.shortlist.count]
	if s.gram.Rows > 0 {
		row, dst := s.gram.Row(int(atom)), dst[:len(candidates)]
		for c, other := range candidates {
			dst[c] = row[other]
		}
		return
	}
	for c, other := range candidates {
		dst[c] = kernel.Dot(s.atoms.Row(int(atom)), s.atoms.Row(int(other)))
	}
}

// addToSupport raises candidate c's weight from zero until its correlation has fallen
// to its penalty, while the others move so that theirs are unchanged. Atoms whose
// weights reach zero on the way leave. This is the step of Goldfarb and Idnani
// (1983). Damping shortens it a little, which [lassoSolver.refine] makes up for.
func (s *lassoSolver) addToSupport(c int, excess float32) bool {
	l := &s.shortlist
	for i := range s.support {
		s.g[i] = l.cross.At(int(l.slots[i]), c)
	}
	distance := max(1-s.factor.solve(s.h, s.g), 0) + damping
	sign, weight := float32(math.Copysign(1, float64(l.now[c]))), float32(0)
	for {
		h := s.h[:len(s.support)]
		step, leaving := s.findStepToZero(-sign, excess/distance)
		if leaving < 0 && len(h) == len(l.slots) {
			return false
		}
		kernel.Axpy(-sign*step, h, s.weights)
		weight += sign * step
		if leaving < 0 {
			break
		}
		excess = max(excess-step*distance, 0)
		coefficient := s.h[leaving]
		copy(h[leaving:], h[leaving+1:])
		row, pivot := s.removeFromSupport(leaving)
		kernel.Axpy(-coefficient/pivot, row, s.h[:len(row)])
		distance += coefficient / pivot * coefficient / pivot
	}
	k, atom := len(s.support), l.atoms[c]
	s.factor.push(s.h, distance)
	s.support, s.weights, s.signs = append(s.support, atom), append(s.weights, weight), append(s.signs, sign)
	s.bounds[atom] = infinity
	s.computeCrossProducts(l.cross.Row(int(l.slots[k])), atom)
	return true
}

// removeFromSupport removes member i of the support, and returns what [factor.remove] does.
func (s *lassoSolver) removeFromSupport(i int) ([]float32, float32) {
	slots := s.shortlist.slots
	atom, slot, last := s.support[i], slots[i], len(s.support)-1
	s.bounds[atom] = s.penalties[atom]
	copy(slots[i:last], slots[i+1:])
	slots[last] = slot
	s.support, s.weights, s.signs = slices.Delete(s.support, i, i+1), slices.Delete(s.weights, i, i+1), slices.Delete(s.signs, i, i+1)
	return s.factor.remove(i)
}
