package simd

import (
	"github.com/mmcloughlin/avo/gotypes"
	"github.com/mmcloughlin/avo/operand"
)

// word returns a slice parameter's address, or any other parameter itself.
func word(param gotypes.Component) gotypes.Component {
	if _, err := param.Base().Resolve(); err == nil {
		return param.Base()
	}
	return param
}

// address returns where a parameter or result lies. amd64 and arm64 agree on it.
func address(c gotypes.Component) operand.Mem {
	basic, err := c.Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

// inRegister serves instructions that take no constant.
func inRegister(in interface {
	NewInt() Int
	Move(Int, Operand)
}, o Operand) Int {
	v, ok := o.(Int)
	if !ok {
		v = in.NewInt()
		in.Move(v, o)
	}
	return v
}

// butterfly is one round of a transposition. It replaces each two rows that lie
// a distance apart by their mixtures 0 and 1.
func butterfly(rows []Vec, distance int, mix func(which int, a, b Vec) Vec) []Vec {
	mixed := make([]Vec, len(rows))
	for i := range rows {
		if j := i + distance; i&distance == 0 {
			mixed[i], mixed[j] = mix(0, rows[i], rows[j]), mix(1, rows[i], rows[j])
		}
	}
	return mixed
}
