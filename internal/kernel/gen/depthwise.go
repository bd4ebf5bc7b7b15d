package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

func convolveChannels(m *Machine) {
	dst, src, weights, remaining := m.Arg("dst"), m.Arg("src"), m.Arg("panels"), m.Len("dst")
	m.DoWhile(remaining, Greater, Imm(0), func() {
		panel := m.Int(weights)
		sums := loadBiases(m, panel, 1, 1)
		m.Calc(Add, weights, Imm(firstTapRow*m.Size()))
		forEachTap(m, func(offset Int) {
			m.MulAdd(sums[0], m.Load(At(weights, 0), All), m.Load(Mem{Base: src, Index: offset}, All))
			m.Calc(Add, weights, Imm(m.Size()))
		})
		activate(m, sums, panel, 1)
		m.Store(At(dst, 0), sums[0], All)
		m.Calc(Add, dst, Imm(m.Size()))
		m.Calc(Add, src, Imm(m.Size()))
		m.Calc(Sub, remaining, Imm(m.Lanes()))
	})
}

// The ways in which convolveChannels3x3 stores its pixels, as in package kernel.
const (
	noPooling = iota
	poolFirstRow
	poolSecondRow
)

// convolveChannels3x3 takes up to 8 pixels at a time through all their channels,
// so that it loads each vector of a source row once.
func convolveChannels3x3(m *Machine) {
	const maxPixels = 8
	dst, remaining, pixelSize := m.Arg("dst"), m.Arg("dstWidth"), m.Stride("pixelStride")
	// The source column at the centre of the tile's first window, and the count from there to the row's end.
	column, columnsRight := m.Int(Imm(0)), m.Arg("srcWidth")
	m.Switch(m.Arg("stride"), 1, 2, func(stride int) {
		m.DoWhile(remaining, Greater, Imm(0), func() {
			m.Switch(remaining, 1, maxPixels, func(pixelCount int) {
				depthwiseTile{m, pixelCount, stride, column, columnsRight, pixelSize}.run(dst)
			})
			tileSize := m.Int(pixelSize)
			m.Calc(Mul, tileSize, Imm(maxPixels))
			m.If(m.Arg("pooling"), NotEqual, Imm(noPooling), func() { m.Calc(ShiftRight, tileSize, Imm(1)) })
			m.Calc(Add, dst, tileSize)
			m.Calc(Add, column, Imm(maxPixels*stride))
			m.Calc(Sub, columnsRight, Imm(maxPixels*stride))
			m.Calc(Sub, remaining, Imm(maxPixels))
		})
	})
}

// A depthwiseTile is adjacent output pixels of a 3x3 depthwise convolution.
type depthwiseTile struct {
	*Machine
	pixelCount, stride              int
	column, columnsRight, pixelSize Int
}

func (t depthwiseTile) run(dst Int) {
	offsets := [4]Int{1: t.pixelSize} // of 0 to 3 pixels
	for i := 2; i < len(offsets); i++ {
		offsets[i] = t.Int(offsets[i-1])
		t.Calc(Add, offsets[i], t.pixelSize)
	}
	srcOffset := t.Int(t.column)
	t.Calc(Sub, srcOffset, Imm(1))
	t.Calc(Mul, srcOffset, t.pixelSize)
	panel, channelOffset := t.Arg("panels"), t.Int(Imm(0))
	t.DoWhile(channelOffset, Less, t.pixelSize, func() {
		sums := loadBiases(t.Machine, panel, t.pixelCount, 1)
		for y, name := range []string{"top", "middle", "bottom"} {
			src := t.Arg(name)
			t.Calc(Add, src, srcOffset)
			t.accumulateRow(sums, src, At(panel, (firstTapRow+3*y)*t.Size()), offsets)
		}
		activate(t.Machine, sums, panel, 1)
		pixel := t.Int(dst)
		t.Calc(Add, pixel, channelOffset)
		t.storeSums(sums, pixel, offsets)
		t.Calc(Add, panel, Imm((firstTapRow+9)*t.Size()))
		t.Calc(Add, srcOffset, Imm(t.Size()))
		t.Calc(Add, channelOffset, Imm(t.Size()))
	})
}

// storeSums writes sums from pixel on, or with pooling the maximum of each two.
func (t depthwiseTile) storeSums(sums []Vec, pixel Int, offsets [4]Int) {
	store := func(sums []Vec) {
		for i, sum := range sums {
			if t.Store(Mem{Base: pixel, Index: offsets[i%3]}, sum, All); i%3 == 2 {
				t.Calc(Add, pixel, offsets[3])
			}
		}
	}
	if t.stride > 1 || len(sums)%2 != 0 {
		store(sums)
		return
	}
	pooling := t.Arg("pooling")
	t.IfElse(pooling, Equal, Imm(noPooling), func() { store(sums) }, func() {
		maxima := make([]Vec, len(sums)/2)
		for i := range maxima {
			maxima[i] = t.Do(Max, sums[2*i], sums[2*i+1])
		}
		t.If(pooling, Equal, Imm(poolSecondRow), func() {
			for i, maximum := range maxima {
				t.Update(Max, maximum, t.Load(Mem{Base: pixel, Index: offsets[i]}, All))
			}
		})
		store(maxima)
	})
}

// accumulateRow adds one source row's three taps to sums. It skips the first and
// the last column where they are padding.
func (t depthwiseTile) accumulateRow(sums []Vec, src Int, taps Mem, offsets [4]Int) {
	var weights [3]Vec
	for x := range weights {
		weights[x] = t.Load(At(taps.Base, taps.Offset+x*t.Size()), All)
	}
	last := (t.pixelCount-1)*t.stride + 2
	for x := range last + 1 {
		accumulate := func() {
			v := t.Load(Mem{Base: src, Index: offsets[x%3]}, All)
			for i, sum := range sums {
				if tap := x - i*t.stride; tap >= 0 && tap < len(weights) {
					t.MulAdd(sum, v, weights[tap])
				}
			}
		}
		switch x {
		case 0:
			t.If(t.column, Greater, Imm(0), accumulate)
		case last:
			t.If(t.columnsRight, GreaterEqual, Imm(last), accumulate)
			return
		default:
			accumulate()
		}
		if x%3 == 2 {
			t.Calc(Add, src, offsets[3])
		}
	}
}
