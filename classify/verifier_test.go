package classify

import (
	"math/rand/v2"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

func TestJointModelOfThreeClassesIsVerified(t *testing.T) {
	training, random := drawEmbeddingClasses(3, nil), rand.New(rand.NewPCG(3, 4))
	fitted := fitEmbeddingModel(t, training, Settings{Method: "src"})
	model, err := Load(newEmbeddingSchema(), fitted.MarshalShared(), fitted.Classes())
	if err != nil {
		t.Fatal(err)
	}
	for _, isGenuine := range []bool{true, false} {
		vector := perturbVector(random, nil, 1)
		if isGenuine {
			vector = perturbVector(random, training.Samples.Row(1)[:embeddingTestDims], 1.2)
		}
		probe := Probe{matrix.From(1, len(vector), vector)}
		rankings, err := model.Rank(t.Context(), []Probe{probe}, 1)
		if err != nil {
			t.Fatal(err)
		}
		best := rankings[0][0]
		probability, err := model.IndependentProbability(t.Context(), probe, best)
		if err != nil {
			t.Fatal(err)
		}
		if probability = max(probability, model.FalseAcceptProbability(best.Score)); (probability < DefaultFalseAccept) != isGenuine {
			t.Errorf("genuine %t: %+v has a false-accept probability of %g", isGenuine, best, probability)
		}
	}
}
