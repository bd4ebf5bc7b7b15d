package cli

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
)

// plainLearners can learn from a matrix without labels. Those before bayes are
// the ones that dict recover can follow.
var plainLearners = []string{"ramc", "gsd", "mod", "sgk", "ksvd", "bayes", "bpfa", "online"}

// newLearner builds one of plainLearners, with its options from the flags. Only the
// learners that have a lambda ask for it. penaltyScale is the fraction of the signals
// that the learner sees, which keeps the penalties' weight against the error.
func (c *call) newLearner(name string, plan learners.Plan, penaltyScale float64, lambda func() float64) learners.Learner {
	switch name {
	case "gsd":
		return learners.RAMC{Plan: plan, Lambda: penaltyScale * lambda()}
	case "mod":
		return learners.MOD(plan)
	case "sgk":
		return learners.SGK(plan)
	case "ksvd":
		return learners.KSVD(plan)
	case "bayes":
		return learners.Bayes{
			Atoms: plan.Atoms, Sparsity: plan.Sparsity, Iterations: plan.Iterations, Seed: plan.Seed,
			Regularizer: learners.Regularizer(c.String("regularizer")), Weight: penaltyScale * c.Float("weight"),
		}
	case "bpfa":
		return learners.BPFA(plan)
	case "online":
		return learners.Online(plan)
	}
	return learners.RAMC{Plan: plan, Lambda: penaltyScale * lambda(), Beta1: c.Float("beta1")}
}

// getLambda returns --lambda or else the paper's 8, converted from the scale of its
// signals, whose squared length is 5, to that of these.
func (c *call) getLambda(signals matrix.Matrix) float64 {
	if c.IsSet("lambda") {
		return c.Float("lambda")
	}
	var energy float64
	for i := range signals.Rows {
		energy += math.Pow(float64(kernel.Norm(signals.Row(i))), 2)
	}
	return min(c.Float("lambda")*energy/float64(5*signals.Rows), math.MaxFloat32)
}

func newRAMCFlags(defaultLambda string) []cli.Flag {
	return []cli.Flag{
		&cli.FloatFlag{Name: "lambda", Usage: "for ramc and gsd, the weight `L` of the coherence penalties", Value: 8, DefaultText: defaultLambda, Validator: requireAtLeast(0.0)},
		&cli.FloatFlag{Name: "beta1", Usage: "for ramc, the `SHARE` of that weight that is on average coherence", Value: 0.5},
	}
}

func newDictLearnCommand() *cli.Command {
	return &cli.Command{
		Name:  "learn",
		Usage: "learn a dictionary from signals",
		Description: formatDescription(`The atoms have unit length. bayes and bpfa drop those that they find no use for.
On many signals, online is by far the quickest.`,
			"sparsight dict learn --signals Y.npy --atoms 50 --sparsity 5 --learner ramc --iterations 100 --out D.npy",
			"sparsight dict learn --signals patches.npy --atoms 256 --sparsity 8 --learner online --iterations 1 --out D.npy"),
		Flags: slices.Concat([]cli.Flag{
			newFileFlag("signals", "the signals' `FILE`"),
			newFileFlag("out", "write the atoms to `FILE.npy`"),
			&cli.StringFlag{Name: "learner", Usage: "the learner's `NAME`: " + strings.Join(plainLearners, ", "), Value: plainLearners[0], Validator: requireOneOf(plainLearners...)},
			&cli.IntFlag{Name: "atoms", Usage: "learn `N` atoms", Validator: requireAtLeast(1)},
			&cli.IntFlag{Name: "sparsity", Usage: "at most `S` atoms in a code", Value: 5, Validator: requireAtLeast(1)},
			&cli.IntFlag{Name: "iterations", Usage: "at most `K` passes over the signals", Value: 20, Validator: requireAtLeast(1)},
			&cli.IntFlag{Name: "max-signals", Usage: "learn from a random sample of at most `N` signals", DefaultText: "as many as fit in 1 GB", Validator: requireAtLeast(1)},
		}, newRAMCFlags("1.6 times the signals' mean squared length"), []cli.Flag{
			&cli.StringFlag{Name: "regularizer", Usage: "for bayes, the `KIND` of coherence penalty: sfn, vnd or ldd", Value: "sfn", Validator: requireOneOf("sfn", "vnd", "ldd")},
			&cli.FloatFlag{Name: "weight", Usage: "for bayes, that penalty's weight `W`, in signals", Value: 1, Validator: requireAtLeast(0.0)},
		}),
		Action: newAction(runDictLearn),
	}
}

