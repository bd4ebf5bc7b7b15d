package learners

import (
	"context"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

// These three minimise |Y - XD|² over unit atoms D and sparse codes X. They
// start from random samples, code by OMP, and differ in how they update the atoms.
type (
	// KSVD refits each atom together with its coefficients (Aharon, Elad and
	// Bruckstein 2006), by one power step in place of an SVD.
	KSVD Plan
	// MOD is the method of optimal directions. It refits all atoms at once to fixed
	// codes (Engan, Aase and Husøy 1999).
	MOD Plan
	// SGK is the sequential generalisation of K-means. It refits one atom at a time
	// to fixed codes (Sahoo and Makur 2013).
	SGK Plan
)

// Learn implements [Learner].
func (k KSVD) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error) {
	return Plan(k).learn(ctx, samples, labels, updateKSVD)
}

// Learn implements [Learner].
func (m MOD) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error) {
	return Plan(m).learn(ctx, samples, labels, updateMOD)
}

// Learn implements [Learner].
func (s SGK) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error) {
	return Plan(s).learn(ctx, samples, labels, updateSGK)
}

func (p Plan) learn(ctx context.Context, samples matrix.Matrix, labels []int, update func(*part) error) (*Dictionary, error) {
	a, err := p.newAlternation(samples, labels, initFromSamples)
	if err != nil {
		return nil, err
	}
	return a.refine(ctx, update)
}

// refine alternates OMP with an update of each part on its own.
func (a *alternation) refine(ctx context.Context, update func(*part) error) (*Dictionary, error) {
	return a.run(ctx, a.encodeByOMP, func(ctx context.Context) error {
		return a.forEachPart(ctx, func(p *part) error {
			if err := update(p); err != nil {
				return err
			}
			kernel.NormalizeRows(p.atoms)
			if !a.isVerbatim {
				p.reseed()
			}
			return nil
		})
	})
}

// warmUp initialises the atoms for another learner by a short run of K-SVD.
func (a *alternation) warmUp(ctx context.Context, sparsity int) error {
	start := *a // shares the atoms and the parts
	start.Sparsity, start.Iterations = sparsity, min(a.Iterations, 15)
	_, err := start.refine(ctx, updateKSVD)
	return err
}

func updateMOD(p *part) error {
	p.compute(p.samples, p.codes)
	return p.solve(p.atoms, 0)
}

func updateSGK(p *part) error {
	p.compute(p.samples, p.codes)
	p.sweep(p.atoms, func(j int, target []float32) {
		if energy := p.gram.At(j, j); energy > minDivisor {
			kernel.Scale(1/energy, target)
		} else {
			copy(target, p.atoms.Row(j))
		}
	})
	return nil
}

// updateKSVD approximates E, the residual without one atom of the samples that use it,
// by g d' with d = E'g/|E'g| and then g = Ed. E is never formed.
func updateKSVD(p *part) error {
	samplesByAtom := make([][]int32, p.atoms.Rows)
	for i := range p.codes.Rows {
		for j, g := range p.codes.Row(i) {
			if g != 0 {
				samplesByAtom[j] = append(samplesByAtom[j], int32(i))
			}
		}
	}
	next := make([]float32, p.atoms.Cols)
	for j, rows := range samplesByAtom {
		atom, energy := p.atoms.Row(j), float32(0)
		clear(next)
		for _, i := range rows {
			g := p.codes.At(int(i), j)
			kernel.Axpy(g, p.residuals.Row(int(i)), next)
			energy += g * g
		}
		if kernel.Axpy(energy, atom, next); kernel.Normalize(next) == 0 {
			continue
		}
		for _, i := range rows {
			residual := p.residuals.Row(int(i))
			kernel.Axpy(p.codes.At(int(i), j), atom, residual)
			g := kernel.Dot(residual, next)
			kernel.Axpy(-g, next, residual)
			p.codes.Set(int(i), j, g)
		}
		copy(atom, next)
	}
	return nil
}

// reseed replaces the atoms that no code uses, and those that duplicate another,
// by the largest residuals.
func (p *part) reseed() {
	const (
		duplicateCosine = 0.99 // cosine above which two atoms count as one
		minResidualNorm = 1e-5 // a residual this short is rounding error
	)
	energies := p.computeAtomEnergies()
	for j, cosines := range iterateCosines(p.atoms) {
		if findMaxAbs(cosines) > duplicateCosine {
			energies[j] = 0
		}
	}
	var unused []int
	for j, energy := range energies {
		if energy == 0 {
			unused = append(unused, j)
		}
	}
	if len(unused) == 0 {
		return
	}
	lengths := make([]float32, p.residuals.Rows)
	for i := range lengths {
		lengths[i] = kernel.Norm(p.residuals.Row(i))
	}
	for n, i := range sliceutil.SelectTop(lengths, len(unused)) {
		if lengths[i] > minResidualNorm {
			copy(p.atoms.Row(unused[n]), p.residuals.Row(i))
			kernel.Normalize(p.atoms.Row(unused[n]))
		}
	}
}
