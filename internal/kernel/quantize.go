package kernel

import (
	"encoding/binary"
	"math"
	"unsafe"

	"github.com/sparsight/sparsight/matrix"
)

// A quantised atom is cut into groups of 16 blocks, so that a vector register
// holds one block in each 32-bit lane and no sum has to cross lanes. A group is
// a run of lines with a 4-byte word for each of its blocks: first a line for
// every four values, then a line of little-endian float32 scales. The last
// group is only as wide as it needs to be, and its last line is padded so that
// a full register can be loaded from any line.
//
// Galleries store these bytes: the layout and the rounding are a file format.
const (
	groupBlocks = 16
	word        = 4
	lineSize    = groupBlocks * word

	// Atoms take 7 bits so that AVX2's sums of two products fit in 16 bits,
	// and are offset because x86 multiplies unsigned bytes by signed ones.
	atomLimit  = 63
	atomOffset = 64
	viewLimit  = 127

	// maxInt16Quads is the most words in a block whose inner products are kept within an int16.
	maxInt16Quads = 24
)

// computeMaxNorm returns the greatest Euclidean norm to which a block is scaled before it is
// rounded. A short block's is at most √32767 afterwards, so that by the Cauchy-Schwarz
// inequality an inner product fits in an int16, which x86 without VNNI sums twice as fast.
func computeMaxNorm(dims int) float32 {
	if ceilDiv(dims, word) > maxInt16Quads {
		return math.MaxFloat32
	}
	return float32(181 - math.Sqrt(float64(dims))/2)
}

// computeAtomLimit returns the level, at most atomLimit, of a block's largest magnitude.
func computeAtomLimit(block []float32) float32 {
	var peakBits uint32
	var squaredNorm float64
	for _, v := range block {
		peakBits = max(peakBits, magnitude(v))
		squaredNorm += float64(v) * float64(v) // the product is exact, so FMA changes nothing
	}
	if squaredNorm == 0 {
		return atomLimit
	}
	return float32(min(atomLimit, float64(computeMaxNorm(len(block)))*float64(math.Float32frombits(peakBits))/math.Sqrt(squaredNorm)))
}

// AtomSize returns the bytes in a quantised atom of blocks times dims values.
func AtomSize(blocks, dims int) int {
	return (ceilDiv(dims, word)*blocks + roundUp(blocks, groupBlocks)) * word
}

// QuantizeAtoms rounds each block of each row to 7 bits and a scale. The bytes
// are the same on every platform and need no alignment. Each atom takes
// [AtomSize] of them, so atoms can be sliced and concatenated.
func QuantizeAtoms(atoms matrix.Matrix, blocks int) []byte {
	dims := blockDims(atoms, blocks)
	size, quads := AtomSize(blocks, dims)/word, ceilDiv(dims, word)
	out := make([]float32, atoms.Rows*size)
	// A row holds a block's words and quantize's padding. Transposing the words, as if they were floats, gives lines.
	rounded := matrix.New(groupBlocks, roundUp(quads+1, groupBlocks))
	for i := range atoms.Rows {
		for first := 0; first < blocks; first += groupBlocks {
			width := min(groupBlocks, blocks-first)
			for b := range width {
				row, block := wordBytes(rounded.Row(b)), atoms.Row(i)[(first+b)*dims:][:dims]
				limit := computeAtomLimit(block)
				peak := quantize(row, block, limit, atomOffset)
				putFloat(row[quads*word:], peak/limit)
			}
			transpose(out[i*size+first*(quads+1):], width, rounded.Data, rounded.Stride, width, quads+1)
		}
	}
	return wordBytes(out)
}

func wordBytes(words []float32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), len(words)*word)
}

// DequantizeAtoms returns the atoms that the bytes stand for.
func DequantizeAtoms(atoms []byte, blocks, dims int) matrix.Matrix {
	size, quads := AtomSize(blocks, dims), ceilDiv(dims, word)
	out := matrix.New(countAtoms(atoms, size), blocks*dims)
	for i := range out.Rows {
		for b := range blocks {
			first := b - b%groupBlocks
			step := min(groupBlocks, blocks-first) * word
			block, values := atoms[i*size+(first*quads+b)*word:], out.Row(i)[b*dims:][:dims]
			scale := getFloat(block[quads*step:])
			for d := range values {
				values[d] = scale * float32(int(block[d/word*step+d%word])-atomOffset)
			}
		}
	}
	return out
}

func blockDims(m matrix.Matrix, blocks int) int {
	if m.Cols%blocks != 0 || m.Cols == 0 && m.Rows > 0 {
		panic("kernel: rows are not a whole number of blocks")
	}
	return m.Cols / blocks
}

func countAtoms(atoms []byte, size int) int {
	if len(atoms)%size != 0 {
		panic("kernel: bytes are not a whole number of atoms")
	}
	return len(atoms) / size
}

func getFloat(b []byte) float32    { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }
func putFloat(b []byte, v float32) { binary.LittleEndian.PutUint32(b, math.Float32bits(v)) }

func ceilDiv(n, d int) int { return (n + d - 1) / d }
func roundUp(n, d int) int { return ceilDiv(n, d) * d }

// quantizeGo scales x so that its largest magnitude, peak, becomes limit, rounds
// to even, adds offset, and stores bytes. dst is padded to a multiple of 16 bytes, and
// those past len(x) are either left alone or stand for zero.
func quantizeGo(dst []byte, x []float32, limit, offset float32) (peak float32) {
	var bits uint32
	for _, v := range x {
		bits = max(bits, magnitude(v))
	}
	peak = math.Float32frombits(bits)
	gain := limit / max(peak, 1e-30)
	for i := range roundUp(len(x), word) {
		var q float32
		if i < len(x) {
			q = float32(math.RoundToEven(float64(x[i] * gain)))
		}
		dst[i] = byte(int32(q + offset))
	}
	return peak
}
