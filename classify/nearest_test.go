package classify

import (
	"math"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
)

func TestBaselinesScoreByCosine(t *testing.T) {
	schema := Schema{Groups: []features.Group{{BlockCount: 1, BlockDims: 2, Weight: 1}}}
	training := Training{matrix.FromRows([][]float32{{2, 0}, {0, 5}, {4, 3}}), []string{"a", "a", "b"}}
	for method, expected := range map[string]Candidate{"nearest": {Label: "a", Score: 1}, "mean": {Label: "b", Score: 0.8}} {
		rankings, err := mustFit(t, schema, training, Settings{Method: method}).Rank(t.Context(), []Probe{{matrix.From(1, 2, []float32{3, 0})}}, 1)
		if err != nil {
			t.Fatal(err)
		}
		if best := rankings[0][0]; best.Label != expected.Label || math.Abs(float64(best.Score-expected.Score)) > 1e-6 {
			t.Errorf("%s: best is %+v, expected %+v", method, best, expected)
		}
	}
}
