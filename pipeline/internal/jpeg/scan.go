package jpeg

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"
)

const errCorrupt = FormatError("corrupt entropy-coded data")

// A scan codes a band of coefficients for one component, or for several interleaved.
type scan struct {
	bitReader
	components  []scanComponent
	first, last int  // the band, in zigzag order
	shift       uint // successive approximation: the lowest bit that is coded
	refines     bool // an earlier scan coded the higher bits
	eobRun      int  // blocks that still lack new coefficients in the band
}

type scanComponent struct {
	*component
	dc, ac        *huffmanTable
	columns, rows int // blocks in one MCU
	prediction    int16
}

func (d *decoder) parseScanHeader(p []byte) (*scan, error) {
	const errInvalid = FormatError("invalid scan header")
	switch d.scanCount++; {
	case d.components == nil:
		return nil, errNoFrame
	case d.scanCount > maxScans:
		return nil, FormatError("too many scans")
	case len(p) < 6 || len(p) != 4+2*int(p[0]) || int(p[0]) > len(d.components):
		return nil, errInvalid
	}
	s, band := &scan{last: 63}, p[len(p)-3:]
	if d.Progressive {
		s.first, s.last, s.refines, s.shift = int(band[0]), int(band[1]), band[2]>>4 != 0, uint(band[2]&15)
		if s.first > s.last || s.last > 63 || s.first == 0 && s.last > 0 || s.first > 0 && p[0] > 1 {
			return nil, errInvalid
		}
	}
	for fields := range slices.Chunk(p[1:len(p)-3], 2) {
		c := d.findComponent(fields[0], s)
		sc := scanComponent{component: c, dc: d.findTable(0, fields[1]>>4), ac: d.findTable(1, fields[1]&15), columns: 1, rows: 1}
		if c == nil || sc.dc == nil && s.first == 0 && !s.refines || sc.ac == nil && s.last > 0 {
			return nil, errInvalid
		}
		if p[0] > 1 {
			sc.columns, sc.rows = c.h, c.v
		}
		if c.isEmpty() {
			d.allocate(c)
		}
		if s.shift == 0 {
			c.finalCoefficients |= ^uint64(0) >> (63 - s.last) >> s.first << s.first
		}
		s.components = append(s.components, sc)
	}
	return s, nil
}

// findComponent returns the first component with that id that is not yet in s, or nil.
func (d *decoder) findComponent(id byte, s *scan) *component {
	for i := range d.components {
		c := &d.components[i]
		if c.id == id && !slices.ContainsFunc(s.components, func(sc scanComponent) bool { return sc.component == c }) {
			return c
		}
	}
	return nil
}

func (d *decoder) findTable(class, selector byte) *huffmanTable {
	if selector > 3 {
		return nil
	}
	if t := d.huffman[class][selector]; t != nil {
		return t
	}
	return defaultHuffmanTables()[class][selector]
}

// unstuff copies entropy-coded data without its stuffed zeros, fill bytes and
// restart markers, and returns the offset at which each restart interval ends.
func unstuff(coded []byte) (data []byte, intervalEnds []int, err error) {
	data = make([]byte, 0, len(coded)+readerPadding)
	for {
		i := bytes.IndexByte(coded, 0xff)
		if i < 0 || i+1 == len(coded) {
			data = append(data, coded...)
			return data[:cap(data)], append(intervalEnds, len(data)), nil
		}
		switch code := coded[i+1]; {
		case code == 0:
			data, coded = append(data, coded[:i+1]...), coded[i+2:]
		case code == 0xff:
			data, coded = append(data, coded[:i]...), coded[i+1:]
		case int(code-markerRST0) == len(intervalEnds)%8:
			data, coded = append(data, coded[:i]...), coded[i+2:]
			intervalEnds = append(intervalEnds, len(data))
		default:
			return nil, nil, FormatError("restart markers out of sequence")
		}
	}
}

