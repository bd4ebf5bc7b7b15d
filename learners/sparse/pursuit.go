package sparse

import (
	"context"
	"sync"
	"unsafe"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// maxGramAtoms holds the Gram matrix to 256 MB.
	maxGramAtoms = 8192

	// negligibleCorrelation is the correlation, as a fraction of the signal's length, that
	// rounding alone can leave.
	negligibleCorrelation = 5e-7
)

// pursuit is the encoder of the coders that pick atoms one by one. They work on
// unit atoms, and the codes are scaled back.
type pursuit struct {
	dictionary matrix.Matrix
	lengths    []float32 // of the atoms as given
	scales     []float32 // 1/length, or 0 for a zero atom

	// These are computed on first use, after each call of reload.
	packed    func() *kernel.Packed // the dictionary's transpose
	gram      func() matrix.Matrix  // of the unit atoms
	unitAtoms func() matrix.Matrix  // padded for the kernels

	gramBuffer     func() matrix.Matrix
	minGramSignals int // the fewest signals for which the Gram matrix is faster
	workspaces     sync.Pool
}

// solver is one worker's state for coding one signal at a time.
type solver interface {
	// solve returns a code that is valid until the next call.
	solve(ctx context.Context, p *problem) Code
}

// problem is a signal as a solver sees it.
type problem struct {
	atoms, gram  matrix.Matrix // of unit atoms; exactly one is empty
	signal       []float32
	length       float32   // of the signal
	correlations []float32 // of the signal with each atom; the solver may overwrite them
}

type workspace struct {
	solver
	problem      problem
	correlations matrix.Matrix
}

// newPursuit forms the Gram matrix once a batch has a signal for every so many
// atoms: coding those without it would cost about as much.
func newPursuit(dictionary matrix.Matrix, atomsPerSignal int, newSolver func(*pursuit) solver) (Encoder, error) {
	n := dictionary.Rows
	p := &pursuit{dictionary: dictionary, minGramSignals: (n + atomsPerSignal - 1) / atomsPerSignal}
	p.gramBuffer = sync.OnceValue(func() matrix.Matrix { return newAlignedMatrix(n, n) })
	p.workspaces.New = func() any { return &workspace{solver: newSolver(p), correlations: newAlignedMatrix(batchRows, n)} }
	if err := p.reload(); err != nil {
		return nil, err
	}
	return p, nil
}

// reload validates the dictionary's current values, and discards what was derived from earlier ones.
func (p *pursuit) reload() (err error) {
	if p.lengths, err = computeAtomLengths(p.dictionary); err != nil {
		return err
	}
	p.scales = make([]float32, len(p.lengths))
	for i, length := range p.lengths {
		if length > 0 {
			p.scales[i] = 1 / length
		}
	}
	p.packed = sync.OnceValue(func() *kernel.Packed { return kernel.Pack(p.dictionary, true) })
	p.gram, p.unitAtoms = sync.OnceValue(p.computeGram), sync.OnceValue(p.normalizeAtoms)
	return nil
}

func (p *pursuit) computeGram() matrix.Matrix {
	gram := p.gramBuffer()
	square := gram.ColRange(0, gram.Rows)
	p.packed().Gram(square, p.dictionary)
	for i, scale := range p.scales {
		kernel.Multiply(square.Row(i), p.scales)
		kernel.Scale(scale, square.Row(i))
	}
	return gram
}

func (p *pursuit) normalizeAtoms() matrix.Matrix {
	atoms := newAlignedMatrix(p.dictionary.Rows, p.dictionary.Cols)
	atoms.ColRange(0, p.dictionary.Cols).Copy(p.dictionary)
	kernel.NormalizeRows(atoms)
	return atoms
}

func (p *pursuit) Encode(ctx context.Context, signals matrix.Matrix) (matrix.Matrix, error) {
	codes, err := p.EncodeCompact(ctx, signals)
	if err != nil {
		return matrix.Matrix{}, err
	}
	return Expand(codes, p.dictionary.Rows), nil
}

func (p *pursuit) EncodeCompact(ctx context.Context, signals matrix.Matrix) ([]Code, error) {
	if err := checkWidth(signals, p.dictionary.Cols); err != nil {
		return nil, err
	}
	var atoms, gram matrix.Matrix
	if p.dictionary.Rows <= maxGramAtoms && signals.Rows >= p.minGramSignals {
		gram = p.gram()
	} else {
		atoms = p.unitAtoms()
	}
	codes := make([]Code, signals.Rows)
	return codes, forEachBatch(ctx, signals.Rows, func(_, first, end int) error {
		w := p.workspaces.Get().(*workspace)
		defer p.workspaces.Put(w)
		p.packed().Mul(w.correlations.RowRange(0, end-first).ColRange(0, p.dictionary.Rows), signals.RowRange(first, end))
		var store Code
		for i := first; i < end; i++ {
			length, err := computeRowLength(signals, i, "signals")
			if err != nil {
				return Check(signals, "signals") // the first such row, whichever worker gets here
			}
			kernel.Multiply(w.correlations.Row(i - first)[:len(p.scales)], p.scales)
			w.problem = problem{atoms, gram, signals.Row(i), length, w.correlations.Row(i - first)}
			code := w.solve(ctx, &w.problem)
			for k, atom := range code.Atoms {
				code.Weights[k] /= p.lengths[atom]
			}
			codes[i] = Code{copyToStore(&store.Atoms, code.Atoms, end-i), copyToStore(&store.Weights, code.Weights, end-i)}
		}
		return ctx.Err()
	})
}

// copyToStore copies values to the front of store and returns the copy. An exhausted
// store is renewed with room for as many such copies as are to come.
func copyToStore[T any](store *[]T, values []T, remainingCount int) []T {
	n := len(values)
	if n > len(*store) {
		*store = make([]T, n*remainingCount)
	}
	kept := (*store)[:n:n]
	*store = (*store)[n:]
	copy(kept, values)
	return kept
}

// correlate sets dst to the inner products of x with each row of m.
func correlate(dst []float32, m matrix.Matrix, x []float32) {
	for i := range dst {
		dst[i] = kernel.Dot(m.Row(i)[:len(x)], x)
	}
}

// newAlignedMatrix returns zeros with the columns padded to whole runs. Each row starts
// on a cache line, and an odd number of them from the last, so that a column
// does not crowd into a few of the cache's sets.
func newAlignedMatrix(rows, cols int) matrix.Matrix {
	const line = kernel.Line
	stride := kernel.Pad(cols) + line
	data := kernel.Allocate(rows*stride + line)
	skip := -uintptr(unsafe.Pointer(&data[0])) / 4 % line
	return matrix.From(rows, stride, data[skip:]).ColRange(0, kernel.Pad(cols))
}
