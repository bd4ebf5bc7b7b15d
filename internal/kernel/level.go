// Package kernel holds the float32 inner loops of sparsight: matrix products,
// vector primitives and the quantised blockwise energy.
//
// Each loop has a plain Go twin, whose name ends in Go, and generated assembly
// for AVX2, AVX-512 and NEON. The best level that the CPU runs is chosen at
// start-up, unless SPARSIGHT_KERNEL names another. Levels differ in rounding
// only, and no result depends on the number of threads.
//
// Arguments of the wrong shape are a bug in the caller, and panic.
package kernel

//go:generate go run -C gen .

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/cpu"
)

type instructionSet int

// Of the sets that one CPU runs, the later is the faster.
const (
	plain instructionSet = iota
	avx2
	avx512
	neon
)

// levels repeats the register blocking that the generator chose for each set.
var levels = [...]struct {
	name        string
	stripRows   int // the most rows that strip takes
	panelWidth  int // columns in a panel of b
	views       int // the most views that groupEnergy takes
	laneCount   int // floats in a vector
	filterWidth int // output channels in a panel of a Filter
}{
	plain:  {"go", 8, 8, 8, 4, 4},
	avx2:   {"avx2", 6, 16, 4, 8, 16},
	avx512: {"avx512", 8, 48, 8, 16, 64},
	neon:   {"neon", 8, 12, 8, 4, 16},
}

var (
	level, errLevel = choose(os.Getenv("SPARSIGHT_KERNEL"))
	hasByteDot      = cpu.X86.HasAVX512VNNI || cpu.ARM64.HasASIMDDP
)

// Level names the instruction set in use: go, avx2, avx512 or neon.
func Level() string { return levels[level].name }

// CheckLevel returns an error if SPARSIGHT_KERNEL names no level that this CPU
// runs. The variable is then ignored.
func CheckLevel() error { return errLevel }

func available() []instructionSet {
	switch x := &cpu.X86; {
	case runtime.GOARCH == "arm64":
		return []instructionSet{plain, neon}
	case runtime.GOARCH != "amd64" || !x.HasAVX2 || !x.HasFMA:
		return []instructionSet{plain}
	case x.HasAVX512F && x.HasAVX512DQ && x.HasAVX512BW && x.HasAVX512VL && x.HasBMI2:
		return []instructionSet{plain, avx2, avx512}
	default:
		return []instructionSet{plain, avx2}
	}
}

// choose returns the named level, or else the best.
func choose(name string) (set instructionSet, err error) {
	var names []string
	for _, set = range available() {
		if levels[set].name == name {
			return set, nil
		}
		names = append(names, levels[set].name)
	}
	if name != "" {
		err = fmt.Errorf("SPARSIGHT_KERNEL is %q, but this CPU runs only %s", name, strings.Join(names, ", "))
	}
	return set, err
}
