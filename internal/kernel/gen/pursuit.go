package main

import (
	. "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas
)

var pursuit = Family{Name: "pursuit", Kernels: []Kernel{
	{Name: "deduct", Signature: "(dst, src, m []float32, stride int, rows []int32, weights []float32)", Body: deduct},
	{Name: "pursue", Signature: "(correlations, distances, src, basis []float32, stride int, weights []float32, scale, step, floor float32) int", Body: pursue},
	{Name: "peaks", Signature: "(at []int32, x, bounds []float32)", Body: peaks},
	{Name: "argMaxExcess", Signature: "(x, bounds []float32) int", Body: argMaxExcess},
	{Name: "lowerSquare", Signature: "(dst, l []float32, stride, k int, x []float32) float32", Body: lowerSquare},
	{Name: "rotate", Signature: "(dst, x, y []float32, cos, sin float32)", Body: rotate},
}}

// run is kernel.Run.
const run = 64

// strips walks src in strips that fill half of the registers, and then in single
// runs, from its end if backwards is 1. It gives body each strip's offset in bytes.
func strips(m *Machine, backwards Int, body func(vectors int, offset Int)) {
	left, done := m.Len("src"), m.Int(Imm(0))
	m.Calc(ShiftLeft, left, Imm(2))
	walk := func(vectors int) {
		size := Imm(vectors * m.Size())
		m.While(left, GreaterEqual, size, func() {
			m.Calc(Sub, left, size)
			offset := m.Int(done)
			m.If(backwards, Equal, Imm(1), func() { m.Move(offset, left) })
			body(vectors, offset)
			m.Calc(Add, done, size)
		})
	}
	walk(m.Registers() / 2)
	if vectors := run / m.Lanes(); vectors < m.Registers()/2 {
		walk(vectors)
	}
}

// prefetcher returns a function that asks for the next run of src, which may lie
// in a far cache. A processor drops such requests if too many come at once.
func prefetcher(m *Machine, backwards Int) func() {
	const size = 4 * run
	next, left, step := m.Arg("src"), m.Len("src"), m.Int(Imm(size))
	m.Calc(ShiftLeft, left, Imm(2))
	m.If(backwards, Equal, Imm(1), func() {
		m.Move(step, Imm(-size))
		m.Calc(Add, next, left)
		m.Calc(Add, next, step)
	})
	return func() {
		m.If(left, Greater, Imm(0), func() {
			for i := 0; i < size; i += cacheLine {
				m.Prefetch(At(next, i))
			}
			m.Calc(Add, next, step)
			m.Calc(Sub, left, Imm(size))
		})
	}
}

// sliceAt returns the address so many bytes into a slice parameter.
func sliceAt(m *Machine, name string, offset Int) Int {
	p := m.Arg(name)
	m.Calc(Add, p, offset)
	return p
}

// deductRows returns a strip of src less each of the weights times the next row.
// src comes in last, which gives it time to arrive.
func deductRows(m *Machine, vectors int, offset Int, nextRow func() Int) []Vec {
	strip := m.Zeros(vectors)
	weights, count := m.Arg("weights"), m.Len("weights")
	m.While(count, Greater, Imm(0), func() {
		row, weight := nextRow(), m.Broadcast(At(weights, 0))
		for i, sum := range strip {
			m.MulSub(sum, weight, m.Load(At(row, i*m.Size()), All))
		}
		m.Calc(Add, weights, Imm(4))
		m.Calc(Sub, count, Imm(1))
	})
	src := sliceAt(m, "src", offset)
	for i, sum := range strip {
		m.Update(Add, sum, m.Load(At(src, i*m.Size()), All))
	}
	return strip
}

