package linalg

import (
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

func random(rows, cols int) matrix.Matrix {
	m, rng := matrix.New(rows, cols), rand.New(rand.NewPCG(uint64(rows), uint64(cols)))
	for i := range m.Data {
		m.Data[i] = float32(rng.NormFloat64())
	}
	return m
}

func multiplyAll(factors ...matrix.Matrix) matrix.Matrix {
	p := factors[0]
	for _, f := range factors[1:] {
		next := matrix.New(p.Rows, f.Cols)
		kernel.Mul(next, p, f)
		p = next
	}
	return p
}

func requireClose(t *testing.T, what string, got, expected matrix.Matrix) {
	t.Helper()
	difference := got.Clone()
	kernel.Axpy(-1, expected.Data, difference.Data)
	if e := kernel.Norm(difference.Data) / kernel.Norm(expected.Data); !(e < 1e-4) {
		t.Errorf("%s, %d rows: relative error %g", what, got.Rows, e)
	}
}

func TestFactorsOfAPositiveDefiniteMatrix(t *testing.T) {
	for _, n := range []int{1, 5, 16, 17, 70} {
		a, identity := ComputeSmallerGram(random(3*n, n)), matrix.Identity(n)
		l := a.Clone()
		if Cholesky(l) != nil {
			t.Fatalf("%d rows: no Cholesky factor", n)
		}
		requireClose(t, "l l'", multiplyAll(l, l.T()), a)
		w, _ := ComputeWhitener(a)
		requireClose(t, "w' a w", multiplyAll(w.T(), a, w), identity)
		var swept Square
		swept.Reset(n)
		swept.Copy(a)
		swept.Invert()
		requireClose(t, "a over a", multiplyAll(swept.Matrix, a), identity)
		root := Spectral(a, math.Sqrt)
		requireClose(t, "the root squared", multiplyAll(root, root), a)
		values, _ := Eigen(a)
		if ratio := EstimateLargestEigenvalue(a) / values[0]; ratio < 0.85 || ratio > 1.001 {
			t.Errorf("%d rows: power iteration gives %g of the largest eigenvalue", n, ratio)
		}
	}
}

func TestInverseOfSeveralPanels(t *testing.T) {
	for _, n := range []int{panelWidth, panelWidth + 1, 2*panelWidth + 37} {
		a := ComputeSmallerGram(random(3*n, n))
		inverse, err := Inverse(a)
		if err != nil {
			t.Fatalf("%d rows: no inverse", n)
		}
		requireClose(t, "a over a", multiplyAll(inverse, a), matrix.Identity(n))
	}
}

func BenchmarkInverse(b *testing.B) {
	for _, n := range []int{96, 540, 2500} {
		a := ComputeSmallerGram(random(2*n, n))
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				_, _ = Inverse(a)
			}
		})
	}
}

func TestCholeskyRefusesAnIndefiniteMatrix(t *testing.T) {
	if !errors.Is(Cholesky(matrix.FromRows([][]float32{{1, 2}, {2, 1}})), ErrNotPositiveDefinite) {
		t.Error("a matrix with a negative eigenvalue was factored")
	}
}

func TestPrincipalAxesSpanLowRankSamples(t *testing.T) {
	for _, shape := range [][2]int{{8, 30}, {30, 8}} {
		samples := multiplyAll(random(shape[0], 3), random(3, shape[1]))
		axes, _ := Principal(samples, 6)
		if axes.Rows != 3 {
			t.Fatalf("%v: %d axes, expected 3", shape, axes.Rows)
		}
		requireClose(t, "the projected samples", multiplyAll(samples, axes.T(), axes), samples)
	}
}
