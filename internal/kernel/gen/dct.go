package main

import (
	"math"

	. "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas
)

var dct = Family{Name: "dct", Kernels: []Kernel{
	{Name: "inverseDCT", Signature: "(words []uint32, coefficients []int32, scales []float32)", Body: inverseDCT},
}}

// dctLine is the size in bytes of one coefficient of all the blocks of a batch.
const dctLine = 16 * 4

// inverseDCT has a block in each lane, so it needs no transposition. It
// overwrites the coefficients with its intermediate results.
func inverseDCT(m *Machine) {
	words, coefficients, scales := m.Arg("words"), m.Arg("coefficients"), m.Arg("scales")
	m.Repeat(m.Int(Imm(dctLine/m.Size())), func() {
		column, scale := m.Int(coefficients), m.Int(scales)
		transform := newAANTransform(m)
		m.Repeat(m.Int(Imm(8)), func() {
			transform(column, 8*dctLine, func(v Vec, i int) Vec { return m.Do(Mul, m.Map(ToFloat, v), m.Broadcast(At(scale, 32*i))) })
			m.Calc(Add, column, Imm(dctLine))
			m.Calc(Add, scale, Imm(4))
		})
		row := m.Int(coefficients)
		m.Repeat(m.Int(Imm(8)), func() {
			transform(row, dctLine, func(v Vec, _ int) Vec { return v })
			m.Calc(Add, row, Imm(8*dctLine))
		})
		packSamples(m, m.Int(words), m.Int(coefficients))
		m.Calc(Add, words, Imm(m.Size()))
		m.Calc(Add, coefficients, Imm(m.Size()))
	})
}

// newAANTransform returns a function that emits the 8-point transform, in place,
// of the vectors that are step bytes apart. prepare converts input i.
func newAANTransform(m *Machine) func(base Int, step int, prepare func(v Vec, i int) Vec) {
	c := constants(m, math.Sqrt2, 1.847759065, 1.082392200, 2.613125930) // as in the twin
	butterfly := func(a, b Vec) (Vec, Vec) { return m.Do(Add, a, b), m.Do(Sub, a, b) }
	return func(base Int, step int, prepare func(Vec, int) Vec) {
		load := func(i int) Vec { return prepare(m.Load(At(base, i*step), All), i) }
		var even, odd [4]Vec
		sum53, difference53 := butterfly(load(5), load(3))
		sum17, difference17 := butterfly(load(1), load(7))
		shared := m.Do(Mul, m.Do(Add, difference53, difference17), c[1])
		odd[0] = m.Do(Add, sum17, sum53)
		odd[1] = m.Do(Sub, m.Do(Sub, shared, m.Do(Mul, difference53, c[3])), odd[0])
		odd[2] = m.Do(Sub, m.Do(Mul, m.Do(Sub, sum17, sum53), c[0]), odd[1])
		odd[3] = m.Do(Sub, m.Do(Sub, shared, m.Do(Mul, difference17, c[2])), odd[2])
		sum04, difference04 := butterfly(load(0), load(4))
		sum26, difference26 := butterfly(load(2), load(6))
		even[1], even[2] = butterfly(difference04, m.Do(Sub, m.Do(Mul, difference26, c[0]), sum26))
		even[0], even[3] = butterfly(sum04, sum26)
		for i := range 4 {
			m.Store(At(base, i*step), m.Do(Add, even[i], odd[i]), All)
			m.Store(At(base, (7-i)*step), m.Do(Sub, even[i], odd[i]), All)
		}
	}
}

// packSamples rounds, clamps and level-shifts the samples, four to a word.
func packSamples(m *Machine, words, samples Int) {
	lowest, highest, levelShift := m.Const(-128), m.Const(127), m.Bits(0x80808080)
	m.Repeat(m.Int(Imm(16)), func() {
		word := levelShift
		for i := range 4 {
			sample := m.Map(ToInt, m.Do(Min, m.Do(Max, m.Load(At(samples, i*dctLine), All), lowest), highest))
			if i > 0 {
				sample = m.Shift(ShiftLeft, sample, 8*i)
			}
			word = m.Do(IntAdd, word, sample)
		}
		m.Store(At(words, 0), word, All)
		m.Calc(Add, words, Imm(dctLine))
		m.Calc(Add, samples, Imm(4*dctLine))
	})
}
