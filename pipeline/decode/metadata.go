package decode

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"golang.org/x/image/riff"

	"github.com/sparsight/sparsight/pipeline/internal/jpeg"
)

// readOrientation returns the transform that makes the decoded image upright.
func (f file) readOrientation() orientation {
	var exif []byte
	switch f.format {
	case "JPEG":
		exif = jpeg.EXIF(f.data)
	case "PNG":
		exif = findPNGEXIF(f.data)
	case "TIFF":
		exif = f.data
	case "WebP":
		exif = findWebPEXIF(f.data)
	}
	exif = bytes.TrimPrefix(exif, []byte("Exif\x00\x00")) // some writers copy JPEG's identifier
	return exifOrientations[readFirstIFD(exif).first(tagOrientation)]
}

var exifOrientations = map[uint32]orientation{
	2: {flipX: true},
	3: {flipX: true, flipY: true},
	4: {flipY: true},
	5: {transpose: true},
	6: {transpose: true, flipX: true},
	7: {transpose: true, flipX: true, flipY: true},
	8: {transpose: true, flipY: true},
}

func findPNGEXIF(data []byte) []byte {
	const signatureSize, chunkOverhead = 8, 12
	for rest := data[min(signatureSize, len(data)):]; len(rest) >= chunkOverhead; {
		size := uint64(binary.BigEndian.Uint32(rest))
		if size > uint64(len(rest)-chunkOverhead) {
			break
		}
		if string(rest[4:8]) == "eXIf" {
			return rest[8:][:size]
		}
		rest = rest[size+chunkOverhead:]
	}
	return nil
}

func findWebPEXIF(data []byte) []byte {
	_, chunks, err := riff.NewReader(bytes.NewReader(data))
	for err == nil {
		var id riff.FourCC
		var chunk io.Reader
		if id, _, chunk, err = chunks.Next(); string(id[:]) == "EXIF" {
			exif, _ := io.ReadAll(chunk)
			return exif
		}
	}
	return nil
}

// An ifd is an image file directory of a TIFF file or of EXIF metadata. Damaged
// metadata is no reason to reject an image, so what cannot be read is absent.
type ifd struct {
	file    []byte
	order   binary.ByteOrder
	entries [][]byte // 12 bytes each: tag, type, count, and value or offset
}

func readFirstIFD(data []byte) ifd {
	d := ifd{file: data, order: binary.LittleEndian}
	if len(data) < 8 {
		return d
	}
	if data[0] == 'M' {
		d.order = binary.BigEndian
	}
	if offset := uint64(d.order.Uint32(data[4:])); offset+2 <= uint64(len(data)) {
		entries := data[offset+2:]
		count := min(int(d.order.Uint16(data[offset:])), len(entries)/12)
		d.entries = slices.Collect(slices.Chunk(entries[:12*count], 12))
	}
	return d
}

func (d ifd) find(tag uint16) int {
	return slices.IndexFunc(d.entries, func(entry []byte) bool { return d.order.Uint16(entry) == tag })
}

func (d ifd) has(tag uint16) bool { return d.find(tag) >= 0 }

// first returns a tag's first value, or 0.
func (d ifd) first(tag uint16) uint32 { return append(d.values(tag), 0)[0] }

// values returns a tag's values if their type is SHORT or LONG.
func (d ifd) values(tag uint16) (values []uint32) {
	i := d.find(tag)
	if i < 0 {
		return nil
	}
	entry := d.entries[i]
	size := map[uint16]int{3: 2, 4: 4}[d.order.Uint16(entry[2:])]
	data, length := entry[8:], uint64(size)*uint64(d.order.Uint32(entry[4:]))
	if length > 4 {
		data = d.file[min(uint64(d.order.Uint32(data)), uint64(len(d.file))):]
	}
	if length == 0 || length > uint64(len(data)) {
		return nil
	}
	for value := range slices.Chunk(data[:length], size) {
		if size == 2 {
			values = append(values, uint32(d.order.Uint16(value)))
		} else {
			values = append(values, d.order.Uint32(value))
		}
	}
	return values
}
