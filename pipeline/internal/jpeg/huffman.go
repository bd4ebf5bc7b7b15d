package jpeg

import (
	"bytes"
	"encoding/binary"
	"image"
	stdjpeg "image/jpeg"
	"sync"
)

// lookupBits is the length of the longest code that one table lookup decodes.
const lookupBits = 10

// A symbol is a decoded Huffman code. The zero value stands for an invalid one.
type symbol struct {
	codeLength  uint8
	run, size   uint8 // zero coefficients to skip, and magnitude bits that follow the code
	totalLength uint8 // codeLength + size
}

var invalidSymbol symbol

type huffmanTable struct {
	lookup [1 << lookupBits]symbol
	// The codes of length n are the symbols from firstIndex[n], and run from firstCode[n] to endCode[n].
	firstCode, endCode, firstIndex [17]int
	symbols                        []symbol
}

// parseHuffmanTables builds the canonical codes of a DHT segment (annex C).
func parseHuffmanTables(tables *[2][4]*huffmanTable, p []byte) error {
	const errInvalid = FormatError("invalid Huffman table")
	for len(p) > 0 {
		if len(p) < 17 || p[0]>>4 > 1 || p[0]&15 > 3 {
			return errInvalid
		}
		t, counts := new(huffmanTable), p[:17]
		tables[p[0]>>4][p[0]&15], p = t, p[17:]
		for length, code := 1, 0; length <= 16; length, code = length+1, code<<1 {
			count := int(counts[length])
			if count > len(p) || code+count > 1<<length {
				return errInvalid
			}
			t.firstCode[length], t.endCode[length], t.firstIndex[length] = code, code+count, len(t.symbols)
			for _, value := range p[:count] {
				s := symbol{uint8(length), value >> 4, value & 15, uint8(length) + value&15}
				t.symbols = append(t.symbols, s)
				if spare := lookupBits - length; spare >= 0 {
					for i := range 1 << spare {
						t.lookup[code<<spare+i] = s
					}
				}
				code++
			}
			p = p[count:]
		}
	}
	return nil
}

// defaultHuffmanTables returns the tables of annex K, which MJPEG frames assume
// and the standard library's encoder writes.
var defaultHuffmanTables = sync.OnceValue(func() (tables [2][4]*huffmanTable) {
	var sample bytes.Buffer
	_ = stdjpeg.Encode(&sample, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil) // writing to memory cannot fail
	for s := range headerSegments(sample.Bytes()) {
		if s.marker == markerDHT {
			_ = parseHuffmanTables(&tables, s.payload)
		}
	}
	return tables
})

// decodeLong decodes a code of more than lookupBits from the top of bits.
func (t *huffmanTable) decodeLong(bits uint64) *symbol {
	for length := lookupBits + 1; length <= 16; length++ {
		if code := int(bits >> (64 - length)); code < t.endCode[length] {
			return &t.symbols[t.firstIndex[length]+code-t.firstCode[length]]
		}
	}
	return &invalidSymbol
}

// A bitReader reads unstuffed entropy-coded data. It does not check for the end:
// data has readerPadding spare bytes, and the caller checks [bitReader.position] after each block.
type bitReader struct {
	data   []byte
	offset int    // of the next byte to load
	bits   uint64 // the next bits, from the top
	count  uint   // how many of them offset accounts for
}

// readerPadding exceeds what one block can consume: 64 codes of 31 bits, and a refill.
const readerPadding = 512

// position returns the number of bits consumed.
func (r *bitReader) position() int { return 8*r.offset - int(r.count) }

// refill makes at least 56 bits available.
func (r *bitReader) refill() {
	r.bits |= binary.BigEndian.Uint64(r.data[r.offset:]) >> (r.count & 63)
	r.offset += int(63-r.count) >> 3
	r.count |= 56
}

func (r *bitReader) skip(n uint8) { r.bits, r.count = r.bits<<(n&63), r.count-uint(n) }

// readBits reads an unsigned number of up to 16 bits.
func (r *bitReader) readBits(n uint8) int {
	if r.count < 16 {
		r.refill()
	}
	value := r.bits >> (64 - n)
	r.skip(n)
	return int(value)
}

// readSymbol reads a code and the signed value of its magnitude bits.
func (r *bitReader) readSymbol(t *huffmanTable) (symbol, int16) {
	r.refill()
	s := t.lookup[r.bits>>(64-lookupBits)]
	if s.codeLength == 0 {
		s = *t.decodeLong(r.bits)
	}
	value := extend(r.bits<<(s.codeLength&63), s.size)
	r.skip(s.totalLength)
	return s, value
}

// extend returns the signed value of the top size bits, where a leading 0 means a negative one (F.2.2.1).
func extend(bits uint64, size uint8) int16 {
	negative := uint64(^int64(bits) >> 63)
	magnitude := (bits ^ negative) >> 1 >> ((63 - size) & 63)
	return int16(magnitude ^ negative - negative)
}
