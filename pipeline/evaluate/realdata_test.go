package evaluate

import (
	"math"
	"os"
	"testing"

	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/pipeline/decode"
)

// runOnRealData runs a protocol, narrowed to one size and so many splits.
func runOnRealData(t *testing.T, data, protocol string, splits int, o Options) []Result {
	t.Helper()
	path, p := realdata.Path(t, data), mustLoad(t, protocol)
	if p.PerClass != nil {
		p.PerClass, p.Splits = p.PerClass[:1], splits
	}
	if p.Occlude != nil {
		file, err := os.ReadFile(realdata.Path(t, "baboon.pgm"))
		if err == nil {
			o.Occluder, err = decode.Image(file)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	report := mustRun(t, path, p, o)
	if report.Failed != nil {
		t.Errorf("unusable: %v", report.Failed)
	}
	return report.Results
}

func TestRealDataDefault(t *testing.T) {
	for _, tc := range []struct {
		data, protocol string
		minimum        []float64 // percent, for each test
	}{
		{"orl", "orl-half", []float64{95.5}},
		{"coil20.zip", "coil-views", []float64{95.5}},
		{"CroppedYale.zip", "yaleb-half", []float64{99.4}},
		{"CroppedYale.zip", "yaleb-first", []float64{99}},
		{"CroppedYale.zip", "yaleb-lighting", []float64{97, 96}},
		{"CroppedYale.zip", "yaleb-block", []float64{99, 97, 80, 40}},
	} {
		t.Run(tc.protocol, func(t *testing.T) {
			methods := []string{"bayes", "ramc"}
			if tc.protocol == "yaleb-block" {
				methods = methods[:1]
			}
			results := runOnRealData(t, tc.data, tc.protocol, 3, Options{Methods: methods, Features: []string{"patches"}})
			for i, r := range results {
				t.Logf("%s, %s: %.2f%%", r.Method, r.Test, 100*r.Accuracy)
				if i < len(tc.minimum) && 100*r.Accuracy < tc.minimum[i]-1e-9 {
					t.Errorf("%s is below %v%%", r.Test, tc.minimum[i])
				}
				if bayes := results[i%len(tc.minimum)]; math.Abs(r.Accuracy-bayes.Accuracy) > 0.015+1e-9 {
					t.Errorf("on %s, ramc is over 1.5 points from bayes", r.Test)
				}
			}
		})
	}
}

// On this protocol, SRC with SPAMS's LASSO gives 97.75%. Splits differ by 0.3
// points, so it takes many to tell a mean from that within half a point.
func TestRealDataSRC(t *testing.T) {
	r := runOnRealData(t, "CroppedYale.zip", "yaleb-half", 30, Options{Methods: []string{"src"}, Features: []string{"random-faces"}})[0]
	t.Logf("%.2f%%", 100*r.Accuracy)
	if math.Abs(r.Accuracy-0.9775) > 0.005 {
		t.Error("expected 97.75 ± 0.5")
	}
}

func TestRealDataVectors(t *testing.T) {
	for file, minAccuracy := range map[string]float64{"ORL_32x32.mat": 0.965, "COIL20_32x32.mat": 0.84, "YaleB_32x32.mat": 0.81} {
		r := mustRun(t, realdata.Path(t, "mat/"+file), Protocol{PerClass: []int{5}, Splits: 2}, Options{}).Results[0]
		if t.Logf("%s: %.2f%%", file, 100*r.Accuracy); r.Accuracy < minAccuracy {
			t.Errorf("%s: expected at least %v%%", file, 100*minAccuracy)
		}
	}
}
