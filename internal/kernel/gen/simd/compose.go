package simd

import (
	"fmt"
	"math"
)

// Machine adds expressions and structured control to an instruction set. Methods
// that return a register return a new one.
type Machine struct {
	Instructions
	labels int
}

// Size returns the bytes in a vector.
func (m *Machine) Size() int { return 4 * m.Lanes() }

// Int returns a copy of v.
func (m *Machine) Int(v Operand) Int {
	dst := m.NewInt()
	m.Move(dst, v)
	return dst
}

// Stride loads a parameter that counts 32-bit elements, and returns it in bytes.
func (m *Machine) Stride(name string) Int {
	v := m.Arg(name)
	m.Calc(ShiftLeft, v, Imm(2))
	return v
}

// Load reads a vector.
func (m *Machine) Load(from Mem, tail Mask) Vec {
	dst := m.NewVec()
	m.LoadTo(dst, from, tail)
	return dst
}

// Const returns v in every lane.
func (m *Machine) Const(v float32) Vec { return m.Bits(math.Float32bits(v)) }

// Zeros returns n vectors of zeros.
func (m *Machine) Zeros(n int) []Vec {
	zeros := make([]Vec, n)
	for i := range zeros {
		zeros[i] = m.Bits(0)
	}
	return zeros
}

// Magnitude returns the constant that clears signs when combined by [And].
func (m *Machine) Magnitude() Vec { return m.Bits(math.MaxInt32) }

// Do returns a op b.
func (m *Machine) Do(op Op, a, b Vec) Vec {
	dst := m.NewVec()
	m.Apply(op, dst, a, b)
	return dst
}

// Update sets acc to acc op v.
func (m *Machine) Update(op Op, acc, v Vec) { m.Apply(op, acc, acc, v) }

// Map returns op of v.
func (m *Machine) Map(op Unary, v Vec) Vec {
	dst := m.NewVec()
	m.Convert(op, dst, v)
	return dst
}

// Select returns yes in the chosen lanes and no in the others.
func (m *Machine) Select(mask Mask, yes, no Vec) Vec {
	dst := m.NewVec()
	m.SelectTo(dst, mask, yes, no)
	return dst
}

// Fold combines the vectors lane by lane, as a balanced tree.
func (m *Machine) Fold(op Op, vs ...Vec) Vec {
	for len(vs) > 1 {
		vs = append(vs[2:len(vs):len(vs)], m.Do(op, vs[0], vs[1]))
	}
	return vs[0]
}

// Reduce combines all lanes of the vectors, and returns the result in every lane.
func (m *Machine) Reduce(op Op, vs ...Vec) Vec {
	v := m.Fold(op, vs...)
	for distance := m.Lanes() / 2; distance > 0; distance /= 2 {
		v = m.Do(op, v, m.Swap(v, distance))
	}
	return v
}

// NewLabel returns a label that is yet to be placed.
func (m *Machine) NewLabel() Label {
	m.labels++
	return Label(fmt.Sprintf("l%d", m.labels))
}

// If runs then if the comparison holds.
func (m *Machine) If(a Int, c Cond, b Operand, then func()) {
	end := m.NewLabel()
	m.JumpIf(a, c.not(), b, end)
	then()
	m.Place(end)
}

// IfElse runs one of two branches.
func (m *Machine) IfElse(a Int, c Cond, b Operand, then, otherwise func()) {
	end := m.NewLabel()
	m.If(a, c, b, func() {
		then()
		m.Jump(end)
	})
	otherwise()
	m.Place(end)
}

// DoWhile runs body, and again for as long as the comparison holds.
func (m *Machine) DoWhile(a Int, c Cond, b Operand, body func()) {
	top := m.NewLabel()
	m.Place(top)
	body()
	m.JumpIf(a, c, b, top)
}

// While runs body for as long as the comparison holds.
func (m *Machine) While(a Int, c Cond, b Operand, body func()) {
	m.If(a, c, b, func() { m.DoWhile(a, c, b, body) })
}

// Repeat runs body n times, at least once, and counts n down to zero.
func (m *Machine) Repeat(n Int, body func()) {
	m.DoWhile(n, Greater, Imm(0), func() {
		body()
		m.Calc(Sub, n, Imm(1))
	})
}

// Switch generates body for each count from 1 to most, and runs the one for n
// divided by unit and rounded up.
func (m *Machine) Switch(n Int, unit, most int, body func(count int)) {
	if most == 1 {
		body(1)
		return
	}
	m.IfElse(n, Greater, Imm((most-1)*unit),
		func() { body(most) },
		func() { m.Switch(n, unit, most-1, body) })
}

// Step is one vector's worth of the arrays that [Machine.Each] walks.
type Step struct {
	Slot int  // which of the unrolled copies this is, to choose an accumulator
	Tail Mask // All, except in the last, partial step

	m      *Machine
	index  Int
	offset int
}

// At returns the address of this step's part of an array.
func (s Step) At(array Int) Mem { return Mem{array, s.index, s.offset} }

// Load reads this step's part of an array. Lanes past its end are zero.
func (s Step) Load(array Int) Vec { return s.m.Load(s.At(array), s.Tail) }

// Store writes this step's part of an array.
func (s Step) Store(array Int, v Vec) { s.m.Store(s.At(array), v, s.Tail) }

// Each walks arrays of n 32-bit elements in order, unroll vectors at a time
// while it can. It leaves n alone.
func (m *Machine) Each(n Int, unroll int, body func(Step)) {
	index, left := m.Int(Imm(0)), m.Int(n)
	whole := func(vectors int) {
		m.While(left, GreaterEqual, Imm(vectors*m.Lanes()), func() {
			for slot := range vectors {
				body(Step{slot, All, m, index, slot * m.Size()})
			}
			m.Calc(Add, index, Imm(vectors*m.Size()))
			m.Calc(Sub, left, Imm(vectors*m.Lanes()))
		})
	}
	if unroll > 1 {
		whole(unroll)
	}
	whole(1)
	m.If(left, Greater, Imm(0), func() { body(Step{unroll - 1, m.Tail(left), m, index, 0}) })
}
