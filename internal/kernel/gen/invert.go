package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

// invert replaces the pivot's column in a register, since a vector that is loaded
// just after one of its lanes was stored has to wait for that store.
func invert(m *Machine) {
	top, stride, width := m.Arg("a"), m.Stride("stride"), m.Arg("n")
	m.Calc(ShiftLeft, width, Imm(2))
	zero, one, lanes := m.Const(0), m.Const(1), m.Const(float32(m.Lanes()))
	pivots, column, pivotLane := m.Int(top), m.Int(Imm(0)), m.Map(ToFloat, m.Iota()) // zero in that lane
	// rewrite changes each vector of a row, which has fill in the pivot's column.
	rewrite := func(row Int, fill Vec, change func(v Vec, offset Int)) {
		offset, lane := m.Int(Imm(0)), m.Map(Copy, pivotLane)
		m.DoWhile(offset, Less, width, func() {
			v := m.Load(Mem{Base: row, Index: offset}, All)
			m.SelectTo(v, m.Compare(lane, Equal, zero), fill, v)
			change(v, offset)
			m.Store(Mem{Base: row, Index: offset}, v, All)
			m.Update(Add, lane, lanes)
			m.Calc(Add, offset, Imm(m.Size()))
		})
	}
	m.While(column, Less, width, func() {
		scale := m.Do(Div, one, m.Broadcast(Mem{Base: pivots, Index: column}))
		rewrite(pivots, one, func(v Vec, _ Int) { m.Update(Mul, v, scale) })
		row := m.Int(top)
		m.Repeat(m.Arg("n"), func() {
			m.If(row, NotEqual, pivots, func() {
				factor := m.Broadcast(Mem{Base: row, Index: column})
				rewrite(row, zero, func(v Vec, offset Int) { m.MulSub(v, factor, m.Load(Mem{Base: pivots, Index: offset}, All)) })
			})
			m.Calc(Add, row, stride)
		})
		m.Update(Sub, pivotLane, one)
		m.Calc(Add, pivots, stride)
		m.Calc(Add, column, Imm(4))
	})
}
