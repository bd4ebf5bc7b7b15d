package sparse

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
)

func init() { // before the command line, which may ask for other cases
	_ = flag.Set("rapid.seed", "1")
}

var allCoders = []Coder{
	OMP{Sparsity: 1000}, OMP{Sparsity: 1000, OrderRecursive: true}, Lasso{Lambda: 0.01},
	Ridge{Lambda: 0.01}, Robust{Lambda: 0.01}, Bayesian{Groups: 4, Lambda: 0.01},
}

func newRand() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func drawGaussianRows(random *rand.Rand, rows, cols int) matrix.Matrix {
	m := matrix.New(rows, cols)
	for i := range m.Data {
		m.Data[i] = float32(random.NormFloat64())
	}
	return m
}

// drawCorrelatedRows returns unit rows whose cosines are above 0.9, as faces' are.
func drawCorrelatedRows(random *rand.Rand, rows, cols int) matrix.Matrix {
	m := drawGaussianRows(random, rows, cols)
	for i := range m.Data {
		m.Data[i] += 4
	}
	kernel.NormalizeRows(m)
	return m
}

// drawSparseSignals returns codes of so many atoms each, and their signals.
func drawSparseSignals(random *rand.Rand, atoms matrix.Matrix, rows, sparsity int) (codes, signals matrix.Matrix) {
	codes, signals = matrix.New(rows, atoms.Rows), matrix.New(rows, atoms.Cols)
	for i := range rows {
		for _, j := range random.Perm(atoms.Rows)[:sparsity] {
			codes.Set(i, j, (1+random.Float32())*float32(1-2*random.IntN(2)))
		}
	}
	kernel.Mul(signals, codes, atoms)
	return codes, signals
}

// drawDegenerateProblem draws a small problem whose atoms may be alike, repeated or nearly,
// zero, or of very different lengths.
func drawDegenerateProblem(t *rapid.T) (atoms, signals matrix.Matrix) {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	n, dims := rapid.IntRange(1, 70).Draw(t, "atoms"), rapid.IntRange(1, 20).Draw(t, "dims")
	draw := drawGaussianRows
	if rapid.Bool().Draw(t, "alike") {
		draw = drawCorrelatedRows
	}
	atoms, signals = draw(random, n, dims), draw(random, 4, dims)
	for j := range n {
		switch random.IntN(8) {
		case 0:
			clear(atoms.Row(j))
		case 1:
			copy(atoms.Row(j), atoms.Row(random.IntN(n)))
		case 2:
			copy(atoms.Row(j), atoms.Row(random.IntN(n)))
			kernel.Axpy(float32(math.Pow(10, -1-4*random.Float64())), drawGaussianRows(random, 1, dims).Data, atoms.Row(j))
		case 3:
			kernel.Scale(float32(math.Exp(3*random.Float64()-1.5)), atoms.Row(j))
		}
	}
	clear(signals.Row(0))
	copy(signals.Row(1), atoms.Row(0))
	return atoms, signals
}

func mustEncode(t rapid.TB, coder Coder, atoms, signals matrix.Matrix) matrix.Matrix {
	t.Helper()
	codes, err := Encode(context.Background(), coder, atoms, signals)
	if err != nil {
		t.Fatalf("%#v: %v", coder, err)
	}
	return codes
}

// computeResidualCorrelations returns D(y - xD) in float64.
func computeResidualCorrelations(atoms matrix.Matrix, signal, code []float32) []float64 {
	correlations := make([]float64, atoms.Rows)
	for f, y := range signal {
		residual := float64(y)
		for j, x := range code {
			residual -= float64(x) * float64(atoms.At(j, f))
		}
		for j := range correlations {
			correlations[j] += residual * float64(atoms.At(j, f))
		}
	}
	return correlations
}

func requireClose(t rapid.TB, got, expected matrix.Matrix, tolerance float32) {
	t.Helper()
	for i := range expected.Rows {
		for j, w := range expected.Row(i) {
			if !(abs(got.At(i, j)-w) <= tolerance) {
				t.Fatalf("row %d, column %d: got %g, expected %g", i, j, got.At(i, j), w)
			}
		}
	}
}

