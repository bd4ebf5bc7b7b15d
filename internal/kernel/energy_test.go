package kernel

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

var layouts = []struct{ blocks, dims int }{{1, 540}, {3, 1}, {7, 18}, {16, 64}, {22, 5}, {48, 96}, {61, 35}}

func TestQuantizedAtomsAreWithinHalfAStep(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for _, l := range layouts {
			atoms := f.matrix(3, l.blocks*l.dims)
			clear(atoms.Row(1)[:l.dims])
			data := QuantizeAtoms(atoms, l.blocks)
			step := max(1.0/atomLimit, math.Sqrt(float64(l.dims))/float64(computeMaxNorm(l.dims))) // of values up to 1
			requireCloseMatrix(t, DequantizeAtoms(data, l.blocks, l.dims), atoms, 0.501*step, l)
			if !bytes.Equal(data[AtomSize(l.blocks, l.dims):], QuantizeAtoms(atoms.RowRange(1, 3), l.blocks)) {
				t.Errorf("%v: an atom's bytes depend on its neighbours", l)
			}
		}
	})
}

// Galleries hold these bytes, so a change here needs a new model format.
func TestQuantizedBytesAreTheSameEverywhere(t *testing.T) {
	atoms := matrix.New(2, 21*37)
	for i := range atoms.Data {
		atoms.Data[i] = float32(i*i%253-126) / 7
	}
	forEachLevel(t, func(t *testing.T) {
		if got := fmt.Sprintf("%.8x", sha256.Sum256(QuantizeAtoms(atoms, 21))); got != "a7a268ff2b7b149c" {
			t.Errorf("the bytes hash to %s", got)
		}
	})
}

func exactEnergy(views, atoms matrix.Matrix, blocks int) matrix.Matrix {
	dims, energy := views.Cols/blocks, matrix.New(views.Rows, blocks)
	for v := range views.Rows {
		for b := range blocks {
			view := slices.Clone(views.Row(v)[b*dims:][:dims])
			Normalize(view)
			for a := range atoms.Rows {
				product := Dot(view, atoms.Row(a)[b*dims:][:dims])
				energy.Row(v)[b] += product * product
			}
		}
	}
	return energy
}

// Views of integers that peak at the limit, and are under the maximum norm, lose nothing
// to rounding, so the energy must be that of the dequantised atoms.
func TestEnergy(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		var views Views
		for _, l := range layouts {
			rows, atoms := f.matrix(11, l.blocks*l.dims), f.matrix(1+f.IntN(5), l.blocks*l.dims)
			for i := range rows.Rows {
				for j, v := range rows.Row(i) {
					rows.Set(i, j, float32(math.Round(float64(v)*10)))
				}
				for b := range l.blocks {
					rows.Set(i, b*l.dims, viewLimit)
				}
			}
			clear(rows.Row(2)[:l.dims])
			views.Set(rows, l.blocks)
			data := append([]byte{0}, QuantizeAtoms(atoms, l.blocks)...)[1:]
			expected := exactEnergy(rows, DequantizeAtoms(data, l.blocks, l.dims), l.blocks)
			for count := range rows.Rows + 1 {
				got := f.matrix(count, l.blocks)
				views.Energy(got, data)
				requireCloseMatrix(t, got, expected.RowRange(0, count), 1e-4, l, count)
				views.Energy(got, nil)
				requireCloseMatrix(t, got, matrix.New(count, l.blocks), 0, "no atoms")
			}
		}
	})
}

// An atom that is parallel to a view gives the largest inner product.
func TestEnergyDoesNotOverflow(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		var views Views
		for _, dims := range []int{9, 50, 72, 83, 96, 97, 20000} {
			rows := matrix.FromRows([][]float32{slices.Repeat([]float32{1}, dims), slices.Repeat([]float32{-1}, dims)})
			views.Set(rows, 1)
			atoms, got := QuantizeAtoms(rows, 1), matrix.New(2, 1)
			views.Energy(got, atoms)
			requireCloseMatrix(t, got, exactEnergy(rows, DequantizeAtoms(atoms, 1, dims), 1), float64(dims)*1e-3, dims)
		}
	})
}

func TestViewsKeepTheirSquaredNorms(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		var views Views
		for _, l := range layouts {
			rows, expected := f.matrix(3, l.blocks*l.dims), matrix.New(3, l.blocks)
			for i := range expected.Data {
				block := rows.Row(i / l.blocks)[i%l.blocks*l.dims:][:l.dims]
				expected.Data[i] = Dot(block, block)
			}
			views.Set(rows, l.blocks)
			requireCloseMatrix(t, views.SquaredNorms(), expected, 1e-3, l)
		}
	})
}

func BenchmarkEnergy(b *testing.B) {
	const blocks, dims, classAtoms, classes = 63, 72, 8, 4000
	f := newGuardedAllocator(b)
	rows, dst := f.dense(21, blocks*dims), matrix.New(21, blocks)
	class := QuantizeAtoms(f.dense(classAtoms, blocks*dims), blocks)
	gallery := bytes.Repeat(class, classes)
	var views Views
	views.Set(rows, blocks)
	b.Run("Set21", func(b *testing.B) { benchmarkLevels(b, func() { views.Set(rows, blocks) }) })
	b.Run("Quantize21", func(b *testing.B) { benchmarkLevels(b, func() { QuantizeAtoms(rows, blocks) }) })
	b.Run("21x1", func(b *testing.B) { benchmarkLevels(b, func() { views.Energy(dst, class) }) })
	for _, n := range []int{100, classes} {
		b.Run(fmt.Sprint("1x", n), func(b *testing.B) {
			first := dst.RowRange(0, 1)
			benchmarkLevels(b, func() {
				for atoms := range slices.Chunk(gallery[:n*len(class)], len(class)) {
					views.Energy(first, atoms)
				}
			})
		})
	}
}
