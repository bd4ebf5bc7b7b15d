package kernel

import (
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// A product is taken a block of b at a time. The block is packed into panels
// and stays in the second-level cache, while a few rows of a, read where they
// lie, stay in the first and sweep across it.
const (
	blockDepth = 256
	blockCols  = 10 * colUnit

	// Work is divided only at multiples of every level's strips and panels, and
	// along the depth only by size, so each sum has one order on any number of threads.
	rowUnit = 24
	colUnit = 48

	// cachedFloats is the size up to which a matrix is read as fast unpacked.
	cachedFloats = 16 << 10

	// rowChunkSize is the least number of floats of b in a task of multiplyRow.
	rowChunkSize = 256 << 10

	// pieceWork is the fewest multiply-adds that are worth handing to another
	// thread, and idleWork the fewest when that has nothing else to do.
	pieceWork, idleWork = 4 << 20, 3 << 18
)

// Gemm sets c to alpha op(a) op(b) + beta c, where op transposes if asked to.
// If beta is zero c is not read. c must not overlap a or b.
func Gemm(transA, transB bool, alpha float32, a, b matrix.Matrix, beta float32, c matrix.Matrix) {
	var p product
	p.a.set(&a, transA)
	p.b.set(&b, transB)
	p.c.set(&c, false)
	p.alpha, p.beta = alpha, beta
	p.symmetric = beta == 0 && p.a.mirrors(&p.b)
	if transA && c.Cols == 1 && c.Stride == 1 {
		p = p.transposed() // a row fills the vector lanes, and a column does not
	}
	p.run()
}

// Mul sets c to ab.
func Mul(c, a, b matrix.Matrix) { Gemm(false, false, 1, a, b, 0, c) }

// MulT sets c to ab'.
func MulT(c, a, b matrix.Matrix) { Gemm(false, true, 1, a, b, 0, c) }

// TMul sets c to a'b.
func TMul(c, a, b matrix.Matrix) { Gemm(true, false, 1, a, b, 0, c) }

// Gram sets c to aa', the inner products of a's rows. Like any product of a
// matrix and its own transpose, a large one takes half the usual time.
func Gram(c, a matrix.Matrix) { MulT(c, a, a) }

// An operand is a matrix, perhaps transposed: one of its strides is 1.
type operand struct {
	data         []float32
	rows, cols   int
	down, across int
}

// set also checks the bounds that the assembly will take on trust.
func (o *operand) set(m *matrix.Matrix, trans bool) {
	if m.Rows > 0 && m.Cols > 0 && (m.Stride < 0 || len(m.Data) < (m.Rows-1)*m.Stride+m.Cols) {
		panic("kernel: matrix is larger than its data")
	}
	o.data = m.Data
	if trans {
		o.rows, o.cols, o.down, o.across = m.Cols, m.Rows, 1, m.Stride
	} else {
		o.rows, o.cols, o.down, o.across = m.Rows, m.Cols, m.Stride, 1
	}
}

// from returns the data from row i and column j onwards.
func (o *operand) from(i, j int) []float32 { return o.data[i*o.down+j*o.across:] }

func (o *operand) transposed() operand { return operand{o.data, o.cols, o.rows, o.across, o.down} }

func (o *operand) mirrors(t *operand) bool {
	return o.rows == t.cols && o.down == t.across && o.across == t.down &&
		len(o.data) > 0 && len(t.data) > 0 && &o.data[0] == &t.data[0]
}

// A span is the indices from start up to, but not including, end.
type span struct{ start, end int }

func (s span) len() int { return s.end - s.start }

// part returns the i-th of n nearly equal parts, cut at multiples of unit.
func (s span) part(i, n, unit int) span {
	units := ceilDiv(s.len(), unit)
	return span{s.start + i*units/n*unit, min(s.start+(i+1)*units/n*unit, s.end)}
}

type product struct {
	a, b, c     operand
	packed      []float32 // all of b, if it was packed beforehand
	alpha, beta float32
	symmetric   bool // what lies below c's diagonal can be left to a reflection
}

// transposed returns the same product as c' = b'a'.
func (p *product) transposed() product {
	return product{a: p.b.transposed(), b: p.a.transposed(), c: p.c.transposed(), alpha: p.alpha, beta: p.beta}
}

func (p *product) run() {
	rows, depth, cols := p.a.rows, p.a.cols, p.b.cols
	if p.b.rows != depth || p.c.rows != rows || p.c.cols != cols {
		panic("kernel: shapes do not match")
	}
	if rows == 0 || cols == 0 {
		return
	}
	if rows == 1 && p.packed == nil && p.a.across == 1 && p.b.across == 1 && depth*cols >= 2*rowChunkSize {
		p.multiplyRow()
		return
	}
	p.symmetric = p.symmetric && rows >= 2*colUnit
	work := rows * cols * depth
	pieces := work / pieceWork
	if work >= 2*idleWork && parallel.Idle() {
		pieces = max(pieces, min(work/idleWork, parallel.Workers()))
	}
	if pieces > 1 && parallel.Workers() > 1 {
		share(*p, min(pieces, 2*parallel.Workers()))
	} else {
		p.fill(span{0, rows}, span{0, cols})
	}
	if p.symmetric {
		reflectUpper(&p.c)
	}
}

// share cuts c into pieces that are near to square, since each piece reads all
// its rows of a and packs all its columns of b.
func share(p product, pieces int) {
	rows, cols := span{0, p.c.rows}, span{0, p.c.cols}
	down, across := 1, 1
	for down*across < pieces {
		height, width := rows.len()/down, cols.len()/across
		uneven := cols.len()/(across+1) < 2*colUnit && height > rowUnit // so few panels cannot be shared fairly
		if height > width || width <= colUnit || uneven {
			down++
		} else {
			across++
		}
	}
	parallel.Each(down*across, func(_, i int) {
		p.fill(rows.part(i/across, down, rowUnit), cols.part(i%across, across, colUnit))
	})
}

// fill computes a rectangle of c in the way that suits the whole product.
func (p *product) fill(rows, cols span) {
	const few, long = 4, 32
	switch depth := p.a.cols; {
	case rows.len() == 0 || cols.len() == 0:
	case depth == 0:
		for i := rows.start; i < rows.end; i++ {
			for j := cols.start; j < cols.end; j++ {
				p.store(i, j, 0)
			}
		}
	case p.packed != nil:
		p.fillBlocks(rows, cols, p.packedBlock)
	case p.a.across == 1 && p.b.down == 1 && min(p.c.rows, p.c.cols) <= few && depth >= long:
		p.fillDots(rows, cols)
	case p.b.across == 1 && depth*p.b.down <= cachedFloats:
		p.sweep(rows, cols, span{0, depth}, p.unpackedBlock(span{0, depth}, cols))
	case p.b.across == 1 && p.c.rows <= 2*levels[level].stripRows:
		p.fillStreaming(rows, cols)
	default:
		buffer := buffers.Get().(*blockBuffer)
		p.fillBlocks(rows, cols, func(depth, cols span) block { return pack(buffer[:], &p.b, depth, cols) })
		buffers.Put(buffer)
	}
}

// fillDots serves a thin product whose rows of a and columns of b are both
// contiguous, and would spend longer transposing b than multiplying.
func (p *product) fillDots(rows, cols span) {
	if p.c.rows > p.c.cols {
		turned := p.transposed()
		turned.fillDots(cols, rows)
		return
	}
	var buffer [16]float32
	for j := cols.start; j < cols.end; j += len(buffer) {
		for i := rows.start; i < rows.end; i++ {
			sums := buffer[:min(len(buffer), cols.end-j)]
			dots(sums, p.a.from(i, 0)[:p.a.cols], p.b.from(0, j), p.b.across)
			for n, sum := range sums {
				p.store(i, j+n, sum)
			}
		}
	}
}

func (p *product) store(i, j int, sum float32) {
	c := &p.c.data[i*p.c.down+j*p.c.across]
	*c = blend(p.alpha, sum, p.beta, *c)
}

// fillStreaming serves a product that uses b too few times to repay packing it.
// It reads only as many rows of b at once as the memory prefetcher can follow.
func (p *product) fillStreaming(rows, cols span) {
	const streams = 8
	for k := 0; k < p.a.cols; k += streams {
		depth := span{k, min(k+streams, p.a.cols)}
		p.sweep(rows, cols, depth, p.unpackedBlock(depth, cols))
	}
}

func (p *product) fillBlocks(rows, cols span, blockOf func(depth, cols span) block) {
	across, deep := ceilDiv(cols.len(), blockCols), ceilDiv(p.a.cols, blockDepth)
	for j := range across {
		for k := range deep {
			depth, cols := span{0, p.a.cols}.part(k, deep, 1), cols.part(j, across, colUnit)
			if !p.symmetric || rows.start < cols.end {
				p.sweep(rows, cols, depth, blockOf(depth, cols))
			}
		}
	}
}

// reflectUpper copies a square matrix's upper triangle to its lower, but for the
// squares on the diagonal, which sweep computes whole.
func reflectUpper(c *operand) {
	for top := colUnit; top < c.rows; top += colUnit {
		transpose(c.from(top, 0), c.down, c.from(0, top), c.down, top, min(colUnit, c.rows-top))
	}
}
