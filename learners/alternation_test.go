package learners

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

func listLearners(p Plan) map[string]Learner {
	return map[string]Learner{
		"ramc": RAMC{Plan: p, Lambda: 0.1, Beta1: 0.5}, "ramc from axes": RAMC{Plan: p, Lambda: 0.1, Relative: true, FromAxes: true},
		"ksvd": KSVD(p), "mod": MOD(p), "sgk": SGK(p), "bpfa": BPFA(p), "online": Online(p),
		"lcksvd": LCKSVD{Plan: p}, "fddl": FDDL{Plan: p},
		"sparse bayes":       Bayes{Atoms: p.Atoms, Sparsity: p.Sparsity, Iterations: p.Iterations, Seed: p.Seed, Weight: 0.1},
		"bayes from samples": Bayes{Atoms: p.Atoms, Iterations: p.Iterations, FromSamples: true, Weight: 0.1},
	}
}

func drawNormalRows(rows, cols int, seed uint64) matrix.Matrix {
	m := matrix.New(rows, cols)
	addNoise(m.Data, 1, rand.New(rand.NewPCG(seed, 1)))
	return m
}

// assignRoundRobin labels n samples 0, 1, 2, 0, 1...
func assignRoundRobin(n, classes int) []int {
	labels := make([]int, n)
	for i := range labels {
		labels[i] = i % classes
	}
	return labels
}

func mustLearn(t testing.TB, l Learner, samples matrix.Matrix, labels []int) *Dictionary {
	t.Helper()
	d, err := l.Learn(t.Context(), samples, labels)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestGeneratingAtomsAreRecovered(t *testing.T) {
	truth, signals := Recovery{Dims: 16, Atoms: 20, Signals: 400, Sparsity: 2, SNR: 30}.generateSignals(rand.New(rand.NewPCG(1, 2)))
	all := listLearners(Plan{Atoms: 20, Sparsity: 2, Iterations: 30})
	for _, name := range []string{"ramc", "ksvd", "mod", "sgk", "bpfa", "sparse bayes"} {
		if found := computeRecoveryRate(truth, mustLearn(t, all[name], signals, nil).PlainAtoms()); found < 70 {
			t.Errorf("%s found %v%% of the atoms", name, found)
		}
	}
}

func TestDegenerateSamplesGiveValidDictionaries(t *testing.T) {
	scaled := func(factor float32) matrix.Matrix {
		m := drawNormalRows(12, 5, 1)
		kernel.Scale(factor, m.Data)
		return m
	}
	blankClass := drawNormalRows(12, 5, 2)
	for i := 0; i < blankClass.Rows; i += 3 {
		clear(blankClass.Row(i))
	}
	for kind, samples := range map[string]matrix.Matrix{
		"one sample": drawNormalRows(1, 5, 3), "one dimension": drawNormalRows(12, 1, 4), "copies": drawNormalRows(1, 5, 5).Pick(make([]int, 12)),
		"zeros": scaled(0), "a blank class": blankClass, "huge": scaled(1e12), "minute": scaled(1e-12),
	} {
		for name, learner := range listLearners(Plan{Atoms: 7, Sparsity: 20, Iterations: 3}) {
			for _, labels := range [][]int{nil, assignRoundRobin(samples.Rows, 3)} {
				d, err := learner.Learn(t.Context(), samples, labels)
				if err == nil {
					err = validateDictionary(d)
				}
				if err != nil {
					t.Errorf("%s on %s, labels %v: %v", name, kind, labels, err)
				}
			}
		}
	}
}

func validateDictionary(d *Dictionary) error {
	numbers := slices.Concat(d.Variances, d.Classifier.Data)
	for _, step := range d.Trace {
		numbers = append(numbers, float32(step.RMSE))
	}
	for j := range d.Atoms.Rows {
		if length := kernel.Norm(d.Atoms.Row(j)); !(length > 0.999 && length < 1.001) {
			return errors.New("an atom is not of unit length")
		}
	}
	switch {
	case slices.ContainsFunc(numbers, func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }):
		return errors.New("a number is not finite")
	case len(d.Labels) != d.Atoms.Rows || len(d.Variances) != d.Atoms.Rows || !slices.IsSorted(d.Labels):
		return errors.New("the labels or variances do not fit the atoms")
	case len(d.Trace) == 0 || d.Stop == "":
		return errors.New("there is no trace, or no reason for stopping")
	}
	return nil
}

func TestBadSamplesAreRefusedAndWorkCanBeCancelled(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	good, bad := drawNormalRows(9, 4, 1), drawNormalRows(9, 4, 1)
	bad.Set(6, 2, float32(math.NaN()))
	for name, learner := range listLearners(Plan{}) {
		if _, err := learner.Learn(t.Context(), bad, assignRoundRobin(9, 3)); err == nil || !strings.Contains(err.Error(), "row 7") {
			t.Errorf("%s on NaN: %v", name, err)
		}
		if _, err := learner.Learn(t.Context(), matrix.Matrix{}, nil); err == nil || !strings.Contains(err.Error(), "no samples") {
			t.Errorf("%s on no samples: %v", name, err)
		}
		if _, err := learner.Learn(t.Context(), good, assignRoundRobin(8, 3)); err == nil || !strings.Contains(err.Error(), "needs one label") {
			t.Errorf("%s on too few labels: %v", name, err)
		}
		if _, err := learner.Learn(cancelled, good, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("%s when cancelled: %v", name, err)
		}
	}
}