// decodeScan decodes the scan whose data starts at file[start], and returns the offset of its end.
func (d *decoder) decodeScan(header, file []byte, start int) (end int, err error) {
	s, err := d.parseScanHeader(header)
	if err != nil {
		return 0, err
	}
	if end = findMarker(file, start); end < 0 {
		end = len(file)
	}
	data, intervalEnds, err := unstuff(file[start:end])
	if err != nil {
		return 0, err
	}
	columns, rows := d.mcuGrid()
	if c := s.components[0]; len(s.components) == 1 { // an MCU is then one block, and padding blocks are not coded
		columns, rows = ceilDiv(d.Width*c.h, 8*d.maxH), ceilDiv(d.Height*c.v, 8*d.maxV)
	}
	mcuCount, offset := columns*rows, 0
	for first := 0; first < mcuCount; intervalEnds = intervalEnds[1:] {
		if len(intervalEnds) == 0 {
			return 0, io.ErrUnexpectedEOF
		}
		last := min(first+cmp.Or(d.restartInterval, mcuCount), mcuCount)
		s.restart(data[offset:])
		limit := 8 * (intervalEnds[0] - offset)
		if !s.decodeMCUs(first, last, columns, limit) {
			if len(intervalEnds) == 1 && s.position()+16 > limit {
				return 0, io.ErrUnexpectedEOF
			}
			return 0, errCorrupt
		}
		first, offset = last, intervalEnds[0]
	}
	return end, nil
}

func (s *scan) restart(data []byte) {
	s.bitReader, s.eobRun = bitReader{data: data}, 0
	for i := range s.components {
		s.components[i].prediction = 0
	}
}

// decodeMCUs decodes MCUs first to end-1 of a grid with that many columns. It
// returns false on an invalid code, or on reading past limit bits.
func (s *scan) decodeMCUs(first, end, columns, limit int) bool {
	for mcu := first; mcu < end; mcu++ {
		mcuX, mcuY := mcu%columns, mcu/columns
		for i := range s.components {
			c := &s.components[i]
			for y := mcuY * c.rows; y < (mcuY+1)*c.rows; y++ {
				for x := mcuX * c.columns; x < (mcuX+1)*c.columns; x++ {
					var ok bool
					if c.coefficients != nil {
						ok = s.decodeProgressive(c, &c.coefficients[y*c.blocksPerRow+x])
					} else {
						ok = s.decodeSequential(c, c.nextBlock(x, y))
					}
					if !ok || s.position() > limit {
						return false
					}
				}
			}
		}
	}
	return true
}

// decodeSequential stores a block's nonzero coefficients in dst (F.2.2).
// It is most of the decoding time, so [bitReader.readSymbol] is inlined by hand, on local variables.
func (s *scan) decodeSequential(c *scanComponent, dst *batchBlock) bool {
	code, difference := s.readSymbol(c.dc)
	c.prediction += difference
	dst[0] = int32(c.prediction)
	if code.codeLength == 0 {
		return false
	}
	data, offset, bits, count := s.data, s.offset, s.bits, s.count
	table, k := c.ac, uint(1)
	for ; k < 64; k++ {
		code := &table.lookup[bits>>(64-lookupBits)] // at least 25 bits remain, so it need not wait for the refill
		bits |= binary.BigEndian.Uint64(data[offset:offset+8]) >> (count & 63)
		offset, count = offset+int(63-count)>>3, count|56
		if code.codeLength == 0 {
			if code = table.decodeLong(bits); code.codeLength == 0 {
				return false
			}
		}
		magnitudeBits := bits << (code.codeLength & 63)
		bits, count = bits<<(code.totalLength&63), count-uint(code.totalLength)
		if code.size == 0 && code.run != 15 {
			break
		}
		k += uint(code.run)
		dst.add(k, extend(magnitudeBits, code.size))
	}
	s.offset, s.bits, s.count = offset, bits, count
	return k <= 64
}

// zigzag maps a coefficient's position in the coded order to its row-major index (figure A.6).
var zigzag = func() (order [64]uint8) {
	for diagonal, k := 0, 0; diagonal < 15; diagonal++ {
		for i := max(0, diagonal-7); i <= min(diagonal, 7); i, k = i+1, k+1 {
			row := i
			if diagonal%2 == 0 {
				row = diagonal - i
			}
			order[k] = uint8(8*row + diagonal - row)
		}
	}
	return order
}()
