package learners

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

// Plan holds the settings of the learners that alternate between coding the
// samples and updating the atoms.
//
// Given labels, each class has its own atoms, no more than it has samples, and
// those that end up unused are dropped.
type Plan struct {
	Atoms      int // for each class; 12 by default
	Sparsity   int // the maximum number of atoms in a code; 5 by default
	Iterations int // 20 by default
	Seed       uint64

	// For the recovery experiment, which runs the algorithms as published.
	isVerbatim  bool                                 // no shortened steps, and no reseeding
	onIteration func(atoms matrix.Matrix, step Step) // is called after each iteration

	isStreamed bool // the learner only reads the samples, and scales each minibatch
}

func (p Plan) withDefaults() Plan {
	p.Atoms, p.Sparsity, p.Iterations = cmp.Or(p.Atoms, 12), cmp.Or(p.Sparsity, 5), cmp.Or(p.Iterations, 20)
	return p
}

// alternation is the state of such a learner.
type alternation struct {
	Plan
	atoms  matrix.Matrix // of all classes
	labels []int
	parts  []part
	scale  float32 // divides the samples, so that their mean squared length is 1
	prune  bool
}

// part is a set of samples and the atoms that code them, usually one class's.
type part struct {
	samples, atoms   matrix.Matrix
	firstAtom        int // row of its first atom among all atoms
	firstSample      int // likewise, once the classes are joined
	codes, residuals matrix.Matrix
	moments
}

// initializer returns at most n initial atoms for one class.
type initializer func(samples matrix.Matrix, n int, random *rand.Rand) matrix.Matrix

// newAlternation checks the problem and divides it into classes.
func (p Plan) newAlternation(samples matrix.Matrix, labels []int, initialize initializer) (*alternation, error) {
	if min(p.Atoms, p.Sparsity, p.Iterations) < 0 {
		return nil, usererror.Usagef("atoms, sparsity and iterations cannot be negative")
	}
	if err := checkSamples(samples, labels, p.Atoms); err != nil {
		return nil, err
	}
	members := Members(samples.Rows, labels)
	a := &alternation{Plan: p.withDefaults(), parts: make([]part, len(members)), prune: labels != nil}
	a.scale = cmp.Or(float32(math.Sqrt(computeInnerProduct(samples, samples)/float64(samples.Rows))), 1)
	parallel.Each(len(members), func(_, c int) {
		class, n := &a.parts[c], a.Atoms
		if labels != nil {
			n = min(n, len(members[c]))
		}
		if p.isStreamed {
			class.samples = selectRows(samples, members[c])
		} else {
			class.samples = samples.Pick(members[c])
			kernel.Scale(1/a.scale, class.samples.Data)
		}
		class.atoms = initialize(class.samples, n, rand.New(rand.NewPCG(p.Seed, uint64(c))))
	})
	for c, class := range a.parts {
		a.parts[c].firstAtom = len(a.labels)
		a.labels = append(a.labels, slices.Repeat([]int{c}, class.atoms.Rows)...)
	}
	a.atoms = matrix.New(len(a.labels), samples.Cols)
	for c, class := range a.parts {
		a.parts[c].atoms = class.selectAtomRows(a.atoms)
		a.parts[c].atoms.Copy(class.atoms)
	}
	return a, nil
}

// selectAtomRows returns the part's rows of a matrix that has one for every atom.
func (p *part) selectAtomRows(m matrix.Matrix) matrix.Matrix {
	return m.RowRange(p.firstAtom, p.firstAtom+p.atoms.Rows)
}

// selectAtomColumns is selectAtomRows for a matrix that has a column for every atom.
func (p *part) selectAtomColumns(m matrix.Matrix) matrix.Matrix {
	return m.ColRange(p.firstAtom, p.firstAtom+p.atoms.Rows)
}

// selectSampleRows returns a class's rows of a matrix that has one for every joined sample.
func (p *part) selectSampleRows(m matrix.Matrix) matrix.Matrix {
	return m.RowRange(p.firstSample, p.firstSample+p.samples.Rows)
}

// initFromSamples picks distinct samples, and Gaussian noise if there are fewer than n.
func initFromSamples(samples matrix.Matrix, n int, random *rand.Rand) matrix.Matrix {
	atoms, rows := matrix.New(n, samples.Cols), listNonzeroRows(samples)
	random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	for j := range n {
		if j < len(rows) {
			copy(atoms.Row(j), samples.Row(rows[j]))
		} else {
			addNoise(atoms.Row(j), 1, random)
		}
	}
	kernel.NormalizeRows(atoms)
	return atoms
}

