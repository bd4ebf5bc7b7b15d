package decode

import (
	"encoding/binary"
	"image"
	"maps"
	"slices"
	"testing"
)

// encodeTIFF returns a 2x2 grey image with one strip. Every tag has the type LONG.
func encodeTIFF(strip []byte, extraTags map[uint16]uint32) []byte {
	const tagWidth, tagHeight, tagBitsPerSample = 256, 257, 258
	tags := map[uint16]uint32{
		tagWidth: 2, tagHeight: 2, tagBitsPerSample: 8, tagCompression: 1, tagPhotometric: 1,
		tagStripOffsets: 8, tagStripByteCounts: uint32(len(strip)),
	}
	maps.Copy(tags, extraTags)
	le := binary.LittleEndian
	file := le.AppendUint16(append(le.AppendUint32([]byte("II*\x00"), uint32(8+len(strip))), strip...), uint16(len(tags)))
	for _, tag := range slices.Sorted(maps.Keys(tags)) {
		file = le.AppendUint32(le.AppendUint32(le.AppendUint16(le.AppendUint16(file, tag), 4), 1), tags[tag])
	}
	return le.AppendUint32(file, 0)
}

func TestTIFFFillOrder(t *testing.T) {
	const packBits = 32773
	for compression, strip := range map[uint32][]byte{1: {0x80, 0x40, 0xc0, 0x0f}, packBits: {0xc0, 0x80, 0x40, 0xc0, 0x0f}} {
		img := mustDecode(t, encodeTIFF(strip, map[uint16]uint32{tagFillOrder: 2, tagCompression: compression}))
		if got := img.(*image.Gray).Pix; !slices.Equal(got, []byte{1, 2, 3, 0xf0}) {
			t.Errorf("compression %d: got %v", compression, got)
		}
	}
}
