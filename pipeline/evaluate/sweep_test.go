package evaluate

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/sliceutil"
)

// writeVectors writes 12 noisy vectors of each of 3 classes. Rows whose index within the
// class is at least corruptFrom hold the next class's values.
func writeVectors(t *testing.T, corruptFrom int) string {
	t.Helper()
	text, random := "label,x,y,z\n", rand.New(rand.NewPCG(1, 2))
	for class := range 3 {
		for i := range 12 {
			values := [3]float64{0.1 * random.Float64(), 0.1 * random.Float64(), 0.1 * random.Float64()}
			values[(class+min(i/corruptFrom, 1))%3]++
			text += fmt.Sprintf("c%d,%f,%f,%f\n", class, values[0], values[1], values[2])
		}
	}
	path := filepath.Join(t.TempDir(), "vectors.csv")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSweepEqualsSeparateRuns(t *testing.T) {
	path, protocol := writeVectors(t, 12), Protocol{Splits: 2}
	sweep := Sweep{Lambda: []float64{0.001, 0.1}, Atoms: []int{1, 2}, Iterations: []int{3}, Fraction: []float64{0.25, 0.5}}
	results := mustRun(t, path, protocol, Options{Methods: []string{"ksvd"}, Sweep: sweep}).Results
	var rows []string
	for _, r := range results {
		rows = append(rows, fmt.Sprint(r.Variant, " ", r.Fraction))
		protocol.Fraction = r.Fraction
		separate := mustRun(t, path, protocol, Options{Settings: r.Settings.Settings}).Results[0]
		if !slices.Equal(r.Predictions, separate.Predictions) || r.Test != separate.Test || r.Settings.Iterations != 3 {
			t.Errorf("%+v predicts %v, and on its own %v", r.Settings, r.Predictions, separate.Predictions)
		}
	}
	if expected := []string{
		"atoms=1 lambda=0.001 0.25", "atoms=1 lambda=0.001 0.5", "atoms=1 lambda=0.1 0.25", "atoms=1 lambda=0.1 0.5",
		"atoms=2 lambda=0.001 0.25", "atoms=2 lambda=0.001 0.5", "atoms=2 lambda=0.1 0.25", "atoms=2 lambda=0.1 0.5",
	}; !slices.Equal(rows, expected) {
		t.Errorf("rows = %q, expected %q", rows, expected)
	}
}

func TestTuningUsesTrainingImagesOnly(t *testing.T) {
	// A lambda of 10 zeroes every code, so it is right a third of the time. That beats 0.01
	// on the corrupted test rows, and loses on the training rows.
	options := Options{Settings: classify.Settings{Method: "src"}, Sweep: Sweep{Lambda: []float64{10, 0.01, 0.02}}, Tune: true}
	for corruptFrom, expected := range map[int]float64{12: 1, 6: 0} {
		results := mustRun(t, writeVectors(t, corruptFrom), Protocol{PerClass: []int{6}, First: true}, options).Results
		if r := results[0]; len(results) != 1 || r.Tuned[0].Variant != "lambda=0.01" || r.Tuned[0].Accuracy != 1 || r.Accuracy != expected {
			t.Errorf("%d results, with choice %+v and accuracy %v; expected 1, lambda=0.01 and %v", len(results), r.Tuned, r.Accuracy, expected)
		}
	}
}

func TestFoldsPartitionTheTrainingImages(t *testing.T) {
	e := &evaluation{dataset: newTestDataset(nameImages(8, 3, 2)...)}
	outer := split{train: []int{0, 1, 2, 3, 4, 5, 7, 8, 10, 11}} // 11 is the only one of its class
	folds := e.makeFolds(&outer)
	for _, fold := range folds {
		if all := slices.Sorted(slices.Values(slices.Concat(fold.train, fold.tests[0]))); !slices.Equal(all, outer.train) || slices.Contains(e.countByClass(fold.train), 0) {
			t.Errorf("fold %+v is not a partition that trains on every class", fold)
		}
	}
	heldOut := slices.Sorted(slices.Values(slices.Concat(sliceutil.Map(folds, func(fold split) []int { return fold.tests[0] })...)))
	if len(folds) != maxTuningFolds || !slices.Equal(heldOut, outer.train[:9]) {
		t.Errorf("%d folds hold out %v", len(folds), heldOut)
	}
}

func TestInvalidSweeps(t *testing.T) {
	path, protocol := writeVectors(t, 12), Protocol{PerClass: []int{1}}
	for expected, options := range map[error]Options{
		ErrNothingToTune: {Tune: true, Sweep: Sweep{Atoms: []int{4}, FalseAccept: []float64{0.1, 0.2}}},
		ErrCannotTune:    {Tune: true, Sweep: Sweep{Atoms: []int{4, 8}}},
		ErrVectorOptions: {Sweep: Sweep{Dims: []int{4, 8}}},
	} {
		if _, err := Run(t.Context(), path, protocol, options); !errors.Is(err, expected) {
			t.Errorf("error = %v, expected %v", err, expected)
		}
	}
	for expected, sweep := range map[string]Sweep{
		"atoms is given twice":  {Atoms: []int{4, 4}},
		"beta1 cannot be 2":     {Beta1: []float64{0, 2}},
		"more than 1000":        {Atoms: listRange(1, 40), Iterations: listRange(1, 40)},
		"only one of a number ": {Fraction: []float64{0.2, 0.5}},
	} {
		if _, err := Run(t.Context(), path, protocol, Options{Sweep: sweep}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected %q", err, expected)
		}
	}
}