func runDictLearn(ctx context.Context, c *call) error {
	if err := c.requireFlags("signals", "atoms", "out"); err != nil {
		return err
	}
	if err := c.checkOut("signals"); err != nil {
		return err
	}
	file, err := c.openMatrix(c.String("signals"))
	if err != nil {
		return err
	}
	defer file.Close()
	name := c.String("learner")
	plan := learners.Plan{Atoms: c.Int("atoms"), Sparsity: c.Int("sparsity"), Iterations: c.Int("iterations"), Seed: c.Uint64("seed")}
	signals, err := sampleSignals(file, c.getMaxSignals(name, plan.Atoms, file.ColumnCount), plan.Seed)
	if err != nil {
		return err
	}
	sampledFraction := float64(signals.Rows) / float64(file.RowCount)
	if sampledFraction < 1 {
		c.notef("learning from a random %d of the %d signals; --max-signals changes that, and --learner online needs less memory", signals.Rows, file.RowCount)
	} else if plan.Atoms > signals.Rows {
		c.notef("more atoms than the %s of %s in %s; if the signals are columns, name the variable and add .T, as in Y.mat:Y.T",
			sanitize.Count(signals.Rows, "signal"), sanitize.Count(signals.Cols, "value"), c.String("signals"))
	}

	c.showProgress("learning", 0, 0)
	start := time.Now()
	d, err := c.newLearner(name, plan, sampledFraction, func() float64 { return c.getLambda(signals) }).Learn(ctx, signals, nil)
	if err != nil {
		return fmt.Errorf("learning from %s: %w", c.String("signals"), err)
	}
	atoms := d.PlainAtoms()
	seconds := time.Since(start).Seconds()
	if atoms.Rows == 0 {
		return fmt.Errorf("%s finds nothing but noise in %s", name, c.String("signals"))
	}
	if err := writeMatrix(c.String("out"), atoms); err != nil {
		return err
	}

	trace := make([]float64, len(d.Trace))
	for i, step := range d.Trace {
		trace[i] = step.RMSE
	}
	rmse := trace[len(trace)-1]
	if d.Whitener != nil || sampledFraction < 1 { // the trace is of whitened or sampled signals
		if rmse, err = computeRMSE(ctx, atoms, file, plan.Sparsity); err != nil {
			return err
		}
	}
	return c.print(map[string]any{
		"learner": name, "signals": file.RowCount, "used_signals": signals.Rows, "atoms": atoms.Rows, "dims": atoms.Cols,
		"iterations": len(trace), "stop": d.Stop, "rmse": rmse, "trace": trace, "seconds": seconds,
	}, []string{"learner", "atoms", "dims", "iterations", "stop", "rmse", "seconds"},
		[]row{{name, atoms.Rows, atoms.Cols, len(trace), string(d.Stop), formattedNumber(fmt.Sprintf("%.4g", rmse)), formatFixed(seconds, 3)}})
}

// sampleSignals returns all the signals or, if there are more than maxCount, a uniform random sample in file order.
func sampleSignals(signals *matrixfile.BatchReader, maxCount int, seed uint64) (matrix.Matrix, error) {
	sample, random := matrix.New(min(maxCount, signals.RowCount), signals.ColumnCount), rand.New(rand.NewPCG(seed, 0))
	remainingCount, takenCount := signals.RowCount, 0
	for batch, err := range signals.Batches(getBatchSize(signals.ColumnCount)) {
		if err != nil {
			return matrix.Matrix{}, err
		}
		for i := range batch.Rows {
			if random.IntN(remainingCount) < sample.Rows-takenCount {
				copy(sample.Row(takenCount), batch.Row(i))
				takenCount++
			}
			remainingCount--
		}
	}
	return sample, nil
}

// getMaxSignals returns --max-signals or, by default, the number for which a learner's arrays fit learnerMemory.
func (c *call) getMaxSignals(learner string, atomCount, dims int) int {
	const learnerMemory, minSignalsPerAtom = 320 << 20, 64
	if c.IsSet("max-signals") {
		return c.Int("max-signals")
	}
	floatsPerSignal := 4*dims + 2*min(atomCount, learnerMemory) // copies, residuals and dense codes
	if learner == "online" {
		floatsPerSignal = dims + 8 // and indices
	}
	return max(learnerMemory/4/floatsPerSignal, minSignalsPerAtom*min(atomCount, 1<<24))
}

// computeRMSE returns the root mean square of the signals' OMP residuals.
func computeRMSE(ctx context.Context, atoms matrix.Matrix, signals *matrixfile.BatchReader, sparsity int) (float64, error) {
	residual, squares := make([]float32, signals.ColumnCount), 0.0
	_, err := encodeBatches(ctx, sparse.OMP{Sparsity: sparsity}, atoms, signals, func(batch matrix.Matrix, codes []sparse.Code) error {
		for i, code := range codes {
			copy(residual, batch.Row(i))
			for k, atom := range code.Atoms {
				kernel.Axpy(-code.Weights[k], atoms.Row(int(atom)), residual)
			}
			squares += float64(kernel.Dot(residual, residual))
		}
		return nil
	})
	return math.Sqrt(squares / float64(signals.RowCount) / float64(signals.ColumnCount)), err
}
