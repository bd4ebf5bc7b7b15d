// Package matrixfile reads feature matrices and their labels from .npy, .npz,
// .mat, CSV and JSON files, and writes .npy and .npz.
//
// In a file with several arrays, the path "set.mat:fea" picks the one named
// fea, and "set.mat:fea.T" also says that its samples are columns.
package matrixfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
	"github.com/sparsight/sparsight/pipeline/internal/matfile"
	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
	"github.com/sparsight/sparsight/pipeline/internal/spool"
)

// Options say how to read a file. The zero value reads a plain matrix.
type Options struct {
	Labels   string // a file of labels, or the name of a variable or column
	Labelled bool   // fail if no labels are found
	Named    bool   // the caller gives the samples their label
	// DataSet says that the file is a data set, whose layout is inferred. A MAT-file's samples
	// may then be columns, and a CSV file's one integer column is its labels.
	DataSet bool
}

// A Table is samples, a row each, all of whose values are finite.
type Table struct {
	Samples  matrix.Matrix
	Labels   []string // nil if the file has none
	Parts    []string // "train" or "test" for each sample of a ready-split file; otherwise nil
	Layout   Layout
	Headings Headings
}

// A Layout describes, for the user, which parts of a file became a [Table].
type Layout struct {
	Features string   // such as `columns 2-5 ("a" to "d")` or "the rows of X (400x1024)"
	Labels   string   // a column, an array or a file; "" if there are none
	Omitted  []string // each column or line of a text file that was not used, with the reason
}

// LabelsError reports missing or ambiguous labels. Its Choices are values of [Options.Labels] that would resolve that.
type LabelsError = csvfile.LabelsError

// MaxTextBytes is the largest size of a CSV or JSON file.
const MaxTextBytes = 1 << 30

// ErrTextTooLarge reports a file over [MaxTextBytes].
var ErrTextTooLarge = usererror.Hint(errors.New("too large: a text matrix may have up to 1 GiB"), "save it as .npy, or split it")

var matrixPath = regexp.MustCompile(`(?i)^(.*\.(?:npy|npz|mat))(?::([^/\\]*))?$`)

// Named reports whether path has the extension of a binary matrix file.
func Named(path string) bool { return matrixPath.MatchString(path) }

// Is reports whether a file that starts with head is a .npy or MAT-file.
func Is(head []byte) bool { return bytes.HasPrefix(head, []byte(npyMagic)) || matfile.Is(head) }

// Read reads the file at path. Its errors name the file.
func Read(path string, options Options) (*Table, error) {
	table, err := read(path, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return table, nil
}

func read(path string, options Options) (*Table, error) {
	r := reader{Options: options, path: path}
	if groups := matrixPath.FindStringSubmatch(path); groups != nil {
		r.path, r.variable = groups[1], groups[2]
	}
	data, err := readFile(r.path)
	if err != nil {
		return nil, err
	}
	return r.parse(data)
}

// Parse is [Read] for a file in memory. It leaves naming the file to its caller.
func Parse(name string, data []byte, options Options) (*Table, error) {
	return reader{Options: options, path: name}.parse(data)
}

type reader struct {
	Options
	path     string
	variable string // what followed the colon
	isMATLAB bool
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, usererror.Cause(err)
	}
	defer file.Close()
	input := bufio.NewReader(file)
	head, _ := input.Peek(input.Size())
	if DeclaredSize(head) > ndarray.MaxBytes {
		return nil, ndarray.ErrTooLarge
	}
	limit, errTooLarge := int64(ndarray.MaxBytes), ndarray.ErrTooLarge
	if !Named(path) && csvfile.IsText(head) {
		limit, errTooLarge = MaxTextBytes, ErrTextTooLarge
	}
	var size int64
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	data, err := spool.ReadAll(input, size, limit)
	if errors.Is(err, spool.ErrLimit) {
		return nil, errTooLarge
	}
	return data, usererror.Cause(err)
}

func (r reader) parse(data []byte) (table *Table, err error) {
	r.isMATLAB = matfile.Is(data)
	arrays, err := readArrays(r.path, data)
	switch {
	case errors.Is(err, errText):
		table, err = r.parseCSV(data)
	case err == nil:
		table, err = r.parseArrays(arrays)
	}
	if err != nil {
		return nil, err
	}
	if r.Labelled && table.Labels == nil {
		return nil, csvfile.NewLabelsError(fmt.Errorf("found no labels for its %d rows", table.Samples.Rows))
	}
	return table, checkFinite(table.Samples, 0)
}

var errText = errors.New("not a binary matrix file")

// readArrays returns errText for a file that can only be CSV.
func readArrays(path string, data []byte) ([]ndarray.Array, error) {
	switch {
	case bytes.HasPrefix(data, []byte(npyMagic)):
		array := parseNPY(data)
		return []ndarray.Array{array}, array.Err
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return parseNPZ(data)
	case matfile.Is(data), strings.EqualFold(filepath.Ext(path), ".mat"):
		return matfile.Read(data)
	case Named(path):
		return nil, usererror.Hint(errors.New("not a NumPy file"), "write it with numpy.save or numpy.savez")
	}
	return nil, errText
}

// checkFinite checks rows that follow rowOffset others.
func checkFinite(m matrix.Matrix, rowOffset int) error {
	for i := range m.Rows {
		for j, v := range m.Row(i) {
			if !isFinite(v) {
				return usererror.Hint(fmt.Errorf("row %d has %v in column %d (samples and features counted from 1)", rowOffset+i+1, v, j+1), notFiniteHint)
			}
		}
	}
	return nil
}

const notFiniteHint = "remove or fill in that sample; every value must be finite in float32"

func isFinite(v float32) bool { return -math.MaxFloat32 <= v && v <= math.MaxFloat32 }
