// Package matfile reads the variables of a level 5 MAT-file, which is what
// MATLAB's save writes with -v6 and -v7. MathWorks describes the layout in
// "MAT-File Format".
package matfile

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
)

const (
	headerSize = 128
	maxDepth   = 32      // of structs and cells
	maxArrays  = 1 << 20 // in a file, leaving out cells that hold labels
)

// The types of data elements that are not plain numbers.
const (
	miMatrix     = 14
	miCompressed = 15
	miUTF8       = 16
)

var numberTypes = map[uint32]struct {
	kind byte
	size int
}{
	1: {'i', 1}, 2: {'u', 1}, 3: {'i', 2}, 4: {'u', 2}, 5: {'i', 4}, 6: {'u', 4}, 7: {'f', 4}, 9: {'f', 8},
	12: {'i', 8}, 13: {'u', 8}, miUTF8: {'u', 1}, 17: {'u', 2}, 18: {'u', 4},
}

var errCorrupt = errors.New("the MAT-file is damaged or truncated")

// Is reports whether a file that starts with head is a MAT-file of level 5 or later.
func Is(head []byte) bool {
	if len(head) < headerSize {
		return false
	}
	switch string(head[headerSize-4 : headerSize]) {
	case "\x00\x01IM", "\x01\x00MI", "\x00\x02IM", "\x02\x00MI":
		return true
	}
	return false
}

// Read returns a file's arrays. Those inside structs and cells are named as in
// MATLAB: s.field, s(2).field, c{3}. Text is a vector of strings, and a sparse
// matrix is made dense. The arrays may share memory with data.
func Read(data []byte) ([]ndarray.Array, error) {
	const hint = "load it in MATLAB or Octave and save with -v7"
	if !Is(data) {
		return nil, usererror.Hint(errors.New("not a MAT-file of version 5 to 7 (version 4 and text are not supported)"), hint)
	}
	f := file{order: binary.LittleEndian, budget: ndarray.MaxBytes}
	if data[headerSize-2] == 'M' {
		f.order = binary.BigEndian
	}
	if f.order.Uint16(data[headerSize-4:]) != 0x100 {
		return nil, usererror.Hint(errors.New("MAT v7.3 (HDF5) is not supported: save with -v7"), hint)
	}
	for top := f.newElementReader(data[headerSize:]); len(top.rest) > 0 && f.err == nil; {
		kind, body := top.next()
		if kind == miCompressed {
			kind, body = f.inflate(body)
		}
		if kind != miMatrix {
			f.fail(errCorrupt)
		}
		if v := f.readVariable(body); v.Name != "" { // MATLAB's own workspace has no name
			f.collect(v, 0)
		}
	}
	if f.err != nil {
		return nil, f.err
	}
	return f.arrays, nil
}

// A file keeps its first error, after which all that is read from it is empty.
type file struct {
	order  binary.ByteOrder
	budget int // bytes that may still be unpacked
	arrays []ndarray.Array
	err    error
}

func (f *file) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// allocate returns n zero bytes, or nil once the file's budget is exceeded.
func (f *file) allocate(n int64) []byte {
	if n > int64(f.budget) {
		f.fail(ndarray.ErrTooLarge)
	}
	if f.err != nil {
		return nil
	}
	f.budget -= int(n)
	return make([]byte, n)
}

func (f *file) inflate(compressed []byte) (kind uint32, body []byte) {
	var tag [8]byte
	r, err := zlib.NewReader(bytes.NewReader(compressed))
	if err == nil {
		_, err = io.ReadFull(r, tag[:])
	}
	size := int64(f.order.Uint32(tag[4:]))
	if err != nil || size > ndarray.MaxDeflateRatio*int64(len(compressed)) {
		f.fail(errCorrupt)
		return 0, nil
	}
	body = f.allocate(size)
	if _, err = io.ReadFull(r, body); err == nil {
		_, err = io.Copy(io.Discard, io.LimitReader(r, 8)) // past any padding, to the checksum
	}
	if err != nil {
		f.fail(fmt.Errorf("%w: %w", errCorrupt, err))
	}
	return f.order.Uint32(tag[:]), body
}

// An elementReader reads a sequence of tagged data elements.
type elementReader struct {
	*file
	rest []byte
}

func (f *file) newElementReader(data []byte) *elementReader { return &elementReader{f, data} }

func (e *elementReader) next() (kind uint32, body []byte) {
	if len(e.rest) < 8 || e.err != nil {
		e.fail(errCorrupt)
		return 0, nil
	}
	kind, size, rest := e.order.Uint32(e.rest), e.order.Uint32(e.rest[4:]), e.rest[8:]
	if small := kind >> 16; small != 0 { // up to four bytes fit inside the tag
		body, e.rest = e.rest[4:4+min(small, 4)], rest
		return kind & 0xffff, body
	}
	if uint64(size) > uint64(len(rest)) {
		e.fail(errCorrupt)
		return 0, nil
	}
	body, e.rest = rest[:size], rest[size:]
	if kind != miCompressed {
		e.rest = e.rest[min(int(-size%8), len(e.rest)):]
	}
	return kind, body
}

func (e *elementReader) readNumbers() ndarray.Numbers { return e.asNumbers(e.next()) }

func (f *file) asNumbers(kind uint32, body []byte) ndarray.Numbers {
	t, known := numberTypes[kind]
	if !known {
		f.fail(errCorrupt)
		return ndarray.Numbers{}
	}
	return ndarray.Numbers{Kind: t.kind, Size: t.size, BigEndian: f.order == binary.BigEndian, Data: body}
}
