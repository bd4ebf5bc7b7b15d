package cluster

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// drawVectors returns a unit vector for each label, scattered around that label's centre.
// The mean cosine within a label is 1/(1+noise²).
func drawVectors(labels []int, noise float64) matrix.Matrix {
	vectors := matrix.New(len(labels), 128)
	rng := rand.New(rand.NewPCG(1, 1))
	for i, label := range labels {
		centre := rand.New(rand.NewPCG(2, uint64(label)))
		for j := range vectors.Cols {
			vectors.Set(i, j, float32(centre.NormFloat64()+noise*rng.NormFloat64()))
		}
	}
	kernel.NormalizeRows(vectors)
	return vectors
}

func makeSequence(n int) []int {
	sequence := make([]int, n)
	for i := range sequence {
		sequence[i] = i
	}
	return sequence
}

func TestAssignRecoversClustersAndSingletons(t *testing.T) {
	var labels, expected []int
	for i := range 2*tileSide + 100 {
		label, cluster := 10+i, 0
		switch {
		case i%2 == 1:
			label, cluster = 1, 1
		case i%100 == 0:
			label, cluster = 2, 2
		case i == 2 || i == 2*tileSide+2:
			label, cluster = 3, 3
		}
		labels, expected = append(labels, label), append(expected, cluster)
	}
	actual, err := Assign(t.Context(), drawVectors(labels, 0.6), makeSequence(len(labels)), 0.5)
	if err != nil || !slices.Equal(actual, expected) {
		t.Errorf("got %v, %v; expected %v", actual, err, expected)
	}
}

func TestAssignUsesCentroidLinkageAndGroupIDs(t *testing.T) {
	for name, test := range map[string]struct {
		degrees            []float64
		groupIDs, expected []int
	}{
		"no rows":                     {},
		"one row":                     {[]float64{0}, []int{0}, []int{0}},
		"a chain is not followed":     {[]float64{0, 40, 85}, []int{0, 1, 2}, []int{1, 1, 0}},
		"the centroid passes":         {[]float64{0, 20, 58}, []int{0, 1, 2}, []int{1, 1, 1}},
		"one group":                   {[]float64{0, 1}, []int{7, 7}, []int{0, 0}},
		"one group, through a third":  {[]float64{0, 5, 6}, []int{7, 7, 8}, []int{0, 1, 1}},
		"two people in the same pair": {[]float64{0, 10, 11, 1}, []int{7, 7, 8, 8}, []int{1, 2, 2, 1}},
	} {
		vectors := matrix.New(len(test.degrees), 2)
		for i, degrees := range test.degrees {
			sin, cos := math.Sincos(degrees * math.Pi / 180)
			copy(vectors.Row(i), []float32{float32(cos), float32(sin)})
		}
		if actual, err := Assign(t.Context(), vectors, test.groupIDs, 0.65); err != nil || !slices.Equal(actual, test.expected) {
			t.Errorf("%s: got %v, %v; expected %v", name, actual, err, test.expected)
		}
	}
}

func TestFindEdgesComparesEachPairOnceFromAnyFirstRow(t *testing.T) {
	const rowCount, period = 2*tileSide + 100, 200
	labels := makeSequence(rowCount)
	for i := range labels {
		labels[i] %= period
	}
	vectors := drawVectors(labels, 0)
	for _, first := range []int{0, 1, tileSide - 90, tileSide, rowCount} {
		expectedCount := 0
		for i := first; i < rowCount; i++ {
			expectedCount += i / period
		}
		edges, err := findEdges(t.Context(), vectors, makeSequence(rowCount), first, 0.9)
		if err != nil || len(edges) != expectedCount || slices.ContainsFunc(edges, func(e edge) bool { return e.b >= e.a || labels[e.a] != labels[e.b] }) {
			t.Errorf("first = %d: got %d edges and %v, expected %d", first, len(edges), err, expectedCount)
		}
	}
}

func TestAssignStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Assign(ctx, drawVectors([]int{1, 1}, 0), []int{0, 1}, 0.5); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, expected %v", err, context.Canceled)
	}
}

// Half of the faces are of people seen once, a fifth are of one person, and the rest of 1,000 others.
func BenchmarkAssign50000(b *testing.B) {
	labels := makeSequence(50_000)
	for i := 0; i < len(labels); i += 2 {
		if labels[i] = i % 2000; i < 20_000 {
			labels[i] = 0
		}
	}
	vectors := drawVectors(labels, 0.7)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Assign(b.Context(), vectors, makeSequence(len(labels)), 0.5); err != nil {
			b.Fatal(err)
		}
	}
}
