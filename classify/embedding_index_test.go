package classify

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

func TestDirectionIndexKeepsTheBestClass(t *testing.T) {
	const classCount, probeCount = minIndexedClasses + 1, 20
	training, random := drawEmbeddingClasses(classCount, nil), rand.New(rand.NewPCG(3, 4))
	scorer := fitEmbeddingModel(t, training, Settings{Iterations: 1}).scorers[0]
	var probes []matrix.Matrix
	for class := range probeCount { // near the plain view or an occluded one
		view := training.Samples.Row(class)[class%3*embeddingTestDims:][:embeddingTestDims]
		probes = append(probes, matrix.From(1, embeddingTestDims, perturbVector(random, view, 0.7)))
	}
	indexed, exact := matrix.New(probeCount, classCount), matrix.New(probeCount, classCount)
	for dst, classes := range map[*matrix.Matrix][]int{&indexed: nil, &exact: sliceutil.SampleIndices(classCount, classCount)} {
		if err := scorer.ScoreClasses(t.Context(), *dst, probes, classes); err != nil {
			t.Fatal(err)
		}
	}
	for i := range probeCount {
		scoredCount := len(sliceutil.Filter(indexed.Row(i), func(score float32) bool { return score > 0 }))
		if got, expected := slices.Max(indexed.Row(i)), slices.Max(exact.Row(i)); got != expected || scoredCount > 3*classCount/indexReduction/2 {
			t.Errorf("probe %d: the best of %d scores is %v, expected %v", i, scoredCount, got, expected)
		}
	}
}
