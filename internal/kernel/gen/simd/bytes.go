package simd

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// ByteSum computes, in each lane, a bias plus a series of the inner products of ByteDot.
type ByteSum struct {
	Start  func(bias Vec) (acc Vec)
	Add    func(acc, u, s Vec)
	Finish func(acc Vec) (sum Vec)
}

// NewByteSum returns the sum in 32 bits. It must be called outside any loop.
func (m *Machine) NewByteSum() ByteSum {
	return ByteSum{func(bias Vec) Vec { return bias }, m.ByteDot(), func(acc Vec) Vec { return acc }}
}

// NewInt16ByteSum returns a sum for results that fit in an int16. Its partial sums may
// overflow, since they are exact modulo 2^16. ok is false if it would be no faster than NewByteSum's.
func (m *Machine) NewInt16ByteSum() (sum ByteSum, ok bool) {
	var x *x86
	switch set := m.Instructions.(type) {
	case *avx2:
		x = &set.x86
	case *avx512:
		if set.vnni {
			return sum, false
		}
		x = &set.x86
	default:
		return sum, false
	}
	return ByteSum{
		Start: func(bias Vec) Vec { return m.Shift(ShiftLeft, bias, 16) },
		Add: func(acc, u, s Vec) {
			pairs := x.vector()
			x.c.VPMADDUBSW(x.v(s), x.v(u), pairs)
			x.c.VPADDW(pairs, x.v(acc), x.v(acc))
		},
		Finish: func(acc Vec) Vec {
			high := m.Do(IntAdd, acc, m.Shift(ShiftLeft, acc, 16))
			return x.newVec(func(dst reg.VecVirtual) { x.c.VPSRAD(operand.U8(16), x.v(high), dst) })
		},
	}, true
}
