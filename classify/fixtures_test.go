package classify

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
)

const (
	blockCount, blockDims = 12, 24
	unseen                = 1000 // the first shot, and the first class, that no test trains on
)

// newBlockSchema returns one blockwise group of 3 by 4 blocks, after edit has changed its prior.
func newBlockSchema(edit func(*features.BlockPrior)) Schema {
	covariance := matrix.New(blockDims, blockDims)
	covariance.AddDiagonal(0.1*0.1 + 0.06*0.06)
	prior := &features.BlockPrior{
		Mean: drawGaussian(0, 0, 0.15), Covariances: slices.Repeat([]matrix.Matrix{covariance}, blockCount),
		Weights: slices.Repeat([]float32{1}, blockCount), NoiseVariance: 1, DOFExponent: 0.6,
	}
	if edit != nil {
		edit(prior)
	}
	group := features.Group{
		Name: "blocks", BlockCount: blockCount, BlockDims: blockDims, Weight: 1, Kind: features.Blockwise,
		LoadPrior: func() *features.BlockPrior { return prior },
	}
	for block := range blockCount {
		x, y := float64(block%3)/3, float64(block/3)/4
		group.Regions = append(group.Regions, features.Region{Left: x, Top: y, Right: x + 1.0/3, Bottom: y + 0.25})
	}
	return Schema{Groups: []features.Group{group}, Calibration: features.Calibration{Impostors: features.NewGumbel(0.04, 0.012)}}
}

func drawGaussian(seed, stream int, deviation float64) []float32 {
	rng, v := rand.New(rand.NewPCG(uint64(seed), uint64(stream))), make([]float32, blockCount*blockDims)
	for i := range v {
		v[i] = float32(deviation * rng.NormFloat64())
	}
	return v
}

func addVectors(a, b []float32) []float32 {
	for i := range a {
		a[i] += b[i]
	}
	return a
}

// drawSample returns the sum of a mean common to all classes, the class's own offset and noise.
func drawSample(class, shot int) []float32 {
	return addVectors(addVectors(drawGaussian(0, 0, 0.15), drawGaussian(1, class, 0.1)), drawGaussian(2+shot, class, 0.06))
}

// occlude overwrites the first blocks of a sample with a fixed occluder.
func occlude(v []float32, blocks int) []float32 {
	copy(v, drawGaussian(9999, 9, 0.25)[:blocks*blockDims])
	return v
}

// drawTraining returns a training set with the given number of samples for each class.
func drawTraining(sizes ...int) Training {
	var rows [][]float32
	var labels []string
	for class, size := range sizes {
		for shot := range size {
			rows, labels = append(rows, drawSample(class, shot)), append(labels, fmt.Sprint(class))
		}
	}
	return Training{matrix.FromRows(rows), labels}
}

func mustFit(t testing.TB, schema Schema, training Training, s Settings) *Model {
	t.Helper()
	m, err := Fit(t.Context(), schema, training, s)
	if err != nil {
		t.Fatalf("%+v: %v", s, err)
	}
	return m
}

func newProbe(v []float32) Probe { return Probe{matrix.From(1, len(v), v)} }

func mustRank(t testing.TB, m *Model, probe Probe, top int) []Candidate {
	t.Helper()
	rankings, err := m.Rank(t.Context(), []Probe{probe}, top)
	if err != nil {
		t.Fatal(err)
	}
	return rankings[0]
}

func mustExplain(t testing.TB, m *Model, probe Probe, label string) []Evidence {
	t.Helper()
	evidence, err := m.Explain(t.Context(), probe, label)
	if err != nil {
		t.Fatal(err)
	}
	return evidence
}
