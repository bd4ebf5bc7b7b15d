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

// clusters draws Gaussian samples around class centres.
type clusters struct {
	centres matrix.Matrix
	noise   float32
	random  *rand.Rand
}

func newClusters(classCount, dims int, noise float32) clusters {
	c := clusters{matrix.New(classCount, dims), noise, rand.New(rand.NewPCG(uint64(classCount), uint64(dims)))}
	for i := range c.centres.Data {
		c.centres.Data[i] = float32(c.random.NormFloat64())
	}
	return c
}

// drawSamples draws perClass samples of each class from first up to end.
func (c clusters) drawSamples(first, end, perClass int) Training {
	t := Training{Samples: matrix.New((end-first)*perClass, c.centres.Cols)}
	for i := range t.Samples.Rows {
		class := first + i/perClass
		for j, v := range c.centres.Row(class) {
			t.Samples.Set(i, j, v+c.noise*float32(c.random.NormFloat64()))
		}
		t.Labels = append(t.Labels, fmt.Sprint("c", class))
	}
	return t
}

func newVectorSchema(dims int) Schema {
	return Schema{Groups: []features.Group{{Name: "matrix", BlockCount: 1, BlockDims: dims, Weight: 1, Kind: features.Vector}}}
}

func mustFitVectors(t testing.TB, training Training, s Settings) *Model {
	t.Helper()
	m, err := Fit(t.Context(), newVectorSchema(training.Samples.Cols), training, s)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func findBestCandidates(t testing.TB, m *Model, vectors matrix.Matrix) (best []Candidate) {
	t.Helper()
	probes := make([]Probe, vectors.Rows)
	for i := range probes {
		probes[i] = Probe{vectors.RowRange(i, i+1)}
	}
	rankings, err := m.Rank(t.Context(), probes, 1)
	if err != nil {
		t.Fatal(err)
	}
	for _, ranking := range rankings {
		if score := ranking[0].Score; !(score > 0 && score < 1) {
			t.Fatalf("score = %v, expected between 0 and 1", score)
		}
		best = append(best, ranking[0])
	}
	return best
}

// measureVectorRates returns the fractions of test that rank their own class first, and that are accepted.
func measureVectorRates(t *testing.T, m *Model, test Training) (accuracy, acceptRate float64) {
	t.Helper()
	for i, best := range findBestCandidates(t, m, test.Samples) {
		if best.Label == test.Labels[i] {
			accuracy++
		}
		if best.Score >= m.Threshold(DefaultFalseAccept) {
			acceptRate++
		}
	}
	return accuracy / float64(test.Samples.Rows), acceptRate / float64(test.Samples.Rows)
}

func TestVectorsKeepSignAndLength(t *testing.T) {
	for _, method := range []string{"bayes", "ramc"} {
		for _, dims := range []int{1, 3, 128} {
			c := newClusters(4, dims, 0.05)
			for class, factor := range []float32{1, -1, 3, 0} {
				copy(c.centres.Row(class), slices.Repeat([]float32{factor}, dims))
			}
			m := mustFitVectors(t, c.drawSamples(0, 4, 8), Settings{Method: method})
			if accuracy, _ := measureVectorRates(t, m, c.drawSamples(0, 4, 10)); accuracy != 1 {
				t.Errorf("%s in %d dimensions: accuracy = %v on collinear classes, expected 1", method, dims, accuracy)
			}
		}
	}
}

func TestVectorThresholdSeparatesImpostors(t *testing.T) {
	for _, classCount := range []int{2, 5, 40} {
		c := newClusters(classCount+200, 64, 0.3)
		m := mustFitVectors(t, c.drawSamples(0, classCount, 5), Settings{})
		if accuracy, acceptRate := measureVectorRates(t, m, c.drawSamples(0, classCount, 20)); accuracy != 1 || acceptRate < 0.95 {
			t.Errorf("%d classes: accuracy = %v and accept rate = %v, expected 1 and at least 0.95", classCount, accuracy, acceptRate)
		}
		if _, rate := measureVectorRates(t, m, c.drawSamples(classCount, classCount+200, 1)); rate > 0.03 {
			t.Errorf("%d classes: false-accept rate = %v, expected at most 0.03", classCount, rate)
		}
	}
}

func TestRescaledCentresAreUnknown(t *testing.T) {
	for _, size := range []struct{ classCount, dims int }{{3, 8}, {5, 64}, {150, 384}} {
		c := newClusters(size.classCount, size.dims, 0.3)
		m := mustFitVectors(t, c.drawSamples(0, size.classCount, 5), Settings{})
		c.noise = 0
		for _, factor := range []float32{-3, -1, -0.5, 0, 100, 1e30} {
			scaled := c.drawSamples(0, size.classCount, 1)
			kernel.Scale(factor, scaled.Samples.Data)
			if _, rate := measureVectorRates(t, m, scaled); rate > 0 {
				t.Errorf("%+v: accept rate = %v for centres times %g, expected 0", size, rate, factor)
			}
		}
	}
}

func TestVectorColumnsMayHaveAnyUnit(t *testing.T) {
	c := newClusters(3, 6, 0.2)
	for class := range c.centres.Rows {
		c.centres.Set(class, 0, 0) // the column of the largest unit is pure noise
	}
	training, test := c.drawSamples(0, 3, 20), c.drawSamples(0, 3, 20)
	for _, samples := range []matrix.Matrix{training.Samples, test.Samples} {
		for i := range samples.Rows {
			kernel.Multiply(samples.Row(i), []float32{1e9, 1e-6, 1, 1e3, 1e-3, 0})
			kernel.Axpy(1, []float32{0, 0, 1e4, 0, 0, 1e15}, samples.Row(i))
		}
	}
	if accuracy, _ := measureVectorRates(t, mustFitVectors(t, training, Settings{}), test); accuracy < 0.98 {
		t.Errorf("accuracy = %v, expected at least 0.98", accuracy)
	}
}

func TestDegenerateVectorGalleries(t *testing.T) {
	for _, tc := range []struct {
		name                       string
		classCount, perClass, dims int
		noise                      float32
		isCalibrated               bool
	}{
		{"one sample", 1, 1, 16, 0.1, false},
		{"one class", 1, 10, 16, 0.1, false},
		{"two samples", 2, 1, 16, 0.1, false},
		{"one sample a class", 10, 1, 64, 0.1, true},
		{"identical samples", 4, 3, 64, 0, true},
		{"thousands of dimensions", 4, 3, 3000, 0.1, true},
	} {
		for _, method := range []string{"bayes", "ramc"} {
			t.Run(tc.name+"/"+method, func(t *testing.T) {
				c := newClusters(tc.classCount+50, tc.dims, tc.noise)
				m := mustFitVectors(t, c.drawSamples(0, tc.classCount, tc.perClass), Settings{Method: method})
				accuracy, _ := measureVectorRates(t, m, c.drawSamples(0, tc.classCount, 3))
				_, falseAcceptRate := measureVectorRates(t, m, c.drawSamples(tc.classCount, tc.classCount+50, 1))
				if m.IsCalibrated() != tc.isCalibrated || accuracy != 1 || falseAcceptRate > 0 {
					t.Errorf("calibrated = %v, accuracy = %v, false-accept rate = %v; expected %v, 1, 0",
						m.IsCalibrated(), accuracy, falseAcceptRate, tc.isCalibrated)
				}
			})
		}
	}
}

func TestZeroVectorsAreValidSamples(t *testing.T) {
	m := mustFitVectors(t, Training{matrix.New(3, 2), []string{"a", "a", "a"}}, Settings{})
	best := findBestCandidates(t, m, matrix.From(2, 2, []float32{0, 0, 1, 0}))
	if threshold := m.Threshold(DefaultFalseAccept); best[0].Score < threshold || best[1].Score >= threshold {
		t.Errorf("scores = %v, expected only the zero vector to reach %v", best, threshold)
	}
}

func TestVectorResidualIsMahalanobisLength(t *testing.T) {
	class, err := newVectorClass([]float32{0, 0, 5}, matrix.From(1, 3, []float32{1, 0, 0}), []float32{3})
	if err != nil {
		t.Fatal(err)
	}
	const radialVariance = 1 + 3.0/radialDims
	if actual, expected := class.computeResidualEnergy([]float32{2, 3, 1}), 4.0/4+9+1/radialVariance; math.Abs(actual-expected) > 1e-4 {
		t.Errorf("residual energy = %v, expected %v", actual, expected)
	}
	if expected := math.Log(4*radialVariance) / 3; math.Abs(float64(class.logVolume)-expected) > 1e-5 {
		t.Errorf("logVolume = %v, expected %v", class.logVolume, expected)
	}
}

func TestVectorClassesAreStoredSeparately(t *testing.T) {
	c := newClusters(11, 32, 0.2)
	m, test := mustFitVectors(t, c.drawSamples(0, 10, 4), Settings{}), c.drawSamples(0, 10, 1)
	added, err := m.FitClasses(t.Context(), c.drawSamples(10, 11, 4))
	if err != nil {
		t.Fatal(err)
	}
	grown, err := Load(newVectorSchema(32), m.MarshalShared(), slices.Concat(m.Classes(), added))
	if err != nil {
		t.Fatal(err)
	}
	if before, after := findBestCandidates(t, m, test.Samples), findBestCandidates(t, grown, test.Samples); !slices.Equal(before, after) {
		t.Errorf("adding a class changed %v to %v", before, after)
	}
	if accuracy, acceptRate := measureVectorRates(t, grown, c.drawSamples(10, 11, 5)); accuracy != 1 || acceptRate != 1 {
		t.Errorf("the added class has accuracy %v and accept rate %v, expected 1", accuracy, acceptRate)
	}
	if _, err := Load(newVectorSchema(31), m.MarshalShared(), m.Classes()); !errors.Is(err, binenc.ErrCorrupt) {
		t.Errorf("loading with another width: error = %v, expected ErrCorrupt", err)
	}
}

func BenchmarkVectors(b *testing.B) {
	c := newClusters(2000, 512, 0.5)
	training, probes := c.drawSamples(0, 2000, 5), c.drawSamples(0, 200, 1).Samples
	m := mustFitVectors(b, training, Settings{})
	b.Run("fit", func(b *testing.B) {
		for b.Loop() {
			mustFitVectors(b, training, Settings{})
		}
	})
	for _, probeCount := range []int{1, probes.Rows} {
		b.Run(fmt.Sprint("probes=", probeCount), func(b *testing.B) {
			for b.Loop() {
				findBestCandidates(b, m, probes.RowRange(0, probeCount))
			}
		})
	}
}

func TestShortlistKeepsTheBestVectorClass(t *testing.T) {
	c := newClusters(2*minCodedClasses, 24, 0.7)
	m, test := mustFitVectors(t, c.drawSamples(0, c.centres.Rows, 4), Settings{ClosedSet: true}), c.drawSamples(0, 40, 1)
	for i, best := range findBestCandidates(t, m, test.Samples) {
		for classes := range slices.Chunk(m.Classes(), minCodedClasses) { // few enough to be coded all
			part, err := m.WithClasses(classes)
			if err != nil {
				t.Fatal(err)
			}
			if exact := findBestCandidates(t, part, test.Samples.RowRange(i, i+1))[0]; exact.Score > best.Score+1e-6 {
				t.Errorf("probe %d: the shortlist gives %v, and misses %v", i, best, exact)
			}
		}
	}
}
