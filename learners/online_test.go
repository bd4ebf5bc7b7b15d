package learners

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// drawMixtures returns unit atoms, and samples that each mix three of them.
func drawMixtures(samples, atoms, dims int) (truth, mixed matrix.Matrix) {
	truth, mixed = drawNormalRows(atoms, dims, 1), matrix.New(samples, dims)
	kernel.NormalizeRows(truth)
	random := rand.New(rand.NewPCG(2, 3))
	for i := range samples {
		for range 3 {
			kernel.Axpy(float32(random.NormFloat64()), truth.Row(random.IntN(atoms)), mixed.Row(i))
		}
	}
	return truth, mixed
}

func TestOnlineFindsPlantedAtomsInTwoPasses(t *testing.T) {
	truth, samples := drawMixtures(10_000, 40, 24)
	d := mustLearn(t, Online{Atoms: 40, Sparsity: 3, Iterations: 2}, samples, nil)
	cosines, found := matrix.New(truth.Rows, d.Atoms.Rows), 0
	kernel.MulT(cosines, truth, d.Atoms)
	for i := range cosines.Rows {
		if row := cosines.Row(i); math.Abs(float64(row[kernel.ArgMaxAbs(row)])) > 0.99 {
			found++
		}
	}
	if found < 34 || !(d.Trace[1].RMSE < d.Trace[0].RMSE) {
		t.Errorf("found %d of %d atoms; trace %v", found, truth.Rows, d.Trace)
	}
}

func BenchmarkOnline(b *testing.B) {
	_, samples := drawMixtures(100_000, 256, 64)
	for b.Loop() {
		mustLearn(b, Online{Atoms: 256, Sparsity: 8, Iterations: 1}, samples, nil)
	}
}
