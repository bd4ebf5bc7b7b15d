package kernel

import (
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// sweep adds the part of the product that one block of b gives.
func (p *product) sweep(rows, cols, depth span, b block) {
	// The columns of a large transposed a lie so far apart that they would
	// evict each other, so they are gathered a band at a time.
	if p.a.across*depth.len() <= 4*cachedFloats || p.a.across == 1 || cols.len() <= colUnit || depth.len() > blockDepth {
		p.sweepBand(rows, cols, depth, p.a.from(rows.start, depth.start), p.a.across, b)
		return
	}
	buffer := buffers.Get().(*blockBuffer)
	for i := rows.start; i < rows.end; i += colUnit {
		band := span{i, min(i+colUnit, rows.end)}
		for k := range depth.len() {
			copy(buffer[k*colUnit:], p.a.from(i, depth.start+k)[:band.len()])
		}
		p.sweepBand(band, cols, depth, buffer[:], colUnit, b)
	}
	buffers.Put(buffer)
}

func (p *product) sweepBand(rows, cols, depth span, a []float32, aStep int, b block) {
	beta := p.beta
	if depth.start > 0 {
		beta = 1
	}
	height, width := levels[level].stripRows, levels[level].panelWidth
	for i := rows.start; i < rows.end; i += height {
		j, panels := cols.start, b.data
		if diagonal := i / colUnit * colUnit; p.symmetric && diagonal > j {
			if diagonal >= cols.end {
				return
			}
			j, panels = diagonal, panels[(diagonal-j)/width*b.panel:]
		}
		strip(min(height, rows.end-i), cols.end-j, depth.len(), a[(i-rows.start)*p.a.down:], p.a.down, aStep,
			panels, b.step, b.panel, p.c.from(i, j), p.c.down, p.alpha, beta)
	}
}

// blend is alpha v + beta old, except that a beta of zero forgets even a NaN.
func blend(alpha, v, beta, old float32) float32 {
	if beta == 0 {
		return alpha * v
	}
	return alpha*v + beta*old
}

// stripGo sets a few rows of c to alpha ab + beta c. Element (i, k) of a is at
// i aRow + k aStep. b is in panels of the level's width, bPanel apart, whose
// rows are bStep apart. No dimension is zero.
func stripGo(rows, cols, depth int, a []float32, aRow, aStep int, b []float32, bStep, bPanel int,
	c []float32, cRow int, alpha, beta float32) {
	width := levels[plain].panelWidth
	for j := 0; j < cols; j += width {
		for i := range rows {
			out := c[i*cRow+j:][:min(width, cols-j)]
			sums := combineRows(a[i*aRow:], aStep, b[j/width*bPanel:], bStep, depth, len(out))
			for n := range out {
				out[n] = blend(alpha, sums[n], beta, out[n])
			}
		}
	}
}

// combineRows sums the rows of a panel, weighted by a. It names eight sums so
// that the compiler keeps them in registers.
func combineRows(a []float32, aStep int, b []float32, bStep, depth, width int) (sums [8]float32) {
	if width < len(sums) {
		for k := range depth {
			axpyGo(a[k*aStep], b[k*bStep:][:width], sums[:])
		}
		return sums
	}
	var s0, s1, s2, s3, s4, s5, s6, s7 float32
	for k := range depth {
		v, row := a[k*aStep], (*[8]float32)(b[k*bStep:k*bStep+8])
		s0, s1, s2, s3 = s0+v*row[0], s1+v*row[1], s2+v*row[2], s3+v*row[3]
		s4, s5, s6, s7 = s4+v*row[4], s5+v*row[5], s6+v*row[6], s7+v*row[7]
	}
	return [8]float32{s0, s1, s2, s3, s4, s5, s6, s7}
}

// dotsGo sets dst to the inner products of x and rows that lie stride apart.
func dotsGo(dst, x, rows []float32, stride int) {
	for i := range dst {
		dst[i] = dotGo(x, rows[i*stride:])
	}
}

// multiplyRow serves one row times a large matrix, which waits for memory. It
// divides the depth, so that each thread reads b sequentially.
func (p *product) multiplyRow() {
	const minChunkRows = 64 // keeps the partial sums small beside b
	depth, cols := span{0, p.a.cols}, p.c.cols
	chunkCount := max(1, min(depth.len()*cols/rowChunkSize, depth.len()/minChunkRows))
	sums, a, b := matrix.New(chunkCount, cols), p.a.data, p.b
	parallel.Each(chunkCount, func(_, i int) {
		chunk := depth.part(i, chunkCount, 1)
		accumulateRows(sums.Row(i), a[chunk.start:chunk.end], b.from(chunk.start, 0), b.down)
	})
	for i := 1; i < chunkCount; i++ {
		axpy(1, sums.Row(i), sums.Row(0))
	}
	for j, sum := range sums.Row(0) {
		p.store(0, j, sum)
	}
}

// accumulateRowsGo adds to dst each x[i] times the row at rows[i*stride].
func accumulateRowsGo(dst, x, rows []float32, stride int) {
	for i, v := range x {
		axpyGo(v, rows[i*stride:][:len(dst)], dst)
	}
}
