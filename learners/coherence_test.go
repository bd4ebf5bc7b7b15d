package learners

import (
	"math"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

func TestATetrahedronMeetsTheWelchBound(t *testing.T) {
	atoms := matrix.FromRows([][]float32{{1, 1, 1}, {2, -2, -2}, {0, 0, 0}, {-3, 3, -3}, {-1, -1, 1}})
	mutual, average := Coherence(atoms)
	for _, actual := range []float64{mutual, average, WelchBound(4, 3)} {
		if math.Abs(actual-1.0/3) > 1e-6 {
			t.Errorf("got %v, expected 1/3", actual)
		}
	}
	if mutual, average := Coherence(atoms.RowRange(0, 1)); mutual != 0 || average != 0 || WelchBound(1, 1) != 0 {
		t.Errorf("one atom has coherences %v and %v", mutual, average)
	}
}

func TestStatsCountEveryPairOfEachBlock(t *testing.T) {
	const n = 300 // more than one band
	atoms := drawNormalRows(n, 10, 1)
	var mutual, average float64
	for _, block := range []matrix.Matrix{atoms.ColRange(0, 5), atoms.ColRange(5, 10)} {
		var squares float64
		for i := range n {
			for j := range i {
				x, y := block.Row(i), block.Row(j)
				square := dot64(x, y) * dot64(x, y) / dot64(x, x) / dot64(y, y)
				mutual, squares = max(mutual, math.Sqrt(square)), squares+square
			}
		}
		average += math.Sqrt(squares/(n*(n-1)/2)) / 2
	}
	s, err := ComputeStats(t.Context(), atoms, 2)
	pairs := 0
	for _, count := range s.Histogram {
		pairs += count
	}
	if err != nil || pairs != n*(n-1) || math.Abs(s.Mutual-mutual) > 1e-5 || math.Abs(s.Average-average) > 1e-5 || s.Welch != WelchBound(n, 5) {
		t.Errorf("got %+v, %v; expected coherences %v and %v", s, err, mutual, average)
	}
}
