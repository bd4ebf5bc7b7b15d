package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

var energy = Family{Name: "energy", Kernels: []Kernel{
	{Name: "quantize", Signature: "(dst []byte, x []float32, limit, offset float32) (peak float32)", Body: quantize},
	{Name: "quantizeGroup", Signature: "(lines []float32, step int, squaredNorms, values []float32, quads int, maxNorm float32)", Body: quantizeGroup},
	{
		Name:      "groupEnergy",
		Signature: "(dst []float32, dstRow, views int, lines []byte, step int, atoms []byte, count, size, blocks, quads, ahead int)",
		Body:      groupEnergy, ByteDot: true,
	},
}}

// These repeat the constants of kernel's quantize.go.
const (
	lineSize      = 64
	atomOffset    = 64
	viewLimit     = 127
	maxInt16Quads = 24
)

func quantize(m *Machine) {
	dst, x, n := m.Arg("dst"), m.Arg("x"), m.Len("x")
	peak := largestMagnitude(m, x, n)
	gain := m.Do(Div, m.Float("limit"), m.Do(Max, peak, m.Const(1e-30)))
	offset := m.Map(ToInt, m.Float("offset"))
	m.Each(n, 1, func(s Step) {
		m.StoreBytes(At(dst, 0), m.Do(IntAdd, m.Map(ToInt, m.Do(Mul, s.Load(x), gain)), offset))
		m.Calc(Add, dst, Imm(m.Lanes()))
	})
	m.ReturnLane(0, peak)
}

// quantizeGroup takes a vector of blocks at a time, so that no sum crosses lanes.
func quantizeGroup(m *Machine) {
	column := m.Int(Imm(0))
	forEachQuad := func(body func(quad Int)) {
		quad := offsetArg(m, "values", column)
		m.Repeat(m.Arg("quads"), func() {
			body(quad)
			m.Calc(Add, quad, Imm(4*lineSize))
		})
	}
	m.DoWhile(column, Less, Imm(lineSize), func() {
		magnitude, peak, squares := m.Magnitude(), m.Const(1e-30), m.Zeros(4)
		forEachQuad(func(quad Int) {
			for i, sum := range squares {
				value := m.Load(At(quad, i*lineSize), All)
				m.MulAdd(sum, value, value)
				m.Update(IntMax, peak, m.Do(And, value, magnitude))
			}
		})
		squaredNorm := addVectors(m, squares)
		m.Store(Mem{Base: m.Arg("squaredNorms"), Index: column}, squaredNorm, All)
		norm := m.Map(Sqrt, m.Do(Max, squaredNorm, m.Const(minSquaredNorm)))
		gain := m.Do(Min, m.Do(Div, m.Const(viewLimit), peak), m.Do(Div, m.Float("maxNorm"), norm))

		line, step, lowByte, sum := offsetArg(m, "lines", column), m.Stride("step"), m.Bits(0xff), m.Bits(0)
		squares = m.Zeros(4)
		forEachQuad(func(quad Int) {
			bytes := make([]Vec, 4)
			for i := range bytes {
				integer := m.Map(ToInt, m.Do(Mul, m.Load(At(quad, i*lineSize), All), gain))
				rounded := m.Map(ToFloat, integer)
				m.MulAdd(squares[i], rounded, rounded)
				m.Update(IntAdd, sum, integer)
				if bytes[i] = m.Do(And, integer, lowByte); i > 0 {
					bytes[i] = m.Do(IntAdd, bytes[i-1], m.Shift(ShiftLeft, bytes[i], 8*i))
				}
			}
			m.Store(At(line, 0), bytes[3], All)
			m.Calc(Add, line, step)
		})
		m.Store(At(line, 0), m.Do(IntMul, sum, m.Bits(1<<32-atomOffset)), All)
		one := m.Const(1)
		m.Store(Mem{Base: line, Index: step}, m.Do(Div, one, m.Do(Max, addVectors(m, squares), one)), All)
		m.Calc(Add, column, Imm(m.Size()))
	})
}

func addVectors(m *Machine, four []Vec) Vec {
	return m.Do(Add, m.Do(Add, four[0], four[1]), m.Do(Add, four[2], four[3]))
}

