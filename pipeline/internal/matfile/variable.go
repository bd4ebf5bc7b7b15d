package matfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
)

// Classes of array. Those from double to uint64 hold plain numbers.
const (
	mxCell   = 1
	mxStruct = 2
	mxChar   = 4
	mxSparse = 5
	mxDouble = 6
	mxUint64 = 15
	mxOpaque = 17

	complexFlag = 0x800
)

// maxNameLength bounds a nested array's name, which includes its parents'.
const maxNameLength = 1024

// A variable is an array whose header has been read.
type variable struct {
	ndarray.Array
	class   int
	complex bool
	count   int
	content *elementReader
}

func (v variable) isNumeric() bool { return mxDouble <= v.class && v.class <= mxUint64 && !v.complex }

func (f *file) readVariable(body []byte) variable {
	v := variable{content: f.newElementReader(body)}
	v.ColumnMajor = true
	if len(body) == 0 { // an empty cell or field
		return v
	}
	if flags := v.content.readNumbers(); flags.Len() > 0 {
		v.class, v.complex = int(flags.At(0))&0xff, int(flags.At(0))&complexFlag != 0
	}
	if v.class != mxOpaque {
		dimensions := v.content.readNumbers()
		if dimensions.Len() < 2 || dimensions.Len() > ndarray.MaxAxes {
			f.fail(errCorrupt)
			return variable{}
		}
		for i := range dimensions.Len() {
			v.Shape = append(v.Shape, int(dimensions.At(i)))
		}
	}
	_, name := v.content.next()
	v.Name = string(name)
	v.count, v.Err = ndarray.CountValues(v.Shape)
	return v
}

// collect adds v to the file's arrays, or what it holds if it is a container.
func (f *file) collect(v variable, depth int) {
	if depth > maxDepth || len(v.Name) > maxNameLength || len(f.arrays) >= maxArrays {
		f.fail(fmt.Errorf("too complex: a MAT-file may nest %d deep and hold %d arrays", maxDepth, maxArrays))
	}
	switch {
	case f.err != nil || v.count == 0 && v.Err == nil:
		return
	case v.Err != nil:
	case v.complex:
		v.Err = errors.New("complex numbers are not supported")
	case v.class == mxStruct:
		f.collectFields(v, depth)
		return
	case v.class == mxCell:
		if v.Text = f.readCellLabels(v); v.Text == nil {
			f.collectCells(v, depth)
			return
		}
	case v.class == mxChar:
		v.Text = f.readLines(v)
		v.Shape = []int{len(v.Text)}
	case v.class == mxSparse:
		v.Numbers = f.expandSparse(v)
	case v.isNumeric():
		// MATLAB stores whole doubles in the smallest type that holds them.
		if v.Numbers = v.content.readNumbers(); v.Numbers.Len() != v.count {
			f.fail(errCorrupt)
		}
	default:
		v.Err = errors.New("objects (string, categorical, table) are not supported: convert them with cellstr or double")
	}
	f.arrays = append(f.arrays, v.Array)
}

func (e *elementReader) readChild() variable {
	_, body := e.next()
	return e.readVariable(body)
}

func (f *file) collectFields(v variable, depth int) {
	width := v.content.readNumbers()
	_, names := v.content.next()
	if width.Len() != 1 || len(names) == 0 {
		return
	}
	step := int(width.At(0))
	if step <= 0 || len(names)%step != 0 {
		f.fail(errCorrupt)
	}
	for i := 0; i < v.count && f.err == nil; i++ {
		parent := v.Name
		if v.count > 1 {
			parent = fmt.Sprintf("%s(%d)", v.Name, i+1)
		}
		for rest := names; len(rest) > 0 && f.err == nil; rest = rest[step:] {
			name, _, _ := bytes.Cut(rest[:step], []byte{0})
			field := v.content.readChild()
			field.Name = parent + "." + string(name)
			f.collect(field, depth+1)
		}
	}
}

func (f *file) collectCells(v variable, depth int) {
	for i := 0; i < v.count && f.err == nil; i++ {
		cell := v.content.readChild()
		cell.Name = fmt.Sprintf("%s{%d}", v.Name, i+1)
		f.collect(cell, depth+1)
	}
}

// readCellLabels returns a cell array's strings and integer scalars as text, with "" for an empty
// cell. It returns nil if the array holds anything else, or only empty cells.
func (f *file) readCellLabels(v variable) (labels []string) {
	cells := f.newElementReader(v.content.rest)
	for range v.count {
		switch cell := cells.readChild(); {
		case cell.Err != nil || f.err != nil:
			return nil
		case cell.count == 0:
			labels = append(labels, "")
		case cell.class == mxChar && cell.Shape[0] == 1:
			labels = append(labels, strings.Join(f.readLines(cell), ""))
		case cell.isNumeric() && cell.count == 1:
			scalar := cell.content.readNumbers()
			if scalar.Len() != 1 || math.Mod(scalar.At(0), 1) != 0 {
				return nil
			}
			labels = append(labels, scalar.Format(0))
		default:
			return nil
		}
	}
	if !slices.ContainsFunc(labels, func(label string) bool { return label != "" }) {
		return nil
	}
	return labels
}

// readLines returns the rows of a character array, without their padding.
func (f *file) readLines(v variable) []string {
	if v.count == 0 {
		return nil
	}
	kind, body := v.content.next()
	var chars []rune
	if kind == miUTF8 {
		chars = bytes.Runes(body)
	} else {
		codes := f.asNumbers(kind, body)
		for i := range codes.Len() {
			chars = append(chars, rune(codes.At(i)))
		}
	}
	rows := v.Shape[0]
	if rows > 1 && len(chars) != v.count {
		f.fail(errCorrupt)
		return nil
	}
	lines := make([]string, rows)
	for i := range lines {
		var units []uint16
		for j := i; j < len(chars); j += rows {
			if utf16.IsSurrogate(chars[j]) {
				units = append(units, uint16(chars[j]))
			} else {
				units = utf16.AppendRune(units, chars[j])
			}
		}
		lines[i] = strings.TrimRight(string(utf16.Decode(units)), " \x00")
	}
	return lines
}

// expandSparse expands a matrix of compressed sparse columns.
func (f *file) expandSparse(v variable) ndarray.Numbers {
	rowOf, starts, values := v.content.readNumbers(), v.content.readNumbers(), v.content.readNumbers()
	rows, cols := v.Shape[0], v.Shape[1]
	if starts.Len() != cols+1 {
		f.fail(errCorrupt)
	} else if values.Size == 8 && len(values.Data) == int(starts.At(cols)) { // logical values are bytes, though tagged as doubles
		values.Kind, values.Size = 'u', 1
	}
	data := f.allocate(4 * int64(v.count))
	for j, k := 0, 0; j < cols && f.err == nil; j++ {
		for ; k < int(starts.At(j+1)); k++ {
			row := -1
			if k < rowOf.Len() && k < values.Len() {
				row = int(rowOf.At(k))
			}
			if row < 0 || row >= rows {
				f.fail(errCorrupt)
				break
			}
			binary.LittleEndian.PutUint32(data[4*(j*rows+row):], math.Float32bits(float32(values.At(k))))
		}
	}
	return ndarray.Numbers{Kind: 'f', Size: 4, Data: data}
}
