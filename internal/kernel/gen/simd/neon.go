package simd

import (
	"fmt"

	"github.com/mmcloughlin/avo/gotypes"
)

// neon keeps a mask in a vector register. It has no masked loads or stores, so
// a tail also keeps its count, and moves one lane at a time.
type neon struct {
	listing
	signature *gotypes.Signature
	sdot      bool
	counts    map[Mask]Int
}

// The encodings are those for 128 bits, with every register field zero.
var (
	neonOps = []encoding{
		Add: {"fadd.4s", 0x4e20d400}, Sub: {"fsub.4s", 0x4ea0d400},
		Mul: {"fmul.4s", 0x6e20dc00}, Div: {"fdiv.4s", 0x6e20fc00},
		Min: {"fmin.4s", 0x4ea0f400}, Max: {"fmax.4s", 0x4e20f400},
		And:    {"and.16b", 0x4e201c00},
		IntAdd: {"add.4s", 0x4ea08400}, IntSub: {"sub.4s", 0x6ea08400}, IntMul: {"mul.4s", 0x4ea09c00},
		IntMin: {"smin.4s", 0x4ea06c00}, IntMax: {"smax.4s", 0x4ea06400},
	}
	neonUnary = []encoding{
		Sqrt: {"fsqrt.4s", 0x6ea1f800}, ToFloat: {"scvtf.4s", 0x4e21d800}, ToInt: {"fcvtns.4s", 0x4e21a800},
	}
	neonCompare = map[Cond]encoding{
		Equal: {"fcmeq.4s", 0x4e20e400}, GreaterEqual: {"fcmge.4s", 0x6e20e400}, Greater: {"fcmgt.4s", 0x6ea0e400},
	}
	fmlaLane = encoding{"fmla.4s[0]", 0x4f801000}
	cmgt     = encoding{"cmgt.4s", 0x4ea03400}
	mvn      = encoding{"mvn.16b", 0x6e205800}
	xtnHalf  = encoding{"xtn.4h", 0x0e612800}
	xtnByte  = encoding{"xtn.8b", 0x0e212800}
	sdot     = encoding{"sdot.4s", 0x4e809400}
	smull    = encoding{"smull.8h", 0x0e20c000}
	smull2   = encoding{"smull2.8h", 0x4e20c000}
	sadalp   = encoding{"sadalp.4s", 0x4e606800}
)

func (n *neon) Lanes() int     { return 4 }
func (n *neon) Registers() int { return len(armVectors) }

// newInt and newVec emit an instruction whose last operand is a new register.
func (n *neon) newInt(format string, args ...any) Int {
	dst := n.NewInt()
	n.emit(format, append(args, dst)...)
	return dst
}

func (n *neon) newVec(format string, args ...any) Vec {
	dst := n.NewVec()
	n.emit(format, append(args, dst)...)
	return dst
}

func (n *neon) encodeNew(e encoding, sources ...Vec) Vec {
	dst := n.NewVec()
	n.encode(e, append([]Vec{dst}, sources...)...)
	return dst
}

// access emits a load or store of v. The format numbers its operands: 1 is the
// offset, 2 the base register and 3 is v.
func (n *neon) access(format string, m Mem, v any) {
	if m.Index != 0 {
		m.Base = n.newInt("ADD R%d, R%d, R%d", m.Index, m.Base)
	}
	n.emit(format, m.Offset, m.Base, v)
}

// pointer returns a register that holds the whole address.
func (n *neon) pointer(m Mem) Int {
	if m.Index == 0 && m.Offset == 0 {
		return m.Base
	}
	p := n.NewInt()
	n.access("ADD $%d, R%d, R%d", m, p)
	return p
}

func (n *neon) param(name string) gotypes.Component { return n.signature.Params().Lookup(name) }
func (n *neon) result(i int) string                 { return address(n.signature.Results().At(i)).Asm() }

func (n *neon) Arg(name string) Int {
	return n.newInt("MOVD %s, R%d", address(word(n.param(name))).Asm())
}

func (n *neon) Len(name string) Int {
	return n.newInt("MOVD %s, R%d", address(n.param(name).Len()).Asm())
}

func (n *neon) Float(name string) Vec {
	return n.newVec("VDUP V%d.S[0], V%d.S4", n.newVec("FMOVS %s, F%d", address(n.param(name)).Asm()))
}

