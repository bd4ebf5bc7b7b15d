package learners

import (
	"context"
	"math"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
)

// RAMC learns a dictionary of reduced average and mutual coherence ("Joint Low
// Mutual and Average Coherence Dictionary Learning"). With G = DD' it minimises
//
//	|Y - XD|² + λ1/2 |G - I|² + λ2/2 |G - H|²
//
// where H is G with its off-diagonal clipped to the Welch bound.
//
// Given labels, each class is coded over its own atoms while the penalties cover
// all atoms, which decorrelates the classes.
type RAMC struct {
	Plan
	Lambda float64 // λ1 + λ2
	Beta1  float64 // λ1/Lambda, from 0, which is the GSD algorithm, to 1

	// Relative measures Lambda in samples, whatever their scale and the number of
	// atoms: at 1 the penalties' gradient on an atom is at most one sample's.
	Relative bool
	// FromAxes starts from each class's principal axes, not from random samples.
	FromAxes bool
}

// Learn implements [Learner].
func (r RAMC) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error) {
	if !(r.Lambda >= 0 && r.Lambda <= math.MaxFloat32 && r.Beta1 >= 0 && r.Beta1 <= 1) {
		return nil, usererror.Usagef("RAMC takes a lambda of 0 or more and a beta1 from 0 to 1, not %g and %g", r.Lambda, r.Beta1)
	}
	initialize := initFromSamples
	if r.FromAxes {
		initialize = initFromPrincipalAxes
	}
	a, err := r.newAlternation(samples, labels, initialize)
	if err != nil {
		return nil, err
	}
	lambda := r.Lambda / float64(a.scale) / float64(a.scale)
	if r.Relative {
		lambda = r.Lambda / max(1, float64(linalg.EstimateLargestEigenvalue(linalg.ComputeSmallerGram(a.atoms))))
	}
	lambda = min(lambda, 1e15) // the data term is negligible by then, and more would overflow
	return a.run(ctx, a.encodeByOMP, newDescent(a, lambda*r.Beta1, lambda*(1-r.Beta1)).step)
}

// descent moves RAMC's atoms down the gradient.
type descent struct {
	*alternation
	lambda1, lambda2 float64
	gamma            float64 // the step, in units of 1/L

	penalty, candidatePenalty penalty // at the atoms, and at the candidate
	gradient                  matrix.Matrix
	candidate, move, fit      matrix.Matrix
}

func newDescent(a *alternation, lambda1, lambda2 float64) *descent {
	d := &descent{
		alternation: a, lambda1: lambda1, lambda2: lambda2, gamma: 40,
		gradient: a.atoms.Clone(), candidate: a.atoms.Clone(), move: a.atoms.Clone(),
	}
	d.penalty.compute(a.atoms, lambda1, lambda2)
	return d
}

// step takes the paper's step, halved until it lowers the objective. A step
// once shortened stays short, which saves trying the long one every time.
func (d *descent) step(ctx context.Context) error {
	const minStep = 1e-3 // far inside 1/L, so only rounding error can reject it
	d.computeGradient()
	for lipschitz := d.computeLipschitzBound(); d.gamma > minStep && ctx.Err() == nil; d.gamma /= 2 {
		d.candidate.Copy(d.atoms)
		addScaled(d.candidate, float32(-d.gamma/lipschitz), d.gradient)
		kernel.NormalizeRows(d.candidate)
		if d.acceptsCandidate() {
			d.atoms.Copy(d.candidate)
			d.penalty, d.candidatePenalty = d.candidatePenalty, d.penalty
			break
		}
	}
	return ctx.Err()
}

// computeGradient finds the objective's gradient, the paper's equation 13.
func (d *descent) computeGradient() {
	d.gradient.Copy(d.penalty.gradient)
	for _, p := range d.parts {
		if p.atoms.Rows > 0 {
			kernel.Gemm(true, false, -2, p.codes, p.residuals, 1, p.selectAtomRows(d.gradient))
		}
	}
}

