// Package simd lets a kernel be written once, as a Go function that drives a
// [Machine], and turns it into assembly for AVX2, AVX-512 and NEON.
//
// A machine has as many registers as a kernel asks for, and generation fails if
// too many are live at once. AVX2 is the tightest: 14 integers and 16 vectors,
// masks included.
package simd

// Int is a 64-bit integer or pointer register.
type Int int

// Imm is an integer constant.
type Imm int

// Operand is an [Int] or an [Imm].
type Operand interface{ operand() }

func (Int) operand() {}
func (Imm) operand() {}

// Vec is a vector register of 32-bit lanes.
type Vec int

// Mask chooses lanes.
type Mask int

// All is the mask of a load or store that takes every lane.
const All Mask = 0

// Label is a place to jump to.
type Label string

// Mem is the address Base + Index + Offset, all in bytes. Index is optional.
type Mem struct {
	Base, Index Int
	Offset      int
}

// At returns the address offset bytes past base.
func At(base Int, offset int) Mem { return Mem{Base: base, Offset: offset} }

// Op is an operation on two integers or, lane by lane, on two vectors.
type Op int

// On vectors the first six take floats; on integer registers only Add, Sub, Mul,
// Min, And and the shifts exist. What Min and Max make of NaN varies by machine.
const (
	Add Op = iota
	Sub
	Mul
	Div
	Min
	Max
	And
	IntAdd
	IntSub
	IntMul
	IntMin
	IntMax
	ShiftLeft
	ShiftRight // fills with zeros
)

// Unary is an operation on each lane of one vector.
type Unary int

// ToInt rounds to the nearest integer, and ties to even.
const (
	Copy Unary = iota
	Sqrt
	ToFloat
	ToInt
)

// Cond is a signed or floating comparison. With NaN only NotEqual holds.
type Cond int

// The order puts each condition next to its opposite.
const (
	Equal Cond = iota
	NotEqual
	Less
	GreaterEqual
	Greater
	LessEqual
)

func (c Cond) not() Cond { return c ^ 1 }

// Instructions is what each instruction set provides. Destinations come first.
type Instructions interface {
	Lanes() int
	Registers() int // vector registers

	NewInt() Int
	NewVec() Vec

	Arg(name string) Int     // an int parameter, or a slice's address
	Len(name string) Int     // a slice parameter's length
	Float(name string) Vec   // a float32 parameter, in every lane
	Return(i int, v Int)     // sets result i
	ReturnLane(i int, v Vec) // sets result i to the first lane

	Move(dst Int, src Operand)
	Calc(op Op, dst Int, src Operand) // dst = dst op src; shifts take an Imm
	LoadInt32(from Mem) Int
	Place(l Label)
	Jump(l Label)
	JumpIf(a Int, c Cond, b Operand, l Label)

	// Tail chooses the first n lanes, from 1 to all. Loads and stores take only
	// such a mask, or All. They touch no other lane's memory, and load zeros.
	Tail(n Int) Mask
	LoadTo(dst Vec, from Mem, tail Mask)
	Store(to Mem, v Vec, tail Mask)
	StoreLane(to Mem, v Vec) // the first lane
	Broadcast(from Mem) Vec
	LoadBytes(from Mem) Vec    // a byte to each lane, unsigned
	StoreBytes(to Mem, v Vec)  // lanes from -128 to 127, a byte each
	StoreHalves(to Mem, v Vec) // each 16-bit half of the lanes, from 0 to 255, a byte each
	CopyTwoBytes(to, from Mem)
	Prefetch(from Mem)

	Bits(bits uint32) Vec // a constant in every lane
	Spread(v Int) Vec     // the low 32 bits in every lane
	Lane(v Vec) Int       // the bits of the first lane, zero-extended
	Iota() Vec            // the integers 0, 1, 2...

	Apply(op Op, dst, a, b Vec) // any Op but a shift
	Convert(op Unary, dst, v Vec)
	Shift(op Op, v Vec, bits int) Vec
	MulAdd(acc, a, b Vec) // acc += ab, rounded once
	MulSub(acc, a, b Vec) // acc -= ab, rounded once
	// Factor loads one float in the cheapest form that MulAddFactor takes.
	Factor(from Mem) Vec
	MulAddFactor(acc, v, factor Vec)
	// ByteDot prepares, outside any loop, an operation that adds to each integer
	// lane the inner product of its four bytes in u, from 0 to 127, and in s,
	// which are signed.
	ByteDot() func(acc, u, s Vec)

	Compare(a Vec, c Cond, b Vec) Mask
	IntGreater(a, b Vec) Mask
	SelectTo(dst Vec, m Mask, yes, no Vec)
	Swap(v Vec, distance int) Vec // lane i takes lane i^distance, a power of two
	Transpose(rows []Vec) []Vec   // as many rows as lanes
}
