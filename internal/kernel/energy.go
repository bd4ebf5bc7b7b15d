package kernel

import (
	"encoding/binary"
	"math"

	"github.com/sparsight/sparsight/matrix"
)

// Views holds the views of one query, quantised to 8 bits, to be compared with
// many atoms. The zero value is ready for [Views.Set], after which
// [Views.Energy] is safe for concurrent use.
type Views struct {
	count, blocks, quads, atomSize int
	// Each group of blocks has lines as in an atom, always of full width, and
	// before the scales a line that cancels the atoms' offset. A row holds the
	// same line of every view, so that one pointer reaches them all.
	lines matrix.Matrix
	// squaredNorms has a row for each view, padded to whole groups.
	squaredNorms matrix.Matrix
	transposed   matrix.Matrix // one group of one view, with a block in each column
}

// Set replaces the views by the rows of a matrix, with each block scaled to
// unit length. A block of zeros stays zero. Sums are kept in 32 bits, which
// is enough for blocks of up to 260,000 values.
func (v *Views) Set(views matrix.Matrix, blocks int) {
	dims := blockDims(views, blocks)
	v.count, v.blocks, v.quads, v.atomSize = views.Rows, blocks, ceilDiv(dims, word), AtomSize(blocks, dims)
	// An odd number of lines in a row spreads each view over all cache sets.
	v.lines.Resize(ceilDiv(blocks, groupBlocks)*(v.quads+2), (views.Rows|1)*groupBlocks)
	v.squaredNorms.Resize(views.Rows, roundUp(blocks, groupBlocks))
	v.transposed.Resize(v.quads*word, groupBlocks)
	clear(v.transposed.Data)
	maxNorm := computeMaxNorm(dims)
	for i := range views.Rows {
		for first := 0; first < blocks; first += groupBlocks {
			transpose(v.transposed.Data, groupBlocks, views.Row(i)[first*dims:], dims, min(groupBlocks, blocks-first), dims)
			quantizeGroup(v.group(first, i), v.lines.Stride, v.squaredNorms.Row(i)[first:], v.transposed.Data, v.quads, maxNorm)
		}
	}
}

// SquaredNorms returns the squared length that each block (column) of each view (row) had in [Views.Set].
func (v *Views) SquaredNorms() matrix.Matrix { return v.squaredNorms.ColRange(0, v.blocks) }

// group returns a view's lines, from those of the group that starts at a block.
func (v *Views) group(block, view int) []float32 {
	return v.lines.Data[block/groupBlocks*(v.quads+2)*v.lines.Stride+view*groupBlocks:]
}

// Energy sets dst[v][b], for the first dst.Rows views, to the sum over atoms of
// the squared inner product of the atom's block b and view v's block b. The
// atoms come from [QuantizeAtoms].
func (v *Views) Energy(dst matrix.Matrix, atoms []byte) {
	if dst.Rows > v.count || dst.Cols != v.blocks {
		panic("kernel: shapes do not match")
	}
	var out operand
	out.set(&dst, false)
	count := countAtoms(atoms, v.atomSize)
	if count == 0 {
		dst.Clear()
		return
	}
	most := levels[level].views
	for first := 0; first < v.blocks; first += groupBlocks {
		group, ahead := atoms[first*(v.quads+1)*word:], (v.quads+1)*lineSize
		if first+groupBlocks >= v.blocks {
			ahead = len(group) // the next call's atoms often follow these
		}
		for i := 0; i < out.rows; i += most {
			groupEnergy(out.from(i, first), out.down, min(most, out.rows-i), wordBytes(v.group(first, i)), v.lines.Stride*word,
				group, count, v.atomSize, min(groupBlocks, v.blocks-first), v.quads, ahead)
		}
	}
}

// quantizeGroupGo writes a view's lines for one group, step words apart. values has a column for
// each of the group's blocks. A block is scaled to a peak of viewLimit or a norm of maxNorm,
// whichever is the smaller scale.
func quantizeGroupGo(lines []float32, step int, squaredNorms, values []float32, quads int, maxNorm float32) {
	for b := range groupBlocks {
		peak, squaredNorm := float32(1e-30), float32(0)
		for d := range quads * word {
			value := values[d*groupBlocks+b]
			peak, squaredNorm = max(peak, value, -value), squaredNorm+value*value
		}
		squaredNorms[b] = squaredNorm
		gain := min(viewLimit/peak, maxNorm/float32(math.Sqrt(float64(max(squaredNorm, minSquaredNorm)))))
		var sum, squares float32
		for d := range quads * word {
			rounded := float32(math.RoundToEven(float64(values[d*groupBlocks+b] * gain)))
			wordBytes(lines[d/word*step+b:])[d%word] = byte(int32(rounded))
			sum, squares = sum+rounded, squares+rounded*rounded
		}
		binary.LittleEndian.PutUint32(wordBytes(lines[quads*step+b:]), uint32(-atomOffset*int32(sum)))
		lines[(quads+1)*step+b] = 1 / max(squares, 1)
	}
}

// groupEnergyGo is Energy for one group of blocks and a few views, whose lines
// are step bytes apart. There are count atoms, size bytes apart. The assembly
// prefetches as many bytes ahead as the last argument says.
func groupEnergyGo(dst []float32, dstRow, views int, lines []byte, step int, atoms []byte, count, size, blocks, quads, _ int) {
	for i := range views {
		for b := range blocks {
			view := lines[i*lineSize+b*word:]
			var energy float32
			for a := range count {
				atom := atoms[a*size+b*word:]
				sum := int32(binary.LittleEndian.Uint32(view[quads*step:]))
				for q := range quads {
					sum += byteDot([word]byte(atom[q*blocks*word:]), [word]byte(view[q*step:]))
				}
				product := float32(sum) * getFloat(atom[quads*blocks*word:])
				energy += product * product
			}
			dst[i*dstRow+b] = energy * getFloat(view[(quads+1)*step:])
		}
	}
}

func byteDot(u, s [word]byte) int32 {
	return int32(u[0])*int32(int8(s[0])) + int32(u[1])*int32(int8(s[1])) +
		int32(u[2])*int32(int8(s[2])) + int32(u[3])*int32(int8(s[3]))
}
