package matrixfile

import (
	"bytes"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"strings"

	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
)

// A BatchReader reads a plain matrix in batches of rows. A .npy file is
// streamed from disk, whatever its size; any other file is loaded whole.
type BatchReader struct {
	RowCount, ColumnCount int
	Layout                Layout

	loaded matrix.Matrix
	file   *os.File      // nil if the matrix is loaded
	offset int64         // of the first value in file
	array  ndarray.Array // as the header describes it
}

// OpenBatches opens the file at path as [Read] would with zero [Options]. Its errors name the file.
func OpenBatches(path string) (*BatchReader, error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		if file, err := os.Open(path); err == nil {
			if r := newStreamingReader(file, info.Size()); r != nil {
				return r, nil
			}
			file.Close()
		}
	}
	table, err := Read(path, Options{})
	if err != nil {
		return nil, err
	}
	return &BatchReader{RowCount: table.Samples.Rows, ColumnCount: table.Samples.Cols, Layout: table.Layout, loaded: table.Samples}, nil
}

// newStreamingReader returns nil unless file is a complete .npy matrix of numbers.
func newStreamingReader(file *os.File, size int64) *BatchReader {
	head := make([]byte, 4096)
	_, _ = file.ReadAt(head, 0) // Read reports an unreadable file
	a := parseNPYHeader(head)
	if a.Err != nil || len(a.Shape) != 2 || !isRealType(a.Numbers) {
		return nil
	}
	offset, valueBytes := int64(len(head)-len(a.Numbers.Data)), DeclaredSize(head)
	if valueBytes == 0 || valueBytes > float64(min(size-offset, math.MaxInt)) || a.Shape[1] > ndarray.MaxValues {
		return nil
	}
	return &BatchReader{RowCount: a.Shape[0], ColumnCount: a.Shape[1], file: file, offset: offset, array: a}
}

func isRealType(n ndarray.Numbers) bool {
	return strings.Contains(" i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 ", fmt.Sprintf(" %c%d ", n.Kind, n.Size))
}

// Batches yields the matrix from its first row, batchSize rows at a time. It may be called again.
func (r *BatchReader) Batches(batchSize int) iter.Seq2[matrix.Matrix, error] {
	return func(yield func(matrix.Matrix, error) bool) {
		var buffer bytes.Buffer
		for first := 0; first < r.RowCount; first += batchSize {
			batch, err := r.readRows(&buffer, first, min(first+batchSize, r.RowCount))
			if !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

func (r *BatchReader) readRows(buffer *bytes.Buffer, first, end int) (matrix.Matrix, error) {
	if r.file == nil {
		return r.loaded.RowRange(first, end), nil
	}
	// The rows are one run of values or, in column-major order, one in each column.
	runCount, valuesPerRow := 1, int64(r.ColumnCount)
	if r.array.ColumnMajor {
		runCount, valuesPerRow = r.ColumnCount, 1
	}
	var err error
	buffer.Reset()
	for run, rowSize := 0, valuesPerRow*int64(r.array.Numbers.Size); run < runCount && err == nil; run++ {
		offset, size := r.offset+(int64(run)*int64(r.RowCount)+int64(first))*rowSize, int64(end-first)*rowSize
		_, err = io.CopyN(buffer, io.NewSectionReader(r.file, offset, size), size)
	}
	var batch matrix.Matrix
	if err == nil {
		array := r.array
		array.Shape, array.Numbers.Data = []int{end - first, r.ColumnCount}, buffer.Bytes()
		batch = array.Matrix(false)
		err = checkFinite(batch, first)
	}
	if err != nil {
		return batch, fmt.Errorf("%s: %w", r.file.Name(), err)
	}
	return batch, nil
}

// Close releases the file.
func (r *BatchReader) Close() error {
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}
