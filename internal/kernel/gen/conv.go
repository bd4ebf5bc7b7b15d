package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

const activationParameters = "low, high float32, kind int)"

var conv = Family{Name: "conv", Kernels: []Kernel{
	{
		Name: "convolvePanel",
		Signature: "(dst, residual []float32, dstStride, pixelCount, panelWidth int, " +
			"src []float32, srcStride int, offsets []int32, panel []float32, " + activationParameters,
		Body: convolvePanel,
	},
	{
		Name: "multiplyInt16Panel",
		Signature: "(dst, residual []float32, dstStride, pixelCount, panelWidth int, " +
			"src []float32, srcStride, pairCount int, panel []float32, " + activationParameters,
		Body: multiplyInt16Panel, ByteDot: true, X86Only: true,
	},
	{
		Name:      "quantizeInt16",
		Signature: "(dst []float32, dstStride int, src []float32, srcStride, depth int, steps, scales []float32)",
		Body:      quantizeInt16, X86Only: true,
	},
	{
		Name:      "convolveChannels",
		Signature: "(dst, src []float32, offsets []int32, panels []float32, " + activationParameters,
		Body:      convolveChannels,
	},
	{
		Name: "convolveChannels3x3",
		Signature: "(dst, top, middle, bottom []float32, pixelStride, srcWidth, dstWidth, stride, pooling int, " +
			"panels []float32, " + activationParameters,
		Body: convolveChannels3x3,
	},
	{Name: "maxPool2x2", Signature: "(dst, top, bottom []float32, pixelStride int)", Body: maxPool2x2},
}}

// The rows of a panel: the biases, the slopes, and then one for each tap.
const (
	biasRow = iota
	slopeRow
	firstTapRow
)

// The kinds of activation.
const (
	identity = iota
	clampLow
	clampBoth
	prelu
)

// activate applies the activation to sums, which holds pixels of vectorCount
// vectors each. The operand order propagates NaN on x86.
func activate(m *Machine, sums []Vec, panel Int, vectorCount int) {
	kind := m.Arg("kind")
	clamp := func(op Op, name string) {
		bound := m.Float(name)
		for _, sum := range sums {
			m.Apply(op, sum, bound, sum)
		}
	}
	m.IfElse(kind, Less, Imm(prelu), func() {
		m.If(kind, NotEqual, Imm(identity), func() { clamp(Max, "low") })
		m.If(kind, Equal, Imm(clampBoth), func() { clamp(Min, "high") })
	}, func() {
		zero := m.Const(0)
		for i, sum := range sums {
			negative := m.Do(Min, zero, sum)
			m.Apply(Max, sum, zero, sum)
			m.MulAdd(sum, negative, m.Load(At(panel, (slopeRow*vectorCount+i%vectorCount)*m.Size()), All))
		}
	})
}

// loadBiases returns the initial sums of pixelCount pixels.
func loadBiases(m *Machine, panel Int, pixelCount, vectorCount int) []Vec {
	sums := make([]Vec, pixelCount*vectorCount)
	for i := range sums {
		if i < vectorCount {
			sums[i] = m.Load(At(panel, (biasRow*vectorCount+i)*m.Size()), All)
		} else {
			sums[i] = m.Map(Copy, sums[i%vectorCount])
		}
	}
	return sums
}

// maxTilePixels is the most pixels whose sums forEachTile keeps in registers.
const maxTilePixels = 6

func convolvePanel(m *Machine) { forEachTile(m, accumulateTile) }

