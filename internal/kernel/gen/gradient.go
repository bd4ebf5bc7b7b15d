package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

// These are kernel.Directions and kernel.TallySide.
const directions, tallySide = 8, 4

func orient(m *Machine) {
	votes, stride, size, turn := m.Arg("votes"), m.Stride("stride"), m.Arg("size"), m.Arg("turn")
	magnitude, zero, one, full := m.Magnitude(), m.Const(0), m.Const(1), m.Const(directions)
	m.Each(m.Len("size"), 1, func(s Step) {
		row, weight, position := m.Int(votes), s.Load(size), m.Do(Mul, s.Load(turn), full)
		for d := range directions {
			away := m.Do(And, position, magnitude)
			if d == 0 { // the only one that is near both ends of the turn
				m.Update(Min, away, m.Do(Sub, full, away))
			}
			s.Store(row, m.Do(Mul, weight, m.Do(Max, zero, m.Do(Sub, one, away))))
			m.Update(Sub, position, one)
			m.Calc(Add, row, stride)
		}
	})
}

func tally(m *Machine) {
	votes, stride, grey, greyRow := m.Arg("votes"), m.Stride("stride"), m.Arg("grey"), m.Stride("greyRow")
	zero := m.Const(0)
	m.Each(m.Arg("cols"), 1, func(s Step) {
		sums, above := m.Zeros(directions), m.Int(grey)
		m.Repeat(m.Int(Imm(tallySide)), func() {
			x, y := sobel(m, s, above, greyRow)
			left, up := m.Do(Sub, zero, x), m.Do(Sub, zero, y)
			add := func(d int, v Vec) {
				m.Update(Max, v, zero)
				m.Update(Add, sums[d], v)
			}
			for d, pair := range [][2]Vec{{x, y}, {left, y}, {x, up}, {left, up}} {
				add(4+d, m.Do(Min, pair[0], pair[1]))
			}
			down := m.Do(Max, y, up)
			add(0, m.Do(Sub, x, down))
			add(1, m.Do(Sub, left, down))
			across := m.Do(Max, x, left)
			add(2, m.Do(Sub, y, across))
			add(3, m.Do(Sub, up, across))
			m.Calc(Add, above, greyRow)
		})
		row := m.Int(votes)
		for _, sum := range sums {
			for distance := 1; distance < tallySide; distance *= 2 {
				m.Update(Add, sum, m.Swap(sum, distance))
			}
			s.Store(row, sum)
			m.Calc(Add, row, stride)
		}
	})
}

// sobel returns the gradients of the row under the one above, a pixel to the right.
func sobel(m *Machine, s Step, above, stride Int) (x, y Vec) {
	row := m.Int(above)
	m.Calc(Add, row, stride)
	below := m.Int(row)
	m.Calc(Add, below, stride)
	pixel := func(line Int, column int) Vec {
		at := s.At(line)
		at.Offset += 4 * column
		return m.Load(at, s.Tail)
	}
	falling, rising := m.Do(Sub, pixel(below, 2), pixel(above, 0)), m.Do(Sub, pixel(above, 2), pixel(below, 0))
	x, y = m.Do(Add, falling, rising), m.Do(Sub, falling, rising)
	addTwice := func(sum, v Vec) { m.Update(Add, sum, m.Do(Add, v, v)) }
	addTwice(x, m.Do(Sub, pixel(row, 2), pixel(row, 0)))
	addTwice(y, m.Do(Sub, pixel(below, 1), pixel(above, 1)))
	return x, y
}
