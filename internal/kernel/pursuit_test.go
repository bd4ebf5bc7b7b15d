package kernel

import (
	"math"
	"slices"
	"testing"
)

// forEachWidth covers the wide strips, the narrow ones, and both together.
func forEachWidth(t *testing.T, test func(t *testing.T, f *guardedAllocator, n int)) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for runs := 1; runs < 10; runs++ {
			test(t, f, runs*Run)
		}
	})
}

func TestDeduct(t *testing.T) {
	forEachWidth(t, func(t *testing.T, f *guardedAllocator, n int) {
		for k := range 5 {
			m, src, dst, rows, weights := f.matrix(7, n), f.vector(n), f.vector(n), []int32{6, 0, 3, 3}[:k], f.vector(k)
			Deduct(dst, src, m, rows, weights)
			for j, got := range dst {
				expected := float64(src[j])
				for i, row := range rows {
					expected -= float64(weights[i] * m.At(int(row), j))
				}
				requireClose(t, got, expected, 1e-5, n, k, j)
			}
		}
	})
}

func TestPursue(t *testing.T) {
	forEachWidth(t, func(t *testing.T, f *guardedAllocator, n int) {
		for k := range 4 {
			basis, src, correlations, weights := f.matrix(k+1, n), f.vector(n), f.vector(n), f.vector(k)
			old, left := slices.Clone(correlations), f.vector(n)
			Deduct(left, src, basis, []int32{0, 1, 2}[:k], weights)
			if got, expected := Pursue(correlations, nil, src, basis, weights, 2, 0.25, 0), argMaxAbsGo(correlations); got != expected {
				t.Fatalf("%d values: largest at %d, expected %d", n, got, expected)
			}
			for j, v := range left {
				requireClose(t, basis.At(k, j), float64(2*v), 1e-5, "basis", n, k, j)
				requireClose(t, correlations[j], float64(old[j]-v/2), 1e-5, "correlations", n, k, j)
			}
		}
	})
}

func TestPursueByGain(t *testing.T) {
	forEachWidth(t, func(t *testing.T, f *guardedAllocator, n int) {
		basis, distances, correlations := f.matrix(2, n), f.vector(n), f.vector(n)
		old, gains := slices.Clone(distances), make([]float32, n)
		got, q := Pursue(correlations, distances, f.vector(n), basis, f.vector(1), 0.5, 0.25, 0.1), basis.Row(1)
		for j, distance := range distances {
			requireClose(t, distance, float64(old[j]-q[j]*q[j]), 1e-6, n, j)
			if distance > 0.1 {
				gains[j] = correlations[j] * correlations[j] / distance
			}
		}
		if expected := argMaxAbsGo(gains); got != expected {
			t.Fatalf("%d values: best at %d, expected %d", n, got, expected)
		}
	})
}

func TestPeaks(t *testing.T) {
	forEachWidth(t, func(t *testing.T, f *guardedAllocator, n int) {
		x, bounds := f.vector(n), f.vector(n)
		for j := 0; j < n; j += 4 {
			bounds[j] = float32(math.Inf(1))
		}
		excess := func(j int) float32 { return max(x[j], -x[j]) - bounds[j] }
		var at [Run]int32
		Peaks(&at, x, bounds)
		for j := range x {
			if peak := int(at[j%Run]); peak%Run != j%Run || excess(j) > excess(peak) || j < peak && excess(j) == excess(peak) {
				t.Fatalf("%d values: %d was chosen over %d", n, peak, j)
			}
		}
	})
}

func TestArgMaxExcess(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		x, bounds := [Run]float32(newGuardedAllocator(t).vector(Run)), [Run]float32(slices.Repeat([]float32{1}, Run))
		if index := ArgMaxExcess(&x, &bounds); index != 0 {
			t.Errorf("with no excess the index is %d, expected 0", index)
		}
		x[5], bounds[5], x[11], x[37], x[45] = 9, float32(math.Inf(1)), 2, -3, 3
		if index := ArgMaxExcess(&x, &bounds); index != 37 {
			t.Errorf("index is %d, expected 37", index)
		}
	})
}

func TestLowerSquare(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for k := 0; k < 140; k += 1 + k/16 {
			n := Pad(k)
			l, x, dst := f.matrix(n, n), f.vector(n), f.vector(n)
			expected, squares := make([]float64, n), 0.0
			for i := range n {
				if clear(l.Row(i)[i+1:]); i >= k {
					clear(l.Row(i))
				}
				w := float64(dotGo(l.Row(i), x))
				squares += w * w
				for j, v := range l.Row(i) {
					expected[j] += w * float64(v)
				}
			}
			requireClose(t, LowerSquare(dst, l, k, x), squares, 1e-5*squares, "squares", k)
			for j, got := range dst {
				requireClose(t, got, expected[j], 1e-4, k, j)
			}
		}
	})
}

func TestRotate(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		dst, x, y := f.vector(n), f.vector(n), f.vector(n)
		old := slices.Clone(x)
		Rotate(dst, x, y, 0.6, 0.8)
		for i := range n {
			requireClose(t, x[i], float64(0.6*old[i]+0.8*y[i]), 1e-6, "x", n, i)
			requireClose(t, dst[i], float64(0.6*y[i]-0.8*old[i]), 1e-6, "dst", n, i)
		}
	})
}
