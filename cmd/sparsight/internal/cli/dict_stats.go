package cli

import (
	"context"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/explain"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/report"
	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

func newDictStatsCommand() *cli.Command {
	return &cli.Command{
		Name: "stats", Usage: "measure a dictionary's coherence, and draw it", ArgsUsage: "[FILE]",
		Description: formatDescription(`Mutual coherence is the largest cosine between two atoms, average coherence their root
mean square, and neither can be under the Welch bound. Without a FILE it measures the
gallery's model; if that has a dictionary for each block, atoms meet only their block's.`,
			"sparsight dict stats D.npy --out pictures",
			"sparsight dict stats --db people.db"),
		Flags: []cli.Flag{
			newFileFlag("dictionary", "another way to give the `FILE`"),
			newFileFlag("out", "draw the atoms and a histogram of their cosines in `DIR`"),
			&cli.IntFlag{Name: "width", Usage: "draw each atom `N` values wide", DefaultText: "nearly square", Validator: requireAtLeast(1)},
		},
		Action: newAction(runDictStats),
	}
}

func runDictStats(ctx context.Context, c *call) error {
	atoms, blocks, err := c.loadDictionary(ctx)
	if err != nil {
		return err
	}
	s, err := learners.ComputeStats(ctx, atoms, blocks)
	if err != nil {
		return err
	}
	if c.IsSet("out") {
		if err := c.drawDictionary(atoms, s); err != nil {
			return err
		}
	}
	return c.print(s, []string{"atoms", "dims", "blocks", "mutual_coherence", "average_coherence", "welch_bound"},
		[]row{{s.Atoms, s.Dims, s.Blocks, formatFixed(s.Mutual, 4), formatFixed(s.Average, 4), formatFixed(s.Welch, 4)}})
}

// loadDictionary returns the atoms of the file given, or else of the gallery's model.
func (c *call) loadDictionary(ctx context.Context) (atoms matrix.Matrix, blocks int, err error) {
	files, err := c.getArguments(0, 1)
	if err != nil {
		return atoms, 0, err
	}
	if c.IsSet("dictionary") {
		files = append(files, c.String("dictionary"))
	}
	switch len(files) {
	case 2:
		return atoms, 0, usererror.Usagef("stats takes a FILE or --dictionary, not both")
	case 1:
		atoms, err = c.readMatrix(files[0])
		return atoms, 1, err
	}
	gallery, err := c.openGallery(ctx)
	if err != nil {
		return atoms, 0, err
	}
	defer gallery.Close()
	model, err := gallery.Model(ctx)
	if err != nil {
		return atoms, 0, err
	}
	atoms, _, blockCount := model.Atoms(0)
	return atoms, blockCount, nil
}

func (c *call) drawDictionary(atoms matrix.Matrix, s learners.Stats) error {
	dir := c.String("out")
	if err := os.MkdirAll(dir, 0o700); err != nil { // a gallery's atoms can look like its people
		return err
	}
	err := atomicfile.WriteBytes(filepath.Join(dir, "atoms.png"), atomicfile.Options{Private: true}, explain.EncodePNG(explain.DrawAtoms(atoms, c.Int("width"))))
	if err != nil {
		return err
	}
	err = writeChart(dir, "coherence", report.Chart{
		Title: "Coherence", XLabel: "absolute cosine", YLabel: "pairs of atoms",
		Bins:  report.NewBins(s.Histogram, 0, 1),
		Marks: []report.Mark{{Name: "Welch bound", X: s.Welch}, {Name: "average", X: s.Average}, {Name: "mutual", X: s.Mutual}},
	})
	if err == nil {
		c.notef("drew atoms.png, coherence.png and coherence.svg in %s", dir)
	}
	return err
}
