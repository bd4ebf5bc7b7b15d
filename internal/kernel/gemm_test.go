package kernel

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"

	"github.com/sparsight/sparsight/matrix"
)

// A shape is a product of a rows by depth matrix and a depth by cols one.
type shape struct {
	rows, depth, cols int
	transA, transB    bool
}

func (s shape) newOperands(newMatrix func(rows, cols int) matrix.Matrix) (a, b, c matrix.Matrix) {
	stored := func(rows, cols int, trans bool) matrix.Matrix {
		if trans {
			return newMatrix(cols, rows)
		}
		return newMatrix(rows, cols)
	}
	return stored(s.rows, s.depth, s.transA), stored(s.depth, s.cols, s.transB), newMatrix(s.rows, s.cols)
}

func gonumGemm(s shape, alpha float32, a, b matrix.Matrix, beta float32, c matrix.Matrix) {
	trans := map[bool]blas.Transpose{false: blas.NoTrans, true: blas.Trans}
	blas32.Implementation().Sgemm(trans[s.transA], trans[s.transB], s.rows, s.cols, s.depth,
		alpha, a.Data, max(a.Stride, 1), b.Data, max(b.Stride, 1), beta, c.Data, max(c.Stride, 1))
}

func requireCloseMatrix(t *testing.T, got, expected matrix.Matrix, tolerance float64, what ...any) {
	t.Helper()
	for i := range expected.Rows {
		for j, v := range expected.Row(i) {
			if !(math.Abs(float64(got.At(i, j)-v)) <= tolerance) {
				t.Fatalf("%+v: element %d, %d is %v, expected %v", what, i, j, got.At(i, j), v)
			}
		}
	}
}

func fillWithNaN(m matrix.Matrix) {
	for i := range m.Rows {
		for j := range m.Cols {
			m.Set(i, j, poison)
		}
	}
}

func checkProduct(t *testing.T, f *guardedAllocator, s shape) {
	t.Helper()
	a, b, c := s.newOperands(f.matrix)
	expected := c.Clone()
	gonumGemm(s, -0.5, a, b, 2, expected)
	Gemm(s.transA, s.transB, -0.5, a, b, 2, c)
	requireCloseMatrix(t, c, expected, 1e-4, s)

	gonumGemm(s, 1, a, b, 0, expected)
	fillWithNaN(c)
	Gemm(s.transA, s.transB, 1, a, b, 0, c)
	requireCloseMatrix(t, c, expected, 1e-4, "beta 0", s)

	if !s.transA {
		fillWithNaN(c)
		Pack(b, s.transB).Mul(c, a)
		requireCloseMatrix(t, c, expected, 1e-4, "packed", s)
	}
}

func TestGemmOnEveryTile(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for rows := 1; rows <= 9; rows++ {
			for cols := 1; cols <= 2*levels[level].panelWidth+1; cols++ {
				checkProduct(t, f, shape{rows, 1 + f.IntN(35), cols, f.IntN(2) == 0, f.IntN(2) == 0})
			}
		}
	})
}

func TestGemmOnEveryPath(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for _, size := range [][3]int{{2, 70, 303}, {50, 40, 2}, {70, 300, 1}, {60, 9, 1}, {19, 2*blockDepth + 5, 53}, {17, 35, blockCols + 50}} {
			for trans := range 4 {
				checkProduct(t, f, shape{size[0], size[1], size[2], trans&1 != 0, trans&2 != 0})
			}
		}
	})
}

func TestGemmGathersATransposedFactor(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		checkProduct(t, newGuardedAllocator(t), shape{rows: 263, depth: blockDepth, cols: colUnit + 1, transA: true})
	})
}

func TestRowTimesLargeMatrix(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		checkProduct(t, newGuardedAllocator(t), shape{rows: 1, depth: 2*rowChunkSize/531 + 4, cols: 531})
		checkProduct(t, newGuardedAllocator(t), shape{rows: 1, depth: 3, cols: rowChunkSize})
	})
}

