package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
)

func newDictCodeCommand() *cli.Command {
	return &cli.Command{
		Name:  "code",
		Usage: "find each signal's sparse code over a dictionary",
		Description: formatDescription(`OMP uses at most --sparsity atoms a signal. omp adds the atom most like the residual,
as scikit-learn does; ormp adds the one that lowers it most, as SPAMS does.
LASSO minimises |y - xD|²/2 + lambda |x|₁.`,
			"sparsight dict code --dictionary D.npy --signals Y.npy --out X.npy --coder omp --sparsity 8",
			"sparsight dict code --dictionary D.npy --signals Y.npy --out X.npy --coder lasso --lambda 0.01"),
		Flags: []cli.Flag{
			newFileFlag("dictionary", "the atoms' `FILE`"),
			newFileFlag("signals", "the signals' `FILE`"),
			newFileFlag("out", "write the codes to `FILE.npy`"),
			&cli.StringFlag{Name: "coder", Usage: "the coder's `NAME`: omp, ormp or lasso", DefaultText: "lasso if there is a --lambda", Validator: requireOneOf("omp", "ormp", "lasso")},
			&cli.IntFlag{Name: "sparsity", Usage: "for omp and ormp, at most `S` atoms in a code", Validator: requireAtLeast(1)},
			&cli.FloatFlag{Name: "lambda", Usage: "for lasso, the penalty `L`", Validator: requirePositive},
		},
		Action: newAction(runDictCode),
	}
}

func (c *call) newCoder() (name string, coder sparse.Coder, err error) {
	if name = c.String("coder"); name == "lasso" || name == "" && c.IsSet("lambda") {
		if c.IsSet("sparsity") {
			return "", nil, usererror.Usagef("lasso takes --lambda, and has no use for --sparsity")
		}
		return "lasso", sparse.Lasso{Lambda: c.Float("lambda")}, c.requireFlags("lambda")
	}
	if name = cmp.Or(name, "omp"); c.IsSet("lambda") {
		return "", nil, usererror.Usagef("%s takes --sparsity, and has no use for --lambda", name)
	}
	return name, sparse.OMP{Sparsity: c.Int("sparsity"), OrderRecursive: name == "ormp"}, c.requireFlags("sparsity")
}

// getBatchSize returns the number of rows of that width that take about 16 MiB.
func getBatchSize(width int) int { return max((4<<20)/width, 1) }

// encodeBatches codes the signals a batch at a time, passes each with its codes to
// use, and returns the time spent on coding. coder is OMP or LASSO.
func encodeBatches(ctx context.Context, coder sparse.Coder, dictionary matrix.Matrix, signals *matrixfile.BatchReader,
	use func(matrix.Matrix, []sparse.Code) error,
) (time.Duration, error) {
	start := time.Now()
	encoder, err := coder.Over(dictionary)
	if err != nil {
		return 0, err
	}
	elapsed, rowOffset := time.Since(start), 0
	for batch, err := range signals.Batches(getBatchSize(max(dictionary.Rows, signals.ColumnCount))) {
		if err != nil {
			return 0, err
		}
		start = time.Now()
		codes, err := encoder.(sparse.CompactEncoder).EncodeCompact(ctx, batch)
		elapsed += time.Since(start)
		if err != nil && rowOffset > 0 {
			return 0, fmt.Errorf("counting from row %d: %w", rowOffset+1, err)
		}
		if err == nil {
			err = use(batch, codes)
		}
		if rowOffset += batch.Rows; err != nil {
			return 0, err
		}
	}
	return elapsed, nil
}

func runDictCode(ctx context.Context, c *call) error {
	if err := c.requireFlags("dictionary", "signals", "out"); err != nil {
		return err
	}
	name, coder, err := c.newCoder()
	if err != nil {
		return err
	}
	if err := c.checkOut("dictionary", "signals"); err != nil {
		return err
	}
	dictionary, err := c.readMatrix(c.String("dictionary"))
	if err != nil {
		return err
	}
	signals, err := c.openMatrix(c.String("signals"))
	if err != nil {
		return err
	}
	defer signals.Close()

	var elapsed time.Duration
	err = writeFile(c.String("out"), func(w io.Writer) (err error) {
		out, doneCount := matrixfile.NewNPYWriter(w, signals.RowCount, dictionary.Rows), 0
		elapsed, err = encodeBatches(ctx, coder, dictionary, signals, func(_ matrix.Matrix, codes []sparse.Code) error {
			doneCount += len(codes)
			c.showProgress("coding", doneCount, signals.RowCount)
			return out.Write(sparse.Expand(codes, dictionary.Rows))
		})
		return err
	})
	if err != nil {
		return fmt.Errorf("coding %s over %s: %w", c.String("signals"), c.String("dictionary"), err)
	}
	seconds := elapsed.Seconds()
	return c.print(map[string]any{"coder": name, "signals": signals.RowCount, "atoms": dictionary.Rows, "dims": dictionary.Cols, "seconds": seconds},
		[]string{"coder", "signals", "atoms", "dims", "seconds"},
		[]row{{name, signals.RowCount, dictionary.Rows, dictionary.Cols, formatFixed(seconds, 3)}})
}
