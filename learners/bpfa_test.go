package learners

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestBPFAFindsTheNoiseLevelAndDropsSurplusAtoms(t *testing.T) {
	_, signals := Recovery{Dims: 30, Atoms: 3, Signals: 100, Sparsity: 1, SNR: 20}.generateSignals(rand.New(rand.NewPCG(1, 2)))
	noise := math.Sqrt(computeInnerProduct(signals, signals)/float64(len(signals.Data))) / 10
	d := mustLearn(t, BPFA{Atoms: 20, Sparsity: 1, Iterations: 150}, signals, nil)
	if rmse := d.Trace[len(d.Trace)-1].RMSE; math.Abs(rmse/noise-1) > 0.1 || d.Atoms.Rows > 15 {
		t.Errorf("%d atoms leave %v of a noise of %v", d.Atoms.Rows, rmse, noise)
	}
}
