package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

var gemm = Family{Name: "gemm", Kernels: []Kernel{
	{
		Name: "strip",
		Signature: "(rows, cols, depth int, a []float32, aRow, aStep int, b []float32, bStep, bPanel int, " +
			"c []float32, cRow int, alpha, beta float32)",
		Body: strip,
	},
	{Name: "dots", Signature: "(dst, x, rows []float32, stride int)", Body: dots},
	{Name: "accumulateRows", Signature: "(dst, x, rows []float32, stride int)", Body: accumulateRows},
	{Name: "packPanels", Signature: "(dst, src []float32, srcRow, rows, cols int)", Body: packPanels},
	{Name: "transpose", Signature: "(dst []float32, dstRow int, src []float32, srcRow, rows, cols int)", Body: transpose},
}}

const cacheLine = 64

// tileShape returns the part of c that stays in registers, beside a row of b
// and an element of a. Package kernel's table of levels repeats it.
func tileShape(m *Machine) (rows, vectors int) {
	if m.Registers() == 16 {
		return 6, 2
	}
	return 8, 3
}

// strip has a tile for every shape, so that edges cost only their own size.
func strip(m *Machine) {
	mostRows, vectors := tileShape(m)
	cols, b, c := m.Arg("cols"), m.Arg("b"), m.Arg("c")
	m.Switch(m.Arg("rows"), 1, mostRows, func(rows int) {
		var nextA Int
		if rows == mostRows {
			nextA = m.Stride("aRow")
			m.Calc(Mul, nextA, Imm(rows))
		}
		whole := func(panels int) {
			width := Imm(panels * vectors * m.Lanes())
			m.While(cols, GreaterEqual, width, func() {
				tile{m, rows, panels * vectors, All, nextA}.run(b, c)
				if nextA != 0 {
					m.Calc(Add, nextA, m.Stride("aRow"))
				}
				for range panels {
					m.Calc(Add, b, m.Stride("bPanel"))
				}
				m.Calc(Add, c, 4*width)
				m.Calc(Sub, cols, width)
			})
		}
		if rows == 1 {
			whole(6 / vectors) // one panel has too few sums to hide their latency
		}
		whole(1)
		m.If(cols, Greater, Imm(0), func() {
			m.Switch(cols, m.Lanes(), vectors, func(vectors int) {
				m.Calc(Sub, cols, Imm((vectors-1)*m.Lanes()))
				tile{m, rows, vectors, m.Tail(cols), 0}.run(b, c)
			})
		})
	})
}

// A tile is rows of c by vectors of columns, of which the last may be partial.
type tile struct {
	*Machine
	rows, vectors int
	tail          Mask
	nextA         Int // if set, how far past a lies a row of a later strip, to prefetch
}

func (t tile) run(b, c Int) {
	sums := t.multiply(b)
	alpha := t.Float("alpha")
	for _, sum := range sums {
		t.Update(Mul, sum, alpha)
	}
	beta := t.Float("beta")
	t.If(t.Lane(t.Do(Add, beta, t.Const(0))), NotEqual, Imm(0), func() { // adding makes -0 plain 0
		t.eachVector(c, func(i int, at Mem, tail Mask) { t.MulAdd(sums[i], beta, t.Load(at, tail)) })
	})
	t.eachVector(c, func(i int, at Mem, tail Mask) { t.Store(at, sums[i], tail) })
}

// mask returns the lanes of vector j that lie inside the matrix.
func (t tile) mask(j int) Mask {
	if j < t.vectors-1 {
		return All
	}
	return t.tail
}

func (t tile) eachVector(c Int, visit func(i int, at Mem, tail Mask)) {
	row, cRow := t.Int(c), t.Stride("cRow")
	for i := range t.rows {
		if i > 0 {
			t.Calc(Add, row, cRow)
		}
		for j := range t.vectors {
			visit(i*t.vectors+j, At(row, j*t.Size()), t.mask(j))
		}
	}
}

// multiply sums the outer products of a's columns and the panel's rows.
func (t tile) multiply(panel Int) []Vec {
	sums := t.Zeros(t.rows * t.vectors)
	pointers, offsets := t.rowsOfA()
	b, aStep, bStep := t.Int(panel), t.Stride("aStep"), t.Stride("bStep")
	loadRow := t.rowOfB(b, bStep)
	t.Repeat(t.Arg("depth"), func() {
		row := loadRow()
		if t.nextA != 0 {
			t.Prefetch(Mem{Base: pointers[0], Index: t.nextA})
		}
		for i := range t.rows {
			factor := t.Factor(Mem{Base: pointers[i/4], Index: offsets[i%4]})
			for j, v := range row {
				t.MulAddFactor(sums[i*t.vectors+j], v, factor)
			}
		}
		for _, a := range pointers {
			t.Calc(Add, a, aStep)
		}
		t.Calc(Add, b, bStep)
	})
	return sums
}

