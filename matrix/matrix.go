// Package matrix holds the one data type that the numeric packages share.
//
// Throughout sparsight data is float32 and a row is one sample, signal, atom or
// code. The papers put samples in columns, so their DX is our XD.
package matrix

import (
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Matrix is a row-major view of float32 values. Like a slice, it is passed by
// value and shares its storage. Either dimension may be zero.
type Matrix struct {
	Rows, Cols int
	Stride     int // distance in Data from one row to the next
	Data       []float32
}

// New returns a matrix of zeros.
func New(rows, cols int) Matrix {
	return From(rows, cols, make([]float32, rows*cols))
}

// From views the first rows*cols values of data as a matrix.
func From(rows, cols int, data []float32) Matrix {
	return Matrix{Rows: rows, Cols: cols, Stride: cols, Data: data[:rows*cols]}
}

// FromRows copies rows of equal length into a matrix.
func FromRows(rows [][]float32) Matrix {
	if len(rows) == 0 {
		return Matrix{}
	}
	return From(len(rows), len(rows[0]), slices.Concat(rows...))
}

// Identity returns the n by n identity.
func Identity(n int) Matrix {
	m := New(n, n)
	m.AddDiagonal(1)
	return m
}

// At returns one element.
func (m Matrix) At(i, j int) float32 { return m.Data[i*m.Stride+j] }

// Set stores one element.
func (m Matrix) Set(i, j int, v float32) { m.Data[i*m.Stride+j] = v }

// Row returns a view of row i.
func (m Matrix) Row(i int) []float32 {
	start := i * m.Stride
	return m.Data[start : start+m.Cols : start+m.Cols]
}

// RowRange returns a view of the rows from i up to, but not including, j.
func (m Matrix) RowRange(i, j int) Matrix { return m.view(i, j, 0, m.Cols) }

// ColRange returns a view of the columns from i up to, but not including, j.
func (m Matrix) ColRange(i, j int) Matrix { return m.view(0, m.Rows, i, j) }

func (m Matrix) view(top, bottom, left, right int) Matrix {
	if top < 0 || top > bottom || bottom > m.Rows || left < 0 || left > right || right > m.Cols {
		panic("matrix: view out of range")
	}
	if top == bottom || left == right {
		return Matrix{Rows: bottom - top, Cols: right - left}
	}
	return Matrix{bottom - top, right - left, m.Stride, m.Data[top*m.Stride+left : (bottom-1)*m.Stride+right]}
}

// Resize reshapes a workspace, and allocates only when it has to grow. The
// values are then unspecified.
func (m *Matrix) Resize(rows, cols int) {
	*m = From(rows, cols, slices.Grow(m.Data[:0], rows*cols))
}

// Copy overwrites m with src, which has the same shape.
func (m Matrix) Copy(src Matrix) {
	for i := range m.Rows {
		copy(m.Row(i), src.Row(i))
	}
}

// Clear sets every element to zero.
func (m Matrix) Clear() {
	for i := range m.Rows {
		clear(m.Row(i))
	}
}

// AddDiagonal adds v to each element of the diagonal.
func (m Matrix) AddDiagonal(v float32) {
	for i := range min(m.Rows, m.Cols) {
		m.Data[i*m.Stride+i] += v
	}
}

// Trace returns the sum of the diagonal.
func (m Matrix) Trace() (sum float32) {
	for i := range min(m.Rows, m.Cols) {
		sum += m.At(i, i)
	}
	return sum
}

// Clone returns a copy whose rows are contiguous.
func (m Matrix) Clone() Matrix {
	c := New(m.Rows, m.Cols)
	c.Copy(m)
	return c
}

// Pick returns a copy of the given rows, in that order.
func (m Matrix) Pick(rows []int) Matrix {
	c := New(len(rows), m.Cols)
	for i, r := range rows {
		copy(c.Row(i), m.Row(r))
	}
	return c
}

// T returns a transposed copy.
func (m Matrix) T() Matrix {
	t := New(m.Cols, m.Rows)
	for i := range m.Rows {
		for j, v := range m.Row(i) {
			t.Set(j, i, v)
		}
	}
	return t
}

// Dense returns a float64 copy for gonum's factorisations, which refuse an
// empty matrix.
func (m Matrix) Dense() *mat.Dense {
	d := mat.NewDense(m.Rows, m.Cols, nil)
	for i := range m.Rows {
		row := d.RawRowView(i)
		for j, v := range m.Row(i) {
			row[j] = float64(v)
		}
	}
	return d
}
