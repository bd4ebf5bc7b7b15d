package classify

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

const embeddingTestDims = 128

func newEmbeddingSchema() Schema {
	impostors := features.NewGumbel(0.005, 0.007)
	group := features.Group{
		Name: "embedding", BlockCount: 1, BlockDims: embeddingTestDims, Weight: 1,
		Kind: features.Embedding, SampleViews: []string{"plain", "mask", "sunglasses"},
	}
	return Schema{Groups: []features.Group{group}, Calibration: features.Calibration{Impostors: impostors, IndependentImpostors: impostors}}
}

// perturbVector returns a unit vector whose cosine with centre is about 1/sqrt(1 + noise²).
func perturbVector(random *rand.Rand, centre []float32, noise float64) []float32 {
	vector := make([]float32, embeddingTestDims)
	for i := range vector {
		vector[i] = float32(noise * random.NormFloat64() / math.Sqrt(embeddingTestDims))
	}
	if centre != nil {
		kernel.Axpy(1, centre, vector)
	}
	kernel.Normalize(vector)
	return vector
}

// drawEmbeddingClasses returns one sample of each class, whose identities scatter about population.
func drawEmbeddingClasses(classCount int, population []float32) Training {
	random := rand.New(rand.NewPCG(1, 2))
	training := Training{Samples: matrix.New(classCount, 3*embeddingTestDims)}
	for class := range classCount {
		plain := perturbVector(random, population, 2)
		copy(training.Samples.Row(class), slices.Concat(plain, perturbVector(random, plain, 1.5), perturbVector(random, plain, 1)))
		training.Labels = append(training.Labels, strconv.Itoa(class))
	}
	return training
}

func fitEmbeddingModel(t testing.TB, training Training, s Settings) *Model {
	t.Helper()
	model, err := Fit(t.Context(), newEmbeddingSchema(), training, s)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func explainEmbedding(t *testing.T, model *Model, vector []float32) Evidence {
	t.Helper()
	evidence, err := model.Explain(t.Context(), Probe{matrix.From(1, len(vector), vector)}, "0")
	if err != nil {
		t.Fatal(err)
	}
	return evidence[0]
}

func TestEmbeddingScoreIsTheLogResidualOfARidgeCode(t *testing.T) {
	training := drawEmbeddingClasses(1, nil)
	atoms := matrix.From(3, embeddingTestDims, training.Samples.Data)
	var gram mat.Dense
	gram.Mul(atoms.Dense(), atoms.Dense().T())
	gram.Add(&gram, mat.NewDiagDense(3, []float64{1.0 / plainViewVariance, 1 / modifiedViewVariance, 1 / modifiedViewVariance}))
	for _, method := range []string{"bayes", "ramc"} {
		model, random := fitEmbeddingModel(t, training, Settings{Method: method}), rand.New(rand.NewPCG(3, 4))
		for view, name := range newEmbeddingSchema().Groups[0].SampleViews {
			probe := perturbVector(random, atoms.Row(view), 0.7)
			var correlations, code mat.VecDense
			correlations.MulVec(atoms.Dense(), matrix.From(1, len(probe), probe).Dense().RowView(0))
			if err := code.SolveVec(&gram, &correlations); err != nil {
				t.Fatal(err)
			}
			expected, evidence := -math.Log(1-0.95*mat.Dot(&code, &correlations)), explainEmbedding(t, model, probe)
			if math.Abs(float64(evidence.Score)/expected-1) > 0.06 || evidence.Atoms[0].View != name {
				t.Errorf("%s, probe near %q: got %+v, expected a score of %.3f", method, name, evidence, expected)
			}
			if kernel.Scale(-1, probe); explainEmbedding(t, model, probe).Score != 0 {
				t.Errorf("%s: the negation of a probe near %q has a nonzero score", method, name)
			}
		}
	}
}

func TestEmbeddingClassIsIndependentOfOtherClasses(t *testing.T) {
	alone, among := fitEmbeddingModel(t, drawEmbeddingClasses(1, nil), Settings{}), fitEmbeddingModel(t, drawEmbeddingClasses(9, nil), Settings{})
	if !slices.Equal(alone.Classes()[0].Data, among.Classes()[0].Data) {
		t.Error("a class's record changed when other classes were fitted with it")
	}
}

func TestMoreEmbeddingAtomsFitAClassWithTwoModes(t *testing.T) {
	training := drawEmbeddingClasses(2, nil)
	training.Labels[1] = "0"
	sumScores := func(atomCount int) float32 {
		model := fitEmbeddingModel(t, training, Settings{Atoms: atomCount})
		if atoms, _, _ := model.Atoms(0); atoms.Rows != 3*atomCount {
			t.Errorf("got %d atoms, expected %d for each of 3 views", atoms.Rows, atomCount)
		}
		return explainEmbedding(t, model, training.Samples.Row(0)[:embeddingTestDims]).Score +
			explainEmbedding(t, model, training.Samples.Row(1)[:embeddingTestDims]).Score
	}
	if one, two := sumScores(1), sumScores(2); two <= one {
		t.Errorf("the samples score %.3f with two atoms a view, and %.3f with one", two, one)
	}
}

func TestFalseAcceptRateHoldsInAHomogeneousPopulation(t *testing.T) {
	const classCount, probeCount, rate = 40, 1000, 0.05
	measureRate := func(population []float32) (accepted float64) {
		model, random := fitEmbeddingModel(t, drawEmbeddingClasses(classCount, population), Settings{}), rand.New(rand.NewPCG(5, 6))
		probes := make([]Probe, probeCount)
		for i := range probes {
			probes[i] = Probe{matrix.From(1, embeddingTestDims, perturbVector(random, population, 2))}
		}
		rankings, err := model.Rank(t.Context(), probes, 1)
		if err != nil {
			t.Fatal(err)
		}
		for _, ranking := range rankings {
			if ranking[0].Score > model.Threshold(rate) {
				accepted += 1.0 / probeCount
			}
		}
		return accepted
	}
	unrelated, homogeneous := measureRate(nil), measureRate(perturbVector(rand.New(rand.NewPCG(7, 8)), nil, 1))
	if unrelated == 0 || homogeneous > 2*unrelated {
		t.Errorf("accepted %.3f of a population with a mean cosine of 0.2, and %.3f of unrelated impostors", homogeneous, unrelated)
	}
}

func TestTruncatedEmbeddingRecordIsRejected(t *testing.T) {
	record := make([]byte, embeddingTestDims+2*kernel.AtomSize(3, embeddingTestDims))
	for _, length := range []int{0, embeddingTestDims, len(record) - 2} {
		if _, err := loadEmbedding(newEmbeddingSchema().Groups[0], Settings{}, nil, [][]byte{record[:length]}); !errors.Is(err, binenc.ErrCorrupt) {
			t.Errorf("a record of %d bytes: got %v, expected ErrCorrupt", length, err)
		}
	}
}

func BenchmarkRankEmbedding100000Classes(b *testing.B) {
	training := drawEmbeddingClasses(1000, nil)
	model := fitEmbeddingModel(b, training, Settings{})
	classes := slices.Repeat(model.Classes(), 100)
	for i := range classes {
		classes[i] = StoredClass{strconv.Itoa(i), slices.Clone(classes[i].Data)}
	}
	model, err := model.WithClasses(classes)
	probes := []Probe{{matrix.From(1, embeddingTestDims, training.Samples.Row(0)[:embeddingTestDims])}}
	for err == nil && b.Loop() {
		_, err = model.Rank(b.Context(), probes, 5)
	}
	if err != nil {
		b.Fatal(err)
	}
}
