package learners

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

// Online minimises |Y - XD|² over unit atoms and sparse codes a minibatch at a
// time (Mairal, Bach, Ponce and Sapiro 2009). It codes a minibatch by OMP, adds
// it to running X'X and X'Y, and refits the atoms to those. An iteration is one
// pass over the samples, in a new order; on many samples one or two are enough.
// Each minibatch is coded while the one before it is learned from, so over atoms
// that are one step old. The trace holds the error of each pass's codes as they
// were made.
type Online Plan

// Learn implements [Learner].
func (o Online) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error) {
	o.isStreamed = true
	a, err := Plan(o).newAlternation(samples, labels, initFromSamples)
	if err != nil {
		return nil, err
	}
	states := map[*part]*onlineState{}
	for c := range a.parts {
		states[&a.parts[c]] = newOnlineState(&a.parts[c], a.Sparsity, a.scale, rand.New(rand.NewPCG(a.Seed, ^uint64(c))))
	}
	d := &Dictionary{Stop: IterationLimit}
	for range a.Iterations {
		if err := a.forEachPart(ctx, func(p *part) error { return states[p].runPass(ctx) }); err != nil {
			return nil, err
		}
		var squares float64
		for c := range a.parts {
			squares += states[&a.parts[c]].squares
		}
		step := Step{RMSE: float64(a.scale) * math.Sqrt(max(squares, 0)/float64(samples.Rows*samples.Cols))}
		if d.Trace = append(d.Trace, step); a.onIteration != nil {
			a.onIteration(a.atoms, step)
		}
	}
	a.collectAtoms(d)
	return d, nil
}

// onlineState is the online learner's state for one part.
type onlineState struct {
	*part
	coder  sparse.OMP
	scale  float32 // divides the samples
	random *rand.Rand
	steps  int // minibatches so far

	batches   [2]minibatch  // one to code and one to learn from, in turns
	lastCross matrix.Matrix // X'Y of the minibatch alone
	squares   float64       // squared error of the pass
}

// minibatch is a few samples, and their codes over a copy of the atoms.
type minibatch struct {
	samples, atoms matrix.Matrix
	codes          []sparse.Code
	encode         func(context.Context, matrix.Matrix) ([]sparse.Code, error)
}

// forgettingExponent sets how fast old codes, made with worse atoms, are forgotten:
// after t steps, step i has the weight (i/t)^forgettingExponent.
const forgettingExponent = 15

func newOnlineState(p *part, sparsity int, scale float32, random *rand.Rand) *onlineState {
	n := p.atoms.Rows
	p.gram, p.cross = matrix.New(n, n), matrix.New(n, p.atoms.Cols)
	// One row with the same energies stands for the codes, which are not kept.
	p.codes = matrix.New(1, n)
	return &onlineState{part: p, coder: sparse.OMP{Sparsity: sparsity}, scale: scale, random: random, lastCross: matrix.New(n, p.atoms.Cols)}
}

// runPass learns from every sample once, in minibatches of nearly equal size. They
// have two samples an atom, so that refitting the atoms costs less than coding.
func (s *onlineState) runPass(ctx context.Context) error {
	s.squares = 0
	s.codes.Clear()
	order, size := s.random.Perm(s.samples.Rows), max(2*s.atoms.Rows, 256)
	count := (len(order) + size - 1) / size
	for b := range count + 1 {
		next, last := &s.batches[b%2], &s.batches[(b+1)%2]
		next.atoms.Resize(s.atoms.Rows, s.atoms.Cols)
		next.atoms.Copy(s.atoms)
		err := parallel.For(ctx, 2, func(_, stage int) error {
			switch {
			case stage == 0 && b < count:
				return s.encodeBatch(ctx, next, order[b*len(order)/count:(b+1)*len(order)/count])
			case stage == 1 && b > 0:
				s.accumulateMoments(last)
				s.refit(last.samples)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	kernel.Sqrt(s.codes.Data)
	return nil
}

// encodeBatch fills a minibatch with the given samples and their codes.
func (s *onlineState) encodeBatch(ctx context.Context, batch *minibatch, rows []int) (err error) {
	batch.samples.Resize(len(rows), s.samples.Cols)
	for i, row := range rows {
		copy(batch.samples.Row(i), s.samples.Row(row))
	}
	kernel.Scale(1/s.scale, batch.samples.Data)
	if batch.encode == nil {
		if batch.encode, err = s.coder.Follow(batch.atoms); err != nil {
			return err
		}
	}
	batch.codes, err = batch.encode(ctx, batch.samples)
	return err
}

// accumulateMoments adds a coded minibatch to the running moments.
func (s *onlineState) accumulateMoments(batch *minibatch) {
	s.steps++
	decay := float32(math.Pow(1-1/float64(s.steps), forgettingExponent))
	kernel.Scale(decay, s.gram.Data)
	kernel.Scale(decay, s.cross.Data)
	s.lastCross.Clear()
	for i, code := range batch.codes {
		for k, atom := range code.Atoms {
			weight, row := code.Weights[k], s.gram.Row(int(atom))
			for l, other := range code.Atoms {
				row[other] += weight * code.Weights[l]
			}
			kernel.Axpy(weight, batch.samples.Row(i), s.lastCross.Row(int(atom)))
			s.codes.Data[atom] += weight * weight
		}
	}
	kernel.Axpy(1, s.lastCross.Data, s.cross.Data)
	// OMP's residual is orthogonal to its fit.
	s.squares += float64(kernel.Dot(batch.samples.Data, batch.samples.Data)) - computeInnerProduct(s.lastCross, batch.atoms)
}

// refit moves each atom to its best unit direction. One that the recent codes
// hardly use becomes a sample.
func (s *onlineState) refit(batch matrix.Matrix) {
	unused := 1e-6 * s.gram.Trace() / float32(s.gram.Rows)
	s.sweep(s.atoms, func(j int, target []float32) {
		if s.gram.At(j, j) <= unused {
			copy(target, batch.Row(s.random.IntN(batch.Rows)))
		}
		if kernel.Normalize(target) == 0 {
			copy(target, s.atoms.Row(j))
		}
	})
}
