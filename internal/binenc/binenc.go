// Package binenc writes and reads the little-endian records in which models are
// stored. A record is a sequence of fields with no names; the reader asks for
// them in the order that they were written.
package binenc

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/sparsight/sparsight/matrix"
)

// ErrCorrupt reports a record that is not what its reader expects.
var ErrCorrupt = errors.New("stored data is damaged")

// Writer is a record under construction.
type Writer []byte

// Int appends a count.
func (w *Writer) Int(n int) { *w = binary.LittleEndian.AppendUint32(*w, uint32(n)) }

// Float appends one number.
func (w *Writer) Float(v float32) { *w = binary.LittleEndian.AppendUint32(*w, math.Float32bits(v)) }

// Bytes appends a length and that many bytes.
func (w *Writer) Bytes(b []byte) {
	w.Int(len(b))
	*w = append(*w, b...)
}

// Floats appends a length and that many numbers.
func (w *Writer) Floats(v []float32) {
	w.Int(len(v))
	*w = AppendFloats(*w, v)
}

// Matrix appends a shape and its rows.
func (w *Writer) Matrix(m matrix.Matrix) {
	w.Int(m.Rows)
	w.Int(m.Cols)
	for i := range m.Rows {
		*w = AppendFloats(*w, m.Row(i))
	}
}

// Reader decodes a record. After an error every field reads as zero, and
// [Reader.Close] reports it.
type Reader struct {
	rest      []byte
	isCorrupt bool
}

// NewReader reads the record in data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// Require marks the record as damaged unless ok, and reports whether it is
// still valid.
func (r *Reader) Require(ok bool) bool {
	r.isCorrupt = r.isCorrupt || !ok
	return !r.isCorrupt
}

// Close returns [ErrCorrupt] unless the whole record was read without an error.
func (r *Reader) Close() error {
	if !r.Require(len(r.rest) == 0) {
		return ErrCorrupt
	}
	return nil
}

// readValues returns the next n values of the given size, or nil.
func (r *Reader) readValues(n, size int) []byte {
	if !r.Require(n >= 0 && n <= len(r.rest)/size) {
		return nil
	}
	b := r.rest[: n*size : n*size]
	r.rest = r.rest[n*size:]
	return b
}

func (r *Reader) readUint32() uint32 {
	if b := r.readValues(1, 4); b != nil {
		return binary.LittleEndian.Uint32(b)
	}
	return 0
}

// Int reads a count, which is never negative.
func (r *Reader) Int() int {
	if n := r.readUint32(); r.Require(n <= math.MaxInt32) {
		return int(n)
	}
	return 0
}

// Float reads one number.
func (r *Reader) Float() float32 { return math.Float32frombits(r.readUint32()) }

// Bytes returns a view of the record, not a copy.
func (r *Reader) Bytes() []byte { return r.readValues(r.Int(), 1) }

// Floats reads a vector.
func (r *Reader) Floats() []float32 { return r.readFloats(r.Int()) }

func (r *Reader) readFloats(n int) []float32 {
	b := r.readValues(n, 4)
	v := make([]float32, len(b)/4)
	CopyFloats(v, b)
	return v
}

// Matrix reads a matrix.
func (r *Reader) Matrix() matrix.Matrix {
	rows, cols := r.Int(), r.Int()
	data := r.readFloats(rows * cols)
	if !r.Require(cols > 0 || rows == 0) {
		return matrix.Matrix{}
	}
	return matrix.From(rows, cols, data)
}

// AppendFloats appends the values of v alone, four bytes each.
func AppendFloats(dst []byte, v []float32) []byte {
	w := Writer(slices.Grow(dst, 4*len(v)))
	for _, x := range v {
		w.Float(x)
	}
	return w
}

// CopyFloats undoes [AppendFloats]. src holds four bytes for each value of dst.
func CopyFloats(dst []float32, src []byte) {
	for i := range dst {
		dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(src[4*i : 4*i+4]))
	}
}
