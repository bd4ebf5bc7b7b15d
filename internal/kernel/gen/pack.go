package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

// packPanels reads src row by row, and prefetches a few rows ahead.
func packPanels(m *Machine) {
	_, vectors := tileShape(m)
	width := Imm(vectors * m.Lanes())
	dst, src, srcRow, panelSize := m.Arg("dst"), m.Arg("src"), m.Stride("srcRow"), m.Stride("rows")
	m.Calc(Mul, panelSize, width)
	ahead := m.Int(srcRow)
	m.Calc(Mul, ahead, Imm(4))
	m.Repeat(m.Arg("rows"), func() {
		to, from, cols := m.Int(dst), m.Int(src), m.Arg("cols")
		m.While(cols, GreaterEqual, width, func() {
			for j := range vectors {
				m.Store(At(to, j*m.Size()), m.Load(At(from, j*m.Size()), All), All)
			}
			for offset := 0; offset < 4*int(width); offset += cacheLine {
				m.Prefetch(Mem{Base: from, Index: ahead, Offset: offset})
			}
			m.Calc(Add, to, panelSize)
			m.Calc(Add, from, 4*width)
			m.Calc(Sub, cols, width)
		})
		m.Each(cols, 1, func(s Step) { m.Store(s.At(to), s.Load(from), All) })
		m.Calc(Add, dst, 4*width)
		m.Calc(Add, src, srcRow)
	})
}

// transpose takes a square of as many rows as lanes at a time.
func transpose(m *Machine) {
	lanes := Imm(m.Lanes())
	dst, src, rows := m.Arg("dst"), m.Arg("src"), m.Arg("rows")
	s := square{m, m.Stride("dstRow"), m.Stride("srcRow")}
	m.DoWhile(rows, Greater, Imm(0), func() {
		to, from, cols := m.Int(dst), m.Int(src), m.Arg("cols")
		advance := func() {
			m.Calc(Add, from, 4*lanes)
			m.Calc(Sub, cols, lanes)
		}
		m.If(rows, GreaterEqual, lanes, func() {
			m.While(cols, GreaterEqual, lanes, func() { s.whole(to, from); advance() })
		})
		m.While(cols, Greater, Imm(0), func() { s.partial(to, from, rows, cols); advance() })
		band := m.Int(s.srcRow)
		m.Calc(Mul, band, lanes)
		m.Calc(Add, src, band)
		m.Calc(Add, dst, 4*lanes)
		m.Calc(Sub, rows, lanes)
	})
}

// A square is transposed in registers. Both methods move to past what they store.
type square struct {
	*Machine
	dstRow, srcRow Int
}

func (s square) whole(to, from Int) {
	rows, row := make([]Vec, s.Lanes()), s.Int(from)
	for i := range rows {
		rows[i] = s.Load(At(row, 0), All)
		s.Prefetch(At(row, 3*cacheLine))
		s.Calc(Add, row, s.srcRow)
	}
	for _, column := range s.Transpose(rows) {
		s.Store(At(to, 0), column, All)
		s.Calc(Add, to, s.dstRow)
	}
}

func (s square) partial(to, from, height, width Int) {
	rows, row := s.Zeros(s.Lanes()), s.Int(from)
	s.upTo(width, height, func(i int, tail Mask) {
		s.LoadTo(rows[i], At(row, 0), tail)
		s.Calc(Add, row, s.srcRow)
	})
	columns := s.Transpose(rows)
	s.upTo(height, width, func(i int, tail Mask) {
		s.Store(At(to, 0), columns[i], tail)
		s.Calc(Add, to, s.dstRow)
	})
}

// upTo visits the first count lines of the square, which have the given length.
func (s square) upTo(length, count Int, visit func(i int, tail Mask)) {
	lanes, end := s.Int(length), s.NewLabel()
	s.Calc(Min, lanes, Imm(s.Lanes()))
	tail := s.Tail(lanes)
	for i := range s.Lanes() {
		if i > 0 {
			s.JumpIf(count, LessEqual, Imm(i), end)
		}
		visit(i, tail)
	}
	s.Place(end)
}