func deduct(m *Machine) {
	stride := m.Stride("stride")
	strips(m, m.Int(Imm(0)), func(vectors int, offset Int) {
		top, rows := sliceAt(m, "m", offset), m.Arg("rows")
		strip := deductRows(m, vectors, offset, func() Int {
			row := m.LoadInt32(At(rows, 0))
			m.Calc(Add, rows, Imm(4))
			m.Calc(Mul, row, stride)
			m.Calc(Add, row, top)
			return row
		})
		dst := sliceAt(m, "dst", offset)
		for i, v := range strip {
			m.Store(At(dst, i*m.Size()), v, All)
		}
	})
}

// pursue turns round at each step, and so starts on the part of the basis that
// the last step left in the nearest cache. It finds the run with the largest
// gain, and then searches only that run.
func pursue(m *Machine) {
	stride, runSearch, odd := m.Stride("stride"), newSearch(m), m.Len("weights")
	m.Calc(And, odd, Imm(1))
	prefetch := prefetcher(m, odd)
	for range 3 {
		prefetch()
	}
	strips(m, odd, func(vectors int, offset Int) {
		for range vectors * m.Lanes() / run {
			prefetch()
		}
		next := sliceAt(m, "basis", offset)
		strip := deductRows(m, vectors, offset, func() Int {
			row := m.Int(next)
			m.Calc(Add, next, stride)
			return row
		})
		scale := m.Float("scale")
		for i, v := range strip {
			m.Update(Mul, v, scale)
			m.Store(At(next, i*m.Size()), v, All)
		}
		step := m.Float("step")
		// deductStep takes step times the new row from correlations, or its squares from distances.
		deductStep := func(address Mem, isDistance bool) Vec {
			v, q, factor := m.Load(address, All), strip[address.Offset/m.Size()], step
			if isDistance {
				factor = q
			}
			m.MulSub(v, factor, q)
			m.Store(address, v, All)
			return v
		}
		withGains(m, offset, deductStep, func(computeGain func(at int) Vec) {
			for start := 0; start < vectors*m.Size(); start += 4 * run {
				maximum := computeGain(start)
				for at := start + m.Size(); at < start+4*run; at += m.Size() {
					m.Update(IntMax, maximum, computeGain(at))
				}
				runOffset := m.Int(offset)
				m.Calc(Add, runOffset, Imm(start))
				runSearch.seeAs(maximum, m.Spread(runOffset))
			}
		})
	})
	offset, search := runSearch.result(), newSearch(m)
	load := func(address Mem, _ bool) Vec { return m.Load(address, All) }
	withGains(m, offset, load, func(computeGain func(at int) Vec) {
		for at := 0; at < 4*run; at += m.Size() {
			search.see(computeGain(at))
		}
	})
	m.Calc(ShiftRight, offset, Imm(2))
	m.Calc(Add, offset, search.result())
	m.Return(0, offset)
}

// withGains generates body for each rule of pursue. computeGain returns what the
// rule maximises, at so many bytes past offset. get reads the correlations and distances.
func withGains(m *Machine, offset Int, get func(address Mem, isDistance bool) Vec, body func(computeGain func(at int) Vec)) {
	correlations := sliceAt(m, "correlations", offset)
	m.IfElse(m.Len("distances"), Equal, Imm(0), func() {
		magnitude := m.Magnitude()
		body(func(at int) Vec { return m.Do(And, get(At(correlations, at), false), magnitude) })
	}, func() {
		distances, floor, zero := sliceAt(m, "distances", offset), m.Float("floor"), m.Const(0)
		body(func(at int) Vec {
			c, distance := get(At(correlations, at), false), get(At(distances, at), true)
			gain := m.Do(Div, m.Do(Mul, c, c), distance)
			m.SelectTo(gain, m.Compare(distance, Greater, floor), gain, zero)
			return gain
		})
	})
}

