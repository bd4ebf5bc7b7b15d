package learners

import (
	"math"
	"testing"

	"github.com/sparsight/sparsight/internal/kernel"
)

// fisherObjective is the smooth part of FDDL's cost, term by term.
func fisherObjective(f *fisherProblem) (sum float64) {
	mean := func(top, bottom, j int) (m float64) {
		for i := top; i < bottom; i++ {
			m += float64(f.codes.At(i, j)) / float64(bottom-top)
		}
		return m
	}
	top := 0
	for c, class := range f.classes {
		bottom := top + class.samples.Rows
		for i := top; i < bottom; i++ {
			y, x := f.samples.Row(i), f.codes.Row(i)
			sum += computeSquaredError(y, x, f.atoms)
			for k, other := range f.classes {
				target := y
				if k != c {
					target = nil
				}
				sum += computeSquaredError(target, x[other.firstAtom:other.firstAtom+other.atoms.Rows], other.atoms)
			}
			for j, v := range x {
				within, between := float64(v)-mean(top, bottom, j), mean(top, bottom, j)-mean(0, f.codes.Rows, j)
				sum += float64(f.lambda2) * (within*within - between*between + float64(v*v))
			}
		}
		top = bottom
	}
	return sum / 2
}

func TestFDDLAgreesWithItsObjective(t *testing.T) {
	a, err := Plan{Atoms: 2}.newAlternation(drawNormalRows(14, 8, 1), assignRoundRobin(14, 3), initFromPrincipalAxes)
	if err != nil {
		t.Fatal(err)
	}
	classes, _ := a.joinClasses()
	f := FDDL{Lambda1: 0.05}.newProblem(&a.parts[0], classes)
	for range 30 {
		if err := f.encode(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	objective := func() float64 { return fisherObjective(f) }
	for i, x := range f.codes.Data {
		computeDerivative := estimateDerivative(&f.codes.Data[i], objective)
		if x == 0 && math.Abs(computeDerivative) > 0.051 || x != 0 && math.Abs(computeDerivative+math.Copysign(0.05, float64(x))) > 1e-3 {
			t.Errorf("coefficient %d is %v where the slope is %v", i, x, computeDerivative)
		}
	}

	f.computeDoubledMoments()
	gradient := f.cross.Clone()
	kernel.Gemm(false, false, 1, f.gram, f.atoms, -1, gradient)
	for i, actual := range gradient.Data {
		if expected := estimateDerivative(&f.atoms.Data[i], objective); math.Abs(float64(actual)-expected) > 1e-3 {
			t.Errorf("element %d of the atoms' gradient is %v, not %v", i, actual, expected)
		}
	}
}
