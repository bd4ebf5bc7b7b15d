package learners

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
)

// Bayes is Bayesian dictionary learning with an orthogonality-promoting
// regulariser ("Orthogonality-Promoting Dictionary Learning via Bayesian
// Inference"). A sample is a sparse combination of its class's atoms, plus noise
// from a scale mixture of correlated Gaussians.
// Regularised EM finds the atoms, and prunes those that no sample needs.
//
// The atoms are in the space of the samples after whitening by the noise precision
// and scaling to unit length. The dictionary's Whitener maps to that space.
type Bayes struct {
	Atoms       int         // the maximum for one class; 12 by default
	Iterations  int         // 3 by default
	Regularizer Regularizer // SFN by default
	Weight      float64     // of the regulariser, in samples; 0 turns it off
	AtomPrior   float64     // weight of the atoms' own scale-mixture prior, likewise

	// FromSamples starts a class that has no more samples than Atoms from those
	// samples, and not from their singular vectors.
	FromSamples bool
	// Sparsity, if set, allows many more atoms than dimensions. They start as
	// samples picked by Seed, and each sample's posterior covers only so many.
	Sparsity int
	Seed     uint64

	Noise    Noise
	Whitener *Whitener // a noise precision known already, in place of Noise
}

// Learn implements [Learner].
func (b Bayes) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error) {
	const maxWeight = 1e6 // the data term is negligible by then
	if min(b.Atoms, b.Sparsity, b.Iterations) < 0 || !(min(b.Weight, b.AtomPrior) >= 0 && max(b.Weight, b.AtomPrior) <= maxWeight) {
		return nil, usererror.Usagef("the Bayesian learner takes no negative setting, and no weight above %g", maxWeight)
	}
	if err := checkSamples(samples, labels, b.Atoms); err != nil {
		return nil, err
	}
	d := &Dictionary{Whitener: b.Whitener, Stop: IterationLimit}
	if d.Whitener == nil {
		var err error
		if d.Whitener, err = b.Noise.Whitener(samples, labels); err != nil {
			return nil, err
		}
	}
	whitened := matrix.New(samples.Rows, samples.Cols)
	d.Whitener.Apply(whitened, samples)
	kernel.NormalizeRows(whitened)

	members := Members(samples.Rows, labels)
	classes := make([]posterior, len(members))
	err := parallel.For(ctx, len(classes), func(_, c int) error {
		own, atoms := selectRows(whitened, members[c]), cmp.Or(b.Atoms, 12)
		if b.Sparsity > 0 {
			if err := checkSize(own.Rows, atoms); err != nil {
				return err
			}
			classes[c] = newSparsePosterior(own, atoms, b.Sparsity, rand.New(rand.NewPCG(b.Seed, uint64(c))))
		} else {
			classes[c] = newPosterior(own, atoms, b.FromSamples)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for range cmp.Or(b.Iterations, 3) {
		moved, err := b.iterate(ctx, d, classes)
		if err != nil {
			return nil, err
		}
		if moved < 1e-6 {
			d.Stop = Converged
			break
		}
	}
	d.collectAtoms(classes)
	return d, nil
}

// iterate runs one iteration of EM, and returns the largest change of an atom.
func (b Bayes) iterate(ctx context.Context, d *Dictionary, classes []posterior) (moved float32, err error) {
	d.collectAtoms(classes)
	targets, proximalWeight, err := b.computeTargets(d.Atoms)
	if err != nil {
		return 0, err
	}
	err = parallel.For(ctx, len(classes), func(_, c int) error {
		first, _ := slices.BinarySearch(d.Labels, c)
		p := &classes[c]
		if err := p.runEStep(ctx); err != nil {
			return err
		}
		p.updateAtoms(targets.RowRange(first, first+p.atoms.Rows), proximalWeight)
		p.prune()
		return nil
	})
	var squares, elements float64
	for _, p := range classes {
		squares += float64(p.squaredError)
		elements += float64(len(p.samples.Data))
		moved = max(moved, p.moved)
	}
	d.Trace = append(d.Trace, Step{RMSE: math.Sqrt(squares / max(elements, 1))})
	return moved, err
}

// computeTargets returns where the regulariser and the atoms' prior alone would move
// the atoms in one safe step, and their proximal weight. Treating them as a
// proximal term keeps any weight stable, and one weight right for any size.
func (b Bayes) computeTargets(atoms matrix.Matrix) (targets matrix.Matrix, proximalWeight float32, err error) {
	const damping = 0.01 // keeps an atom that no sample uses unchanged
	proximalWeight = damping + float32(b.Weight+b.AtomPrior)
	targets = atoms.Clone()
	if atoms.Rows < 2 {
		return targets, proximalWeight, nil
	}
	workspace := matrixPool.Get().(*matrix.Matrix)
	defer matrixPool.Put(workspace)
	workspace.Resize(atoms.Rows, atoms.Cols)
	gradient := *workspace
	step := func(size float32) {
		projectToTangent(gradient, atoms)
		kernel.Axpy(-size/proximalWeight, gradient.Data, targets.Data)
	}
	if b.Weight > 0 {
		step(float32(b.Weight) / b.Regularizer.computeGradient(gradient, atoms))
	}
	if b.AtomPrior > 0 {
		if err := computeAtomPriorGradient(gradient, atoms); err != nil {
			return targets, proximalWeight, err
		}
		step(float32(b.AtomPrior))
	}
	return targets, proximalWeight, nil
}

// computeAtomPriorGradient sets row j of dst to V_j Ψ a_j, over the dimension.
func computeAtomPriorGradient(dst, atoms matrix.Matrix) error {
	psi, err := mixture{shrinkage: 1}.fit(atoms, slices.Repeat([]float32{1}, atoms.Rows))
	if err != nil {
		return err
	}
	whitened := matrix.New(atoms.Rows, atoms.Cols)
	psi.Apply(whitened, atoms)
	for j := range whitened.Rows {
		kernel.Scale(1/kernel.Dot(whitened.Row(j), whitened.Row(j)), whitened.Row(j))
	}
	psi.multiply(dst, whitened, true)
	return nil
}

// collectAtoms gathers the classes' atoms into the dictionary.
func (d *Dictionary) collectAtoms(classes []posterior) {
	size := 0
	for _, p := range classes {
		size += len(p.atoms.Data)
	}
	data, dims := slices.Grow(d.Atoms.Data[:0], size), 0
	d.Labels, d.Variances = d.Labels[:0], d.Variances[:0]
	for c, p := range classes {
		data, dims = append(data, p.atoms.Data...), p.samples.Cols
		d.Variances = append(d.Variances, p.variances...)
		for range p.atoms.Rows {
			d.Labels = append(d.Labels, c)
		}
	}
	d.Atoms = matrix.From(len(d.Labels), dims, data)
}