func (n *neon) Return(i int, v Int)     { n.emit("MOVD R%d, %s", v, n.result(i)) }
func (n *neon) ReturnLane(i int, v Vec) { n.emit("FMOVS F%d, %s", v, n.result(i)) }

// scalar emits an instruction on an operand and a register.
func (n *neon) scalar(mnemonic string, src Operand, dst Int) {
	if _, constant := src.(Imm); constant {
		n.emit("%s $%d, R%d", mnemonic, src, dst)
	} else {
		n.emit("%s R%d, R%d", mnemonic, src, dst)
	}
}

func (n *neon) Move(dst Int, src Operand) { n.scalar("MOVD", src, dst) }

func (n *neon) Calc(op Op, dst Int, src Operand) {
	switch op {
	case Mul:
		n.scalar("MUL", inRegister(n, src), dst)
	case Min:
		other := inRegister(n, src)
		n.scalar("CMP", other, dst)
		n.emit("CSEL GT, R%d, R%d, R%[2]d", other, dst)
	default:
		n.scalar(map[Op]string{Add: "ADD", Sub: "SUB", And: "AND", ShiftLeft: "LSL", ShiftRight: "LSR"}[op], src, dst)
	}
}

func (n *neon) LoadInt32(from Mem) Int { return n.newInt("MOVW (R%d), R%d", n.pointer(from)) }

func (n *neon) JumpIf(a Int, c Cond, b Operand, l Label) {
	n.scalar("CMP", b, a)
	n.branch([]string{
		Equal: "BEQ", NotEqual: "BNE", Less: "BLT", GreaterEqual: "BGE", Greater: "BGT", LessEqual: "BLE",
	}[c], l)
}

func (n *neon) Tail(count Int) Mask {
	mask := n.IntGreater(n.Spread(count), n.Iota())
	n.counts[mask] = n.newInt("MOVD R%d, R%d", count)
	return mask
}

// partly moves all of a vector by the whole instruction, or else its tail's
// lanes: one or two by the first and pair instructions, then the third.
func (n *neon) partly(m Mem, v Vec, tail Mask, whole, first, pair, third string) {
	if tail == All {
		n.access(whole, m, v)
		return
	}
	p, count := n.pointer(m), n.counts[tail]
	end := Label(fmt.Sprint("tail", len(n.lines)))
	n.emit("TBZ $2, R%d, 3(PC)", count)
	n.emit(whole, 0, p, v)
	n.Jump(end)
	n.emit("TBNZ $1, R%d, 3(PC)", count)
	n.emit(first, p, v)
	n.Jump(end)
	n.emit(pair, p, v)
	n.emit("TBZ $0, R%d, %s", count, end)
	n.emit(third, n.pointer(At(p, 8)), v)
	n.Place(end)
}

func (n *neon) LoadTo(dst Vec, from Mem, tail Mask) {
	n.partly(from, dst, tail,
		"FMOVQ %d(R%d), F%d", "FMOVS (R%d), F%d", "FMOVD (R%d), F%d", "VLD1 (R%d), V%d.S[2]")
}

func (n *neon) Store(to Mem, v Vec, tail Mask) {
	n.partly(to, v, tail,
		"FMOVQ F%[3]d, %[1]d(R%[2]d)", "FMOVS F%[2]d, (R%[1]d)", "FMOVD F%[2]d, (R%[1]d)", "VST1 V%[2]d.S[2], (R%[1]d)")
}

func (n *neon) StoreLane(to Mem, v Vec) { n.access("FMOVS F%[3]d, %[1]d(R%[2]d)", to, v) }
func (n *neon) Broadcast(from Mem) Vec  { return n.newVec("VLD1R (R%d), [V%d.S4]", n.pointer(from)) }
func (n *neon) Prefetch(from Mem)       { n.emit("PRFM (R%d), PLDL1KEEP", n.pointer(from)) }

func (n *neon) Factor(from Mem) Vec {
	if from.Index != 0 && from.Offset == 0 {
		return n.newVec("FMOVS (R%d)(R%d), F%d", from.Base, from.Index)
	}
	dst := n.NewVec()
	n.access("FMOVS %d(R%d), F%d", from, dst)
	return dst
}

func (n *neon) widen(bytes Vec) Vec {
	return n.newVec("VUXTL V%d.H4, V%d.S4", n.newVec("VUXTL V%d.B8, V%d.H8", bytes))
}

func (n *neon) LoadBytes(from Mem) Vec { return n.widen(n.Factor(from)) }