// initFromPrincipalAxes returns the leading singular vectors.
func initFromPrincipalAxes(samples matrix.Matrix, n int, _ *rand.Rand) matrix.Matrix {
	axes, _ := linalg.Principal(samples, n)
	return axes
}

func addNoise(x []float32, deviation float64, random *rand.Rand) {
	for i := range x {
		x[i] += float32(deviation * random.NormFloat64())
	}
}

// joinClasses makes one part of all classes, in their order, and returns the classes.
func (a *alternation) joinClasses() (classes []part, err error) {
	var data []float32
	for c, class := range a.parts {
		a.parts[c].firstSample = len(data) / a.atoms.Cols
		data = append(data, class.samples.Data...)
	}
	samples := matrix.From(len(data)/a.atoms.Cols, a.atoms.Cols, data)
	classes, a.parts = a.parts, []part{{samples: samples, atoms: a.atoms}}
	return classes, checkSize(samples.Rows, a.atoms.Rows)
}

// forEachPart calls work on every part that has atoms, in parallel.
func (a *alternation) forEachPart(ctx context.Context, work func(p *part) error) error {
	return parallel.For(ctx, len(a.parts), func(_, i int) error {
		if a.parts[i].atoms.Rows == 0 {
			return nil
		}
		return work(&a.parts[i])
	})
}

// encodeByOMP is the usual coding step: OMP over each part's own atoms.
func (a *alternation) encodeByOMP(ctx context.Context) error {
	return a.forEachPart(ctx, func(p *part) (err error) {
		if p.codes, err = sparse.Encode(ctx, sparse.OMP{Sparsity: a.Sparsity}, p.atoms, p.samples); err == nil {
			p.updateResiduals()
		}
		return err
	})
}

// updateResiduals recomputes the residuals from the codes and atoms.
func (p *part) updateResiduals() {
	p.residuals.Resize(p.samples.Rows, p.samples.Cols)
	p.residuals.Copy(p.samples)
	kernel.Gemm(false, false, -1, p.codes, p.atoms, 1, p.residuals)
}

// run alternates until the atoms converge. It codes last, so that the trace
// and the variances are those of the atoms returned.
func (a *alternation) run(ctx context.Context, encode, update func(context.Context) error) (*Dictionary, error) {
	for _, p := range a.parts {
		if err := checkSize(p.samples.Rows, p.atoms.Rows); err != nil {
			return nil, err
		}
	}
	d := &Dictionary{Stop: IterationLimit}
	if err := encode(ctx); err != nil {
		return nil, err
	}
	before := a.atoms.Clone()
	for len(d.Trace) < a.Iterations && d.Stop != Converged {
		before.Copy(a.atoms)
		if err := update(ctx); err != nil {
			return nil, err
		}
		if err := encode(ctx); err != nil {
			return nil, err
		}
		squares, elements := a.computeSquaredError()
		step := Step{RMSE: float64(a.scale) * math.Sqrt(squares/elements)}
		d.Trace = append(d.Trace, step)
		if a.onIteration != nil {
			a.onIteration(a.atoms, step)
		}
		const convergenceTolerance = 1e-10 // of the atoms' mean squared change
		if addScaled(before, -1, a.atoms); computeInnerProduct(before, before) <= convergenceTolerance*float64(before.Rows) {
			d.Stop = Converged
		}
	}
	a.collectAtoms(d)
	return d, nil
}

func (a *alternation) computeSquaredError() (squares, elements float64) {
	for _, p := range a.parts {
		squares += computeInnerProduct(p.residuals, p.residuals)
		elements += float64(len(p.samples.Data))
	}
	return squares, elements
}

// collectAtoms fills in the dictionary's atoms, at unit length.
func (a *alternation) collectAtoms(d *Dictionary) {
	var kept []int
	for _, p := range a.parts {
		for j, energy := range p.computeAtomEnergies() {
			if energy > 0 || !a.prune {
				length := a.scale * kernel.Norm(p.atoms.Row(j))
				kept, d.Labels = append(kept, p.firstAtom+j), append(d.Labels, a.labels[p.firstAtom+j])
				d.Variances = append(d.Variances, energy*length*length)
			}
		}
	}
	d.Atoms = a.atoms.Pick(kept)
	kernel.NormalizeRows(d.Atoms)
}

// computeAtomEnergies returns each atom's summed squared codes.
func (p *part) computeAtomEnergies() []float32 {
	energies := make([]float32, p.atoms.Rows)
	for i := range p.codes.Rows {
		for j, v := range p.codes.Row(i) {
			energies[j] += v * v
		}
	}
	return energies
}
