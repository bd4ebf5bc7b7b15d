package learners

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
)

// Recovery is the RAMC paper's synthetic experiment: signals are made from a
// random dictionary, and a learner is to find it again.
type Recovery struct {
	Dims       int     `json:"dims"`
	Atoms      int     `json:"atoms"`
	Signals    int     `json:"signals"`
	Sparsity   int     `json:"sparsity"` // Gaussian coefficients in each signal
	SNR        float64 `json:"snr"`      // in decibels
	Iterations int     `json:"iterations"`
	Trials     int     `json:"trials"`
	Seed       uint64  `json:"seed"`
}

// PaperRecovery returns the experiment at the paper's sizes.
func PaperRecovery() Recovery {
	return Recovery{Dims: 30, Atoms: 50, Signals: 1000, Sparsity: 5, SNR: 30, Iterations: 100, Trials: 500}
}

// Curve follows one measure through the iterations.
type Curve struct {
	Mean []float64 `json:"mean"`
	Std  []float64 `json:"std"` // of one trial
}

// Curves are the paper's four measures.
type Curves struct {
	RMSE      Curve `json:"rmse"`
	Recovered Curve `json:"recovered"` // per cent of the true atoms
	Mutual    Curve `json:"mutual_coherence"`
	Average   Curve `json:"average_coherence"`
}

// All lists the curves in the order of their fields.
func (c *Curves) All() []*Curve { return []*Curve{&c.RMSE, &c.Recovered, &c.Mutual, &c.Average} }

// measures are the values of [Curves] after one iteration of one trial.
type measures [4]float64

// Run repeats the experiment with the learner that build makes of each trial's
// plan. One seed gives every learner the same signals and the same start. Run
// calls done, from any goroutine, after each trial.
func (r Recovery) Run(ctx context.Context, build func(Plan) Learner, done func()) (Curves, error) {
	if min(r.Dims, r.Atoms, r.Signals, r.Sparsity, r.Iterations, r.Trials) < 1 || r.Sparsity > r.Atoms || !(math.Abs(r.SNR) <= 200) {
		return Curves{}, usererror.Usagef("the experiment needs sizes of at least 1, a sparsity within the atoms, and an SNR within ±200 dB")
	}
	trials := make([][]measures, r.Trials)
	err := parallel.For(ctx, r.Trials, func(_, t int) (err error) {
		defer done()
		trials[t], err = r.runTrial(ctx, build, rand.New(rand.NewPCG(r.Seed, uint64(t))))
		return err
	})
	if err != nil {
		return Curves{}, err
	}
	var curves Curves
	values := make([]float64, r.Trials)
	for m, curve := range curves.All() {
		for i := range r.Iterations {
			for t, trial := range trials {
				values[t] = trial[min(i, len(trial)-1)][m] // a learner that has converged stays as it is
			}
			mean, std := stat.PopMeanStdDev(values, nil)
			curve.Mean, curve.Std = append(curve.Mean, mean), append(curve.Std, std)
		}
	}
	return curves, nil
}

func (r Recovery) runTrial(ctx context.Context, build func(Plan) Learner, random *rand.Rand) (trace []measures, err error) {
	truth, signals := r.generateSignals(random)
	plan := Plan{Atoms: r.Atoms, Sparsity: r.Sparsity, Iterations: r.Iterations, Seed: random.Uint64(), isVerbatim: true}
	plan.onIteration = func(atoms matrix.Matrix, step Step) {
		mutual, average := Coherence(atoms)
		trace = append(trace, measures{step.RMSE, computeRecoveryRate(truth, atoms), mutual, average})
	}
	if _, err := build(plan).Learn(ctx, signals, nil); err != nil {
		return nil, err
	}
	if len(trace) == 0 {
		return nil, usererror.Usagef("the experiment can follow only a learner that runs on its plan")
	}
	return trace, nil
}

// generateSignals draws unit atoms, and noisy signals that are sparse in them.
func (r Recovery) generateSignals(random *rand.Rand) (atoms, signals matrix.Matrix) {
	atoms, signals = matrix.New(r.Atoms, r.Dims), matrix.New(r.Signals, r.Dims)
	addNoise(atoms.Data, 1, random)
	kernel.NormalizeRows(atoms)
	for i := range r.Signals {
		for _, j := range random.Perm(r.Atoms)[:r.Sparsity] {
			kernel.Axpy(float32(random.NormFloat64()), atoms.Row(j), signals.Row(i))
		}
	}
	power := computeInnerProduct(signals, signals) / float64(len(signals.Data))
	addNoise(signals.Data, math.Sqrt(power)*math.Pow(10, -r.SNR/20), random)
	return atoms, signals
}

// computeRecoveryRate returns the per cent of true atoms that have a learned one at a
// cosine above 0.99, the paper's equation 21.
func computeRecoveryRate(truth, atoms matrix.Matrix) float64 {
	cosines, found := matrix.New(truth.Rows, atoms.Rows), 0
	kernel.MulT(cosines, truth, atoms)
	for j := range cosines.Rows {
		if findMaxAbs(cosines.Row(j)) > 0.99 {
			found++
		}
	}
	return 100 * float64(found) / float64(truth.Rows)
}
