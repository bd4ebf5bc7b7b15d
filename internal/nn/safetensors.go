package nn

import (
	"encoding/binary"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

// maxSafetensorsHeader is the limit on the JSON header's size in bytes.
const maxSafetensorsHeader = 16 << 20

// safetensorsFile reads named tensors from the safetensors format: a 64-bit
// little-endian header size, a JSON header, and then the tensors' bytes.
type safetensorsFile struct {
	entries map[string]safetensorsEntry
	data    *io.SectionReader
}

type safetensorsEntry struct {
	Type    string   `json:"dtype"`
	Shape   []int    `json:"shape"`
	Offsets [2]int64 `json:"data_offsets"`
}

// openSafetensors parses the header of a file of size bytes.
func openSafetensors(r io.ReaderAt, size int64) (*safetensorsFile, error) {
	var prefix [8]byte
	if _, err := r.ReadAt(prefix[:], 0); err != nil {
		return nil, fmt.Errorf("reading the header size: %w", err)
	}
	headerSize := binary.LittleEndian.Uint64(prefix[:])
	if limit := min(size-int64(len(prefix)), maxSafetensorsHeader); headerSize > uint64(limit) {
		return nil, fmt.Errorf("header size %d exceeds %d bytes", headerSize, limit)
	}
	var file safetensorsFile
	if err := json.UnmarshalRead(io.NewSectionReader(r, int64(len(prefix)), int64(headerSize)), &file.entries); err != nil {
		return nil, fmt.Errorf("invalid header: %w", err)
	}
	start := int64(len(prefix)) + int64(headerSize)
	file.data = io.NewSectionReader(r, start, size-start)
	return &file, nil
}

// readTensor returns the values of a float32 tensor that has the given shape.
func (f *safetensorsFile) readTensor(name string, shape ...int) ([]float32, error) {
	values, err := f.readEntry(f.entries[name], shape)
	if err != nil {
		return nil, fmt.Errorf("tensor %q: %w", name, err)
	}
	return values, nil
}

func (f *safetensorsFile) readEntry(entry safetensorsEntry, shape []int) ([]float32, error) {
	start, end := entry.Offsets[0], entry.Offsets[1]
	byteCount := 4.0 // a float64 product cannot wrap around
	for _, n := range shape {
		byteCount *= float64(max(n, 0))
	}
	switch {
	case entry.Type == "":
		return nil, errors.New("not in the file")
	case entry.Type != "F32":
		return nil, fmt.Errorf("type is %.16q, expected F32", entry.Type)
	case !slices.Equal(entry.Shape, shape):
		return nil, fmt.Errorf("shape is %v, expected %v", entry.Shape, shape)
	case start < 0 || end <= start || end > f.data.Size():
		return nil, fmt.Errorf("offsets %v are not a range within the %d data bytes", entry.Offsets, f.data.Size())
	case byteCount != float64(end-start):
		return nil, fmt.Errorf("%d bytes do not match shape %v", end-start, shape)
	}
	values := make([]float32, (end-start)/4)
	buffer := make([]byte, min(end-start, 64<<10))
	for chunk := range slices.Chunk(values, len(buffer)/4) {
		if _, err := f.data.ReadAt(buffer[:4*len(chunk)], start); err != nil {
			return nil, err
		}
		start += int64(4 * len(chunk))
		for i := range chunk {
			const exponentMask = 0xff << 23
			bits := binary.LittleEndian.Uint32(buffer[4*i:])
			chunk[i] = math.Float32frombits(bits)
			if bits&exponentMask == exponentMask {
				return nil, fmt.Errorf("value %v is not finite", chunk[i])
			}
		}
	}
	return values, nil
}