func (n *neon) CopyTwoBytes(to, from Mem) {
	n.access("MOVH R%[3]d, %[1]d(R%[2]d)", to, n.newInt("MOVHU (R%d), R%d", n.pointer(from)))
}

func (n *neon) StoreHalves(to Mem, v Vec) {
	n.access("FMOVD F%[3]d, %[1]d(R%[2]d)", to, n.encodeNew(xtnByte, v))
}

func (n *neon) StoreBytes(to Mem, v Vec) {
	n.StoreLane(to, n.encodeNew(xtnByte, n.encodeNew(xtnHalf, v)))
}

func (n *neon) Bits(bits uint32) Vec {
	if bits == 0 {
		return n.newVec("VMOVI $0, V%d.B16")
	}
	return n.Spread(inRegister(n, Imm(bits)))
}

func (n *neon) Spread(v Int) Vec { return n.newVec("VDUP R%d, V%d.S4", v) }
func (n *neon) Lane(v Vec) Int   { return n.newInt("VMOV V%d.S[0], R%d", v) }
func (n *neon) Iota() Vec        { return n.widen(n.Bits(0x03020100)) }

func (n *neon) Apply(op Op, dst, a, b Vec) { n.encode(neonOps[op], dst, a, b) }

func (n *neon) Convert(op Unary, dst, v Vec) {
	if op == Copy {
		n.emit("VMOV V%d.B16, V%d.B16", v, dst)
	} else {
		n.encode(neonUnary[op], dst, v)
	}
}

func (n *neon) Shift(op Op, v Vec, bits int) Vec {
	return n.newVec("%s $%d, V%d.S4, V%d.S4", map[Op]string{ShiftLeft: "VSHL", ShiftRight: "VUSHR"}[op], bits, v)
}

func (n *neon) MulAdd(acc, a, b Vec)            { n.emit("VFMLA V%d.S4, V%d.S4, V%d.S4", a, b, acc) }
func (n *neon) MulSub(acc, a, b Vec)            { n.emit("VFMLS V%d.S4, V%d.S4, V%d.S4", a, b, acc) }
func (n *neon) MulAddFactor(acc, v, factor Vec) { n.encode(fmlaLane, acc, v, factor) }

// ByteDot multiplies signed bytes, since those of u are the same either way.
func (n *neon) ByteDot() func(acc, u, s Vec) {
	if n.sdot {
		return func(acc, u, s Vec) { n.encode(sdot, acc, u, s) }
	}
	return func(acc, u, s Vec) {
		low, high := n.encodeNew(smull, u, s), n.encodeNew(smull2, u, s)
		n.encode(sadalp, acc, n.newVec("VADDP V%d.H8, V%d.H8, V%d.H8", high, low))
	}
}

func (n *neon) Compare(a Vec, c Cond, b Vec) Mask {
	switch c {
	case NotEqual:
		return Mask(n.encodeNew(mvn, Vec(n.Compare(a, Equal, b))))
	case Less:
		return n.Compare(b, Greater, a)
	case LessEqual:
		return n.Compare(b, GreaterEqual, a)
	default:
		return Mask(n.encodeNew(neonCompare[c], a, b))
	}
}

func (n *neon) IntGreater(a, b Vec) Mask { return Mask(n.encodeNew(cmgt, a, b)) }

func (n *neon) SelectTo(dst Vec, m Mask, yes, no Vec) {
	if dst == yes {
		n.emit("VBIF V%d.B16, V%d.B16, V%d.B16", Vec(m), no, dst)
		return
	}
	if dst != no {
		n.Convert(Copy, dst, no)
	}
	n.emit("VBIT V%d.B16, V%d.B16, V%d.B16", Vec(m), yes, dst)
}

func (n *neon) Swap(v Vec, distance int) Vec {
	if distance == 1 {
		return n.newVec("VREV64 V%d.S4, V%d.S4", v)
	}
	return n.newVec("VEXT $8, V%d.B16, V%d.B16, V%d.B16", v, v)
}

func (n *neon) Transpose(rows []Vec) []Vec {
	for round, lanes := range []string{"S4", "D2"} {
		rows = butterfly(rows, 1<<round, func(odd int, a, b Vec) Vec {
			return n.newVec("VTRN%d V%d.%s, V%d.%[3]s, V%[5]d.%[3]s", 1+odd, b, lanes, a)
		})
	}
	return rows
}
