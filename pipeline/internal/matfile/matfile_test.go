package matfile

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
)

// A writer builds MAT-files in one byte order.
type writer struct{ order binary.ByteOrder }

func (w writer) bytes(values any) []byte {
	data, _ := binary.Append(nil, w.order, values)
	return data
}

func (w writer) encodeElement(kind uint32, values any) []byte {
	body := w.bytes(values)
	if n := len(body); 0 < n && n <= 4 {
		return slices.Concat(w.bytes(uint32(n)<<16|kind), body, make([]byte, 4-n))
	}
	return slices.Concat(w.bytes([]uint32{kind, uint32(len(body))}), body, make([]byte, -len(body)&7))
}

func (w writer) array(name string, class uint32, rows, cols int32, content ...[]byte) []byte {
	heading := slices.Concat(w.encodeElement(6, []uint32{class, 0}), w.encodeElement(5, []int32{rows, cols}), w.encodeElement(1, []byte(name)))
	return w.encodeElement(miMatrix, append(heading, slices.Concat(content...)...))
}

func (w writer) compressed(encodeElement []byte) []byte {
	var compressed bytes.Buffer
	z := zlib.NewWriter(&compressed)
	_, _ = z.Write(encodeElement)
	z.Close()
	return append(w.bytes([]uint32{miCompressed, uint32(compressed.Len())}), compressed.Bytes()...)
}

func (w writer) file(variables ...[]byte) []byte {
	return slices.Concat(fmt.Appendf(nil, "%-124s", "MATLAB 5.0"), w.bytes([]uint16{0x100, 'M'<<8 | 'I'}), slices.Concat(variables...))
}

func (w writer) encodeEveryKind() []byte {
	word := func(s string) []byte {
		return w.array("", mxChar, 1, int32(len([]rune(s))), w.encodeElement(miUTF8, []byte(s)))
	}
	return w.file(
		w.compressed(w.array("fea", mxDouble, 2, 2, w.encodeElement(9, []float64{1.5, 3, -2, 4}))),
		w.array("small", mxDouble, 1, 3, w.encodeElement(2, []uint8{1, 2, 250})),
		w.array("s", mxStruct, 1, 1, w.encodeElement(5, int32(4)), w.encodeElement(1, []byte("x\x00\x00\x00who\x00")),
			w.array("", mxDouble, 1, 1, w.encodeElement(3, int16(-7))),
			w.array("", mxCell, 2, 1, word("zoë"), word("김"))),
		w.array("ids", mxCell, 1, 3, w.array("", mxDouble, 1, 1, w.encodeElement(9, 7.0)), w.array("", mxDouble, 0, 0, w.encodeElement(9, []float64{})), word("a")),
		w.array("padded", mxChar, 2, 3, w.encodeElement(4, []uint16{'a', 'b', 'l', 'o', ' ', 'b'})),
		w.array("sparse", mxSparse, 2, 2, w.encodeElement(5, []int32{1, 0}), w.encodeElement(5, []int32{0, 1, 2}), w.encodeElement(9, []float64{5, 6})),
		w.array("int8", mxSparse, 1, 1, w.encodeElement(5, int32(0)), w.encodeElement(5, []int32{0, 1}), w.encodeElement(1, int8(-1))),
		w.array("z", mxDouble|complexFlag, 1, 1, w.encodeElement(2, uint8(1)), w.encodeElement(2, uint8(1))),
	)
}

func describe(arrays []ndarray.Array) (lines []string) {
	for _, a := range arrays {
		lines = append(lines, fmt.Sprint(a, a.Matrix(false).Data, a.Text, a.Err))
	}
	return lines
}

func TestEveryKindInBothByteOrders(t *testing.T) {
	expected := []string{
		"fea (2x2) [1.5 -2 3 4] [] <nil>",
		"small (1x3) [1 2 250] [] <nil>",
		"s.x (1x1) [-7] [] <nil>",
		"s.who (2x1) [] [zoë 김] <nil>",
		"ids (1x3) [] [7  a] <nil>",
		"padded (2) [] [al bob] <nil>",
		"sparse (2x2) [0 6 5 0] [] <nil>",
		"int8 (1x1) [-1] [] <nil>",
		"z (1x1) [] [] complex numbers are not supported",
	}
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		arrays, err := Read(writer{order}.encodeEveryKind())
		if got := describe(arrays); err != nil || !slices.Equal(got, expected) {
			t.Errorf("%v: got %q, %v", order, got, err)
		}
	}
}

func TestInvalidFilesAreRejected(t *testing.T) {
	w := writer{binary.LittleEndian}
	hdf5 := w.file()
	hdf5[125] = 2
	nested := w.array("", mxDouble, 1, 1, w.encodeElement(9, 0.5))
	for range maxDepth + 1 {
		nested = w.array("c", mxCell, 1, 1, nested)
	}
	huge := w.array("x", mxSparse, 1<<29, 1, w.encodeElement(5, []int32{}), w.encodeElement(5, []int32{0, 0}), w.encodeElement(9, []float64{}))
	for expected, file := range map[string][]byte{
		"save with -v7": hdf5,
		"version 4":     make([]byte, 200),
		"truncated":     w.encodeEveryKind()[:300],
		"damaged":       w.file(w.array("x", mxDouble, 3, 3, w.encodeElement(9, 1.0))),
		"nest":          w.file(nested),
		"too large":     w.file(huge),
	} {
		if _, err := Read(file); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

// SciPy's files hold the same variables as saved by several versions of MATLAB.
func TestFilesFromMATLAB(t *testing.T) {
	const ramp = "(3x5) [1 2 3 4 5 2 0 0 0 0 3 0 0 0 0]"
	expected := map[string]string{"testmatrix": ramp, "testsparse": ramp, "teststringarray": "[one two three]", "teststructnest": "teststructnest.two.three (1) [] [number 3]"}
	paths, _ := filepath.Glob(filepath.Join(realdata.Path(t, "formats/mat"), "*.mat"))
	if len(paths) == 0 {
		t.Fatal("no files in formats/mat")
	}
	for _, path := range paths {
		data, readErr := os.ReadFile(path)
		arrays, err := Read(data)
		name := filepath.Base(path)
		variable, _, _ := strings.Cut(name, "_")
		refused := strings.Contains(name, "_4") || strings.Contains(name, "mat4") || variable == "testhdf5"
		if got := strings.Join(describe(arrays), "\n"); readErr != nil || refused != (err != nil) || !refused && !strings.Contains(got, expected[variable]) {
			t.Errorf("%s: got %q, %v", name, got, errors.Join(readErr, err))
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(writer{binary.LittleEndian}.encodeEveryKind())
	f.Add(writer{binary.BigEndian}.encodeEveryKind())
	f.Fuzz(func(t *testing.T, data []byte) {
		arrays, _ := Read(data)
		for _, a := range arrays {
			if count, _ := ndarray.CountValues(a.Shape); a.Err == nil && count != a.Numbers.Len()+len(a.Text) {
				t.Errorf("%s has %d numbers and %d strings", a, a.Numbers.Len(), len(a.Text))
			}
		}
	})
}
