package simd

import (
	"fmt"
	"slices"
	"strings"
)

// listing collects arm64 instructions on virtual registers, and then allocates
// real ones, which avo does for x86 only.
type listing struct {
	lines     []line
	registers []lifetime // of each Int and Vec, which count from 1
	labels    map[Label]int
}

// A line's text is known only when its registers have their numbers.
type line func() string

// A lifetime runs from the first line that names a register to the last that
// may need it.
type lifetime struct {
	vector      bool
	first, last int
	number      int
}

// Go and the platforms reserve the integer registers that are left out.
var (
	armInts    = slices.Concat(span(0, 16), span(19, 26))
	armVectors = span(0, 32)
)

func span(from, to int) (numbers []int) {
	for n := from; n < to; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func (l *listing) add(vector bool) int {
	l.registers = append(l.registers, lifetime{vector: vector, first: -1})
	return len(l.registers)
}

func (l *listing) NewInt() Int { return Int(l.add(false)) }
func (l *listing) NewVec() Vec { return Vec(l.add(true)) }

// use notes that the next line names a register, and returns a way to its number.
func (l *listing) use(id int) func() int {
	r := &l.registers[id-1]
	if r.first < 0 {
		r.first = len(l.lines)
	}
	r.last = len(l.lines)
	return func() int { return l.registers[id-1].number }
}

// emit adds a line of Go assembly. Registers among args print as their numbers.
func (l *listing) emit(format string, args ...any) {
	numbers := map[int]func() int{}
	for i, arg := range args {
		switch r := arg.(type) {
		case Int:
			numbers[i] = l.use(int(r))
		case Vec:
			numbers[i] = l.use(int(r))
		}
	}
	l.lines = append(l.lines, func() string {
		for i, number := range numbers {
			args[i] = number()
		}
		return "\t" + fmt.Sprintf(format, args...)
	})
}

// An encoding is a vector instruction that Go's assembler may not know.
type encoding struct {
	name string
	bits uint32
}

// encode adds an instruction whose registers are, in Arm's order, Rd, Rn and
// perhaps Rm.
func (l *listing) encode(e encoding, registers ...Vec) {
	var numbers []func() int
	for _, r := range registers {
		numbers = append(numbers, l.use(int(r)))
	}
	l.lines = append(l.lines, func() string {
		bits, names := e.bits, []string{}
		for i, number := range numbers {
			bits |= uint32(number()) << []int{0, 5, 16}[i]
			names = append(names, fmt.Sprint("v", number()))
		}
		return fmt.Sprintf("\tWORD $0x%08x // %s %s", bits, e.name, strings.Join(names, ", "))
	})
}

func (l *listing) Place(label Label) {
	l.labels[label] = len(l.lines)
	l.lines = append(l.lines, func() string { return "\n" + string(label) + ":" })
}

// branch adds a jump. One that goes backwards closes a loop, and whatever the
// loop takes from before it must outlive every turn.
func (l *listing) branch(mnemonic string, label Label) {
	if top, backwards := l.labels[label]; backwards {
		for i := range l.registers {
			if r := &l.registers[i]; r.first < top && r.last >= top {
				r.last = len(l.lines)
			}
		}
	}
	l.emit("%s %s", mnemonic, label)
}

func (l *listing) Jump(label Label) { l.branch("B", label) }

// allocate numbers the registers by linear scan.
func (l *listing) allocate(vector bool, numbers []int) error {
	var order []*lifetime
	for i := range l.registers {
		if r := &l.registers[i]; r.vector == vector && r.first >= 0 {
			order = append(order, r)
		}
	}
	slices.SortStableFunc(order, func(a, b *lifetime) int { return a.first - b.first })
	freeFrom := make([]int, len(numbers))
	for _, r := range order {
		i := slices.IndexFunc(freeFrom, func(line int) bool { return line <= r.first })
		if i < 0 {
			return fmt.Errorf("more than %d registers are live", len(numbers))
		}
		r.number, freeFrom[i] = numbers[i], r.last+1
	}
	return nil
}

func (l *listing) text() (string, error) {
	if err := l.allocate(false, armInts); err != nil {
		return "", err
	}
	if err := l.allocate(true, armVectors); err != nil {
		return "", err
	}
	var text strings.Builder
	for _, line := range l.lines {
		text.WriteString(line() + "\n")
	}
	return text.String(), nil
}
