package main

import (
	"math"

	. "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas
)

var vector = Family{Name: "vector", Kernels: []Kernel{
	{Name: "dot", Signature: "(x, y []float32) float32", Body: dot},
	{Name: "axpy", Signature: "(alpha float32, x, y []float32)", Body: axpy},
	{Name: "scale", Signature: "(alpha float32, x []float32)", Body: scale},
	{Name: "argMaxAbs", Signature: "(x []float32) int", Body: argMaxAbs},
	{Name: "sqrt", Signature: "(x []float32)", Body: sqrt},
	{Name: "multiply", Signature: "(x, y []float32)", Body: multiply},
	{Name: "div", Signature: "(x, y []float32, eps float32)", Body: div},
	{Name: "maxScaled", Signature: "(dst, x []float32, alpha float32)", Body: maxScaled},
	{Name: "shrink", Signature: "(x []float32, t float32)", Body: shrink},
	{Name: "sumLog", Signature: "(x []float32, a, b float32) float32", Body: sumLog},
	{Name: "invert", Signature: "(a []float32, n, stride int)", Body: invert},
}}

// unroll hides the latency of a multiply-add behind the loads of the others.
const unroll = 4

func dot(m *Machine) {
	x, y, sums := m.Arg("x"), m.Arg("y"), m.Zeros(unroll)
	m.Each(m.Len("x"), unroll, func(s Step) { m.MulAdd(sums[s.Slot], s.Load(x), s.Load(y)) })
	m.ReturnLane(0, m.Reduce(Add, sums...))
}

// update replaces each vector of a slice parameter by a function of it.
func update(m *Machine, name string, f func(s Step, v Vec) Vec) {
	array := m.Arg(name)
	m.Each(m.Len(name), unroll, func(s Step) { s.Store(array, f(s, s.Load(array))) })
}

func axpy(m *Machine) {
	alpha, x := m.Float("alpha"), m.Arg("x")
	update(m, "y", func(s Step, y Vec) Vec {
		m.MulAdd(y, alpha, s.Load(x))
		return y
	})
}

func scale(m *Machine) {
	alpha := m.Float("alpha")
	update(m, "x", func(_ Step, x Vec) Vec { return m.Do(Mul, x, alpha) })
}

func sqrt(m *Machine) {
	update(m, "x", func(_ Step, x Vec) Vec { return m.Map(Sqrt, x) })
}

func multiply(m *Machine) {
	y := m.Arg("y")
	update(m, "x", func(s Step, x Vec) Vec { return m.Do(Mul, x, s.Load(y)) })
}

func div(m *Machine) {
	y, eps := m.Arg("y"), m.Float("eps")
	update(m, "x", func(s Step, x Vec) Vec { return m.Do(Div, x, m.Do(Add, s.Load(y), eps)) })
}

func maxScaled(m *Machine) {
	x, alpha := m.Arg("x"), m.Float("alpha")
	update(m, "dst", func(s Step, dst Vec) Vec { return m.Do(Max, dst, m.Do(Mul, s.Load(x), alpha)) })
}

func shrink(m *Machine) {
	high := m.Float("t")
	low := m.Do(Sub, m.Const(0), high)
	update(m, "x", func(_ Step, x Vec) Vec { return m.Do(Sub, x, m.Do(Max, low, m.Do(Min, x, high))) })
}

// largestMagnitude returns it in every lane. It compares bits as integers, which
// is quicker, and treats NaN alike on every machine.
func largestMagnitude(m *Machine, x, n Int) Vec {
	magnitude, peaks := m.Magnitude(), m.Zeros(2)
	m.Each(n, unroll, func(s Step) { m.Update(IntMax, peaks[s.Slot%2], m.Do(And, s.Load(x), magnitude)) })
	return m.Reduce(IntMax, peaks...)
}

func argMaxAbs(m *Machine) {
	x, search := m.Arg("x"), newSearch(m)
	m.Each(m.Len("x"), unroll, func(s Step) { search.see(s.Load(x)) })
	m.Return(0, search.result())
}

// search finds the largest magnitude among the vectors that it sees.
type search struct {
	*Machine
	magnitude, lanes, index, peaks, places Vec
}

func newSearch(m *Machine) search {
	return search{m, m.Magnitude(), m.Bits(uint32(m.Lanes())), m.Iota(), m.Bits(0), m.Bits(0)}
}

// see takes the next vector of the array, and overwrites it.
func (s search) see(v Vec) {
	s.Update(And, v, s.magnitude)
	s.seeAs(v, s.index)
	s.Update(IntAdd, s.index, s.lanes)
}

// seeAs takes magnitudes, with the result to give if each is the largest.
func (s search) seeAs(magnitudes, indices Vec) {
	s.SelectTo(s.places, s.IntGreater(magnitudes, s.peaks), indices, s.places)
	s.Update(IntMax, s.peaks, magnitudes)
}

func (s search) result() Int {
	beaten := s.IntGreater(s.Reduce(IntMax, s.peaks), s.peaks)
	return s.Lane(s.Reduce(IntMin, s.Select(beaten, s.Magnitude(), s.places)))
}

// constants returns each value in a vector of its own.
func constants(m *Machine, values ...float32) []Vec {
	vectors := make([]Vec, len(values))
	for i, v := range values {
		vectors[i] = m.Const(v)
	}
	return vectors
}

// oddPolynomial returns c[0] x + c[1] x^3 + c[2] x^5 and so on.
func oddPolynomial(m *Machine, x Vec, c []Vec) Vec {
	square, sum := m.Do(Mul, x, x), c[len(c)-1]
	for i := len(c) - 2; i >= 0; i-- {
		next := m.Map(Copy, c[i])
		m.MulAdd(next, sum, square)
		sum = next
	}
	return m.Do(Mul, sum, x)
}

// sumLog splits each term into 2^e f, with f within a factor of sqrt 2 of 1.
// Then log f = 2 atanh((f-1)/(f+1)), whose series is exact to float32 after
// four terms.
func sumLog(m *Machine) {
	const mantissaBits, bias = 23, 127
	x, a, b := m.Arg("x"), m.Float("a"), m.Float("b")
	one, biases := m.Const(1), m.Bits(bias)
	carry := m.Bits(math.Float32bits(1) - math.Float32bits(math.Sqrt2/2))
	series, ln2, sum := constants(m, 2, 2.0/3, 2.0/5, 2.0/7), m.Const(math.Ln2), m.Const(0)
	m.Each(m.Len("x"), 1, func(s Step) {
		term := m.Map(Copy, a)
		m.MulAdd(term, b, s.Load(x))
		if s.Tail != All {
			m.SelectTo(term, s.Tail, term, one)
		}
		e := m.Do(IntSub, m.Shift(ShiftRight, m.Do(IntAdd, term, carry), mantissaBits), biases)
		f := m.Do(IntSub, term, m.Shift(ShiftLeft, e, mantissaBits))
		log := oddPolynomial(m, m.Do(Div, m.Do(Sub, f, one), m.Do(Add, f, one)), series)
		m.MulAdd(log, m.Map(ToFloat, e), ln2)
		m.Update(Add, sum, log)
	})
	m.ReturnLane(0, m.Reduce(Add, sum))
}
