package simd

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// avx512 keeps a mask in a K register.
type avx512 struct {
	x86
	vnni bool
}

func (x *avx512) Registers() int { return 32 }

func (x *avx512) newMask(fill func(dst reg.Register)) Mask {
	dst := x.c.K()
	fill(dst)
	return Mask(x.add(dst))
}

func (x *avx512) Tail(n Int) Mask {
	bits := x.r(inRegister(x, Imm(-1)))
	x.c.BZHIQ(x.r(n), bits, bits)
	return x.newMask(func(dst reg.Register) { x.c.KMOVW(bits.As32(), dst) })
}

func (x *avx512) LoadTo(dst Vec, from Mem, tail Mask) {
	if tail == All {
		x.c.VMOVUPS(x.mem(from), x.v(dst))
	} else {
		x.c.VMOVUPS_Z(x.mem(from), x.k(tail), x.v(dst))
	}
}

func (x *avx512) Store(to Mem, v Vec, tail Mask) {
	if tail == All {
		x.c.VMOVUPS(x.v(v), x.mem(to))
	} else {
		x.c.VMOVUPS(x.v(v), x.k(tail), x.mem(to))
	}
}

func (x *avx512) StoreHalves(to Mem, v Vec) { x.c.VPMOVWB(x.v(v), x.mem(to)) }
func (x *avx512) StoreBytes(to Mem, v Vec)  { x.c.VPMOVDB(x.v(v), x.mem(to)) }

func (x *avx512) ByteDot() func(acc, u, s Vec) {
	if !x.vnni {
		return x.x86.ByteDot()
	}
	return func(acc, u, s Vec) { x.c.VPDPBUSD(x.v(s), x.v(u), x.v(acc)) }
}

func (x *avx512) Compare(a Vec, c Cond, b Vec) Mask {
	return x.newMask(func(dst reg.Register) { x.c.VCMPPS(predicates[c], x.v(b), x.v(a), dst) })
}

func (x *avx512) IntGreater(a, b Vec) Mask {
	return x.newMask(func(dst reg.Register) { x.c.VPCMPGTD(x.v(b), x.v(a), dst) })
}

func (x *avx512) SelectTo(dst Vec, m Mask, yes, no Vec) {
	x.c.VBLENDMPS(x.v(yes), x.v(no), x.k(m), x.v(dst))
}

func (x *avx512) Swap(v Vec, distance int) Vec {
	if distance < 4 {
		return x.swapNear(v, distance)
	}
	return x.newVec(func(dst reg.VecVirtual) { x.c.VSHUFF32X4(swapOrders[distance/4], x.v(v), x.v(v), dst) })
}

func (x *avx512) Transpose(rows []Vec) []Vec {
	return x.transpose(rows, func(odd int, a, b, dst reg.VecVirtual) {
		x.c.VSHUFF32X4([]operand.U8{0b10_00_10_00, 0b11_01_11_01}[odd], b, a, dst)
	})
}
