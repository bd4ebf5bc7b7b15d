package kernel

import (
	"image"
	"runtime/debug"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sparsight/sparsight/matrix"
)

// newMatrixAtPageEnd returns a matrix of zeros that is followed by unreadable memory.
func newMatrixAtPageEnd(t *testing.T, rows, cols int) matrix.Matrix {
	page := unix.Getpagesize()
	end := roundUp(rows*cols*word, page)
	memory, err := unix.Mmap(-1, 0, end+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(memory) })
	if err := unix.Mprotect(memory[end:], unix.PROT_NONE); err != nil {
		t.Fatal(err)
	}
	return matrix.From(rows, cols, unsafe.Slice((*float32)(unsafe.Pointer(&memory[end-rows*cols*word])), rows*cols))
}

// A guardedAllocator cannot see a stray read whose value is thrown away, but it would crash
// the program at the end of a page.
func TestNothingIsReadPastTheEnd(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
		newMatrix := func(rows, cols int) matrix.Matrix { return newMatrixAtPageEnd(t, rows, cols) }
		for _, n := range []int{1, 2, 3, 7, 17, 33, 101} {
			for trans := range 4 {
				s := shape{n, 170 + n, n, trans&1 != 0, trans&2 != 0}
				a, b, c := s.newOperands(newMatrix)
				Gemm(s.transA, s.transB, 1, a, b, 1, c)
			}

			x, y := newMatrix(1, n).Data, newMatrix(1, n).Data
			Axpy(Dot(x, y)+SumLog(x, 1, 1), x, y)
			GELU(x)
			Softmax(x)
			Standardize(x, y, 1)
			Polar(x, y, x, y)
			Luma(x, wordBytes(y))
			Widen(x, wordBytes(y)[3*n:], float32(ArgMaxAbs(x)))

			stride := PadChannels(n)
			for _, depth := range []int{n, 32} {
				dst := newMatrix(n, stride)
				NewLinear(newMatrix(n, depth), x, NoActivation).Apply(dst, dst.Data, newMatrix(n, depth))
			}
			row := newMatrix(n, stride).Data
			NewDepthwiseFilter(newMatrix(n, 9), x, NoActivation).Convolve3x3(newMatrix(n, stride).Data, row, row, row, 1)
			NewDepthwiseFilter(newMatrix(n, 9), x, NoActivation).Convolve3x3(newMatrix((n+1)/2, stride).Data, row, row, row, 2)

			grey := &image.Gray{Pix: wordBytes(newMatrix(3, n).Data), Stride: 4 * n, Rect: image.Rect(0, 0, 4*n, 3)}
			for shift := range 24 {
				SampleGrid(image.NewGray(image.Rect(0, 0, 32, 1)), grey, image.Pt((4*n-30-shift%6)<<16, shift/6<<16-1<<15), image.Pt(1<<16, 0), image.Point{})
			}
			HalveRows(wordBytes(newMatrix(1, n).Data)[2*n:], grey.Pix[8*n:], grey.Pix[8*n:])

			FilterRows(newMatrix(1, n), newMatrix(3, n), newMatrix(1, 2), []int32{1})
			GatherUnitBlocks(newMatrix(3, n).Data, newMatrix(4, n).Data, []int32{int32(n)}, 3, n, n)

			var views Views
			views.Set(newMatrix(2, n*5), n)
			views.Energy(newMatrix(2, n), wordBytes(newMatrix(2, AtomSize(n, 5)/word).Data))
		}
	})
}
