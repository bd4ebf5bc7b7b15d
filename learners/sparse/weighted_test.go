package sparse

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

func TestRidgeGradientVanishes(t *testing.T) {
	random := newRand()
	for _, n := range []int{12, 40} { // either side may be the smaller
		atoms, signals := drawGaussianRows(random, n, 20), drawGaussianRows(random, 3, 20)
		codes := mustEncode(t, Ridge{Lambda: 0.5}, atoms, signals)
		for i := range signals.Rows {
			for j, c := range computeResidualCorrelations(atoms, signals.Row(i), codes.Row(i)) {
				if gradient := 0.5*float64(codes.At(i, j)) - c; !(math.Abs(gradient) < 1e-4) {
					t.Fatalf("%d atoms: gradient %g at signal %d, atom %d", n, gradient, i, j)
				}
			}
		}
	}
}

// A quarter of each signal is replaced by noise, which ruins a ridge code.
func TestWeightedCodersIgnoreSpoiltFeatures(t *testing.T) {
	const dims, spoilt = 200, 50
	random := newRand()
	atoms := drawGaussianRows(random, 20, dims)
	for i := range atoms.Data {
		atoms.Data[i] = random.Float32() // atoms and signals are positive, as pictures are
	}
	kernel.NormalizeRows(atoms)
	planted, signals := drawSparseSignals(random, atoms, 5, 3)
	kernel.MaxScaled(planted.Data, planted.Data, -1)
	kernel.Mul(signals, planted, atoms)
	signals.ColRange(0, spoilt).Copy(drawGaussianRows(random, signals.Rows, spoilt))
	for _, coder := range []Coder{Robust{Lambda: 1e-3}, Bayesian{Groups: 8, Lambda: 1e-3}} {
		encoder, err := coder.Over(atoms)
		if err != nil {
			t.Fatal(err)
		}
		codes, weights, err := encoder.(WeightedEncoder).EncodeWeighted(t.Context(), signals)
		if err != nil {
			t.Fatal(err)
		}
		requireClose(t, codes, planted, 0.2) // of weights from 1 to 2
		for i := range weights.Rows {
			bad, good := weights.Row(i)[:spoilt], weights.Row(i)[spoilt:]
			if kernel.Dot(bad, bad)/spoilt > 0.05 || kernel.Dot(good, good)/(dims-spoilt) < 0.4 || slices.Max(good) > 1 {
				t.Errorf("%#v: weights %v on noise and %v on the rest", coder, bad, good)
			}
		}
	}
	codes := mustEncode(t, Ridge{Lambda: 1e-3}, atoms, signals)
	if kernel.Axpy(-1, planted.Data, codes.Data); abs(codes.Data[kernel.ArgMaxAbs(codes.Data)]) < 1 {
		t.Error("the noise is too weak to test anything")
	}
}

// Eigenfaces hold their meaning in a few large features, which fit worst at first.
func TestRobustKeepsTheLargestFeatures(t *testing.T) {
	random := newRand()
	atoms, noise := drawGaussianRows(random, 10, 100), drawGaussianRows(random, 10, 100)
	for i := range atoms.Rows {
		kernel.Scale(100, atoms.Row(i)[:20])
	}
	signals := atoms.Clone()
	signals.ColRange(20, 100).Copy(noise.ColRange(20, 100))
	requireClose(t, mustEncode(t, Robust{Lambda: 1e-3}, atoms, signals), matrix.Identity(10), 0.1)
}

func TestBayesianCodesAreSparse(t *testing.T) {
	random := newRand()
	atoms := drawGaussianRows(random, 2*maxActiveAtoms, 100)
	planted, signals := drawSparseSignals(random, atoms, 3, 4)
	requireClose(t, mustEncode(t, Bayesian{Groups: 4, Lambda: 1e-3}, atoms, signals), planted, 0.02)
}

func TestLogistic(t *testing.T) {
	for z := -8.0; z < 1e9; z += 0.1 + math.Abs(z)/10 {
		if got, expected := approximateLogistic(float32(z)), 1/(1+math.Exp(z)); !(math.Abs(float64(got)-expected) < 0.002) {
			t.Errorf("logistic(%g) = %g, expected %g", z, got, expected)
		}
	}
}

func TestNth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := matrix.FromRows([][]float32{rapid.SliceOfN(rapid.Float32Range(0, 4), 1, 50).Draw(t, "values")}).Data
		n := rapid.IntRange(0, len(values)-1).Draw(t, "n")
		if expected, got := slices.Sorted(slices.Values(values))[n], selectNth(values, n); got != expected {
			t.Fatalf("got %g, expected %g", got, expected)
		}
	})
}
