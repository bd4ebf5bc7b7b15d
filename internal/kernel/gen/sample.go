package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

var sample = Family{Name: "sample", Kernels: []Kernel{
	{Name: "sampleLine", Signature: "(dst, src []byte, stride, lastX, lastY, x, y, stepX, stepY int, scratch []int32)", Body: sampleLine},
	{Name: "halveRows", Signature: "(dst, above, below []byte)", Body: halveRows},
	{Name: "convertYCbCr", Signature: "(red, green, blue []float32, luma, cb, cr []byte, gain float32)", Body: convertYCbCr},
}}

// forEachOverlapping calls body with the index of each vector of an array of at
// least one vector. It has no tail: the last vector overlaps the one before it.
func forEachOverlapping(m *Machine, length Int, body func(index Int)) {
	next, last := m.Int(Imm(0)), m.Int(length)
	m.Calc(Sub, last, Imm(m.Lanes()))
	m.DoWhile(next, Less, length, func() {
		m.Calc(Min, next, last)
		body(next)
		m.Calc(Add, next, Imm(m.Lanes()))
	})
}

// The rows of sampleLine's scratch, which are kernel.maxLineLength values long.
const (
	squareRow = iota * 4 * 256
	weightXRow
	weightYRow
)

// sampleLine makes three passes, because one would be bound by its latency. Its
// arithmetic is exact, so every level gives the same bytes.
func sampleLine(m *Machine) {
	forEachScratchVector := func(body func(scratch Int)) {
		scratch, remaining := m.Arg("scratch"), m.Len("dst")
		m.DoWhile(remaining, Greater, Imm(0), func() {
			body(scratch)
			m.Calc(Add, scratch, Imm(m.Size()))
			m.Calc(Sub, remaining, Imm(m.Lanes()))
		})
	}
	// Each sample is in a square of four pixels. The first pass stores its offset.
	zero, stride := m.Bits(0), m.Spread(m.Arg("stride"))
	prepareAxis := func(start, step, last string) func(weights Mem) (pixels Vec) {
		steps, lastPixel := m.Spread(m.Arg(step)), m.Spread(m.Arg(last))
		positions, advance := m.Do(IntAdd, m.Spread(m.Arg(start)), m.Do(IntMul, m.Iota(), steps)), m.Do(IntMul, steps, m.Bits(uint32(m.Lanes())))
		limit, lastSquare := m.Shift(ShiftLeft, lastPixel, 16), m.Do(IntSub, lastPixel, m.Bits(1))
		return func(weights Mem) Vec {
			clamped := m.Do(IntMin, m.Do(IntMax, positions, zero), limit)
			pixels := m.Do(IntMin, m.Shift(ShiftRight, clamped, 16), lastSquare)
			m.Store(weights, m.Do(IntSub, m.Shift(ShiftRight, clamped, 8), m.Shift(ShiftLeft, pixels, 8)), All)
			m.Update(IntAdd, positions, advance)
			return pixels
		}
	}
	locateX, locateY := prepareAxis("x", "stepX", "lastX"), prepareAxis("y", "stepY", "lastY")
	forEachScratchVector(func(scratch Int) {
		m.Store(At(scratch, squareRow), m.Do(IntAdd, locateX(At(scratch, weightXRow)), m.Do(IntMul, locateY(At(scratch, weightYRow)), stride)), All)
	})

	// The second replaces the offset by the four bytes, which is faster than a gather instruction.
	rows := []Int{m.Arg("src"), sliceAt(m, "src", m.Arg("stride"))}
	forEachScratchVector(func(scratch Int) {
		for lane := range m.Lanes() {
			offset := m.LoadInt32(At(scratch, squareRow+4*lane))
			for i, row := range rows {
				m.CopyTwoBytes(At(scratch, squareRow+4*lane+2*i), Mem{Base: row, Index: offset})
			}
		}
	})

	// The third mixes both rows at once, in the halves of a lane, and then the halves.
	evenBytes, lowHalf, lowByte, sign := m.Bits(0x00ff00ff), m.Bits(0xffff), m.Bits(0xff), m.Bits(128)
	dst, rounding := m.Arg("dst"), m.Bits(1<<15+128<<16)
	forEachOverlapping(m, m.Len("dst"), func(index Int) {
		offset := m.Int(index)
		m.Calc(ShiftLeft, offset, Imm(2))
		scratch := sliceAt(m, "scratch", offset)
		mix := func(a, b Vec, weightRow int) Vec {
			return m.Do(IntAdd, m.Shift(ShiftLeft, a, 8), m.Do(IntMul, m.Do(IntSub, b, a), m.Load(At(scratch, weightRow), All)))
		}
		square := m.Load(At(scratch, squareRow), All)
		halves := mix(m.Do(And, square, evenBytes), m.Do(And, m.Shift(ShiftRight, square, 8), evenBytes), weightXRow)
		sum := mix(m.Do(And, halves, lowHalf), m.Shift(ShiftRight, halves, 16), weightYRow)
		// Adding 128 to the rounded level and subtracting it modulo 256 gives the signed byte that StoreBytes takes.
		raised := m.Shift(ShiftRight, m.Do(IntAdd, sum, rounding), 16)
		m.StoreBytes(Mem{Base: dst, Index: index}, m.Do(IntSub, m.Do(And, raised, lowByte), sign))
	})
}