// rowOfB prepares to load the row at b from each of the tile's panels, and to
// prefetch a later one.
func (t tile) rowOfB(b, bStep Int) (load func() []Vec) {
	const rowsAhead = 8
	_, perPanel := tileShape(t.Machine)
	here, ahead := []Int{0}, []Int{t.Int(bStep)}
	t.Calc(Mul, ahead[0], Imm(rowsAhead))
	for p := 1; p*perPanel < t.vectors; p++ {
		here, ahead = append(here, t.Stride("bPanel")), append(ahead, t.Int(ahead[0]))
		t.Calc(Mul, here[p], Imm(p))
		t.Calc(Add, ahead[p], here[p])
	}
	return func() (row []Vec) {
		for j := range t.vectors {
			p, offset := j/perPanel, j%perPanel*t.Size()
			row = append(row, t.Load(Mem{Base: b, Index: here[p], Offset: offset}, t.mask(j)))
			if offset%cacheLine == 0 {
				t.Prefetch(Mem{Base: b, Index: ahead[p], Offset: offset})
			}
		}
		return row
	}
}

// rowsOfA reaches a's rows where they lie, so that a is never packed: row i is
// offsets[i%4] past pointers[i/4].
func (t tile) rowsOfA() (pointers []Int, offsets [4]Int) {
	pointers = []Int{t.Arg("a")}
	for i := 1; i < min(t.rows, len(offsets)); i++ {
		offsets[i] = t.Stride("aRow")
		if i > 1 {
			t.Calc(Add, offsets[i], offsets[i-1])
		}
	}
	if t.rows > len(offsets) {
		pointers = append(pointers, offsetArg(t.Machine, "a", offsets[3]))
		t.Calc(Add, pointers[1], offsets[1])
	}
	return pointers, offsets
}

// dots reads several rows at once, which memory serves faster than one.
func dots(m *Machine) {
	const together = 4
	dst, x, row, stride, left := m.Arg("dst"), m.Arg("x"), m.Arg("rows"), m.Stride("stride"), m.Len("dst")
	for _, count := range []int{together, 1} {
		m.While(left, GreaterEqual, Imm(count), func() {
			rows, sums := make([]Int, count), m.Zeros(2*count)
			for i := range rows {
				rows[i] = m.Int(row)
				m.Calc(Add, row, stride)
			}
			m.Each(m.Len("x"), 2, func(s Step) {
				v := s.Load(x)
				for i, row := range rows {
					m.MulAdd(sums[2*i+s.Slot], v, s.Load(row))
				}
			})
			for i := range rows {
				m.StoreLane(At(dst, 4*i), m.Reduce(Add, sums[2*i:2*i+2]...))
			}
			m.Calc(Add, dst, Imm(4*count))
			m.Calc(Sub, left, Imm(count))
		})
	}
}

// accumulateRows reads a few distant parts of the matrix at once, each in order,
// which the hardware prefetcher follows best.
func accumulateRows(m *Machine) {
	const streamCount, streamShift = 4, 2
	dst, x, row, stride := m.Arg("dst"), m.Arg("x"), m.Arg("rows"), m.Stride("stride")
	streamLength, remainder := m.Len("x"), m.Len("x")
	m.Calc(ShiftRight, streamLength, Imm(streamShift))
	m.Calc(And, remainder, Imm(streamCount-1))
	accumulate := func(count int) {
		rows, factors, offset := make([]Int, count), make([]Vec, count), m.Int(Imm(0))
		for i := range rows {
			rows[i] = m.Int(offset)
			m.Calc(Mul, rows[i], stride)
			m.Calc(Add, rows[i], row)
			address := m.Int(offset)
			m.Calc(ShiftLeft, address, Imm(2))
			factors[i] = m.Broadcast(Mem{Base: x, Index: address})
			m.Calc(Add, offset, streamLength)
		}
		m.Each(m.Len("dst"), 1, func(s Step) {
			sum := s.Load(dst)
			for i, row := range rows {
				m.MulAdd(sum, factors[i], s.Load(row))
			}
			s.Store(dst, sum)
		})
		m.Calc(Add, x, Imm(4))
		m.Calc(Add, row, stride)
	}
	// The remainder comes first, so that the streams end with the matrix.
	m.If(remainder, Greater, Imm(0), func() { m.Repeat(remainder, func() { accumulate(1) }) })
	m.If(streamLength, Greater, Imm(0), func() { m.Repeat(m.Int(streamLength), func() { accumulate(streamCount) }) })
}