func TestThreadsDoNotChangeADictionary(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	samples, labels := drawNormalRows(600, 8, 1), assignRoundRobin(600, 2)
	for name, learner := range listLearners(Plan{Atoms: 5, Sparsity: 2, Iterations: 2, Seed: 3}) {
		runtime.GOMAXPROCS(1)
		one := mustLearn(t, learner, samples, labels)
		runtime.GOMAXPROCS(4)
		if !slices.Equal(one.Atoms.Data, mustLearn(t, learner, samples, labels).Atoms.Data) {
			t.Errorf("%s depends on the number of threads", name)
		}
	}
}

func TestTraceAndVariancesAreInTheSamplesUnits(t *testing.T) {
	// One atom along the first axis leaves the second: 4 squares of 1 in 8 elements.
	samples := matrix.FromRows([][]float32{{10, 1}, {10, -1}, {-20, 1}, {-20, -1}})
	d := mustLearn(t, KSVD{Atoms: 1}, samples, nil)
	if rmse := d.Trace[len(d.Trace)-1].RMSE; math.Abs(rmse-math.Sqrt(0.5)) > 1e-4 || math.Abs(float64(d.Variances[0])-1000) > 0.1 || d.Stop != Converged {
		t.Errorf("RMSE %v, variance %v, stop %q", rmse, d.Variances[0], d.Stop)
	}
}

func TestUpdatesReachTheLeastSquaresAtoms(t *testing.T) {
	truth := drawNormalRows(40, 6, 1) // more than one panel of the sweep
	for name, update := range map[string]func(*part) error{"mod": updateMOD, "sgk": updateSGK} {
		p := &part{samples: matrix.New(300, 6), atoms: drawNormalRows(40, 6, 2), codes: drawNormalRows(300, 40, 3)}
		kernel.Mul(p.samples, p.codes, truth)
		for range 15 {
			if err := update(p); err != nil {
				t.Fatal(err)
			}
		}
		if addScaled(p.atoms, -1, truth); computeInnerProduct(p.atoms, p.atoms) > 1e-6 {
			t.Errorf("%s is %v from the solution", name, computeInnerProduct(p.atoms, p.atoms))
		}
	}
}

func TestKSVDLowersTheErrorAndKeepsItsResiduals(t *testing.T) {
	a, err := Plan{Atoms: 10, Sparsity: 3}.newAlternation(drawNormalRows(60, 8, 1), nil, initFromSamples)
	if err = errors.Join(err, a.encodeByOMP(t.Context())); err != nil {
		t.Fatal(err)
	}
	before, _ := a.computeSquaredError()
	if err := updateKSVD(&a.parts[0]); err != nil {
		t.Fatal(err)
	}
	kept, _ := a.computeSquaredError()
	a.parts[0].updateResiduals()
	if fresh, _ := a.computeSquaredError(); kept > 0.9*before || math.Abs(kept-fresh) > 1e-4*fresh {
		t.Errorf("the error went from %v to %v, which is really %v", before, kept, fresh)
	}
}

func TestUnusedAndDuplicateAtomsAreReseeded(t *testing.T) {
	p := &part{
		atoms:     matrix.FromRows([][]float32{{1, 0, 0}, {-1, 0, 0}, {0.6, 0.8, 0}}),
		codes:     matrix.FromRows([][]float32{{1, 0, 0}, {0, 1, 0}, {1, 0, 0}}),
		residuals: matrix.FromRows([][]float32{{0, 0, 2}, {0.1, 0, 0}, {0, 4, 0}}),
	}
	if p.reseed(); !slices.Equal(p.atoms.Data, []float32{1, 0, 0, 0, 1, 0, 0, 0, 1}) {
		t.Errorf("the atoms became %v", p.atoms.Data)
	}
}

func TestPlainAtomsInvertTheWhitener(t *testing.T) {
	for _, dims := range []int{6, 1100} { // dense, and identity plus low rank
		samples := drawNormalRows(10, dims, 1)
		kernel.NormalizeRows(samples)
		whitener, err := Noise{}.Whitener(samples, nil)
		if err != nil {
			t.Fatal(err)
		}
		d := Dictionary{Whitener: whitener, Atoms: samples.Clone()}
		d.Whitener.Apply(d.Atoms, samples)
		plain := d.PlainAtoms()
		if addScaled(plain, -1, samples); computeInnerProduct(plain, plain) > 1e-4 {
			t.Errorf("in %d dimensions the samples came back %v off", dims, computeInnerProduct(plain, plain))
		}
	}
}

func BenchmarkLearners(b *testing.B) {
	samples, labels := drawNormalRows(800, 96, 1), assignRoundRobin(800, 100)
	for name, learner := range listLearners(Plan{Atoms: 8, Sparsity: 4, Iterations: 4}) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				mustLearn(b, learner, samples, labels)
			}
		})
	}
}
