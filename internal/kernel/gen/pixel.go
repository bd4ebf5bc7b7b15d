package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

var pixel = Family{Name: "pixel", Kernels: []Kernel{
	{Name: "polar", Signature: "(size, turn, gx, gy []float32)", Body: polar},
	{Name: "widen", Signature: "(dst []float32, src []byte, scale float32)", Body: widen},
	{Name: "luma", Signature: "(dst []float32, rgba []byte)", Body: luma},
	{Name: "lumaBytes", Signature: "(dst, rgba []byte)", Body: lumaBytes},
	{Name: "orient", Signature: "(votes []float32, stride int, size, turn []float32)", Body: orient},
	{Name: "tally", Signature: "(votes []float32, cols, stride int, grey []float32, greyRow int)", Body: tally},
}}

// polar finds the angle in the first octant, and then reflects it.
func polar(m *Machine) {
	size, turn, gx, gy := m.Arg("size"), m.Arg("turn"), m.Arg("gx"), m.Arg("gy")
	arctan := constants(m, 0.15902980, -0.05111643, 0.02327833, -0.00620464) // as in the twin
	magnitude, zero, tiniest := m.Magnitude(), m.Const(0), m.Bits(1<<23)
	quarter, half, whole := m.Const(0.25), m.Const(0.5), m.Const(1)
	m.Each(m.Len("size"), 1, func(s Step) {
		x, y := s.Load(gx), s.Load(gy)
		squares := m.Do(Mul, x, x)
		m.MulAdd(squares, y, y)
		s.Store(size, m.Map(Sqrt, squares))

		across, up := m.Do(And, x, magnitude), m.Do(And, y, magnitude)
		steep := m.IntGreater(up, across)
		slope := m.Do(Div, m.Do(IntMin, across, up), m.Do(IntMax, m.Do(IntMax, across, up), tiniest))
		t := oddPolynomial(m, slope, arctan)
		m.SelectTo(t, steep, m.Do(Sub, quarter, t), t)
		m.SelectTo(t, m.Compare(s.Load(gx), Less, zero), m.Do(Sub, half, t), t)
		m.SelectTo(t, m.Compare(s.Load(gy), Less, zero), m.Do(Sub, whole, t), t)
		s.Store(turn, t)
	})
}

func widen(m *Machine) {
	dst, src, scale := m.Arg("dst"), m.Arg("src"), m.Float("scale")
	forEachOverlapping(m, m.Len("dst"), func(index Int) {
		offset := m.Int(index)
		m.Calc(ShiftLeft, offset, Imm(2))
		m.Store(Mem{Base: dst, Index: offset}, m.Do(Mul, m.Map(ToFloat, m.LoadBytes(Mem{Base: src, Index: index})), scale), All)
	})
}

// weigher returns a function that sums the channels of pixels.
// The sums are whole numbers below 2^24, so every level agrees on them.
func weigher(m *Machine, red, green, blue float32) func(pixels Vec) Vec {
	low, weights := m.Bits(0xff), constants(m, red, green, blue)
	return func(pixels Vec) Vec {
		sum := m.Const(0)
		for channel, weight := range weights {
			if channel > 0 {
				pixels = m.Shift(ShiftRight, pixels, 8)
			}
			m.MulAdd(sum, weight, m.Map(ToFloat, m.Do(And, pixels, low)))
		}
		return sum
	}
}

func luma(m *Machine) {
	dst, rgba, weigh, unit := m.Arg("dst"), m.Arg("rgba"), weigher(m, 299, 587, 114), m.Const(1.0/255000)
	m.Each(m.Len("dst"), 1, func(s Step) { s.Store(dst, m.Do(Mul, weigh(s.Load(rgba)), unit)) })
}

// lumaBytes takes whole vectors. Bytes are stored as signed, so it wraps them round.
func lumaBytes(m *Machine) {
	dst, rgba, weigh := m.Arg("dst"), m.Arg("rgba"), weigher(m, 19595, 38470, 7471)
	raise, low, sign := m.Bits(1<<15+128<<16), m.Bits(0xff), m.Bits(128)
	m.Each(m.Len("dst"), 1, func(s Step) {
		raised := m.Shift(ShiftRight, m.Do(IntAdd, m.Map(ToInt, weigh(s.Load(rgba))), raise), 16)
		m.StoreBytes(At(dst, 0), m.Do(IntSub, m.Do(And, raised, low), sign))
		m.Calc(Add, dst, Imm(m.Lanes()))
	})
}
