package classify

import (
	"math"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/features"
)

func TestAGumbelCalibratorMatchesItsClosedForm(t *testing.T) {
	const location, scale, score = 0.05, 0.01, 0.11
	expected := 1 - math.Pow(math.Exp(-math.Exp(-(score-location)/scale)), 30)
	if got := Calibrator(features.NewGumbel(location, scale)).FalseAcceptProbability(score, 30); math.Abs(got/expected-1) > 1e-4 {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestConfidenceIsOneHalfAtTheThresholdAndRisesWithTheScore(t *testing.T) {
	c := Calibrator{{Score: 0, LogHazard: 1}, {Score: 0.1, LogHazard: -4}, {Score: 0.3, LogHazard: -9}}
	rapid.Check(t, func(t *rapid.T) {
		rate, classCount := rapid.Float64Range(1e-6, 0.5).Draw(t, "rate"), rapid.IntRange(1, 100_000).Draw(t, "classes")
		threshold := c.Threshold(rate, classCount)
		var got []float32
		for _, offset := range []float32{-100, -0.01, 0, 0.01, 100} {
			got = append(got, ComputeConfidence(c.FalseAcceptProbability(threshold+offset, classCount), rate))
		}
		if got[0] != 0 || got[1] >= 0.5 || math.Abs(float64(got[2])-0.5) > 1e-4 || got[3] <= 0.5 || got[4] != 1 {
			t.Fatalf("around the threshold %v, the confidences are %v", threshold, got)
		}
	})
}

func TestAnEstimatedTailGivesTheStatedRate(t *testing.T) {
	rng, scores := rand.New(rand.NewPCG(1, 2)), make([]float64, 4000)
	for i := range scores {
		scores[i] = 0.2 + 0.03*rng.ExpFloat64()
	}
	c := fitExponentialTail(scores, 1, 10, MaxThreshold)
	for _, rate := range []float64{0.1, 0.01, 0.001} {
		if got := math.Exp(-(float64(c.Threshold(rate, 10)) - 0.2) / 0.03); got < rate/1.3 || got > rate*1.3 {
			t.Errorf("the rate at the threshold for %v is %v", rate, got)
		}
	}
	if got := c.Threshold(1e-15, 10); math.Abs(float64(got-MaxThreshold)) > 1e-3 {
		t.Errorf("the threshold for a negligible rate is %v, expected %v", got, MaxThreshold)
	}
}

func TestOnlyAFixedDistributionGivesAJointModelAVerifier(t *testing.T) {
	for priorWeight, expected := range map[float64]bool{0: true, 3: false} {
		schema := newBlockSchema(nil)
		schema.ImpostorPriorWeight = priorWeight
		if actual := mustFit(t, schema, drawTraining(2, 2), Settings{Method: "src"}).HasVerifier(); actual != expected {
			t.Errorf("prior weight %v: has a verifier is %t, expected %t", priorWeight, actual, expected)
		}
	}
}

func TestAnUncalibratedModelAcceptsOnlyNearCopies(t *testing.T) {
	m := mustFit(t, Schema{Groups: newBlockSchema(nil).Groups}, drawTraining(2, 2), Settings{Method: "src"})
	if below, above := m.FalseAcceptProbability(0.89), m.FalseAcceptProbability(0.91); m.IsCalibrated() || below < 0.99 || above > 1e-9 {
		t.Errorf("calibrated: %t; the probabilities are %v below and %v above", m.IsCalibrated(), below, above)
	}
}

func TestTheNearCopyThresholdFollowsTheScoreScale(t *testing.T) {
	schema := Schema{Groups: newFusedSchema().Groups}
	totalWeight := schema.Groups[0].Weight + schema.Groups[1].Weight
	for method, nearCopyScore := range map[string]float32{"src": 0.9, "nearest": 0.995} {
		m := mustFit(t, schema, drawFusedTraining(2), Settings{Method: method})
		if got, expected := m.Threshold(0.01), totalWeight*nearCopyScore; math.Abs(float64(got-expected)) > 1e-3 {
			t.Errorf("%s: the threshold is %v, expected %v", method, got, expected)
		}
	}
}

func TestImpostorsAboveMaxThresholdAreRejected(t *testing.T) {
	scores := []float64{0.91, 0.92, 0.93, 0.94, 0.95, 0.96}
	if got := fitExponentialTail(scores, 1, 2, MaxThreshold).Threshold(0.01, 3); got <= 0.96 {
		t.Errorf("the threshold is %v, expected it above every impostor's score", got)
	}
}

func TestOtherClassesDoNotChangeAnEmbeddingsIndependentProbability(t *testing.T) {
	schema := newFusedSchema()
	schema.IndependentImpostors = schema.Impostors
	computeLogProbability := func(classCount int) float64 {
		m := mustFit(t, schema, drawFusedTraining(classCount), Settings{})
		probability, err := m.IndependentProbability(t.Context(), newFusedProbe(unseen, 0), Candidate{Label: "0"})
		if err != nil {
			t.Fatal(err)
		}
		return math.Log(probability)
	}
	if alone, among := computeLogProbability(1), computeLogProbability(40); !(math.Abs(alone-among) < 0.01) {
		t.Errorf("the log probability is %v for the class alone, and %v among 40", alone, among)
	}
}

func TestAdaptingMovesTheBestScoresDistributionToTheGallerys(t *testing.T) {
	const rivalCount = 25
	prior, actual := Calibrator(features.NewGumbel(0.04, 0.01)), Calibrator(features.NewGumbel(0.1, 0.02))
	scores := make([]float64, 2000)
	for i := range scores {
		scores[i] = float64(actual.Threshold((float64(i)+0.5)/float64(len(scores)), rivalCount))
	}
	for priorFraction, expected := range map[float64]Calibrator{0: actual, 1: prior} {
		if got := prior.adapt(scores, rivalCount, priorFraction, 1).Threshold(0.01, 50*(rivalCount+1)/rivalCount); math.Abs(float64(got/expected.Threshold(0.01, 50))-1) > 0.01 {
			t.Errorf("with a prior fraction of %v the threshold is %v, expected %v", priorFraction, got, expected.Threshold(0.01, 50))
		}
	}
}

func TestAClassUnderTwoLabelsIsNotAnImpostor(t *testing.T) {
	m := mustFit(t, newBlockSchema(nil), drawTraining(1, 1), Settings{})
	for best, expected := range map[float32]float32{0.6: 0.05, 0.12: 0.12} {
		if got := m.SelectImpostorScore([]Candidate{{Label: "0", Score: 0.05}, {Label: "1", Score: best}}); got != expected {
			t.Errorf("with a best score of %v, got %v, expected %v", best, got, expected)
		}
	}
}
