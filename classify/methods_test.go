package classify

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// drawClusters returns samples around a centre for each class, which the seed does not change.
func drawClusters(classCount, samplesPerClass, dims int, seed uint64) Training {
	t := Training{Samples: matrix.New(classCount*samplesPerClass, dims)}
	noise := rand.New(rand.NewPCG(seed, 0))
	for i := range t.Samples.Rows {
		centre := rand.New(rand.NewPCG(uint64(i%classCount), 1))
		for k := range dims {
			t.Samples.Set(i, k, float32(1+centre.NormFloat64()+0.2*noise.NormFloat64()))
		}
		t.Labels = append(t.Labels, fmt.Sprint("class ", i%classCount))
	}
	return t
}

func newHolisticSchema(dims, blocks int) Schema {
	return Schema{Groups: []features.Group{{Name: "holistic", BlockCount: blocks, BlockDims: dims / blocks, Weight: 1}}}
}

func fitHolistic(t testing.TB, training Training, method string) *Model {
	t.Helper()
	return mustFit(t, newHolisticSchema(training.Samples.Cols, 1), training, Settings{Method: method})
}

func rankRows(t testing.TB, m *Model, samples matrix.Matrix) [][]Candidate {
	t.Helper()
	var probes []Probe
	for i := range samples.Rows {
		probes = append(probes, newProbe(samples.Row(i)))
	}
	rankings, err := m.Rank(t.Context(), probes, RerankDepth)
	if err != nil {
		t.Fatal(err)
	}
	return rankings
}

func TestEveryMethodClassifiesEveryShapeOfGallery(t *testing.T) {
	for _, shape := range []struct{ classCount, samplesPerClass, dims, blockCount int }{
		{4, 5, 48, 1}, {4, 5, 48, 3}, {4, 1, 48, 1}, {1, 3, 48, 1}, {1, 1, 48, 1}, {2, 50, 36, 1}, {3, 2, 1200, 1},
	} {
		training, test := drawClusters(shape.classCount, shape.samplesPerClass, shape.dims, 1), drawClusters(shape.classCount, 1, shape.dims, 2)
		for _, method := range Methods() {
			m := mustFit(t, newHolisticSchema(shape.dims, shape.blockCount), training, Settings{Method: method})
			for i, ranking := range rankRows(t, m, test.Samples) {
				if ranking[0].Label != test.Labels[i] || !(ranking[0].Score > 0) {
					t.Errorf("%s on %v: %s is ranked %v", method, shape, test.Labels[i], ranking)
				}
			}
		}
	}
}

// One threshold has to serve all probes.
func TestJointScoresAreComparableAcrossProbes(t *testing.T) {
	probes := drawClusters(5, 1, 96, 2).Samples.Pick([]int{0, 0, 4, 4}) // class 4 is an impostor
	kernel.Scale(1e-3, probes.Row(1))
	kernel.Scale(1e3, probes.Row(2))
	clear(probes.Row(3))
	for _, method := range Methods() {
		m := fitHolistic(t, drawClusters(4, 4, 96, 1), method)
		rankings := rankRows(t, m, probes)
		genuine, dimmed, impostor, blank := rankings[0][0].Score, rankings[1][0].Score, rankings[2][0].Score, rankings[3][0].Score
		if math.Abs(float64(genuine-dimmed)) > 0.01 || impostor > genuine-0.05 || blank != 0 {
			t.Errorf("%s scores a member %v, dimmed %v, a bright impostor %v and a blank %v", method, genuine, dimmed, impostor, blank)
		}
		if got := mustExplain(t, m, newProbe(probes.Row(0)), "class 0")[0].Score; math.Abs(float64(got-genuine)) > 1e-4 {
			t.Errorf("%s explains a score of %v, expected %v", method, got, genuine)
		}
	}
}

func TestABlankClassAffectsNoOther(t *testing.T) {
	training := drawClusters(3, 2, 24, 1)
	clear(training.Samples.Row(2))
	clear(training.Samples.Row(5))
	for _, method := range Methods() {
		if ranking := rankRows(t, fitHolistic(t, training, method), training.Samples)[1]; ranking[0].Label != "class 1" || len(ranking) != 3 {
			t.Errorf("%s ranks %v", method, ranking)
		}
	}
}

func TestAJointModelRefusesForeignClasses(t *testing.T) {
	m, wider := fitHolistic(t, drawClusters(3, 2, 24, 1), "lcksvd"), fitHolistic(t, drawClusters(3, 2, 25, 1), "lcksvd")
	for name, classes := range map[string][]StoredClass{
		"none": nil, "too few": m.Classes()[:2], "too wide": wider.Classes(),
		"truncated": slices.Concat(m.Classes()[:2], []StoredClass{{"x", m.Classes()[2].Data[:20]}}),
	} {
		if _, err := m.WithClasses(classes); !errors.Is(err, binenc.ErrCorrupt) {
			t.Errorf("%s: got %v, expected %v", name, err, binenc.ErrCorrupt)
		}
	}
}

func TestOneSamplePerClassInManyDimensions(t *testing.T) {
	const classCount, dims = 10, 8000
	drawLong := func(class, shot int) []float32 {
		v := slices.Repeat(drawSample(class, shot), 28)[:dims]
		v[0] = 20 // all samples have most of their length in common
		return v
	}
	training := Training{Samples: matrix.New(classCount, dims)}
	for class := range classCount {
		copy(training.Samples.Row(class), drawLong(class, 0))
		training.Labels = append(training.Labels, fmt.Sprint(class))
	}
	m := fitHolistic(t, training, "bayes")
	for class := range classCount {
		if best := mustRank(t, m, newProbe(drawLong(class, 1)), 1)[0]; best.Label != fmt.Sprint(class) {
			t.Errorf("%d gives %v", class, best)
		}
	}
}

func BenchmarkMethods(b *testing.B) {
	training, test := drawClusters(38, 16, 504, 1), drawClusters(38, 2, 504, 2)
	for _, method := range Methods() {
		b.Run(method+"/fit", func(b *testing.B) {
			for b.Loop() {
				fitHolistic(b, training, method)
			}
		})
		b.Run(method+"/rank", func(b *testing.B) {
			for m := fitHolistic(b, training, method); b.Loop(); {
				rankRows(b, m, test.Samples)
			}
		})
	}
}
