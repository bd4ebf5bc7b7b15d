package sparse

import (
	"cmp"
	"context"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
)

// Bayesian is sparse Bayesian coding with group-wise noise. Each weight has a
// prior precision γ, each group of features has a noise precision u, and
// expectation maximisation learns both from the one signal:
//
//	Σ = (Σ_g u_g D_g D_g' + diag γ)⁻¹       x = Σ Σ_g u_g D_g y_g
//	γ_j = 1 / (x_j² + Σ_jj)                 u_g = (d_g - 2) / (|y_g - xD_g|² + tr D_g'ΣD_g)
//
// A round is cubic in the atoms, so only those that weigh most in a ridge code
// take part. Its encoder is a [WeightedEncoder].
type Bayesian struct {
	Groups int     // equal runs of neighbouring features; at most one a feature
	Lambda float64 // of the ridge code that picks the atoms
}

const (
	maxActiveAtoms = 96 // atoms in the posterior
	bayesianRounds = 10
	// noiseFloor is the least noise variance, as a fraction of the signal's mean
	// square. Without it the precision of a group that fits exactly diverges.
	noiseFloor = 1e-3
)

// Over implements [Coder].
func (b Bayesian) Over(dictionary matrix.Matrix) (Encoder, error) {
	if b.Groups < 1 {
		return nil, usererror.Usagef("there must be at least 1 group of features, not %d", b.Groups)
	}
	ridge, err := newRidge(dictionary, b.Lambda)
	if err != nil {
		return nil, err
	}
	lengths, err := computeAtomLengths(dictionary)
	return &bayesian{ridge, lengths, min(b.Groups, dictionary.Cols)}, err
}

type bayesian struct {
	ridge   *ridge
	lengths []float32 // of the atoms
	groups  int
}

func (b *bayesian) Encode(ctx context.Context, signals matrix.Matrix) (matrix.Matrix, error) {
	codes, _, err := b.EncodeWeighted(ctx, signals)
	return codes, err
}

func (b *bayesian) EncodeWeighted(ctx context.Context, signals matrix.Matrix) (codes, weights matrix.Matrix, err error) {
	if codes, err = b.ridge.Encode(ctx, signals); err != nil {
		return codes, weights, err
	}
	weights = matrix.New(signals.Rows, signals.Cols)
	posteriors := make([]*posterior, parallel.Workers())
	return codes, weights, parallel.For(ctx, signals.Rows, func(worker, i int) error {
		if posteriors[worker] == nil {
			posteriors[worker] = b.newPosterior()
		}
		posteriors[worker].infer(codes.Row(i), weights.Row(i), signals.Row(i))
		return nil
	})
}

// posterior is one worker's model of a signal. It scales the signal and the
// atoms to unit length.
type posterior struct {
	*bayesian
	order             []int         // atoms by falling weight in the ridge code
	atoms             matrix.Matrix // the selected ones
	signal            []float32
	residual          []float32
	grams             matrix.Matrix // D_g D_g', flattened, a row a group
	projections       matrix.Matrix // D_g y_g, a row a group
	precision         matrix.Matrix // Σ⁻¹, without the prior
	covariance        matrix.Matrix // Σ
	factor            factor
	g, h              []float32 // a right-hand side for the factor, and its solution
	noise             []float32 // u
	prior             []float32 // γ
	information, mean []float32 // Σ⁻¹x and x
}

func (b *bayesian) newPosterior() *posterior {
	n, dims := b.ridge.atoms.Rows, b.ridge.atoms.Cols
	k := min(n, maxActiveAtoms)
	return &posterior{
		bayesian: b, order: make([]int, n), atoms: matrix.New(k, dims),
		signal: make([]float32, dims), residual: make([]float32, dims),
		grams: matrix.New(b.groups, k*k), projections: matrix.New(b.groups, k),
		precision: matrix.New(k, k), covariance: matrix.New(k, k), g: newAlignedMatrix(1, k).Row(0), h: newAlignedMatrix(1, k).Row(0),
		noise: make([]float32, b.groups), prior: make([]float32, k), information: make([]float32, k), mean: make([]float32, k),
	}
}

// getGroupRange returns the range of features in group g.
func (p *posterior) getGroupRange(g int) (first, end int) {
	return g * len(p.signal) / p.groups, (g + 1) * len(p.signal) / p.groups
}

// infer replaces a ridge code with the posterior mean.
func (p *posterior) infer(code, weights, signal []float32) {
	copy(p.signal, signal)
	length := kernel.Normalize(p.signal)
	p.selectAtoms(code)
	p.initialize()
	for range bayesianRounds {
		p.runEStep()
		p.runMStep()
	}
	clear(code)
	for k, x := range p.mean {
		if atom := p.order[k]; p.lengths[atom] > 0 {
			code[atom] = x * length / p.lengths[atom]
		}
	}
	maxPrecision := slices.Max(p.noise)
	for g, u := range p.noise {
		for j, end := p.getGroupRange(g); j < end; j++ {
			weights[j] = u / maxPrecision
		}
	}
}

// selectAtoms gathers the atoms that weigh most in code.
func (p *posterior) selectAtoms(code []float32) {
	for j := range p.order {
		p.order[j] = j
	}
	slices.SortFunc(p.order, func(a, b int) int {
		return cmp.Compare(abs(code[b])*p.lengths[b], abs(code[a])*p.lengths[a])
	})
	for k := range p.atoms.Rows {
		copy(p.atoms.Row(k), p.ridge.atoms.Row(p.order[k]))
		kernel.Normalize(p.atoms.Row(k))
	}
}

// initialize forms each group's products, and supposes that a tenth of the signal is
// noise and that the atoms share the rest.
func (p *posterior) initialize() {
	k := p.atoms.Rows
	for g := range p.groups {
		first, end := p.getGroupRange(g)
		part := p.atoms.ColRange(first, end)
		kernel.Gram(matrix.From(k, k, p.grams.Row(g)), part)
		correlate(p.projections.Row(g), part, p.signal[first:end])
		p.noise[g] = 10 * float32(len(p.signal))
	}
	for j := range p.prior {
		p.prior[j], p.mean[j] = float32(k), 0
	}
}

// runEStep sets the posterior mean and covariance.
func (p *posterior) runEStep() {
	clear(p.precision.Data)
	clear(p.information)
	for g, u := range p.noise {
		kernel.Axpy(u, p.grams.Row(g), p.precision.Data)
		kernel.Axpy(u, p.projections.Row(g), p.information)
	}
	p.factor.reset()
	for j, gamma := range p.prior {
		own := p.precision.At(j, j)
		copy(p.g, p.precision.Row(j)[:j])
		explained := p.factor.solve(p.h, p.g)
		p.factor.push(p.h, max(own-explained, 0)+damping*own+gamma)
	}
	p.factor.computeInverse(p.covariance)
	correlate(p.mean, p.covariance, p.information)
}

// runMStep sets the precisions of the weights and of the noise.
func (p *posterior) runMStep() {
	copy(p.residual, p.signal)
	for j, x := range p.mean {
		p.prior[j] = 1 / (x*x + p.covariance.At(j, j))
		kernel.Axpy(-x, p.atoms.Row(j), p.residual)
	}
	for g := range p.noise {
		first, end := p.getGroupRange(g)
		r, size := p.residual[first:end], float32(end-first)
		expectedError := kernel.Dot(r, r) + kernel.Dot(p.covariance.Data, p.grams.Row(g))
		p.noise[g] = max(size-2, 1) / max(expectedError, noiseFloor*size/float32(len(p.signal)))
	}
}
