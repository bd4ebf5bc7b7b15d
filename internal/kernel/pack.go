package kernel

import (
	"sync"

	"github.com/sparsight/sparsight/matrix"
)

// A block is part of b as strip reads it: panels of a few columns.
type block struct {
	data  []float32
	step  int // from a row of a panel to the next
	panel int // from a panel to the next
}

type blockBuffer [blockDepth * blockCols]float32

var buffers = sync.Pool{New: func() any { return new(blockBuffer) }}

// pack copies part of b to dst, with each panel in one piece.
func pack(dst []float32, b *operand, depth, cols span) block {
	width := levels[level].panelWidth
	packed := block{dst, width, width * depth.len()}
	if b.across == 1 {
		packPanels(dst, b.from(depth.start, cols.start), b.down, depth.len(), cols.len())
		return packed
	}
	for j := cols.start; j < cols.end; j += width {
		transpose(dst, width, b.from(depth.start, j), b.across, min(width, cols.end-j), depth.len())
		dst = dst[packed.panel:]
	}
	return packed
}

func (p *product) unpackedBlock(depth, cols span) block {
	return block{p.b.from(depth.start, cols.start), p.b.down, levels[level].panelWidth}
}

func (p *product) packedBlock(depth, cols span) block {
	width := levels[level].panelWidth
	return block{p.packed[cols.start*p.b.rows+depth.start*width:], width, width * p.b.rows}
}

// Packed is a right-hand factor laid out once for many products. It is safe for
// concurrent use.
type Packed struct {
	rows, cols int
	panels     []float32
}

// Pack copies b, or its transpose.
func Pack(b matrix.Matrix, trans bool) *Packed {
	var o operand
	o.set(&b, trans)
	p := &Packed{o.rows, o.cols, Allocate(o.rows * roundUp(o.cols, levels[level].panelWidth))}
	if len(p.panels) > 0 {
		pack(p.panels, &o, span{0, o.rows}, span{0, o.cols})
	}
	return p
}

// Mul sets c to a times the packed matrix. A row of c depends only on its own
// row of a, to the last bit.
func (p *Packed) Mul(c, a matrix.Matrix) { p.multiply(c, a, false) }

// Gram is [Gram] for the matrix a whose transpose p holds.
func (p *Packed) Gram(c, a matrix.Matrix) { p.multiply(c, a, true) }

func (p *Packed) multiply(c, a matrix.Matrix, isSymmetric bool) {
	ab := product{symmetric: isSymmetric}
	ab.a.set(&a, false)
	ab.c.set(&c, false)
	ab.b.rows, ab.b.cols, ab.packed, ab.alpha = p.rows, p.cols, p.panels, 1
	ab.run()
}

// Transpose copies the transpose of src, which is not empty, to dst.
func Transpose(dst, src matrix.Matrix) {
	sameLength(src.Rows, len(dst.Row(src.Cols-1)))
	_ = src.Row(src.Rows - 1)
	transpose(dst.Data, dst.Stride, src.Data, src.Stride, src.Rows, src.Cols)
}

// packPanelsGo copies a matrix into panels of the level's width. The last panel
// takes as much room as the others.
func packPanelsGo(dst, src []float32, srcRow, rows, cols int) {
	width := levels[plain].panelWidth
	for k := range rows {
		row := src[k*srcRow:][:cols]
		for j := 0; j < cols; j += width {
			copy(dst[j*rows+k*width:][:width], row[j:])
		}
	}
}

// transposeGo copies the transpose of src, which is rows by cols and not empty.
// It moves bits, whether or not they are numbers.
func transposeGo(dst []float32, dstRow int, src []float32, srcRow, rows, cols int) {
	for i := range rows {
		for j, v := range src[i*srcRow:][:cols] {
			dst[j*dstRow+i] = v
		}
	}
}