func TestCodesAreFiniteAndLeaveZerosAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		atoms, signals := drawDegenerateProblem(t)
		scales := rapid.SampledFrom([]float32{1e-6, 1, 1e9})
		kernel.Scale(scales.Draw(t, "atom scale"), atoms.Data)
		kernel.Scale(scales.Draw(t, "signal scale"), signals.Row(3))
		coder := rapid.SampledFrom(allCoders).Draw(t, "coder")
		codes := mustEncode(t, coder, atoms, signals)
		for i := range codes.Rows {
			for j, x := range codes.Row(i) {
				if !(abs(x) <= math.MaxFloat32) || x != 0 && kernel.Norm(atoms.Row(j)) == 0 {
					t.Fatalf("signal %d has weight %g on atom %d", i, x, j)
				}
			}
		}
		if _, reweighs := coder.(Robust); !reweighs {
			requireClose(t, codes, matrix.New(1, atoms.Rows), 0)
		}
	})
}

func TestBadRowsAreNamed(t *testing.T) {
	good := drawGaussianRows(newRand(), 120, 6)
	for _, v := range []float64{math.NaN(), math.Inf(-1), 1e30} {
		bad := good.Clone()
		bad.Set(46, 2, float32(v))
		bad.Set(48, 2, float32(v))
		for _, coder := range allCoders {
			_, inAtoms := Encode(t.Context(), coder, bad, good)
			_, inSignals := Encode(t.Context(), coder, good, bad)
			if !strings.HasPrefix(fmt.Sprint(inAtoms), "row 47 of the dictionary") ||
				!strings.HasPrefix(fmt.Sprint(inSignals), "row 47 of the signals") {
				t.Errorf("%#v with %g: %v; %v", coder, v, inAtoms, inSignals)
			}
		}
	}
}

func TestShapes(t *testing.T) {
	atoms := drawGaussianRows(newRand(), 5, 4)
	for _, coder := range allCoders {
		if _, err := coder.Over(matrix.Matrix{}); err == nil || !strings.Contains(err.Error(), "dictionary is empty") {
			t.Errorf("%#v on an empty dictionary: %v", coder, err)
		}
		if _, err := Encode(t.Context(), coder, atoms, atoms.T()); usererror.HintOf(err) == "" {
			t.Errorf("%#v on transposed signals: %v", coder, err)
		}
		if codes := mustEncode(t, coder, atoms, matrix.Matrix{}); codes.Rows != 0 {
			t.Errorf("%#v made %d codes of no signals", coder, codes.Rows)
		}
	}
}

func TestWrongSettings(t *testing.T) {
	for _, coder := range []Coder{
		OMP{}, Lasso{}, Lasso{Lambda: math.NaN()}, Ridge{Lambda: -1}, Robust{Lambda: math.Inf(1)}, Bayesian{Lambda: 1}, Bayesian{Groups: 1},
	} {
		if _, err := coder.Over(matrix.Identity(2)); !usererror.IsUsage(err) {
			t.Errorf("%#v: %v", coder, err)
		}
	}
}

func TestExtremeLambdas(t *testing.T) {
	atoms := drawCorrelatedRows(newRand(), 30, 10)
	copy(atoms.Row(1), atoms.Row(0))
	for _, lambda := range []float64{1e-300, 1e-9, 1e300} {
		for _, coder := range []Coder{Lasso{lambda}, Ridge{lambda}, Robust{lambda}, Bayesian{2, lambda}} {
			if size := kernel.Norm(mustEncode(t, coder, atoms, atoms).Data); !(size < 100) {
				t.Errorf("%#v: codes have length %g", coder, size)
			}
		}
	}
}

func TestCancelling(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, coder := range allCoders {
		if _, err := Encode(ctx, coder, matrix.Identity(4), matrix.Identity(4)); !errors.Is(err, context.Canceled) {
			t.Errorf("%#v: %v", coder, err)
		}
	}
}

func TestThreadsChangeNothing(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	random := newRand()
	atoms, signals := drawCorrelatedRows(random, 20, 16), drawCorrelatedRows(random, 3*batchRows+1, 16)
	for _, coder := range allCoders {
		runtime.GOMAXPROCS(1)
		alone := mustEncode(t, coder, atoms, signals)
		runtime.GOMAXPROCS(3)
		if !slices.Equal(alone.Data, mustEncode(t, coder, atoms, signals).Data) {
			t.Errorf("%#v depends on the number of threads", coder)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	random := newRand()
	atoms, signals := drawCorrelatedRows(random, 1216, 504), drawCorrelatedRows(random, 96, 504)
	for _, coder := range append([]Coder{OMP{Sparsity: 30}}, allCoders[2:]...) {
		encoder, err := coder.Over(atoms)
		if err != nil {
			b.Fatal(err)
		}
		for _, rows := range []int{1, signals.Rows} {
			b.Run(fmt.Sprintf("%T/%d", coder, rows), func(b *testing.B) {
				for b.Loop() {
					if _, err := encoder.Encode(b.Context(), signals.RowRange(0, rows)); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
