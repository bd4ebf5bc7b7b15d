package learners

import (
	"context"
	"iter"
	"math"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Coherence returns the largest and the root mean square cosine between two
// atoms: the mutual and average coherence of the RAMC paper's equation 2. Atoms
// may have any length. Zero atoms are omitted, and fewer than two have no
// coherence.
func Coherence(atoms matrix.Matrix) (mutual, average float64) {
	var t cosineStats
	for _, cosines := range iterateCosines(atoms) {
		t.add(cosines)
	}
	return t.computeCoherence()
}

// WelchBound is the least coherence, mutual or average, of that number of
// atoms in dims dimensions.
func WelchBound(atoms, dims int) float64 {
	if atoms <= dims {
		return 0
	}
	return math.Sqrt(float64(atoms-dims) / (float64(dims) * float64(atoms-1)))
}

// Stats describe the coherence of a dictionary.
type Stats struct {
	Atoms  int `json:"atoms"`
	Dims   int `json:"dims"` // of a block
	Blocks int `json:"blocks"`

	Mutual  float64 `json:"mutual_coherence"`  // the largest of any block
	Average float64 `json:"average_coherence"` // the mean over the blocks
	Welch   float64 `json:"welch_bound"`       // likewise
	// Histogram counts pairs of atoms by absolute cosine, in equal bins from 0 to 1.
	Histogram []int `json:"histogram"`
}

// ComputeStats measures a dictionary whose rows hold the atoms of blocks separate
// dictionaries side by side.
func ComputeStats(ctx context.Context, atoms matrix.Matrix, blocks int) (Stats, error) {
	const bins = 50
	s := Stats{Atoms: atoms.Rows, Dims: atoms.Cols / blocks, Blocks: blocks, Histogram: make([]int, bins)}
	for b := range blocks {
		var t cosineStats
		block := atoms.ColRange(b*s.Dims, (b+1)*s.Dims)
		for _, cosines := range iterateCosines(block) {
			if err := ctx.Err(); err != nil {
				return Stats{}, err
			}
			t.add(cosines)
			for _, cosine := range cosines {
				s.Histogram[min(int(math.Abs(float64(cosine))*bins), bins-1)]++
			}
		}
		mutual, average := t.computeCoherence()
		s.Mutual = max(s.Mutual, mutual)
		s.Average += average / float64(blocks)
		s.Welch += WelchBound(len(listNonzeroRows(block)), s.Dims) / float64(blocks)
	}
	return s, nil
}

// cosineStats accumulates cosines.
type cosineStats struct{ largest, squares, pairs float64 }

func (t *cosineStats) add(cosines []float32) {
	t.largest = max(t.largest, findMaxAbs(cosines))
	t.squares += float64(kernel.Dot(cosines, cosines))
	t.pairs += float64(len(cosines))
}

func (t cosineStats) computeCoherence() (mutual, average float64) {
	return min(t.largest, 1), min(math.Sqrt(t.squares/max(t.pairs, 1)), 1)
}

func findMaxAbs(x []float32) float64 { return math.Abs(float64(x[kernel.ArgMaxAbs(x)])) }

// iterateCosines yields the row of each atom but the first, and its cosines with the
// atoms before it. It holds only a band of the Gram matrix at a time.
func iterateCosines(atoms matrix.Matrix) iter.Seq2[int, []float32] {
	const band = 256
	return func(yield func(int, []float32) bool) {
		rows := listNonzeroRows(atoms)
		unit := atoms.Pick(rows)
		kernel.NormalizeRows(unit)
		var cosines matrix.Matrix
		for top := 1; top < unit.Rows; top += band {
			bottom := min(top+band, unit.Rows)
			cosines.Resize(bottom-top, bottom)
			kernel.MulT(cosines, unit.RowRange(top, bottom), unit.RowRange(0, bottom))
			for i := top; i < bottom; i++ {
				if !yield(rows[i], cosines.Row(i - top)[:i]) {
					return
				}
			}
		}
	}
}

func listNonzeroRows(m matrix.Matrix) (rows []int) {
	for i := range m.Rows {
		if kernel.Norm(m.Row(i)) > 0 {
			rows = append(rows, i)
		}
	}
	return rows
}
