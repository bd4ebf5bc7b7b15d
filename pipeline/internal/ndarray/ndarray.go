// Package ndarray describes an array as NumPy and MATLAB files store it. Numbers
// stay in their stored type until asked for, so large integer labels are exact.
package ndarray

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sparsight/sparsight/matrix"
)

// Limits on one file.
const (
	MaxBytes  = 1<<31 - 1 // stored, and once unpacked
	MaxValues = 1 << 29   // in one array
	MaxAxes   = 32
)

// ErrTooLarge reports a file over those limits.
var ErrTooLarge = fmt.Errorf("too large: a matrix file may hold up to 2 GiB, and %d million values an array", MaxValues/1_000_000)

// MaxDeflateRatio is the highest compression ratio of deflate, so a larger declared size is corrupt.
const MaxDeflateRatio = 1032

// An Array has Numbers, Text, or the reason why it has neither.
type Array struct {
	Name        string
	Shape       []int
	ColumnMajor bool // the first index varies fastest
	Numbers     Numbers
	Text        []string
	Err         error
}

// Numbers are values in a file's own encoding.
type Numbers struct {
	Kind      byte // 'f', 'i' or 'u'
	Size      int  // bytes a value: 1, 2, 4 or 8; a float has at least 2
	BigEndian bool
	Data      []byte
}

// CountValues returns the number of values in an array of this shape.
func CountValues(shape []int) (int, error) {
	count, span := 1, 1 // span leaves out zeros, which would hide an oversized dimension
	for _, dimension := range shape {
		if dimension < 0 || dimension > MaxValues/span {
			return 0, ErrTooLarge
		}
		count, span = count*dimension, span*max(dimension, 1)
	}
	return count, nil
}

// Len returns the number of values.
func (n Numbers) Len() int { return len(n.Data) / max(n.Size, 1) }

func (n Numbers) readBits(i int) uint64 {
	var word [8]byte
	if n.BigEndian {
		copy(word[8-n.Size:], n.Data[i*n.Size:])
		return binary.BigEndian.Uint64(word[:])
	}
	switch n.Size { // the usual sizes, without a copy
	case 1:
		return uint64(n.Data[i])
	case 4:
		return uint64(binary.LittleEndian.Uint32(n.Data[4*i:]))
	case 8:
		return binary.LittleEndian.Uint64(n.Data[8*i:])
	}
	copy(word[:n.Size], n.Data[i*n.Size:])
	return binary.LittleEndian.Uint64(word[:])
}

func (n Numbers) readSigned(i int) int64 {
	unusedBits := 64 - 8*n.Size
	return int64(n.readBits(i)) << unusedBits >> unusedBits
}

// At returns value i.
func (n Numbers) At(i int) float64 {
	switch {
	case n.Kind == 'u':
		return float64(n.readBits(i))
	case n.Kind == 'i':
		return float64(n.readSigned(i))
	case n.Size == 8:
		return math.Float64frombits(n.readBits(i))
	case n.Size == 4:
		return float64(math.Float32frombits(uint32(n.readBits(i))))
	}
	return decodeFloat16(uint16(n.readBits(i)))
}

// decodeFloat16 widens an IEEE 754 binary16.
func decodeFloat16(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&31), float64(bits&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

// Format writes value i in decimal, a whole number with no point.
func (n Numbers) Format(i int) string {
	switch n.Kind {
	case 'u':
		return strconv.FormatUint(n.readBits(i), 10)
	case 'i':
		return strconv.FormatInt(n.readSigned(i), 10)
	}
	return strconv.FormatFloat(n.At(i)+0, 'f', -1, 64) // adding 0 removes the sign of -0
}

// Matrix returns the numbers with a row for each index of the first or the last
// axis. The other axes are flattened in row-major order, however a is stored.
func (a Array) Matrix(lastAxis bool) matrix.Matrix {
	if a.Numbers.Len() == 0 {
		return matrix.Matrix{}
	}
	shape, strides := slices.Clone(a.Shape), a.computeStrides()
	if last := len(shape) - 1; lastAxis {
		shape = append([]int{shape[last]}, shape[:last]...)
		strides = append([]int{strides[last]}, strides[:last]...)
	}
	offsets := []int{0} // of each column, within a row
	for axis := 1; axis < len(shape); axis++ {
		expanded := make([]int, 0, len(offsets)*shape[axis])
		for _, offset := range offsets {
			for i := range shape[axis] {
				expanded = append(expanded, offset+i*strides[axis])
			}
		}
		offsets = expanded
	}
	m := matrix.New(shape[0], len(offsets))
	for i := range m.Rows {
		a.Numbers.gather(m.Row(i), i*strides[0], offsets)
	}
	return m
}

// gather fills dst with the values at those offsets from the first.
func (n Numbers) gather(dst []float32, first int, offsets []int) {
	data, isNativeFloat := n.Data[first*n.Size:], n.Kind == 'f' && !n.BigEndian
	for j, offset := range offsets {
		switch { // the usual types, without a call
		case isNativeFloat && n.Size == 4:
			dst[j] = math.Float32frombits(binary.LittleEndian.Uint32(data[4*offset:]))
		case isNativeFloat && n.Size == 8:
			dst[j] = float32(math.Float64frombits(binary.LittleEndian.Uint64(data[8*offset:])))
		default:
			dst[j] = float32(n.At(first + offset))
		}
	}
}

func (a Array) computeStrides() []int {
	strides, step := make([]int, len(a.Shape)), 1
	for axis := range strides {
		if !a.ColumnMajor {
			axis = len(strides) - 1 - axis
		}
		strides[axis] = step
		step *= a.Shape[axis]
	}
	return strides
}

// String gives the name and shape, as in "fea (400x1024)".
func (a Array) String() string {
	dimensions := make([]string, len(a.Shape))
	for i, dimension := range a.Shape {
		dimensions[i] = strconv.Itoa(dimension)
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(a.Name, "the array"), strings.Join(dimensions, "x"))
}
