package cli

import (
	"context"
	"encoding/csv"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/report"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/learners"
)

var recoveryLearners = plainLearners[:slices.Index(plainLearners, "bayes")]

func newDictRecoverCommand() *cli.Command {
	paper := learners.PaperRecovery()
	size := func(name, usage string, value, maximum int) cli.Flag {
		return &cli.IntFlag{Name: name, Usage: usage, Value: value, Validator: requireBetween(1, maximum)}
	}
	return &cli.Command{
		Name:  "recover",
		Usage: "run the RAMC paper's experiment: find a planted dictionary again",
		Description: formatDescription(`Each trial draws a Gaussian dictionary and noisy signals that are sparse in it. The
learners run as the paper prints them, on the same trials. The defaults are its figures 2-5.`,
			"sparsight dict recover --trials 20 --out figures",
			"sparsight dict recover --learner gsd,ramc --lambda 15 --beta1 1   # its figure 1"),
		Flags: slices.Concat([]cli.Flag{
			&cli.StringSliceFlag{Name: "learner", Usage: "the learners `A,B`: " + strings.Join(recoveryLearners, ", "), Value: []string{"mod,sgk,gsd,ramc"}},
		}, newRAMCFlags("8"), []cli.Flag{
			size("trials", "average over `N` trials", paper.Trials, 10_000),
			size("iterations", "`K` iterations a trial", paper.Iterations, 10_000),
			size("dims", "`N` values in a signal", paper.Dims, 4096),
			size("atoms", "`N` atoms", paper.Atoms, 8192),
			size("signals", "`N` signals a trial", paper.Signals, 100_000),
			size("sparsity", "`S` atoms in a signal", paper.Sparsity, 8192),
			&cli.FloatFlag{Name: "snr", Usage: "the signal-to-noise ratio, in `DB`", Value: paper.SNR},
			newFileFlag("out", "write curves.csv and a plot of each measure in `DIR`"),
		}),
		Action: newAction(runDictRecover),
	}
}

// recovery is one learner's result: its means after the last iteration, and its curves.
type recovery struct {
	Learner   string          `json:"learner"`
	RMSE      float64         `json:"rmse"`
	Recovered float64         `json:"recovered"`
	Mutual    float64         `json:"mutual_coherence"`
	Average   float64         `json:"average_coherence"`
	Seconds   float64         `json:"seconds"`
	Curves    learners.Curves `json:"curves"`
}

// recoveryMeasures describes the curves, in the order of [learners.Curves.All].
var recoveryMeasures = []struct {
	key, title string
	decimals   int
}{
	{"rmse", "RMSE", 4},
	{"recovered", "Atoms recovered (%)", 1},
	{"mutual_coherence", "Mutual coherence", 3},
	{"average_coherence", "Average coherence", 4},
}

func runDictRecover(ctx context.Context, c *call) error {
	if err := c.requireFlags(); err != nil {
		return err
	}
	names := c.getList("learner")
	for _, name := range names {
		if !slices.Contains(recoveryLearners, name) {
			return usererror.Hint(usererror.Usagef("the experiment has no learner %q", name), "choose from %s", strings.Join(recoveryLearners, ", "))
		}
	}
	if c.IsSet("out") {
		if err := os.MkdirAll(c.String("out"), 0o777); err != nil {
			return err
		}
	}
	experiment := learners.Recovery{
		Dims: c.Int("dims"), Atoms: c.Int("atoms"), Signals: c.Int("signals"), Sparsity: c.Int("sparsity"), SNR: c.Float("snr"),
		Iterations: c.Int("iterations"), Trials: c.Int("trials"), Seed: c.Uint64("seed"),
	}
	results := make([]recovery, len(names))
	for i, name := range names {
		var err error
		if results[i], err = c.recoverWith(ctx, experiment, name); err != nil {
			return err
		}
	}
	if err := c.printRecoveries(experiment, results); err != nil || !c.IsSet("out") {
		return err
	}
	return writeRecoveries(c.String("out"), results)
}

func (c *call) recoverWith(ctx context.Context, experiment learners.Recovery, name string) (recovery, error) {
	var done atomic.Int64
	lambda := func() float64 { return c.Float("lambda") }
	start := time.Now()
	curves, err := experiment.Run(ctx,
		func(plan learners.Plan) learners.Learner { return c.newLearner(name, plan, 1, lambda) },
		func() { c.showProgress(name, int(done.Add(1)), experiment.Trials) })
	if err != nil {
		return recovery{}, err
	}
	last := experiment.Iterations - 1
	return recovery{
		Learner: name, Seconds: time.Since(start).Seconds(), Curves: curves,
		RMSE: curves.RMSE.Mean[last], Recovered: curves.Recovered.Mean[last], Mutual: curves.Mutual.Mean[last], Average: curves.Average.Mean[last],
	}, nil
}

func (c *call) printRecoveries(experiment learners.Recovery, results []recovery) error {
	rows := make([]row, len(results))
	for i, r := range results {
		rows[i] = newRecoveryRow(r, experiment.Iterations-1)
	}
	return c.print(map[string]any{
		"experiment": experiment, "lambda": c.Float("lambda"), "beta1": c.Float("beta1"),
		"welch_bound": learners.WelchBound(experiment.Atoms, experiment.Dims), "results": results,
	}, newRecoveryHeader(), rows)
}

func newRecoveryHeader() []string {
	header := []string{"learner", "iteration"}
	for _, m := range recoveryMeasures {
		header = append(header, m.key, m.key+"_std")
	}
	return header
}

func newRecoveryRow(r recovery, i int) row {
	cells := row{r.Learner, i + 1}
	for m, curve := range r.Curves.All() {
		cells = append(cells, formatFixed(curve.Mean[i], recoveryMeasures[m].decimals), formatFixed(curve.Std[i], recoveryMeasures[m].decimals))
	}
	return cells
}

func writeRecoveries(dir string, results []recovery) error {
	iterations := make([]float64, len(results[0].Curves.RMSE.Mean))
	for i := range iterations {
		iterations[i] = float64(i + 1)
	}
	for m, measure := range recoveryMeasures {
		chart := report.Chart{XLabel: "iteration", YLabel: measure.title}
		for _, r := range results {
			chart.Series = append(chart.Series, report.Series{Name: strings.ToUpper(r.Learner), X: iterations, Y: r.Curves.All()[m].Mean})
		}
		if err := writeChart(dir, measure.key, chart); err != nil {
			return err
		}
	}
	records := [][]string{newRecoveryHeader()}
	for _, r := range results {
		for i := range iterations {
			records = append(records, newRecoveryRow(r, i).formatCells(sanitize.Cell))
		}
	}
	return writeFile(filepath.Join(dir, "curves.csv"), func(w io.Writer) error { return csv.NewWriter(w).WriteAll(records) })
}