func groupEnergy(m *Machine) {
	sumInInt32 := func() { walkGroup(m, m.NewByteSum, 1) }
	if sum, ok := m.NewInt16ByteSum(); ok {
		// This sum takes half the multiplications, so loads would limit it with one atom at a time.
		m.IfElse(m.Arg("quads"), Greater, Imm(maxInt16Quads), sumInInt32, func() { walkGroup(m, func() ByteSum { return sum }, 2) })
	} else {
		sumInInt32()
	}
}

// walkGroup takes a vector of blocks and tileAtoms atoms at a time. Each view takes a
// register for its energy, and one for its inner product with each of those atoms.
func walkGroup(m *Machine, newSum func() ByteSum, tileAtoms int) {
	column, blocks := m.Int(Imm(0)), m.Arg("blocks")
	biases := m.Arg("step")
	m.Calc(Mul, biases, m.Arg("quads"))
	m.Calc(Add, biases, m.Arg("lines"))
	m.Switch(m.Arg("views"), 1, m.Registers()/4, func(views int) {
		m.DoWhile(blocks, Greater, Imm(0), func() {
			energies, sum := m.Zeros(views), newSum()
			atom, remaining := offsetArg(m, "atoms", column), m.Arg("count")
			for atomCount := tileAtoms; atomCount > 0; atomCount-- {
				m.While(remaining, GreaterEqual, Imm(atomCount), func() {
					addEnergies(m, energies, sum, atom, atomCount, column, biases)
					m.Calc(Sub, remaining, Imm(atomCount))
				})
			}
			store := func(tail Mask) {
				dst, dstRow, step := offsetArg(m, "dst", column), m.Stride("dstRow"), m.Arg("step")
				for v, e := range energies {
					m.Store(At(dst, 0), m.Do(Mul, e, m.Load(Mem{Base: biases, Index: step, Offset: v * lineSize}, All)), tail)
					m.Calc(Add, dst, dstRow)
				}
			}
			m.IfElse(blocks, Less, Imm(m.Lanes()), func() { store(m.Tail(blocks)) }, func() { store(All) })
			m.Calc(Add, column, Imm(m.Size()))
			m.Calc(Add, biases, Imm(m.Size()))
			m.Calc(Sub, blocks, Imm(m.Lanes()))
		})
	})
}

// addEnergies adds each view's squared inner products with one or two atoms, and advances
// atom past them. The energies have yet to be multiplied by the views' scales.
func addEnergies(m *Machine, energies []Vec, sum ByteSum, atom Int, atomCount int, column, biases Int) {
	dots := make([][]Vec, atomCount)
	for a := range dots {
		for v := range energies {
			dots[a] = append(dots[a], sum.Start(m.Load(At(biases, v*lineSize), All)))
		}
	}
	at, size, ahead := m.Int(atom), m.Arg("size"), []Int{m.Arg("ahead"), m.Arg("ahead")}
	m.Calc(Add, ahead[1], size)
	loadLine := func(a int) Vec {
		m.Prefetch(Mem{Base: at, Index: ahead[a]})
		return m.Load([]Mem{{Base: at}, {Base: at, Index: size}}[a], All)
	}
	line, step, atomStep := offsetArg(m, "lines", column), m.Arg("step"), m.Stride("blocks")
	m.Repeat(m.Arg("quads"), func() {
		values := make([]Vec, atomCount)
		for a := range values {
			values[a] = loadLine(a)
		}
		for v := range energies {
			view := m.Load(At(line, v*lineSize), All)
			for a := range values {
				sum.Add(dots[a][v], values[a], view)
			}
		}
		m.Calc(Add, at, atomStep)
		m.Calc(Add, line, step)
	})
	for a := range dots {
		scale := loadLine(a)
		for v, dot := range dots[a] {
			product := m.Do(Mul, m.Map(ToFloat, sum.Finish(dot)), scale)
			m.MulAdd(energies[v], product, product)
		}
		m.Calc(Add, atom, size)
	}
}

// offsetArg returns the address some bytes into a slice parameter.
func offsetArg(m *Machine, name string, bytes Int) Int {
	p := m.Arg(name)
	m.Calc(Add, p, bytes)
	return p
}
