package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

// forEachLevel runs a test or benchmark on every variant that this CPU has.
func forEachLevel[T interface {
	Run(string, func(T)) bool
}](t T, test func(T)) {
	chosen, byteDot := level, hasByteDot
	defer func() { level, hasByteDot = chosen, byteDot }()
	for _, level = range available() {
		hasByteDot = false
		t.Run(Level(), test)
	}
	if hasByteDot = byteDot; byteDot {
		t.Run(Level()+"+dot", test)
	}
}

// A guardedAllocator hands out random slices at odd addresses, between NaNs that poison
// any sum that reads them, and checks afterwards that none was overwritten.
type guardedAllocator struct {
	*rand.Rand
	guards [][]float32
}

var poison = float32(math.NaN())

func newGuardedAllocator(t testing.TB) *guardedAllocator {
	f := &guardedAllocator{Rand: rand.New(rand.NewPCG(1, 2))}
	t.Cleanup(func() {
		for _, guard := range f.guards {
			if slices.ContainsFunc(guard, func(v float32) bool { return math.Float32bits(v) != math.Float32bits(poison) }) {
				t.Fatal("a kernel wrote outside its slice")
			}
		}
	})
	return f
}

func (f *guardedAllocator) vector(n int) []float32 { return f.matrix(1, n).Data }

func (f *guardedAllocator) matrix(rows, cols int) matrix.Matrix {
	const margin = 17
	stride := cols + 3*f.IntN(2)
	size := max(0, (rows-1)*stride+cols)
	data := slices.Repeat([]float32{poison}, size+2*margin)
	m := matrix.Matrix{Rows: rows, Cols: cols, Stride: stride, Data: data[margin : margin+size : margin+size]}
	f.guards = append(f.guards, data[:margin], data[margin+size:])
	for i := range rows {
		for j := range cols {
			m.Set(i, j, 2*f.Float32()-1)
		}
		f.guards = append(f.guards, data[margin+i*stride+cols:][:stride-cols])
	}
	return m
}

// requireClose fails if got is NaN, or is not within tolerance of expected.
func requireClose(t *testing.T, got float32, expected, tolerance float64, what ...any) {
	if !(math.Abs(float64(got)-expected) <= tolerance) {
		t.Helper()
		t.Fatalf("%v: got %v, expected %v", what, got, expected)
	}
}

func TestChooseLevel(t *testing.T) {
	best := slices.Max(available())
	for _, c := range []struct {
		name     string
		expected instructionSet
		refused  bool
	}{{"", best, false}, {"go", plain, false}, {levels[best].name, best, false}, {"mmx", best, true}} {
		if got, err := choose(c.name); got != c.expected || (err != nil) != c.refused {
			t.Errorf("choose(%q) = %v, %v", c.name, got, err)
		}
	}
}

func TestWrongShapesPanic(t *testing.T) {
	var views Views
	views.Set(matrix.New(1, 8), 2)
	short := matrix.Matrix{Rows: 2, Cols: 2, Stride: 2, Data: make([]float32, 3)}
	square, x := matrix.New(2, 2), make([]float32, 40)
	for name, call := range map[string]func(){
		"Dot":         func() { Dot(x, x[1:]) },
		"Widen":       func() { Widen(x, make([]byte, 39, 64), 1) },
		"Luma":        func() { Luma(x, make([]byte, 159, 200)) },
		"Mul shape":   func() { Mul(square, matrix.New(2, 3), square) },
		"Mul data":    func() { Mul(short, square, square) },
		"Packed":      func() { Pack(square, false).Mul(square, matrix.New(2, 3)) },
		"Quantize":    func() { QuantizeAtoms(matrix.New(1, 7), 2) },
		"Energy rows": func() { views.Energy(square, nil) },
		"Energy size": func() { views.Energy(matrix.New(1, 2), make([]byte, AtomSize(2, 4)-1)) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			call()
		})
	}
}
