package evaluate

import (
	"math"
	"slices"
	"testing"
)

func TestClosedSetMetrics(t *testing.T) {
	right, second := Prediction{Truth: "a", Label: "a", Rank: 1}, Prediction{Truth: "b", Label: "a", Rank: 2}
	splits := []predictionSet{
		{right, right, right, second},
		{right, second, {Truth: "a", Label: "c"}, {Truth: "b"}}, // unranked, and no face
	}
	var r Result
	r.setRates(splits, 2, func(o predictionSet) float64 { return o.computeTopK(1) })
	if r.Accuracy != 0.5 || math.Abs(r.Std-math.Sqrt(0.125)) > 1e-12 || !slices.Equal(r.TopK, []float64{0.5, 0.75}) || r.Top(5) != 0.75 {
		t.Errorf("accuracy %v ± %v, top k %v", r.Accuracy, r.Std, r.TopK)
	}
	if actual := splits[1].computeClassMean(); actual != 0.25 {
		t.Errorf("the mean of a's half and b's none is %v", actual)
	}
	if actual, expected := r.Confusion(), []Confusion{{"a", "a", 4}, {"a", "c", 1}, {"b", "", 1}, {"b", "a", 2}}; !slices.Equal(actual, expected) {
		t.Errorf("confusion %v, expected %v", actual, expected)
	}
	if actual, expected := r.Classes(), []ClassScore{{"a", 5, 6, 4.0 / 6, 0.8}, {"b", 3, 0, 0, 0}, {"c", 0, 1, 0, 0}}; !slices.Equal(actual, expected) {
		t.Errorf("classes %v, expected %v", actual, expected)
	}
}

func TestOpenSetMetrics(t *testing.T) {
	var o predictionSet
	for score := range 100 {
		o = append(o, Prediction{Stranger: true, Label: "a", Score: float32(score + 1), Accepted: score >= 90})
	}
	o = append(o,
		Prediction{Label: "a", Rank: 1, Score: 101, Accepted: true},
		Prediction{Label: "a", Rank: 1, Score: 99, Accepted: true}, // ties with the second impostor
		Prediction{Label: "a", Rank: 1, Score: 71.5},
		Prediction{Label: "a", Rank: 2, Score: 200, Accepted: true})
	for rate, expected := range map[float64]float64{0.001: 0.25, 0.01: 0.25, 0.02: 0.5, 0.28: 0.5, 0.29: 0.75, 1: 0.75} {
		if actual := o.computeIdentificationRate(rate); actual != expected {
			t.Errorf("at %v false accepts, %v are named right; expected %v", rate, actual, expected)
		}
	}
	if actual, expected := computeOpenSetRates([]predictionSet{o}, 0.01).AtThreshold, (OperatingPoint{0.1, 0.5}); actual != expected {
		t.Errorf("at the threshold: %v, expected %v", actual, expected)
	}
}