// computeLipschitzBound is the paper's equation 19. Classes share no atoms, so the largest
// class's codes bound them all.
func (d *descent) computeLipschitzBound() float64 {
	codes, n := minDivisor, float64(d.atoms.Rows)
	for _, p := range d.parts {
		codes = max(codes, computeInnerProduct(p.codes, p.codes))
	}
	return 2*codes + 6*n*(d.lambda1+d.lambda2) + 2*(d.lambda1*math.Sqrt(n)+d.lambda2*d.penalty.clipped)
}

// acceptsCandidate reports whether the candidate lowers the objective. If so, candidatePenalty holds its penalty.
func (d *descent) acceptsCandidate() bool {
	if d.isVerbatim {
		d.candidatePenalty.compute(d.candidate, d.lambda1, d.lambda2)
		return true
	}
	d.move.Copy(d.candidate)
	addScaled(d.move, -1, d.atoms)
	change := computeInnerProduct(d.gradient, d.move) // exact, but for the penalty's curvature
	for _, p := range d.parts {
		d.fit.Resize(p.codes.Rows, d.move.Cols)
		kernel.Mul(d.fit, p.codes, p.selectAtomRows(d.move))
		change += computeInnerProduct(d.fit, d.fit)
	}
	if change > 0 { // skips computing the penalty, which costs far more
		return false
	}
	d.candidatePenalty.compute(d.candidate, d.lambda1, d.lambda2)
	return change-computeInnerProduct(d.penalty.gradient, d.move)+d.candidatePenalty.value-d.penalty.value <= 0
}

// penalty is RAMC's two coherence terms at some unit atoms.
type penalty struct {
	value    float64
	gradient matrix.Matrix
	clipped  float64 // |H|

	excess, band matrix.Matrix // workspaces
}

func (p *penalty) compute(atoms matrix.Matrix, lambda1, lambda2 float64) {
	n, bound := float64(atoms.Rows), WelchBound(atoms.Rows, atoms.Cols)
	if bound == 0 { // H is the identity
		lambda1, lambda2 = lambda1+lambda2, 0
	}
	p.gradient.Resize(atoms.Rows, atoms.Cols)
	SFN.computeGradient(p.gradient, atoms)
	addScaled(p.gradient, -1, atoms)                       // 2(G-I)D
	distance := computeInnerProduct(p.gradient, atoms) / 2 // |G-I|²
	kernel.Scale(float32(lambda1), p.gradient.Data)
	p.value, p.clipped = lambda1/2*distance, math.Sqrt(n)
	if lambda2 > 0 {
		squares := p.computeExcess(atoms, float32(bound))
		addScaled(p.gradient, float32(2*lambda2), p.excess)
		p.value += lambda2 / 2 * squares
		p.clipped = math.Sqrt(max(n, distance+n-2*computeInnerProduct(p.excess, atoms)+squares))
	}
}

// maxComparedAtoms is the maximum number of atoms that each atom is compared with for |G-H|².
const maxComparedAtoms = 1024

// computeExcess sets excess to (G-H)D and returns |G-H|². Clipping has no form
// on the smaller side, so among very many atoms an evenly spaced subset approximates
// all, which keeps the cost linear.
func (p *penalty) computeExcess(atoms matrix.Matrix, bound float32) (squares float64) {
	const band = 96 // rows of G at a time, to stay in the cache
	stride := (atoms.Rows + maxComparedAtoms - 1) / maxComparedAtoms
	others := atoms
	others.Rows, others.Stride = (atoms.Rows+stride-1)/stride, atoms.Stride*stride
	subsetScale := float32(atoms.Rows) / float32(others.Rows)
	across, along := kernel.Pack(others, true), kernel.Pack(others, false)
	p.excess.Resize(atoms.Rows, atoms.Cols)
	for top := 0; top < atoms.Rows; top += band {
		bottom := min(top+band, atoms.Rows)
		p.band.Resize(bottom-top, others.Rows)
		across.Mul(p.band, atoms.RowRange(top, bottom))
		kernel.Shrink(p.band.Data, bound)
		for i := top; i < bottom; i++ {
			if i%stride == 0 {
				p.band.Set(i-top, i/stride, 0)
			}
		}
		squares += computeInnerProduct(p.band, p.band)
		along.Mul(p.excess.RowRange(top, bottom), p.band)
	}
	kernel.Scale(subsetScale, p.excess.Data)
	return squares * float64(subsetScale)
}