// peaks searches one vector's worth of the run at a time.
func peaks(m *Machine) {
	at, x, bounds, end := m.Arg("at"), m.Arg("x"), m.Arg("bounds"), m.Len("x")
	m.Calc(ShiftLeft, end, Imm(2))
	magnitude, lanes, runs := m.Magnitude(), m.Bits(uint32(m.Lanes())), m.Bits(run)
	first, firstIndex := m.Int(Imm(0)), m.Iota()
	m.DoWhile(first, Less, Imm(4*run), func() {
		offset, index, places := m.Int(first), m.Map(Copy, firstIndex), m.Map(Copy, firstIndex)
		excess := func() Vec {
			return m.Do(Sub, m.Do(And, m.Load(Mem{Base: x, Index: offset}, All), magnitude), m.Load(Mem{Base: bounds, Index: offset}, All))
		}
		peak := excess()
		m.DoWhile(offset, Less, end, func() {
			v := excess()
			m.SelectTo(places, m.Compare(v, Greater, peak), index, places)
			m.Update(Max, peak, v)
			m.Update(IntAdd, index, runs)
			m.Calc(Add, offset, Imm(4*run))
		})
		m.Store(Mem{Base: at, Index: first}, places, All)
		m.Update(IntAdd, firstIndex, lanes)
		m.Calc(Add, first, Imm(m.Size()))
	})
}

func argMaxExcess(m *Machine) {
	x, bounds, search, zero := m.Arg("x"), m.Arg("bounds"), newSearch(m), m.Const(0)
	m.Each(m.Len("x"), 1, func(s Step) {
		search.see(m.Do(Max, m.Do(Sub, m.Do(And, s.Load(x), search.magnitude), s.Load(bounds)), zero))
	})
	m.Return(0, search.result())
}

// lowerSquare takes a few rows at a time, and uses them twice while they are in
// the nearest cache.
func lowerSquare(m *Machine) {
	const group = 8
	dst, x, stride, k := m.Arg("dst"), m.Arg("x"), m.Stride("stride"), m.Arg("k")
	top, width, squares := m.Arg("l"), m.Int(Imm(0)), m.Const(0)
	m.Calc(ShiftLeft, k, Imm(2))
	// columns walks the group's rows a vector at a time, up to the diagonal.
	columns := func(body func(offset Int, nextRow func() Vec)) {
		offset := m.Int(Imm(0))
		m.DoWhile(offset, Less, width, func() {
			p := m.Int(top)
			m.Calc(Add, p, offset)
			body(offset, func() Vec {
				defer m.Calc(Add, p, stride)
				return m.Load(At(p, 0), All)
			})
			m.Calc(Add, offset, Imm(m.Size()))
		})
	}
	m.While(width, Less, k, func() {
		m.Calc(Add, width, Imm(4*group))
		dots := m.Zeros(group)
		columns(func(offset Int, nextRow func() Vec) {
			v := m.Load(Mem{Base: x, Index: offset}, All)
			for _, dot := range dots {
				m.MulAdd(dot, v, nextRow())
			}
		})
		for i := range dots {
			dots[i] = m.Reduce(Add, dots[i])
			m.MulAdd(squares, dots[i], dots[i])
		}
		columns(func(offset Int, nextRow func() Vec) {
			sum := m.Load(Mem{Base: dst, Index: offset}, All)
			for _, dot := range dots {
				m.MulAdd(sum, dot, nextRow())
			}
			m.Store(Mem{Base: dst, Index: offset}, sum, All)
		})
		leap := m.Int(stride)
		m.Calc(Mul, leap, Imm(group))
		m.Calc(Add, top, leap)
	})
	m.ReturnLane(0, squares)
}

func rotate(m *Machine) {
	dst, x, y, cos, sin := m.Arg("dst"), m.Arg("x"), m.Arg("y"), m.Float("cos"), m.Float("sin")
	m.Each(m.Len("dst"), 1, func(s Step) {
		a, b := s.Load(x), s.Load(y)
		newX, newY := m.Do(Mul, cos, a), m.Do(Mul, cos, b)
		m.MulAdd(newX, sin, b)
		m.MulSub(newY, sin, a)
		s.Store(x, newX)
		s.Store(dst, newY)
	})
}
