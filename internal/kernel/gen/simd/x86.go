package simd

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// x86 is what AVX2 and AVX-512 have in common. avo allocates its registers.
type x86 struct {
	c         *build.Context
	lanes     int
	registers []reg.Register // behind each Int, Vec and Mask, which count from 1
}

func (x *x86) Lanes() int { return x.lanes }

func (x *x86) add(r reg.Register) int {
	x.registers = append(x.registers, r)
	return len(x.registers)
}

func (x *x86) vector() reg.VecVirtual {
	if x.lanes == 16 {
		return x.c.ZMM()
	}
	return x.c.YMM()
}

func (x *x86) NewInt() Int { return Int(x.add(x.c.GP64())) }
func (x *x86) NewVec() Vec { return Vec(x.add(x.vector())) }

func (x *x86) r(v Int) reg.GPVirtual  { return x.registers[v-1].(reg.GPVirtual) }
func (x *x86) v(v Vec) reg.VecVirtual { return x.registers[v-1].(reg.VecVirtual) }
func (x *x86) k(m Mask) reg.Register  { return x.registers[m-1] }

// newInt and newVec return a new register, once fill has set it.
func (x *x86) newInt(fill func(dst reg.GPVirtual)) Int {
	dst := x.NewInt()
	fill(x.r(dst))
	return dst
}

func (x *x86) newVec(fill func(dst reg.VecVirtual)) Vec {
	dst := x.NewVec()
	fill(x.v(dst))
	return dst
}

func (x *x86) mem(m Mem) operand.Mem {
	address := operand.Mem{Base: x.r(m.Base), Disp: m.Offset}
	if m.Index != 0 {
		return address.Idx(x.r(m.Index), 1)
	}
	return address
}

func (x *x86) operand(o Operand) operand.Op {
	if v, ok := o.(Imm); ok {
		return operand.I32(v)
	}
	return x.r(o.(Int))
}

func (x *x86) Arg(name string) Int {
	return x.newInt(func(dst reg.GPVirtual) { x.c.Load(word(x.c.Param(name)), dst) })
}

func (x *x86) Len(name string) Int {
	return x.newInt(func(dst reg.GPVirtual) { x.c.Load(x.c.Param(name).Len(), dst) })
}

func (x *x86) Float(name string) Vec {
	return x.newVec(func(dst reg.VecVirtual) { x.c.VBROADCASTSS(address(x.c.Param(name)), dst) })
}

func (x *x86) Return(i int, v Int)     { x.c.Store(x.r(v), x.c.ReturnIndex(i)) }
func (x *x86) ReturnLane(i int, v Vec) { x.c.VMOVSS(x.v(v).AsX(), address(x.c.ReturnIndex(i))) }

func (x *x86) Move(dst Int, src Operand) { x.c.MOVQ(x.operand(src), x.r(dst)) }

func (x *x86) Calc(op Op, dst Int, src Operand) {
	switch op {
	case Add:
		x.c.ADDQ(x.operand(src), x.r(dst))
	case Sub:
		x.c.SUBQ(x.operand(src), x.r(dst))
	case And:
		x.c.ANDQ(x.operand(src), x.r(dst))
	case ShiftLeft:
		x.c.SHLQ(operand.U8(src.(Imm)), x.r(dst))
	case ShiftRight:
		x.c.SHRQ(operand.U8(src.(Imm)), x.r(dst))
	case Mul:
		x.c.IMULQ(x.r(inRegister(x, src)), x.r(dst))
	case Min:
		other := x.r(inRegister(x, src))
		x.c.CMPQ(x.r(dst), other)
		x.c.CMOVQGT(other, x.r(dst))
	default:
		panic(fmt.Sprint("simd: no integer operation ", op))
	}
}

func (x *x86) LoadInt32(from Mem) Int {
	return x.newInt(func(dst reg.GPVirtual) { x.c.MOVLQSX(x.mem(from), dst) })
}

func (x *x86) CopyTwoBytes(to, from Mem) {
	bytes := x.c.GP32()
	x.c.MOVWLZX(x.mem(from), bytes)
	x.c.MOVW(bytes.As16(), x.mem(to))
}

func (x *x86) Place(l Label) { x.c.Label(string(l)) }
func (x *x86) Jump(l Label)  { x.c.JMP(operand.LabelRef(l)) }

func (x *x86) JumpIf(a Int, c Cond, b Operand, l Label) {
	x.c.CMPQ(x.r(a), x.operand(b))
	[]func(operand.Op){
		Equal: x.c.JEQ, NotEqual: x.c.JNE, Less: x.c.JLT,
		GreaterEqual: x.c.JGE, Greater: x.c.JGT, LessEqual: x.c.JLE,
	}[c](operand.LabelRef(l))
}

func (x *x86) StoreLane(to Mem, v Vec) { x.c.VMOVSS(x.v(v).AsX(), x.mem(to)) }
func (x *x86) Prefetch(from Mem)       { x.c.PREFETCHT0(x.mem(from)) }

func (x *x86) Broadcast(from Mem) Vec {
	return x.newVec(func(dst reg.VecVirtual) { x.c.VBROADCASTSS(x.mem(from), dst) })
}

func (x *x86) LoadBytes(from Mem) Vec {
	return x.newVec(func(dst reg.VecVirtual) { x.c.VPMOVZXBD(x.mem(from), dst) })
}

