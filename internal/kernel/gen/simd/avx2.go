package simd

import (
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// avx2 keeps a mask in a vector register, as lanes of all ones.
type avx2 struct{ x86 }

func (x *avx2) Registers() int { return 16 }

func (x *avx2) Tail(n Int) Mask { return x.IntGreater(x.Spread(n), x.Iota()) }

func (x *avx2) LoadTo(dst Vec, from Mem, tail Mask) {
	if tail == All {
		x.c.VMOVUPS(x.mem(from), x.v(dst))
	} else {
		x.c.VMASKMOVPS(x.mem(from), x.k(tail), x.v(dst))
	}
}

func (x *avx2) Store(to Mem, v Vec, tail Mask) {
	if tail == All {
		x.c.VMOVUPS(x.v(v), x.mem(to))
	} else {
		x.c.VMASKMOVPS(x.v(v), x.k(tail), x.mem(to))
	}
}

func (x *avx2) StoreHalves(to Mem, v Vec) {
	narrow := x.c.XMM()
	x.c.VEXTRACTI128(operand.U8(1), x.v(v), narrow)
	x.c.VPACKUSWB(narrow, x.v(v).AsX(), narrow)
	x.c.VMOVUPS(narrow, x.mem(to))
}

func (x *avx2) StoreBytes(to Mem, v Vec) {
	narrow := x.c.XMM()
	x.c.VEXTRACTI128(operand.U8(1), x.v(v), narrow)
	x.c.VPACKSSDW(narrow, x.v(v).AsX(), narrow)
	x.c.VPACKSSWB(narrow, narrow, narrow)
	x.c.VMOVQ(narrow, x.mem(to))
}

func (x *avx2) Compare(a Vec, c Cond, b Vec) Mask {
	return Mask(x.newVec(func(dst reg.VecVirtual) { x.c.VCMPPS(predicates[c], x.v(b), x.v(a), dst) }))
}

func (x *avx2) IntGreater(a, b Vec) Mask {
	return Mask(x.newVec(func(dst reg.VecVirtual) { x.c.VPCMPGTD(x.v(b), x.v(a), dst) }))
}

func (x *avx2) SelectTo(dst Vec, m Mask, yes, no Vec) {
	x.c.VBLENDVPS(x.k(m), x.v(yes), x.v(no), x.v(dst))
}

func (x *avx2) Swap(v Vec, distance int) Vec {
	if distance < 4 {
		return x.swapNear(v, distance)
	}
	return x.newVec(func(dst reg.VecVirtual) { x.c.VPERM2F128(operand.U8(1), x.v(v), x.v(v), dst) })
}

func (x *avx2) Transpose(rows []Vec) []Vec {
	return x.transpose(rows, func(odd int, a, b, dst reg.VecVirtual) {
		x.c.VPERM2F128([]operand.U8{0x20, 0x31}[odd], b, a, dst)
	})
}
