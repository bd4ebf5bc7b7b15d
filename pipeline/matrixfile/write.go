package matrixfile

import (
	"archive/zip"
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/matrix"
)

// WriteNPY writes m as a float32 array for numpy.load.
func WriteNPY(w io.Writer, m matrix.Matrix) error {
	return NewNPYWriter(w, m.Rows, m.Cols).Write(m)
}

// An NPYWriter writes a float32 array in batches of rows.
type NPYWriter struct{ out *bufio.Writer }

// NewNPYWriter starts an array. The batches must add up to that shape.
func NewNPYWriter(w io.Writer, rowCount, columnCount int) NPYWriter {
	return NPYWriter{beginNPY(w, "<f4", fmt.Sprintf("(%d, %d)", rowCount, columnCount))}
}

// Write appends the rows of batch.
func (w NPYWriter) Write(batch matrix.Matrix) error {
	var row []byte
	for i := range batch.Rows {
		row = binenc.AppendFloats(row[:0], batch.Row(i))
		_, _ = w.out.Write(row) // Flush reports the error
	}
	return w.out.Flush()
}

// WriteNPZ writes named matrices and vectors of strings, which numpy.load reads
// without pickle. The same arrays always give the same bytes.
func WriteNPZ(w io.Writer, matrices map[string]matrix.Matrix, texts map[string][]string) error {
	archive := zip.NewWriter(w)
	if err := addAll(archive, matrices, WriteNPY); err != nil {
		return err
	}
	if err := addAll(archive, texts, writeStrings); err != nil {
		return err
	}
	return archive.Close()
}

func addAll[T any](archive *zip.Writer, arrays map[string]T, write func(io.Writer, T) error) error {
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		w, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store})
		if err == nil {
			err = write(w, arrays[name])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func writeStrings(w io.Writer, texts []string) error {
	width := 1
	for _, text := range texts {
		width = max(width, utf8.RuneCountInString(text))
	}
	out := beginNPY(w, fmt.Sprintf("<U%d", width), fmt.Sprintf("(%d,)", len(texts)))
	padded := make([]rune, width)
	for _, text := range texts {
		clear(padded[copy(padded, []rune(text)):])
		if err := binary.Write(out, binary.LittleEndian, padded); err != nil {
			return err
		}
	}
	return out.Flush()
}

// beginNPY writes a version 1.0 header, padded so that the values are aligned.
func beginNPY(w io.Writer, dtype, shape string) *bufio.Writer {
	const alignment, prefix = 64, len(npyMagic) + 4
	header := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", dtype, shape)
	header += strings.Repeat(" ", alignment-1-(prefix+len(header))%alignment) + "\n"
	out := bufio.NewWriterSize(w, 1<<16)
	fmt.Fprintf(out, "%s\x01\x00%s%s", npyMagic, binary.LittleEndian.AppendUint16(nil, uint16(len(header))), header)
	return out
}
