package learners

import (
	"context"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// gammaPriorParameter is both a and b of the coefficients' Gamma prior.
	gammaPriorParameter = 1e-4
	// noiseFloor is the minimum fraction of a sample's energy that counts as noise. A new
	// image of a class has at least that residual, though a training image may have none.
	noiseFloor = 0.3
	// pruneFraction is the fraction of its class's largest variance under which an atom is pruned.
	pruneFraction = 0.01
)

// posterior is the state of EM for one class, whose samples are white and of unit length.
type posterior struct {
	samples, atoms matrix.Matrix
	variances      []float32
	sparsity       int // the maximum atom count of a sample's posterior; 0 is all

	precisions matrix.Matrix // γ, of each sample's coefficients
	noise      []float32     // 1/U of each sample, as a fraction of its energy

	// The E step's statistics for the atoms' update, with each sample weighted by
	// its U over the largest possible U.
	codes   matrix.Matrix // μ
	moments linalg.Square // the sum of μμ' + Σ

	squaredError, moved float32
}

// newPosterior starts from the class's leading singular vectors, or from its samples.
func newPosterior(samples matrix.Matrix, atoms int, fromSamples bool) posterior {
	p := posterior{samples: samples, noise: slices.Repeat([]float32{noiseFloor}, samples.Rows)}
	if fromSamples && samples.Rows <= atoms {
		p.atoms = samples.Pick(listNonzeroRows(samples))
		p.variances = slices.Repeat([]float32{1}, p.atoms.Rows)
	} else {
		p.atoms, p.variances = linalg.Principal(samples, atoms)
	}
	p.precisions = matrix.New(samples.Rows, p.atoms.Rows)
	for i := range samples.Rows {
		for j, energy := range p.variances {
			p.precisions.Set(i, j, float32(samples.Rows)/energy)
		}
	}
	return p
}

// runEStep finds each sample's posterior code N(μ, Σ), and from it the sample's
// new γ and U.
func (p *posterior) runEStep(ctx context.Context) error {
	k := p.atoms.Rows
	w := inferencePool.Get().(*inferenceWorkspace)
	defer inferencePool.Put(w)
	w.reset(k)
	kernel.Gram(w.gram.Matrix, p.atoms)
	p.codes.Resize(p.samples.Rows, k)
	kernel.MulT(p.codes, p.samples, p.atoms)
	p.moments.Reset(k)
	clear(p.variances)
	p.squaredError = 0
	if p.sparsity > 0 {
		return p.runSparseEStep(ctx, w.gram.Matrix)
	}

	for i := range p.samples.Rows {
		weight := p.infer(i, w, p.codes.Row(i), p.precisions.Row(i))
		kernel.Axpy(weight, w.second.Padded, p.moments.Padded)
		for j, m := range w.mu.Data {
			p.codes.Set(i, j, weight*m)
			p.variances[j] += w.second.At(j, j)
		}
	}
	return nil
}

// inferenceWorkspace holds the posterior of one sample over some atoms.
type inferenceWorkspace struct {
	gram, second linalg.Square // of those atoms; μμ' + Σ
	mu           matrix.Matrix
}

var inferencePool = sync.Pool{New: func() any { return new(inferenceWorkspace) }}

func (w *inferenceWorkspace) reset(atoms int) {
	w.gram.Reset(atoms)
	w.second.Reset(atoms)
	w.mu.Resize(1, atoms)
}

// infer finds the posterior of sample i, whose inner products with w's atoms are s.
// It updates their γ and the sample's U, and returns the sample's weight.
func (p *posterior) infer(i int, w *inferenceWorkspace, s, gamma []float32) (weight float32) {
	u, sigma, mu := float32(max(p.samples.Cols-2, 1))/p.noise[i], &w.second, w.mu.Data
	copy(sigma.Padded, w.gram.Padded)
	kernel.Scale(u, sigma.Padded)
	for j, g := range gamma {
		sigma.Data[j*sigma.Stride+j] += g
	}
	sigma.Invert()
	kernel.Gemm(false, false, u, matrix.From(1, len(s), s), sigma.Matrix, 0, w.mu)
	kernel.Gemm(true, false, 1, w.mu, w.mu, 1, w.second.Matrix)
	for j := range gamma {
		gamma[j] = computePrecision(w.second.Data[j*sigma.Stride+j])
	}
	residual := max(0, 1-2*kernel.Dot(mu, s)+kernel.Dot(w.gram.Padded, w.second.Padded))
	p.squaredError += residual
	p.noise[i] = max(residual, noiseFloor)
	return noiseFloor / p.noise[i]
}

// computePrecision is the γ of a coefficient with this expected square.
func computePrecision(square float32) float32 {
	return (1 + 2*gammaPriorParameter) / (square + 2*gammaPriorParameter)
}

var matrixPool = sync.Pool{New: func() any { return new(matrix.Matrix) }}

// updateAtoms minimises the expected weighted error plus proximalWeight times the squared
// distance from the targets, and normalises the atoms. It overwrites targets.
func (p *posterior) updateAtoms(targets matrix.Matrix, proximalWeight float32) {
	kernel.Gemm(true, false, 1, p.codes, p.samples, proximalWeight, targets)
	p.moments.AddDiagonal(proximalWeight)
	p.moments.Invert()
	moved := matrixPool.Get().(*matrix.Matrix)
	defer matrixPool.Put(moved)
	moved.Resize(p.atoms.Rows, p.atoms.Cols)
	kernel.Mul(*moved, p.moments.Matrix, targets)
	kernel.NormalizeRows(*moved)
	p.moved = 0
	for j := range moved.Rows {
		p.moved = max(p.moved, 1-kernel.Dot(moved.Row(j), p.atoms.Row(j)))
	}
	p.atoms.Copy(*moved)
}

// prune drops the atoms that the samples hardly use.
func (p *posterior) prune() {
	if len(p.variances) == 0 {
		return
	}
	lowerBound := pruneFraction * slices.Max(p.variances)
	if p.sparsity > 0 { // among so many, one atom such as the mean can dominate the maximum
		lowerBound = pruneFraction * slices.Sorted(slices.Values(p.variances))[len(p.variances)/2]
	}
	if slices.Min(p.variances) >= lowerBound {
		return
	}
	var kept []int
	for j, v := range p.variances {
		if v >= lowerBound {
			p.variances[len(kept)] = v
			kept = append(kept, j)
		}
	}
	p.atoms, p.variances = p.atoms.Pick(kept), p.variances[:len(kept)]
	if p.sparsity == 0 {
		p.precisions = p.precisions.T().Pick(kept).T()
	}
}
