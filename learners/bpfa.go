package learners

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// BPFA is beta-process factor analysis, by Gibbs sampling (Zhou et al. 2009).
// Each sample uses atom k with a probability π_k that has a Beta prior. Atoms,
// coefficients and noise are Gaussian, and the precisions of the last two are
// inferred. The chain starts from a short run of K-SVD, which is all that
// Sparsity affects. Unused atoms are dropped.
type BPFA Plan

// Learn implements [Learner].
func (b BPFA) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error) {
	a, err := Plan(b).newAlternation(samples, labels, initFromSamples)
	if err != nil {
		return nil, err
	}
	a.prune = true
	// From random atoms the chain reaches dense codes, and mixes too slowly to leave them.
	if err := a.warmUp(ctx, a.Sparsity); err != nil {
		return nil, err
	}
	chain := &gibbs{alternation: a, random: rand.New(rand.NewPCG(b.Seed, math.MaxUint64))}
	return a.run(ctx, chain.drawCodes, chain.drawAtoms)
}

// gibbs is BPFA's Markov chain.
type gibbs struct {
	*alternation
	random        *rand.Rand
	round         int
	noise, weight float64 // precisions γ_ε and γ_s
}

// newRandom returns a generator of its own for one chunk of parallel work.
func (g *gibbs) newRandom(seed uint64, p *part, chunk int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, uint64(p.firstAtom)<<32|uint64(chunk)))
}

// drawPrecisions draws γ_ε and γ_s, which all classes share.
func (g *gibbs) drawPrecisions() {
	const priorParameter = 1e-6 // shape and rate of both Gamma priors
	gamma := func(count, squares float64) float64 {
		return distuv.Gamma{Alpha: priorParameter + count/2, Beta: priorParameter + squares/2, Src: g.random}.Rand()
	}
	var used, energy float64
	for _, p := range g.parts {
		for _, n := range p.countAtomUses() {
			used += n
		}
		energy += computeInnerProduct(p.codes, p.codes)
	}
	squares, elements := g.computeSquaredError()
	// From an exact fit the chain would never move, so the noise starts at a
	// hundredth of the samples' energy at least, and that floor then decays.
	floor := max(0.01*math.Pow(0.7, float64(g.round)), 1e-6) * elements / float64(g.atoms.Cols)
	g.noise, g.weight = gamma(elements, max(squares, floor)), gamma(max(used, 1), max(energy, floor))
}

// countAtomUses counts the samples that use each atom.
func (p *part) countAtomUses() []float64 {
	counts := make([]float64, p.atoms.Rows)
	for i := range p.codes.Rows {
		for k, v := range p.codes.Row(i) {
			if v != 0 {
				counts[k]++
			}
		}
	}
	return counts
}

// conditionalParameters is what the draw of an atom's coefficient needs besides the sample.
type conditionalParameters struct {
	logOdds   float64 // of using the atom when it explains nothing
	precision float64 // of the coefficient, if it is used
}

func (g *gibbs) drawCodes(ctx context.Context) error {
	const chunkSize = 256 // samples that share a generator
	g.drawPrecisions()
	seed := g.random.Uint64()
	return g.forEachPart(ctx, func(p *part) error {
		gram, correlations := matrix.New(p.atoms.Rows, p.atoms.Rows), matrix.New(p.codes.Rows, p.codes.Cols)
		kernel.Gram(gram, p.atoms)
		kernel.MulT(correlations, p.residuals, p.atoms)
		conditionals := g.drawUsage(p, gram, g.newRandom(seed, p, 0))
		err := parallel.For(ctx, (p.codes.Rows+chunkSize-1)/chunkSize, func(_, n int) error {
			random := g.newRandom(seed, p, n+1)
			for i := n * chunkSize; i < min((n+1)*chunkSize, p.codes.Rows); i++ {
				g.drawCode(p.codes.Row(i), correlations.Row(i), gram, conditionals, random)
			}
			return nil
		})
		p.updateResiduals()
		return err
	})
}

// drawUsage draws each π_k, from a Beta(1/K, 1) prior.
func (g *gibbs) drawUsage(p *part, gram matrix.Matrix, random *rand.Rand) []conditionalParameters {
	conditionals := make([]conditionalParameters, p.atoms.Rows)
	for k, n := range p.countAtomUses() {
		pi := distuv.Beta{Alpha: 1/float64(p.atoms.Rows) + n, Beta: 1 + float64(p.samples.Rows) - n, Src: random}.Rand()
		precision := g.weight + g.noise*float64(gram.At(k, k))
		conditionals[k] = conditionalParameters{math.Log(pi/(1-pi)) + math.Log(g.weight/precision)/2, precision}
	}
	return conditionals
}

// drawCode draws each indicator with its coefficient integrated out, which mixes
// far faster than drawing the two in turn, and then the coefficient. It keeps
// the residual's correlations with the atoms up to date.
func (g *gibbs) drawCode(code, correlations []float32, gram matrix.Matrix, conditionals []conditionalParameters, random *rand.Rand) {
	for k, c := range conditionals {
		evidence := g.noise * float64(correlations[k]+code[k]*gram.At(k, k))
		logOdds, next := c.logOdds+evidence*evidence/(2*c.precision), 0.0
		// A uniform u is under the odds' probability if -log u exceeds log(1 + 1/odds).
		if e := random.ExpFloat64(); e > -logOdds && e > math.Log1p(math.Exp(-logOdds)) {
			next = evidence/c.precision + random.NormFloat64()/math.Sqrt(c.precision)
		}
		if change := float32(next) - code[k]; change != 0 {
			kernel.Axpy(-change, gram.Row(k), correlations)
			code[k] = float32(next)
		}
	}
}

// drawAtoms draws each atom, whose prior is N(0, I/dims). The last round takes
// the mean instead, to leave the sampler's noise out of the result, unless the
// mean is zero and has no direction.
func (g *gibbs) drawAtoms(ctx context.Context) error {
	g.round++
	seed := g.random.Uint64()
	return g.forEachPart(ctx, func(p *part) error {
		random := g.newRandom(seed, p, 0)
		p.compute(p.samples, p.codes)
		p.sweep(p.atoms, func(k int, target []float32) {
			precision := float64(p.atoms.Cols) + g.noise*float64(p.gram.At(k, k))
			kernel.Scale(float32(g.noise/precision), target)
			if g.round < g.Iterations || kernel.Norm(target) == 0 {
				addNoise(target, 1/math.Sqrt(precision), random)
			}
		})
		p.updateResiduals()
		return nil
	})
}