// halveRows sums two squares in the halves of each lane. len(dst) is even.
func halveRows(m *Machine) {
	dst, above, below, pairCount := m.Arg("dst"), m.Arg("above"), m.Arg("below"), m.Len("dst")
	evenBytes, rounding := m.Bits(0x00ff00ff), m.Bits(0x00020002)
	m.Calc(ShiftRight, pairCount, Imm(1))
	forEachOverlapping(m, pairCount, func(index Int) {
		offset := m.Int(index)
		m.Calc(ShiftLeft, offset, Imm(2))
		terms := []Vec{rounding}
		for _, row := range []Int{above, below} {
			pixels := m.Load(Mem{Base: row, Index: offset}, All)
			terms = append(terms, m.Do(And, pixels, evenBytes), m.Do(And, m.Shift(ShiftRight, pixels, 8), evenBytes))
		}
		m.Calc(ShiftRight, offset, Imm(1))
		m.StoreHalves(Mem{Base: dst, Index: offset}, m.Do(And, m.Shift(ShiftRight, m.Fold(IntAdd, terms...), 2), evenBytes))
	})
}

func convertYCbCr(m *Machine) {
	gain, zero, centre, maximum := m.Float("gain"), m.Const(0), m.Const(128), m.Const(255)
	weights := constants(m, 1.402, -0.344136, -0.714136, 1.772) // as in the twin
	forEachOverlapping(m, m.Len("red"), func(index Int) {
		load := func(name string) Vec { return m.Map(ToFloat, m.LoadBytes(Mem{Base: m.Arg(name), Index: index})) }
		luma := m.Do(Mul, load("luma"), gain)
		cb, cr := m.Do(Mul, m.Do(Sub, load("cb"), centre), gain), m.Do(Mul, m.Do(Sub, load("cr"), centre), gain)
		red, green, blue := m.Map(Copy, luma), m.Map(Copy, luma), luma
		m.MulAdd(red, weights[0], cr)
		m.MulAdd(green, weights[1], cb)
		m.MulAdd(green, weights[2], cr)
		m.MulAdd(blue, weights[3], cb)
		offset := m.Int(index)
		m.Calc(ShiftLeft, offset, Imm(2))
		for i, name := range []string{"red", "green", "blue"} {
			level := []Vec{red, green, blue}[i]
			m.Store(Mem{Base: m.Arg(name), Index: offset}, m.Do(Min, m.Do(Max, level, zero), maximum), All)
		}
	})
}
