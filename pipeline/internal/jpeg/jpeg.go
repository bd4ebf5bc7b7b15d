// Package jpeg decodes 8-bit, Huffman-coded JPEG images (ITU-T T.81), and finds
// their boundaries in a stream.
//
// It exists because image/jpeg miscounts restart intervals in progressive scans
// of subsampled images, needs the EOI marker and the Huffman tables that cameras
// omit, and takes several times as long.
package jpeg

import (
	"encoding/binary"
	"fmt"
	"image"
	"io"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
)

// A FormatError reports data that violates the format. Truncated data gives [io.ErrUnexpectedEOF].
type FormatError string

func (e FormatError) Error() string { return string(e) }

// An UnsupportedError names a valid variant of JPEG that is not implemented.
type UnsupportedError string

func (e UnsupportedError) Error() string { return string(e) + " is not supported" }

// maxScans bounds the time that a progressive image can take. Encoders write about ten.
const maxScans = 256

// Config describes an image's frame.
type Config struct {
	Width, Height int
	Progressive   bool
}

type decoder struct {
	Config
	components      []component
	maxH, maxV      int                 // the largest sampling factors
	quantization    [4][64]uint16       // in row-major order
	huffman         [2][4]*huffmanTable // by class (DC, AC) and selector
	restartInterval int
	scanCount       int
}

// A component is one colour plane, padded to whole MCUs.
type component struct {
	id, quantizationSelector byte
	h, v                     int // sampling factors
	blocksPerRow             int
	samples                  []byte
	coefficients             []block // of a progressive frame: quantized, in zigzag order
	finalCoefficients        uint64  // bit k is set once coefficient k has its full precision
	batch                    *kernel.DCTBatch
	batchOffsets             []int // in samples, of the blocks in batch
}

type block = [64]int16

// DecodeConfig reads the frame header.
func DecodeConfig(data []byte) (Config, error) {
	var d decoder
	for offset := 0; d.components == nil; {
		s, end, err := readSegment(data, offset)
		if err == nil && s.marker != markerDHT { // tables are not needed
			err = d.parseSegment(s)
		}
		if offset = end; err != nil {
			return Config{}, err
		}
	}
	return d.Config, nil
}

// Decode returns an [image.Gray], an [image.YCbCr] or an opaque [image.RGBA]. It
// allocates the size that the header states, so check [DecodeConfig] first.
func Decode(data []byte) (image.Image, error) {
	var d decoder
	for offset := min(2, len(data)); !d.isComplete(); {
		s, end, err := readSegment(data, offset)
		switch {
		case err != nil:
		case s.marker == markerSOS:
			end, err = d.decodeScan(s.payload, data, end)
		case s.marker == markerEOI && d.Progressive && !slices.ContainsFunc(d.components, component.isEmpty):
			return d.toImage(data), nil // an encoder may leave out refinement scans
		case s.marker == markerEOI, s.marker == markerSOI:
			err = io.ErrUnexpectedEOF
		default:
			err = d.parseSegment(s)
		}
		if offset = end; err != nil {
			return nil, err
		}
	}
	return d.toImage(data), nil
}

func (c component) isEmpty() bool { return c.samples == nil }

// isComplete reports whether every coefficient has been read, which makes EOI optional.
func (d *decoder) isComplete() bool {
	return d.components != nil && !slices.ContainsFunc(d.components, func(c component) bool { return ^c.finalCoefficients != 0 })
}

func (d *decoder) parseSegment(s segment) error {
	switch {
	case s.marker == markerSOF0, s.marker == markerSOF1, s.marker == markerSOF2:
		return d.parseFrame(s)
	case s.marker == markerSOF3:
		return UnsupportedError("lossless JPEG")
	case markerSOF5 <= s.marker && s.marker <= markerSOF7:
		return UnsupportedError("hierarchical JPEG")
	case markerSOF9 <= s.marker && s.marker <= markerSOFF:
		return UnsupportedError("arithmetic-coded JPEG")
	case s.marker == markerDHT:
		return parseHuffmanTables(&d.huffman, s.payload)
	case s.marker == markerDQT:
		return d.parseQuantizationTables(s.payload)
	case s.marker == markerDRI && len(s.payload) == 2:
		d.restartInterval = int(binary.BigEndian.Uint16(s.payload))
	case s.marker == markerDRI:
		return FormatError("invalid DRI segment")
	case s.marker == markerSOS:
		return errNoFrame
	}
	return nil
}

const errNoFrame = FormatError("no frame header precedes the scan")

func (d *decoder) parseFrame(s segment) error {
	const errInvalid = FormatError("invalid frame header")
	p := s.payload
	switch {
	case d.components != nil, len(p) < 6, len(p) != 6+3*int(p[5]):
		return errInvalid
	case p[0] != 8:
		return UnsupportedError(fmt.Sprintf("%d-bit JPEG", p[0]))
	case p[5] != 1 && p[5] != 3 && p[5] != 4:
		return UnsupportedError(fmt.Sprintf("JPEG with %d components", p[5]))
	}
	d.Config = Config{
		Height: int(binary.BigEndian.Uint16(p[1:])), Width: int(binary.BigEndian.Uint16(p[3:])),
		Progressive: s.marker == markerSOF2,
	}
	for fields := range slices.Chunk(p[6:], 3) {
		c := component{id: fields[0], h: int(fields[1] >> 4), v: int(fields[1] & 15), quantizationSelector: fields[2]}
		if min(c.h, c.v) < 1 || max(c.h, c.v) > 4 || c.quantizationSelector > 3 {
			return errInvalid
		}
		if p[5] == 1 { // a single component is never subsampled (A.2.2)
			c.h, c.v = 1, 1
		}
		d.components, d.maxH, d.maxV = append(d.components, c), max(d.maxH, c.h), max(d.maxV, c.v)
	}
	return nil
}

func (d *decoder) parseQuantizationTables(p []byte) error {
	for len(p) > 0 {
		entrySize, selector := 1+int(p[0]>>4), p[0]&15
		if p = p[1:]; entrySize > 2 || selector > 3 || len(p) < 64*entrySize {
			return FormatError("invalid quantization table")
		}
		for k := range 64 {
			step := uint16(p[0])
			if entrySize == 2 {
				step = step<<8 | uint16(p[1])
			}
			d.quantization[selector][zigzag[k]], p = step, p[entrySize:]
		}
	}
	return nil
}

// mcuGrid returns the number of interleaved MCUs in each direction.
func (d *decoder) mcuGrid() (columns, rows int) {
	return ceilDiv(d.Width, 8*d.maxH), ceilDiv(d.Height, 8*d.maxV)
}

// allocate prepares a component for its first scan.
func (d *decoder) allocate(c *component) {
	columns, rows := d.mcuGrid()
	c.blocksPerRow, c.batch, c.batchOffsets = columns*c.h, new(kernel.DCTBatch), make([]int, 0, kernel.DCTBatchSize)
	c.batch.SetQuantization(&d.quantization[c.quantizationSelector])
	blockCount := c.blocksPerRow * rows * c.v
	c.samples = make([]byte, 64*blockCount)
	if d.Progressive {
		c.coefficients = make([]block, blockCount)
	}
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