func TestGemmOnEmptyMatrices(t *testing.T) {
	Mul(matrix.New(0, 3), matrix.New(0, 2), matrix.New(2, 3))
	Pack(matrix.New(2, 0), false).Mul(matrix.New(3, 0), matrix.New(3, 2))
	c := matrix.Identity(2)
	Gemm(false, false, 1, matrix.New(2, 0), matrix.New(0, 2), 3, c)
	requireCloseMatrix(t, c, matrix.From(2, 2, []float32{3, 0, 0, 3}), 0)
	Pack(matrix.New(0, 2), false).Mul(c, matrix.New(2, 0))
	requireCloseMatrix(t, c, matrix.New(2, 2), 0)
}

func TestSymmetricProducts(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for _, size := range [][2]int{{8, 96}, {96, 20}, {101, blockDepth + 1}, {blockCols + 29, 3}} {
			a, c, expected := f.matrix(size[0], size[1]), f.matrix(size[0], size[0]), matrix.New(size[0], size[0])
			MulT(expected, a, a.Clone())
			Gram(c, a)
			requireCloseMatrix(t, c, expected, 1e-4, "Gram", size)
			fillWithNaN(c)
			a = a.T()
			TMul(c, a, a)
			requireCloseMatrix(t, c, expected, 1e-4, "TMul", size)
		}
	})
}

func TestThreadsChangeNoBit(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	f := newGuardedAllocator(t)
	a, b := f.matrix(250, 300), f.matrix(300, 230)
	packed := Pack(b, false)
	products := func() []float32 {
		ab, aa, again := matrix.New(250, 230), matrix.New(250, 250), matrix.New(250, 230)
		Mul(ab, a, b)
		Gram(aa, a)
		packed.Mul(again, a)
		return slices.Concat(ab.Data, aa.Data, again.Data)
	}
	expected := products()
	runtime.GOMAXPROCS(5)
	if !slices.Equal(products(), expected) {
		t.Error("five threads and one disagree")
	}
}

func TestSmallProductsDoNotAllocate(t *testing.T) {
	a, b, c := shape{rows: 21, depth: 108, cols: 96}.newOperands(matrix.New)
	packed := Pack(b, false)
	if n := testing.AllocsPerRun(10, func() { Mul(c, a, b); packed.Mul(c, a) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func (f *guardedAllocator) dense(rows, cols int) matrix.Matrix { return f.matrix(rows, cols).Clone() }

func (s shape) String() string {
	mark := map[bool]string{true: "t"}
	return fmt.Sprintf("%d%sx%dx%d%s", s.rows, mark[s.transA], s.depth, s.cols, mark[s.transB])
}

func (s shape) benchmark(run func()) func(*testing.B) {
	return func(b *testing.B) {
		for b.Loop() {
			run()
		}
		b.ReportMetric(2*float64(s.rows*s.depth*s.cols)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
	}
}

func BenchmarkGemm(b *testing.B) {
	for _, s := range []shape{
		{1000, 1000, 1000, false, false}, {1000, 1000, 1000, true, false}, {1198, 504, 1216, false, true},
		{50000, 64, 256, false, false}, {64, 19800, 540, false, false}, {1, 19800, 540, false, false},
		{96, 96, 72, false, false}, {96, 165, 120, false, false}, {51, 96, 864, false, false},
		{96, 800, 96, true, false}, {8, 96, 8, false, true}, {8, 8, 96, false, false},
	} {
		b.Run(s.String(), func(b *testing.B) {
			x, y, c := s.newOperands(newGuardedAllocator(b).dense)
			forEachLevel(b, s.benchmark(func() { Gemm(s.transA, s.transB, 1, x, y, 0, c) }))
			b.Run("gonum", s.benchmark(func() { gonumGemm(s, 1, x, y, 0, c) }))
		})
	}
}

// BenchmarkPacked takes a and c as one block of rows of many.
func BenchmarkPacked(b *testing.B) {
	for _, s := range []shape{{rows: 21, depth: 108, cols: 96}, {rows: 21, depth: 96, cols: 96}, {rows: 1, depth: 108, cols: 96}} {
		b.Run(s.String(), func(b *testing.B) {
			f := newGuardedAllocator(b)
			x, c := f.dense(s.rows, 4608).ColRange(0, s.depth), f.dense(s.rows, 4608).ColRange(0, s.cols)
			forEachLevel(b, func(b *testing.B) {
				packed := Pack(f.dense(s.depth, s.cols), false)
				s.benchmark(func() { packed.Mul(c, x) })(b)
			})
		})
	}
}
