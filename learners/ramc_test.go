package learners

import (
	"errors"
	"math"
	"testing"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// dot64 is exact enough for finite differences.
func dot64(x, y []float32) (sum float64) {
	for i := range x {
		sum += float64(x[i]) * float64(y[i])
	}
	return sum
}

// computeSquaredError is |y - xD|², or |xD|² for a nil y.
func computeSquaredError(y, x []float32, atoms matrix.Matrix) (sum float64) {
	for k := range atoms.Cols {
		var r float64
		if y != nil {
			r = float64(y[k])
		}
		for j, weight := range x {
			r -= float64(weight) * float64(atoms.At(j, k))
		}
		sum += r * r
	}
	return sum
}

// estimateDerivative is the central difference of f in one of its variables.
func estimateDerivative(variable *float32, f func() float64) float64 {
	const h = 1.0 / 4096
	value := *variable
	defer func() { *variable = value }()
	*variable = value + h
	above := f()
	*variable = value - h
	return (above - f()) / (2 * h)
}

// ramcObjective is the paper's equation 11, and |H|.
func ramcObjective(d *descent) (objective, clipped float64) {
	for _, p := range d.parts {
		for i := range p.samples.Rows {
			objective += computeSquaredError(p.samples.Row(i), p.codes.Row(i), p.atoms)
		}
	}
	bound := WelchBound(d.atoms.Rows, d.atoms.Cols)
	for i := range d.atoms.Rows {
		for j := range d.atoms.Rows {
			g := dot64(d.atoms.Row(i), d.atoms.Row(j))
			identity, h := 0.0, max(-bound, min(g, bound))
			if i == j {
				identity, h = 1, 1
			}
			objective += d.lambda1/2*(g-identity)*(g-identity) + d.lambda2/2*(g-h)*(g-h)
			clipped += h * h
		}
	}
	return objective, math.Sqrt(clipped)
}

func startDescent(t *testing.T, samples matrix.Matrix, labels []int, atoms int) *descent {
	a, err := Plan{Atoms: atoms, Sparsity: 2}.newAlternation(samples, labels, initFromSamples)
	if err = errors.Join(err, a.encodeByOMP(t.Context())); err != nil {
		t.Fatal(err)
	}
	return newDescent(a, 0.7, 1.9)
}

func TestRAMCGradientMatchesFiniteDifferences(t *testing.T) {
	samples := drawNormalRows(30, 6, 1)
	for name, d := range map[string]*descent{
		"overcomplete":  startDescent(t, samples, nil, 11),
		"undercomplete": startDescent(t, samples, nil, 4),
		"three classes": startDescent(t, samples, assignRoundRobin(30, 3), 3),
	} {
		d.computeGradient()
		for i, actual := range d.gradient.Data {
			expected := estimateDerivative(&d.atoms.Data[i], func() float64 { objective, _ := ramcObjective(d); return objective })
			if math.Abs(float64(actual)-expected) > 5e-3 {
				t.Fatalf("%s: element %d of the gradient is %v, not %v", name, i, actual, expected)
			}
		}
		objective, clipped := ramcObjective(d)
		if squares, _ := d.computeSquaredError(); math.Abs(squares+d.penalty.value-objective) > 1e-3 || math.Abs(d.penalty.clipped-clipped) > 1e-3 {
			t.Errorf("%s: objective %v and |H| %v, not %v and %v", name, squares+d.penalty.value, d.penalty.clipped, objective, clipped)
		}
	}
}

func TestRAMCShortensAStepThatOvershoots(t *testing.T) {
	for _, isVerbatim := range []bool{true, false} {
		d := startDescent(t, drawNormalRows(200, 6, 1), nil, 2) // two atoms hold all of |X|²
		d.isVerbatim = isVerbatim
		rose := false
		for range 5 {
			before, _ := ramcObjective(d)
			if err := d.step(t.Context()); err != nil {
				t.Fatal(err)
			}
			d.parts[0].updateResiduals()
			after, _ := ramcObjective(d)
			rose = rose || after >= before
		}
		if rose != isVerbatim {
			t.Errorf("with the paper's step %v, the objective rose: %v", isVerbatim, rose)
		}
	}
}

func TestAtomSubsetApproximatesThePenalty(t *testing.T) {
	atoms := drawNormalRows(maxComparedAtoms+1, 8, 1)
	kernel.NormalizeRows(atoms)
	var minResidualNorm float64
	for _, cosines := range iterateCosines(atoms) {
		kernel.Shrink(cosines, 0.35)
		minResidualNorm += 2 * dot64(cosines, cosines)
	}
	if actual := new(penalty).computeExcess(atoms, 0.35); math.Abs(actual/minResidualNorm-1) > 0.01 {
		t.Errorf("|G-H|² is estimated as %v, and is %v", actual, minResidualNorm)
	}
}

// The paper's claim: the two penalties lower the two coherences.
func TestRecoveryShowsWhatEachPenaltyDoes(t *testing.T) {
	experiment := PaperRecovery()
	experiment.Trials, experiment.Iterations = 2, 40
	run := func(lambda, beta1 float64) (mutual, average float64) {
		curves, err := experiment.Run(t.Context(), func(p Plan) Learner { return RAMC{Plan: p, Lambda: lambda, Beta1: beta1} }, func() {})
		if err != nil {
			t.Fatal(err)
		}
		if rmse := curves.RMSE.Mean; rmse[39] > 0.8*rmse[0] {
			t.Errorf("with lambda %v and beta1 %v the RMSE only went from %v to %v", lambda, beta1, rmse[0], rmse[39])
		}
		return curves.Mutual.Mean[39], curves.Average.Mean[39]
	}
	freeMutual, freeAverage := run(0, 0)
	gsdMutual, gsdAverage := run(15, 0)
	_, average := run(15, 1)
	if gsdMutual > freeMutual-0.05 || gsdAverage > freeAverage-0.01 || average > gsdAverage-0.01 {
		t.Errorf("mutual coherence %v, then %v; average %v, %v, then %v", freeMutual, gsdMutual, freeAverage, gsdAverage, average)
	}
}

func BenchmarkRecoveryTrial(b *testing.B) {
	experiment := PaperRecovery()
	experiment.Trials = 1
	for b.Loop() {
		if _, err := experiment.Run(b.Context(), func(p Plan) Learner { return RAMC{Plan: p, Lambda: 8, Beta1: 0.5} }, func() {}); err != nil {
			b.Fatal(err)
		}
	}
}
