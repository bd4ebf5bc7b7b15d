package recognize

import (
	"image"
	"math"
	"testing"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
)

func poolViews(t *testing.T, r *Recognizer, probes ...*Probe) classify.Probe {
	var pool Pool
	for _, probe := range probes {
		if err := r.AddToPool(t.Context(), &pool, probe); err != nil {
			t.Fatal(err)
		}
	}
	pooled, err := r.ComputePooledProbe(t.Context(), pool)
	if err != nil {
		t.Fatal(err)
	}
	return pooled.Views
}

func TestPoolAveragesEmbeddingsAndKeepsTheBestFrame(t *testing.T) {
	r := newRecognizer(&Preprocessor{schema: classify.Schema{Groups: []features.Group{{Kind: features.Embedding}, {Kind: features.Blockwise}}}})
	var probes []*Probe
	for i, height := range []int{30, 40} { // so the weights are 3 to 4
		probe := &Probe{Views: classify.Probe{matrix.Identity(2).RowRange(i, i+1), matrix.From(1, 1, []float32{float32(height)})}}
		probe.Crop.Detection.Box, probe.Crop.Detection.Confidence = image.Rect(0, 0, 30, height), 0.9
		probes = append(probes, probe)
	}
	views := poolViews(t, r, probes...)
	if e := views[0].Row(0); math.Hypot(float64(e[0])-0.6, float64(e[1])-0.8) > 1e-6 || views[1].At(0, 0) != 40 {
		t.Errorf("got %v", views)
	}
}

func TestSequentialSharesSumToOne(t *testing.T) {
	var test SequentialTest
	spent := 0.0
	for count := 1; count <= 1000; count++ {
		if test.IsDue(count) {
			spent += test.SpendInterim(count)
		}
		if final := test.GetFinalShare(); math.Abs(spent+final-1) > 1e-12 || final < 1-interimShare {
			t.Fatalf("after %d observations: %g spent and %g left", count, spent, final)
		}
	}
	if expected := 4 + (1000-24)/24; test.interimCount != expected {
		t.Errorf("%d interim tests, expected %d", test.interimCount, expected)
	}
}

func TestAMergedTestDeductsWhatBothHaveSpent(t *testing.T) {
	var first, second SequentialTest
	spent := first.SpendInterim(3) + second.SpendInterim(3) + second.SpendInterim(6)
	if first.Absorb(second); math.Abs(spent+first.GetFinalShare()-1) > 1e-12 {
		t.Errorf("%g spent and %g left", spent, first.GetFinalShare())
	}
}

func TestPoolDiscountsDegradation(t *testing.T) {
	r := newRecognizer(&Preprocessor{schema: classify.Schema{Groups: []features.Group{{Kind: features.Embedding, DegradedDirection: []float32{0, 0, 1}}}}})
	newProbe := func(embedding ...float32) *Probe { return &Probe{Views: classify.Probe{matrix.From(1, 3, embedding)}} }
	if e := poolViews(t, r, newProbe(0, 0.8, 0.6), newProbe(1, 0, 0))[0].Row(0); e[0] < 0.999 || e[1] <= 0 || e[2] != 0 {
		t.Errorf("got %v", e)
	}
}
