package matrixfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
)

// The format is described in numpy.lib.format: this magic, a version, the
// header's length, a Python dictionary, and the values.
const npyMagic = "\x93NUMPY"

var (
	npyType    = regexp.MustCompile(`['"]descr['"]:\s*['"]([<>|=]?)(\w)(\d{0,6})['"]`)
	npyShape   = regexp.MustCompile(`['"]shape['"]:\s*\(([\d\sL,]*)\)`)
	npyFortran = regexp.MustCompile(`['"]fortran_order['"]:\s*True`)

	errCorruptNPY = errors.New("the NumPy array is damaged or truncated")
)

// parseNPY returns an array that shares memory with data, or has an Err.
func parseNPY(data []byte) ndarray.Array {
	a := parseNPYHeader(data)
	if a.Err == nil {
		a.Err = loadValues(&a)
	}
	if a.Err != nil || a.Text != nil {
		a.Numbers = ndarray.Numbers{}
	}
	return a
}

// parseNPYHeader returns an array whose Numbers have NumPy's own type code, and all the bytes after the header.
func parseNPYHeader(data []byte) (a ndarray.Array) {
	header, values := splitNPY(data)
	shape := npyShape.FindSubmatch(header)
	if shape == nil {
		return ndarray.Array{Err: errCorruptNPY}
	}
	for dimension := range strings.FieldsFuncSeq(string(shape[1]), func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(dimension) // an overflow gives the largest int, which CountValues rejects
		a.Shape = append(a.Shape, n)
	}
	if len(a.Shape) > ndarray.MaxAxes {
		return ndarray.Array{Err: errCorruptNPY}
	}
	a.ColumnMajor = npyFortran.Match(header)
	if dtype := npyType.FindStringSubmatch(string(header)); dtype != nil {
		size, _ := strconv.Atoi(dtype[3])
		a.Numbers = ndarray.Numbers{Kind: dtype[2][0], Size: size, BigEndian: dtype[1] == ">", Data: values}
	} else {
		a.Err = errors.New("structured and date arrays are not supported: save plain numbers")
	}
	return a
}

// DeclaredSize returns the size in bytes of the values of a .npy file that starts with head, or 0 if head does not say.
func DeclaredSize(head []byte) float64 {
	a := parseNPYHeader(head)
	size := float64(a.Numbers.Size)
	for _, dimension := range a.Shape {
		size *= float64(dimension)
	}
	return size
}

func splitNPY(data []byte) (header, values []byte) {
	if len(data) < 12 || !bytes.HasPrefix(data, []byte(npyMagic)) {
		return nil, nil
	}
	size, rest := uint64(binary.LittleEndian.Uint16(data[8:])), data[10:]
	if data[6] > 1 {
		size, rest = uint64(binary.LittleEndian.Uint32(data[8:])), data[12:]
	}
	if size > uint64(len(rest)) {
		return nil, nil
	}
	return rest[:size], rest[size:]
}

// loadValues converts the result of parseNPYHeader to numbers or text.
func loadValues(a *ndarray.Array) error {
	values := a.Numbers
	count, err := ndarray.CountValues(a.Shape)
	if err != nil {
		return err
	}
	stringLength := 0 // in each string
	switch dtype := fmt.Sprintf("%c%d", values.Kind, values.Size); {
	case dtype == "b1":
		values.Kind = 'u'
	case values.Kind == 'S' && values.Size > 0:
		stringLength, values.Kind, values.Size = values.Size, 'u', 1
	case values.Kind == 'U' && values.Size > 0:
		stringLength, values.Kind, values.Size = values.Size, 'u', 4
	case values.Kind == 'O':
		return errors.New("pickled objects are not supported: convert them with astype(str) or astype(float)")
	case !isRealType(values):
		return fmt.Errorf("the NumPy type %s is not supported: save real numbers", dtype)
	}
	if values.Len()/max(stringLength, 1) < count {
		return errCorruptNPY
	}
	values.Data = values.Data[:count*max(stringLength, 1)*values.Size]
	if stringLength == 0 {
		a.Numbers = values
		return nil
	}
	a.Text = make([]string, count)
	for i := range a.Text {
		var text []byte
		for j := i * stringLength; j < (i+1)*stringLength; j++ {
			if values.Size == 1 {
				text = append(text, values.Data[j])
			} else {
				text = append(text, string(rune(values.At(j)))...)
			}
		}
		a.Text[i] = string(bytes.TrimRight(text, "\x00"))
	}
	return nil
}

func parseNPZ(data []byte) (arrays []ndarray.Array, err error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	budget := min(ndarray.MaxBytes, ndarray.MaxDeflateRatio*uint64(len(data)))
	for _, f := range archive.File {
		if f.UncompressedSize64 > budget {
			return nil, ndarray.ErrTooLarge
		}
		budget -= f.UncompressedSize64
	}
	for _, f := range archive.File {
		name, isArray := strings.CutSuffix(f.Name, ".npy")
		if !isArray {
			continue
		}
		content, err := unzip(f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		array := parseNPY(content)
		array.Name = name
		arrays = append(arrays, array)
	}
	if isSciPySparse(arrays) {
		return nil, usererror.Hint(errors.New("SciPy sparse matrices are not supported"), "save a dense array: numpy.save(path, matrix.toarray())")
	}
	return arrays, nil
}

// isSciPySparse recognises the arrays that scipy.sparse.save_npz writes, in any of its formats.
func isSciPySparse(arrays []ndarray.Array) bool {
	return len(filterByName(arrays, "data", "format", "shape")) == 3 || len(filterByName(arrays, "data", "indices", "indptr")) == 3
}

func unzip(f *zip.File) ([]byte, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	content := bytes.NewBuffer(make([]byte, 0, f.UncompressedSize64+bytes.MinRead))
	_, err = io.Copy(content, r)
	return content.Bytes(), err
}
