package main

import (
	"math"

	. "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas
)

var transformer = Family{Name: "transformer", Kernels: []Kernel{
	{Name: "gelu", Signature: "(x []float32)", Body: gelu},
	{Name: "sigmoid", Signature: "(x []float32)", Body: sigmoid},
	{Name: "softmax", Signature: "(x []float32)", Body: softmax},
	{Name: "standardize", Signature: "(dst, x []float32, epsilon float32)", Body: standardize},
}}

// evaluatePolynomial returns c[0] + c[1] x + c[2] x^2 and so on.
func evaluatePolynomial(m *Machine, x Vec, c []Vec) Vec {
	sum := c[len(c)-1]
	for i := len(c) - 2; i >= 0; i-- {
		next := m.Map(Copy, c[i])
		m.MulAdd(next, sum, x)
		sum = next
	}
	return sum
}

// replaceTail sets the lanes of v that are past the end of the array to padding.
func replaceTail(m *Machine, s Step, v, padding Vec) Vec {
	if s.Tail == All {
		return v
	}
	return m.Select(s.Tail, v, padding)
}

// gelu computes max(x, 0) - |x| erfc(|x|/√2)/2, with erfc(t) = p(t)^-16 from
// Abramowitz and Stegun's formula 7.1.28. The factors √2 and 2 are folded into p.
func gelu(m *Machine) {
	var p []Vec
	for degree, c := range []float64{1, 0.0705230784, 0.0422820123, 0.0092705272, 0.0001520143, 0.0002765672, 0.0000430638} {
		p = append(p, m.Const(float32(c*math.Exp2(1.0/16-float64(degree)/2))))
	}
	x, magnitude, zero := m.Arg("x"), m.Magnitude(), m.Const(0)
	limit := m.Const(8) // keeps the quotient from becoming subnormal
	m.Each(m.Len("x"), 1, func(s Step) {
		v := s.Load(x)
		t := m.Do(Min, m.Do(And, v, magnitude), limit)
		divisor := evaluatePolynomial(m, t, p)
		for range 4 {
			divisor = m.Do(Mul, divisor, divisor)
		}
		s.Store(x, m.Do(Sub, m.Do(Max, v, zero), m.Do(Div, t, divisor)))
	})
}

// newExp prepares, outside any loop, the exponential of values up to 80. It
// computes 2^n 2^f, with n an integer and |f| at most 1/2, and 2^f by its Taylor series.
func newExp(m *Machine) func(Vec) Vec {
	const mantissaBits, degree = 23, 5
	series := make([]Vec, degree+1)
	for i := range series {
		series[i] = m.Const(float32(math.Pow(math.Ln2, float64(i)) / math.Gamma(float64(i+1))))
	}
	log2e := m.Const(math.Log2E)
	minExponent := m.Const(-64) // keeps later products from becoming subnormal
	return func(v Vec) Vec {
		exponent := m.Do(Max, m.Do(Mul, v, log2e), minExponent)
		integer := m.Map(ToInt, exponent)
		power := evaluatePolynomial(m, m.Do(Sub, exponent, m.Map(ToFloat, integer)), series)
		m.Update(IntAdd, power, m.Shift(ShiftLeft, integer, mantissaBits))
		return power
	}
}

func sigmoid(m *Machine) {
	x, exp, zero, one, limit := m.Arg("x"), newExp(m), m.Const(0), m.Const(1), m.Const(44)
	m.Each(m.Len("x"), 1, func(s Step) {
		s.Store(x, m.Do(Div, one, m.Do(Add, one, exp(m.Do(Min, m.Do(Sub, zero, s.Load(x)), limit)))))
	})
}

func softmax(m *Machine) {
	x, n := m.Arg("x"), m.Len("x")
	maximum := m.Broadcast(At(x, 0))
	m.Each(n, unroll, func(s Step) { m.Update(Max, maximum, replaceTail(m, s, s.Load(x), maximum)) })
	maximum = m.Reduce(Max, maximum)

	exp, zero, sum := newExp(m), m.Const(0), m.Const(0)
	m.Each(n, 1, func(s Step) {
		power := exp(m.Do(Sub, s.Load(x), maximum))
		s.Store(x, power)
		m.Update(Add, sum, replaceTail(m, s, power, zero))
	})
	reciprocal := m.Do(Div, m.Const(1), m.Reduce(Add, sum))
	m.Each(n, unroll, func(s Step) { s.Store(x, m.Do(Mul, s.Load(x), reciprocal)) })
}

func standardize(m *Machine) {
	dst, x, n := m.Arg("dst"), m.Arg("x"), m.Len("x")
	count, sums := m.Map(ToFloat, m.Spread(n)), m.Zeros(unroll)
	m.Each(n, unroll, func(s Step) { m.Update(Add, sums[s.Slot], s.Load(x)) })
	mean, squares := m.Do(Div, m.Reduce(Add, sums...), count), m.Zeros(unroll)
	m.Each(n, unroll, func(s Step) {
		deviation := m.Do(Sub, replaceTail(m, s, s.Load(x), mean), mean)
		m.MulAdd(squares[s.Slot], deviation, deviation)
	})
	variance := m.Do(Add, m.Do(Div, m.Reduce(Add, squares...), count), m.Float("epsilon"))
	reciprocal := m.Do(Div, m.Const(1), m.Map(Sqrt, variance))
	m.Each(n, unroll, func(s Step) { s.Store(dst, m.Do(Mul, m.Do(Sub, s.Load(x), mean), reciprocal)) })
}
