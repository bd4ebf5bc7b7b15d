package simd

import "github.com/mmcloughlin/avo/reg"

// PairInstructions treat each lane as two int16 values. Only x86 has them: NEON
// multiplies no more of those per instruction than it does floats.
type PairInstructions interface {
	// PackPairs narrows the integers of a and b with saturation, four of each in turn.
	PackPairs(a, b Vec) Vec
	// PairDot adds to each integer lane of acc the inner product of its pairs in a and b.
	PairDot(acc, a, b Vec)
}

// Pairs returns the instructions on int16 pairs, for a kernel that is X86Only.
func (m *Machine) Pairs() PairInstructions { return m.Instructions.(PairInstructions) }

func (x *x86) PackPairs(a, b Vec) Vec {
	return x.newVec(func(dst reg.VecVirtual) { x.c.VPACKSSDW(x.v(b), x.v(a), dst) })
}

func (x *x86) PairDot(acc, a, b Vec) {
	sums := x.vector()
	x.c.VPMADDWD(x.v(b), x.v(a), sums)
	x.c.VPADDD(sums, x.v(acc), x.v(acc))
}

func (x *avx512) PairDot(acc, a, b Vec) {
	if x.vnni {
		x.c.VPDPWSSD(x.v(b), x.v(a), x.v(acc))
	} else {
		x.x86.PairDot(acc, a, b)
	}
}
