package classify

import (
	"testing"

	"github.com/sparsight/sparsight/internal/usererror"
)

func TestRangeHintsOfferZeroOnlyWhereItIsAValue(t *testing.T) {
	for expected, s := range map[string]Settings{
		"iterations must be at least 1 and at most 1000000": {Iterations: -1},
		"false-accept must be above 0 and at most 0.5":      {FalseAccept: 0.9},
		"beta1 must be at least 0 and at most 1":            {Beta1: new(2.0)},
	} {
		if got := usererror.HintOf(s.Validate()); got != expected {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
}
