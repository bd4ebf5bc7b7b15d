package kernel

import (
	"image/color"
	"math"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

// forEachLength tries every tail after every number of turns of the unrolled loops.
func forEachLength(t *testing.T, test func(t *testing.T, f *guardedAllocator, n int)) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for n := range 150 {
			test(t, f, n)
		}
	})
}

func TestElementwise(t *testing.T) {
	for name, c := range map[string]struct {
		run      func(x, y []float32)
		expected func(x, y float64) float64
	}{
		"Axpy":      {func(x, y []float32) { Axpy(3, y, x) }, func(x, y float64) float64 { return x + 3*y }},
		"Scale":     {func(x, _ []float32) { Scale(-3, x) }, func(x, _ float64) float64 { return -3 * x }},
		"Multiply":  {Multiply, func(x, y float64) float64 { return x * y }},
		"Div":       {func(x, y []float32) { Div(x, y, 2) }, func(x, y float64) float64 { return x / (y + 2) }},
		"MaxScaled": {func(x, y []float32) { MaxScaled(x, y, 0.5) }, func(x, y float64) float64 { return max(x, y/2) }},
		"Sqrt":      {func(x, _ []float32) { MaxScaled(x, x, -1); Sqrt(x) }, func(x, _ float64) float64 { return math.Sqrt(math.Abs(x)) }},
		"Shrink": {
			func(x, _ []float32) { Shrink(x, 0.25) },
			func(x, _ float64) float64 { return math.Copysign(max(math.Abs(x)-0.25, 0), x) },
		},
	} {
		forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
			x, y := f.vector(n), f.vector(n)
			old := slices.Clone(x)
			c.run(x, y)
			for i := range n {
				requireClose(t, x[i], c.expected(float64(old[i]), float64(y[i])), 1e-6, name, n, i)
			}
		})
	}
}

func TestSums(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		x, y := f.vector(n), f.vector(n)
		var dot, squares, logs float64
		for i, v := range x {
			dot += float64(v * y[i])
			squares += float64(v * v)
			logs += math.Log(float64(3 + 2.5*v))
		}
		requireClose(t, Dot(x, y), dot, 1e-5, "Dot", n)
		requireClose(t, Norm(x), math.Sqrt(squares), 1e-5, "Norm", n)
		requireClose(t, SumLog(x, 3, 2.5), logs, 1e-4, "SumLog", n)
	})
}

func TestSumLogOverAllExponents(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		for v := float32(2e-38); v < 1e38; v *= 1.07 {
			expected := math.Log(float64(v))
			requireClose(t, SumLog([]float32{v}, 0, 1), expected, 3e-7*math.Abs(expected), v)
		}
	})
}

func TestNormalizeAtAnyScale(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		for _, unit := range []float32{0x1p-140, 1e-25, 1, 1e25} {
			x := []float32{3 * unit, -4 * unit}
			requireClose(t, Normalize(x)/unit, 5, 1e-6, "norm", unit)
			requireClose(t, x[1], -0.8, 1e-6, "element", unit)
		}
		if x := make([]float32, 5); Normalize(x) != 0 || x[0] != 0 {
			t.Errorf("zero became %v", x)
		}
	})
}

func TestArgMaxAbsFindsTheFirstPeak(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		x := f.vector(n)
		for first := n - 1; first >= 0; first -= 1 + f.IntN(9) {
			x[first] = float32(4*f.IntN(2) - 2)
			if got := ArgMaxAbs(x); got != first {
				t.Fatalf("length %d: got %d, expected %d", n, got, first)
			}
		}
		if got := ArgMaxAbs(make([]float32, n)); got != min(0, n-1) {
			t.Fatalf("%d zeros: got %d", n, got)
		}
	})
}

func TestPolar(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		size, turn, gx, gy := f.vector(n), f.vector(n), f.vector(n), f.vector(n)
		copy(gx, []float32{0, 1, 0, -1, 0, 1, -1})
		copy(gy, []float32{0, 0, 1, 0, -1, 1, -1})
		Polar(size, turn, gx, gy)
		for i := range n {
			x, y := float64(gx[i]), float64(gy[i])
			requireClose(t, size[i], math.Hypot(x, y), 1e-6, "size", x, y)
			requireClose(t, turn[i], math.Mod(math.Atan2(y, x)/(2*math.Pi)+1, 1), 2e-5, "turn", x, y)
		}
	})
}

func TestBytesToFloats(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		bytes, wide, luma := wordBytes(f.vector(n + 1))[1:], f.vector(n), f.vector(n)
		Widen(wide, bytes, 0.5)
		Luma(luma, bytes)
		grey := make([]byte, n+1)
		if LumaBytes(grey[:n], bytes); grey[n] != 0 {
			t.Fatalf("LumaBytes wrote past %d pixels", n)
		}
		for i := range n {
			p := bytes[4*i:]
			requireClose(t, wide[i], float64(bytes[i])/2, 0, "Widen", n, i)
			requireClose(t, float32(grey[i]), float64(color.YCbCrModel.Convert(color.RGBA{p[0], p[1], p[2], 255}).(color.YCbCr).Y), 0, "LumaBytes", n, i)
			requireClose(t, luma[i], (0.299*float64(p[0])+0.587*float64(p[1])+0.114*float64(p[2]))/255, 2e-7, "Luma", n, i)
		}
	})
}

func TestInvert(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for n := range 2*Line + 3 {
			stride := roundUp(n, Line)
			factor, padded, product := f.matrix(n, n), f.vector(n*stride), f.matrix(n, n)
			clear(padded)
			inverse := matrix.From(n, stride, padded).ColRange(0, n)
			Gram(inverse, factor)
			inverse.AddDiagonal(1)
			a := inverse.Clone()
			Invert(padded, n, stride)
			Mul(product, a, inverse)
			product.AddDiagonal(-1)
			for i := range n {
				requireClose(t, Norm(product.Row(i)), 0, 1e-4, n, i)
			}
		}
	})
}

func BenchmarkVectorOf96(b *testing.B) {
	f := newGuardedAllocator(b)
	x, y, size, turn := f.vector(96), f.vector(96), f.vector(96), f.vector(96)
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"Dot", func() { Dot(x, y) }},
		{"Axpy", func() { Axpy(0, x, y) }},
		{"Normalize", func() { Normalize(x) }},
		{"ArgMaxAbs", func() { ArgMaxAbs(x) }},
		{"SumLog", func() { SumLog(x, 2, 1) }},
		{"Polar", func() { Polar(size, turn, x, y) }},
	} {
		b.Run(c.name, func(b *testing.B) { benchmarkLevels(b, c.run) })
	}
}

func benchmarkLevels(b *testing.B, run func()) {
	forEachLevel(b, func(b *testing.B) {
		for b.Loop() {
			run()
		}
	})
}