func (x *x86) Bits(bits uint32) Vec {
	if bits == 0 {
		return x.newVec(func(dst reg.VecVirtual) { x.c.VXORPS(dst, dst, dst) })
	}
	return x.Spread(inRegister(x, Imm(int32(bits))))
}

func (x *x86) Spread(v Int) Vec {
	return x.newVec(func(dst reg.VecVirtual) {
		x.c.VMOVD(x.r(v).As32(), dst.AsX())
		x.c.VPBROADCASTD(dst.AsX(), dst)
	})
}

func (x *x86) Lane(v Vec) Int {
	return x.newInt(func(dst reg.GPVirtual) { x.c.VMOVD(x.v(v).AsX(), dst.As32()) })
}

func (x *x86) Iota() Vec {
	return x.newVec(func(dst reg.VecVirtual) {
		bytes := x.c.GP64()
		x.c.MOVQ(operand.U64(0x0706050403020100), bytes)
		x.c.VMOVQ(bytes, dst.AsX())
		if x.lanes == 16 {
			x.c.MOVQ(operand.U64(0x0f0e0d0c0b0a0908), bytes)
			x.c.VPINSRQ(operand.U8(1), bytes, dst.AsX(), dst.AsX())
		}
		x.c.VPMOVZXBD(dst.AsX(), dst)
	})
}

func (x *x86) Apply(op Op, dst, a, b Vec) {
	[]func(...operand.Op){
		Add: x.c.VADDPS, Sub: x.c.VSUBPS, Mul: x.c.VMULPS, Div: x.c.VDIVPS,
		Min: x.c.VMINPS, Max: x.c.VMAXPS, And: x.c.VANDPS,
		IntAdd: x.c.VPADDD, IntSub: x.c.VPSUBD, IntMul: x.c.VPMULLD, IntMin: x.c.VPMINSD, IntMax: x.c.VPMAXSD,
	}[op](x.v(b), x.v(a), x.v(dst))
}

func (x *x86) Convert(op Unary, dst, v Vec) {
	[]func(...operand.Op){
		Copy: x.c.VMOVAPS, Sqrt: x.c.VSQRTPS, ToFloat: x.c.VCVTDQ2PS, ToInt: x.c.VCVTPS2DQ,
	}[op](x.v(v), x.v(dst))
}

func (x *x86) Shift(op Op, v Vec, bits int) Vec {
	shift := map[Op]func(...operand.Op){ShiftLeft: x.c.VPSLLD, ShiftRight: x.c.VPSRLD}[op]
	return x.newVec(func(dst reg.VecVirtual) { shift(operand.U8(bits), x.v(v), dst) })
}

func (x *x86) MulAdd(acc, a, b Vec)            { x.c.VFMADD231PS(x.v(a), x.v(b), x.v(acc)) }
func (x *x86) MulSub(acc, a, b Vec)            { x.c.VFNMADD231PS(x.v(a), x.v(b), x.v(acc)) }
func (x *x86) Factor(from Mem) Vec             { return x.Broadcast(from) }
func (x *x86) MulAddFactor(acc, v, factor Vec) { x.MulAdd(acc, v, factor) }

func (x *x86) ByteDot() func(acc, u, s Vec) {
	ones := x.v(x.Bits(0x00010001))
	return func(acc, u, s Vec) {
		sums := x.vector()
		x.c.VPMADDUBSW(x.v(s), x.v(u), sums)
		x.c.VPMADDWD(ones, sums, sums)
		x.c.VPADDD(sums, x.v(acc), x.v(acc))
	}
}

// predicates are VCMPPS's quiet comparisons.
var predicates = []operand.U8{
	Equal: 0x00, NotEqual: 0x04, Less: 0x11, GreaterEqual: 0x1d, Greater: 0x1e, LessEqual: 0x12,
}

// swapOrders shuffle four things so that those a distance apart change places.
var swapOrders = []operand.U8{1: 0b10_11_00_01, 2: 0b01_00_11_10}

// swapNear is Swap within each 128 bits.
func (x *x86) swapNear(v Vec, distance int) Vec {
	return x.newVec(func(dst reg.VecVirtual) { x.c.VPERMILPS(swapOrders[distance], x.v(v), dst) })
}

// transpose first transposes the 4 by 4 squares within each 128 bits. Then
// exchange has to share out the even and the odd 128-bit parts of two rows.
func (x *x86) transpose(rows []Vec, exchange func(odd int, a, b, dst reg.VecVirtual)) []Vec {
	rows = butterfly(rows, 1, func(high int, a, b Vec) Vec {
		unpack := []func(...operand.Op){x.c.VUNPCKLPS, x.c.VUNPCKHPS}[high]
		return x.newVec(func(dst reg.VecVirtual) { unpack(x.v(b), x.v(a), dst) })
	})
	rows = butterfly(rows, 2, func(high int, a, b Vec) Vec {
		unpack := []func(...operand.Op){x.c.VUNPCKLPD, x.c.VUNPCKHPD}[high]
		return x.newVec(func(dst reg.VecVirtual) { unpack(x.v(b), x.v(a), dst) })
	})
	for i := 0; i < len(rows); i += 4 {
		rows[i+1], rows[i+2] = rows[i+2], rows[i+1]
	}
	for distance := 4; distance < x.lanes; distance *= 2 {
		rows = butterfly(rows, distance, func(odd int, a, b Vec) Vec {
			return x.newVec(func(dst reg.VecVirtual) { exchange(odd, x.v(a), x.v(b), dst) })
		})
	}
	return rows
}
