package sparse

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

func TestPursuitsRecoverPlantedCodes(t *testing.T) {
	random := newRand()
	atoms := drawGaussianRows(random, 100, 60)
	planted, signals := drawSparseSignals(random, atoms, 50, 4)
	requireClose(t, mustEncode(t, OMP{Sparsity: 10}, atoms, signals), planted, 1e-5)
	requireClose(t, mustEncode(t, OMP{Sparsity: 10, OrderRecursive: true}, atoms, signals), planted, 1e-5)
	requireClose(t, mustEncode(t, Lasso{Lambda: 0.01}, atoms, signals), planted, 1e-3)
}

// computeRoundingBound is the error that float32 may leave in a unit atom's correlation.
func computeRoundingBound(atoms matrix.Matrix, signal, code []float32) float64 {
	var squares float64
	for j, x := range code {
		squares += math.Pow(float64(x*kernel.Norm(atoms.Row(j))), 2)
	}
	return 2e-6 * (float64(kernel.Norm(signal)) + math.Sqrt(squares))
}

func TestOMPIsLeastSquaresOnItsSupport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		atoms, signals := drawDegenerateProblem(t)
		coder := OMP{rapid.IntRange(1, 80).Draw(t, "sparsity"), rapid.Bool().Draw(t, "order-recursive")}
		codes := mustEncode(t, coder, atoms, signals)
		for i := range signals.Rows {
			used, tolerance := 0, 10*computeRoundingBound(atoms, signals.Row(i), codes.Row(i))
			for j, c := range computeResidualCorrelations(atoms, signals.Row(i), codes.Row(i)) {
				if codes.At(i, j) == 0 {
					continue
				}
				if used++; used > min(coder.Sparsity, atoms.Cols) || !(math.Abs(c) <= tolerance*float64(kernel.Norm(atoms.Row(j)))) {
					t.Fatalf("signal %d: atom %d, one of at least %d, has correlation %g", i, j, used, c)
				}
			}
		}
	})
}

// After the first atom, the second correlates less with the residual than the
// third does, but it completes the signal.
func TestTheTwoRulesOfOMP(t *testing.T) {
	atoms := matrix.FromRows([][]float32{{1, 0, 0}, {0.96, -0.28, 0}, {0, 0.6, 0.8}})
	signal := matrix.FromRows([][]float32{{2, 0.28, 0}})
	requireClose(t, mustEncode(t, OMP{Sparsity: 2}, atoms, signal), matrix.FromRows([][]float32{{2, 0, 0.168}}), 1e-5)
	requireClose(t, mustEncode(t, OMP{2, true}, atoms, signal), matrix.FromRows([][]float32{{2.96, -1, 0}}), 1e-4)
}

// requireOptimal checks the LASSO's optimality conditions: no correlation with
// the residual exceeds lambda, and on the support each equals it, with the
// weight's sign.
func requireOptimal(t rapid.TB, atoms, signals matrix.Matrix, lambda float64) {
	t.Helper()
	codes := mustEncode(t, Lasso{lambda}, atoms, signals)
	for i := range signals.Rows {
		tolerance := computeRoundingBound(atoms, signals.Row(i), codes.Row(i))
		for j, c := range computeResidualCorrelations(atoms, signals.Row(i), codes.Row(i)) {
			violation := math.Abs(c) - lambda
			if x := codes.At(i, j); x != 0 {
				violation = math.Abs(c - math.Copysign(lambda, float64(x)))
			}
			if !(violation <= tolerance*float64(kernel.Norm(atoms.Row(j)))) {
				t.Fatalf("signal %d, atom %d: weight %g, correlation %g, lambda %g", i, j, codes.At(i, j), c, lambda)
			}
		}
	}
}

func TestLassoIsOptimal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		atoms, signals := drawDegenerateProblem(t)
		requireOptimal(t, atoms, signals, rapid.SampledFrom([]float64{1e-4, 1e-3, 0.01, 0.3, 5}).Draw(t, "lambda"))
	})
}

func TestLassoIsOptimalWhenTheSupportFillsTheSpace(t *testing.T) {
	random := newRand()
	atoms, signals := drawCorrelatedRows(random, 300, 100), drawCorrelatedRows(random, 4, 100)
	requireOptimal(t, atoms, signals, 1e-4)
	requireOptimal(t, drawCorrelatedRows(random, 2100, 100), signals.RowRange(0, 1), 1e-4) // without the Gram matrix
}

func TestLargeDictionariesNeedNoGramMatrix(t *testing.T) {
	random := newRand()
	for _, c := range []struct{ atoms, signals int }{{4000, 1}, {maxGramAtoms + 1, 70}} {
		atoms := drawGaussianRows(random, c.atoms, 16)
		kernel.NormalizeRows(atoms)
		planted, signals := drawSparseSignals(random, atoms, c.signals, 1)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		requireClose(t, mustEncode(t, OMP{Sparsity: 3}, atoms, signals), planted, 1e-4)
		requireClose(t, mustEncode(t, Lasso{Lambda: 0.01}, atoms, signals), planted, 0.011)
		runtime.ReadMemStats(&after)
		if used, gram := after.TotalAlloc-before.TotalAlloc, uint64(4*c.atoms*c.atoms); used > gram/4 {
			t.Errorf("%+v took %d bytes; a Gram matrix takes %d", c, used, gram)
		}
	}
}

func TestNoAllocationForEachSignal(t *testing.T) {
	random := newRand()
	atoms, signals := drawGaussianRows(random, 20, 8), drawGaussianRows(random, 20*batchRows, 8)
	for _, coder := range []Coder{OMP{Sparsity: 3}, Lasso{Lambda: 0.5}, Ridge{Lambda: 1}} {
		if n := testing.AllocsPerRun(1, func() { mustEncode(t, coder, atoms, signals) }); n > float64(signals.Rows)/2 {
			t.Errorf("%#v: %g allocations for %d signals", coder, n, signals.Rows)
		}
	}
}

func TestFollowCodesOverTheAtomsAsTheyNowAre(t *testing.T) {
	random, coder := newRand(), OMP{Sparsity: 4}
	atoms, signals := drawCorrelatedRows(random, 100, 20), drawCorrelatedRows(random, 60, 20)
	encode, err := coder.Follow(atoms)
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		got, err := encode(t.Context(), signals)
		if err != nil {
			t.Fatal(err)
		}
		expected, err := Encode(t.Context(), coder, atoms, signals)
		if err != nil || !slices.Equal(Expand(got, atoms.Rows).Data, expected.Data) {
			t.Fatalf("the codes differ from a new encoder's; error %v", err)
		}
		atoms.Copy(drawCorrelatedRows(random, 100, 20))
	}
}
