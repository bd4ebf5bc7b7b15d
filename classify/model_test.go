package classify

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
)

// newFusedSchema returns a holistic embedding of the first block, and then all blocks.
func newFusedSchema() Schema {
	schema := newBlockSchema(nil)
	embedding := features.Group{Name: "embedding", BlockCount: 1, BlockDims: blockDims, Weight: 0.25, Kind: features.Embedding}
	schema.Groups = slices.Insert(schema.Groups, 0, embedding)
	return schema
}

func newFusedProbe(class, shot int) Probe {
	embedding := newProbe(addVectors(drawGaussian(1, class, 0.2), drawGaussian(2+shot, class, 0.03))[:blockDims])
	return append(embedding, newProbe(drawSample(class, shot))...)
}

func drawFusedTraining(classCount int) (training Training) {
	var rows [][]float32
	for class := range classCount {
		probe := newFusedProbe(class, 0)
		rows, training.Labels = append(rows, slices.Concat(probe[0].Data, probe[1].Data)), append(training.Labels, fmt.Sprint(class))
	}
	training.Samples = matrix.FromRows(rows)
	return training
}

func TestTheFusedScoreIsTheSumOfTheGroupsEvidence(t *testing.T) {
	for _, tc := range []struct {
		method     string
		classCount int
	}{{"bayes", 5}, {"crc", 5}, {"bayes", fusionDepth + 10}} {
		m, probe := mustFit(t, newFusedSchema(), drawFusedTraining(tc.classCount), Settings{Method: tc.method}), newFusedProbe(3, unseen)
		best, evidence := mustRank(t, m, probe, 1)[0], mustExplain(t, m, probe, "3")
		if sum := evidence[0].Score + evidence[1].Score; best.Label != "3" || min(evidence[0].Score, evidence[1].Score) <= 0 || math.Abs(float64(sum-best.Score)) > 1e-5 {
			t.Errorf("%+v: the best class is %v, and the groups give %v and %v", tc, best, evidence[0].Score, evidence[1].Score)
		}
	}
}

func TestRerankingFindsAClassThatOnlyAShiftedViewMatches(t *testing.T) {
	schema := newBlockSchema(nil)
	schema.Groups[0].Shifts.Near = []float32{1, 0.9}
	m := mustFit(t, schema, drawTraining(slices.Repeat([]int{2}, 3*ShortlistSize)...), Settings{})
	for class := range 3 * ShortlistSize {
		probe := Probe{matrix.FromRows([][]float32{drawSample(unseen, 0), drawSample(class, unseen)})}
		ranking, err := m.Rerank(t.Context(), probe, mustRank(t, m, probe, RerankDepth))
		if err != nil || ranking[0].Label != fmt.Sprint(class) || !m.IsDecisive(ranking) {
			t.Errorf("%d gives %v, %v", class, ranking[:2], err)
		}
	}
}

func TestALookalikeThatIsNotAcceptedDoesNotEndReranking(t *testing.T) {
	schema := newBlockSchema(nil)
	schema.Groups[0].Shifts.Near = []float32{1, 0.9}
	schema.Impostors = features.NewGumbel(5, 0.012) // no score is accepted
	m := mustFit(t, schema, drawTraining(slices.Repeat([]int{2}, ShortlistSize)...), Settings{})
	lookalike := slices.Concat(drawSample(0, unseen)[:blockCount/2*blockDims], drawSample(unseen, 0)[blockCount/2*blockDims:])
	ranking := mustRank(t, m, newProbe(lookalike), RerankDepth)
	last := ranking[len(ranking)-1].Label
	class, _ := strconv.Atoi(last)
	ranking, err := m.Rerank(t.Context(), Probe{matrix.FromRows([][]float32{lookalike, drawSample(class, unseen)})}, ranking)
	if err != nil || ranking[0].Label != last || ranking[1].Label != "0" {
		t.Errorf("got %v, %v, expected %s and then 0", ranking[:2], err, last)
	}
}

func TestAddedClassesLeaveTheOthersUnchanged(t *testing.T) {
	before := mustFit(t, newBlockSchema(nil), drawTraining(slices.Repeat([]int{3}, 40)...), Settings{})
	added, err := before.FitClasses(t.Context(), Training{matrix.FromRows([][]float32{drawSample(unseen, 0)}), []string{"new"}})
	if err != nil {
		t.Fatal(err)
	}
	after, err := before.WithClasses(slices.Concat(before.Classes()[1:], added))
	if err != nil {
		t.Fatal(err)
	}
	if best := mustRank(t, after, newProbe(drawSample(unseen, 1)), 1)[0]; best.Label != "new" || after.HasClass("0") || !before.HasClass("0") {
		t.Errorf("the new class gives %v, and class 0 is kept: %t", best, after.HasClass("0"))
	}
	probe := newProbe(drawSample(4, unseen))
	if got, expected := mustRank(t, after, probe, 1)[0], mustRank(t, before, probe, 1)[0]; got != expected {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestInvalidInputIsNamed(t *testing.T) {
	training := drawTraining(2, 2)
	m := mustFit(t, newBlockSchema(nil), training, Settings{})
	if _, err := m.Rank(t.Context(), []Probe{newProbe([]float32{1})}, 1); fmt.Sprint(err) != "a probe has 1 views of 1 features, expected at least 1 of 288" {
		t.Errorf("a short probe gives %v", err)
	}
	training.Samples.Set(2, 5, float32(math.NaN()))
	if _, err := Fit(t.Context(), newBlockSchema(nil), training, Settings{}); fmt.Sprint(err) != `sample 3, of class "1", holds NaN or a huge value` {
		t.Errorf("a NaN gives %v", err)
	}
	if _, err := Fit(t.Context(), newBlockSchema(nil), Training{}, Settings{}); !errors.Is(err, ErrNoSamples) {
		t.Errorf("no samples give %v", err)
	}
}

func TestALoadedModelAnswersTheSame(t *testing.T) {
	for _, method := range []string{"bayes", "crc"} {
		m := mustFit(t, newFusedSchema(), drawFusedTraining(4), Settings{Method: method})
		if !m.IsCalibrated() {
			m = m.WithImpostorScores([]float64{0.1, 0.11, 0.12, 0.13}, 3)
		}
		loaded, err := Load(newFusedSchema(), m.MarshalShared(), m.Classes())
		if err != nil {
			t.Fatal(err)
		}
		probe := newFusedProbe(1, unseen)
		if got, expected := mustRank(t, loaded, probe, 4), mustRank(t, m, probe, 4); !slices.Equal(got, expected) || loaded.Threshold(0.1) != m.Threshold(0.1) {
			t.Errorf("%s: got %v, expected %v", method, got, expected)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, method := range []string{"bayes", "src", "lcksvd"} {
		m := mustFit(f, newFusedSchema(), drawFusedTraining(1), Settings{Method: method})
		f.Add(m.MarshalShared(), m.Classes()[0].Data)
	}
	f.Fuzz(func(t *testing.T, shared, class []byte) {
		m, err := Load(newFusedSchema(), shared, []StoredClass{{"a", class}})
		if err != nil {
			return
		}
		if rankings, err := m.Rank(t.Context(), []Probe{newFusedProbe(0, 1)}, 5); err == nil && len(rankings[0]) != 1 {
			t.Errorf("one class ranks as %v", rankings[0])
		}
	})
}
