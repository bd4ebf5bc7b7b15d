package source

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"image"
	"image/png"
	"io"
	"os"
	"syscall"

	"golang.org/x/sync/semaphore"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
)

// Headings identifies the order of a table's columns.
type Headings = matrixfile.Headings

// An Item is one image file, one video or one row of a matrix. Its methods' errors give
// the cause alone, for the caller to show beside Name.
type Item struct {
	Name     string    // for the user: a path, "faces.zip/a/1.png" or "x.npy#3"
	Rel      string    // the path inside its source, with slashes and no wrapping directory
	Label    string    // set in a Labelled listing, unless Err is
	Part     string    // "train" or "test" in a ready-split matrix file
	Vector   []float32 // a matrix's row; nil for an image
	Headings Headings  // of Vector's columns
	Err      error     // why the item cannot be used, if listing showed that already

	open   fileOpener
	frames frameReader // nil unless it is a video
}

// A fileOpener opens an image file and gives its size.
type fileOpener func() (io.ReadCloser, int64, error)

// fileBudget is the most that the files held by [Item.WithData] may take
// together, unless there is only one.
const fileBudget = 128 << 20

var fileMemory = semaphore.NewWeighted(fileBudget)

// WithData passes to use the file's content, or the bytes of Vector. It waits
// while other calls hold too many bytes, so use must not read another item.
func (it Item) WithData(ctx context.Context, use func([]byte) error) error {
	if it.Err != nil {
		return it.Err
	}
	if it.IsVideo() {
		return decode.ErrVideo
	}
	if it.open == nil {
		data, _ := binary.Append(nil, binary.LittleEndian, it.Vector) // floats always encode
		return use(data)
	}
	file, size, err := it.open()
	if err != nil {
		return usererror.Cause(err)
	}
	defer file.Close()
	if size < 0 || size > decode.MaxBytes {
		return decode.ErrFileTooLarge
	}
	if err := fileMemory.Acquire(ctx, min(size, fileBudget)); err != nil {
		return err
	}
	defer fileMemory.Release(min(size, fileBudget))
	data, err := readSized(file, size)
	if err != nil {
		return usererror.Cause(err)
	}
	return use(data)
}

// WithImage passes the item's image to use, within the memory bounds of
// [Item.WithData] and [decode.With].
func (it Item) WithImage(ctx context.Context, use func(image.Image) error) error {
	return it.WithData(ctx, func(data []byte) error { return decode.With(ctx, data, use) })
}

// readSized reads on to the end, which is where a zip's checksum is tested.
func readSized(r io.Reader, size int64) ([]byte, error) {
	data := make([]byte, size+1)
	if _, err := io.ReadFull(r, data[:size]); err != nil {
		return nil, err
	}
	if _, err := r.Read(data[size:]); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return data[:size], nil
}

func openBytes(data []byte) fileOpener {
	return openSection(bytes.NewReader(data), 0, int64(len(data)))
}

func openSection(file io.ReaderAt, offset, size int64) fileOpener {
	return func() (io.ReadCloser, int64, error) {
		return io.NopCloser(io.NewSectionReader(file, offset, size)), size, nil
	}
}

func openAsPNG(img image.Image) fileOpener {
	return func() (io.ReadCloser, int64, error) {
		var file bytes.Buffer
		err := (&png.Encoder{CompressionLevel: png.NoCompression}).Encode(&file, img)
		return io.NopCloser(&file), int64(file.Len()), err
	}
}

func openFile(path string) fileOpener {
	return func() (io.ReadCloser, int64, error) {
		// Without O_NONBLOCK, a pipe that is named like an image would block for ever.
		file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, 0, err
		}
		info, err := file.Stat()
		if err == nil && !info.Mode().IsRegular() {
			err = errors.New("not a regular file")
		}
		if err != nil {
			file.Close()
			return nil, 0, err
		}
		return file, info.Size(), nil
	}
}