// forEachTile stores the sums that accumulate returns for each tile of pixels.
// Package kernel's table of levels repeats maxVectors.
func forEachTile(m *Machine, accumulate func(m *Machine, pixels []Int, vectorCount int) []Vec) {
	maxVectors := m.Registers() / 8
	src, dstOffset, remaining := m.Arg("src"), m.Int(Imm(0)), m.Arg("pixelCount")
	m.Switch(m.Arg("panelWidth"), m.Lanes(), maxVectors, func(vectorCount int) {
		m.DoWhile(remaining, Greater, Imm(0), func() {
			// A tile of 1 or 2 pixels is latency-bound, so 7 and 8 are split as 4+3 and 4+4.
			tilePixels := m.Int(remaining)
			m.If(remaining, Greater, Imm(maxTilePixels), func() {
				m.If(remaining, LessEqual, Imm(maxTilePixels+2), func() { m.Move(tilePixels, Imm(4)) })
			})
			m.Switch(tilePixels, 1, maxTilePixels, func(pixelCount int) {
				pixels, srcStride := make([]Int, pixelCount), m.Stride("srcStride")
				for i := range pixels {
					pixels[i] = m.Int(src)
					m.Calc(Add, src, srcStride)
				}
				storeTile(m, accumulate(m, pixels, vectorCount), dstOffset, vectorCount)
				m.Calc(Sub, remaining, Imm(pixelCount))
			})
		})
	})
}

func accumulateTile(m *Machine, pixels []Int, vectorCount int) []Vec {
	weights, rowSize := m.Arg("panel"), vectorCount*m.Size()
	sums := loadBiases(m, weights, len(pixels), vectorCount)
	forEachTap(m, func(offset Int) {
		row := make([]Vec, vectorCount)
		for j := range row {
			row[j] = m.Load(At(weights, firstTapRow*rowSize+j*m.Size()), All)
		}
		for i, pixel := range pixels {
			factor := m.Factor(Mem{Base: pixel, Index: offset})
			for j, v := range row {
				m.MulAddFactor(sums[i*vectorCount+j], v, factor)
			}
		}
		m.Calc(Add, weights, Imm(rowSize))
	})
	return sums
}

// forEachTap runs body on each element of the offsets parameter.
func forEachTap(m *Machine, body func(offset Int)) {
	tap, end := m.Arg("offsets"), m.Len("offsets")
	m.Calc(ShiftLeft, end, Imm(2))
	m.Calc(Add, end, tap)
	m.DoWhile(tap, Less, end, func() {
		body(m.LoadInt32(At(tap, 0)))
		m.Calc(Add, tap, Imm(4))
	})
}

// storeTile adds the residual, activates and stores sums, and advances dstOffset past them.
func storeTile(m *Machine, sums []Vec, dstOffset Int, vectorCount int) {
	dstStride := m.Stride("dstStride")
	forEachSum := func(array, offset Int, visit func(sum Vec, address Mem)) {
		for i, sum := range sums {
			visit(sum, Mem{Base: array, Index: offset, Offset: i % vectorCount * m.Size()})
			if (i+1)%vectorCount == 0 {
				m.Calc(Add, offset, dstStride)
			}
		}
	}
	m.If(m.Len("residual"), Greater, Imm(0), func() {
		forEachSum(m.Arg("residual"), m.Int(dstOffset), func(sum Vec, address Mem) { m.Update(Add, sum, m.Load(address, All)) })
	})
	activate(m, sums, m.Arg("panel"), vectorCount)
	forEachSum(m.Arg("dst"), dstOffset, func(sum Vec, address Mem) { m.Store(address, sum, All) })
}

func maxPool2x2(m *Machine) {
	dst, top, bottom, remaining := m.Arg("dst"), m.Arg("top"), m.Arg("bottom"), m.Len("dst")
	pixelSize := m.Stride("pixelStride")
	m.DoWhile(remaining, Greater, Imm(0), func() {
		end := m.Int(dst)
		m.Calc(Add, end, pixelSize)
		m.DoWhile(dst, Less, end, func() {
			maxOfPair := func(row Int) Vec {
				return m.Do(Max, m.Load(At(row, 0), All), m.Load(Mem{Base: row, Index: pixelSize}, All))
			}
			m.Store(At(dst, 0), m.Do(Max, maxOfPair(top), maxOfPair(bottom)), All)
			for _, pointer := range []Int{dst, top, bottom} {
				m.Calc(Add, pointer, Imm(m.Size()))
			}
			m.Calc(Sub, remaining, Imm(m.Lanes()))
		})
		m.Calc(Add, top, pixelSize)
		m.Calc(Add, bottom, pixelSize)
	})
}
