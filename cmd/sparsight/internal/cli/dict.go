package cli

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/report"
	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
	"github.com/sparsight/sparsight/pipeline/source"
)

func newDictCommand() *cli.Command {
	return &cli.Command{
		Name:  "dict",
		Usage: "learn, apply and measure dictionaries on plain matrices",
		Description: formatDescription("Rows are signals, atoms and codes. Matrices are read from .npy, .npz, .mat or .csv,\nand written as .npy.",
			"sparsight dict learn --signals Y.npy --atoms 256 --sparsity 8 --out D.npy",
			"sparsight dict stats D.npy"),
		Commands: []*cli.Command{newDictLearnCommand(), newDictCodeCommand(), newDictStatsCommand(), newDictRecoverCommand()},
	}
}

// requireFlags checks that the command has each of the flags, and no arguments.
func (c *call) requireFlags(flags ...string) error {
	for _, name := range flags {
		if !c.IsSet(name) {
			return usererror.Usagef("%s needs --%s", c.Name, name)
		}
	}
	_, err := c.getArguments(0, 0)
	return err
}

func (c *call) readMatrix(path string) (matrix.Matrix, error) {
	table, err := matrixfile.Read(path, matrixfile.Options{})
	if err != nil {
		return matrix.Matrix{}, err
	}
	c.noteDictInput(path, table.Layout)
	return table.Samples, nil
}

func (c *call) openMatrix(path string) (*matrixfile.BatchReader, error) {
	reader, err := matrixfile.OpenBatches(path)
	if err == nil {
		c.noteDictInput(path, reader.Layout)
	}
	return reader, err
}

// noteDictInput reports the columns that are not part of a plain matrix, labels included.
func (c *call) noteDictInput(path string, layout matrixfile.Layout) {
	if layout.Labels != "" {
		layout.Omitted = append(layout.Omitted, layout.Labels+": labels")
	}
	c.noteTable(source.Table{Path: path, Layout: layout})
}

// otherFormat matches the names of files that no reader would take for NumPy's.
var otherFormat = regexp.MustCompile(`(?i)\.(mat|npz|csv|tsv|txt|json|h5|hdf5|xlsx|pkl|pt)$`)

// checkOut checks, before the work starts, that --out can be written.
func (c *call) checkOut(inputs ...string) error {
	path := c.String("out")
	if otherFormat.MatchString(path) {
		return usererror.Usagef("%s writes a file named .npy, not %q", c.Name, path)
	}
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(path))
		return usererror.Hint(err, "give --out in a directory that exists")
	}
	return cmp.Or(err, c.checkReplaces("out", ".npy", inputs...))
}

// checkReplaces lets an output replace an earlier one of its kind, but no input,
// nor a file such as a gallery that was named by mistake.
func (c *call) checkReplaces(flag, extension string, inputs ...string) error {
	path := c.String(flag)
	if out, err := os.Stat(path); err == nil {
		for _, input := range inputs {
			if in, err := os.Stat(c.String(input)); err == nil && os.SameFile(in, out) {
				return usererror.Usagef("--%s would overwrite --%s, %s", flag, input, path)
			}
		}
		if out.Size() > 0 && filepath.Ext(path) != extension {
			return usererror.Usagef("--%s would overwrite %s, which is not a %s file", flag, path, extension)
		}
	}
	return nil
}

func writeMatrix(path string, m matrix.Matrix) error {
	return writeFile(path, func(w io.Writer) error { return matrixfile.WriteNPY(w, m) })
}

func writeFile(path string, write func(io.Writer) error) error {
	return atomicfile.Write(path, atomicfile.Options{}, write)
}

// writeChart draws a chart twice: as SVG and as PNG.
func writeChart(dir, name string, chart report.Chart) error {
	for _, format := range []string{"svg", "png"} {
		data, err := chart.Render(format)
		if err != nil {
			return err
		}
		if err := atomicfile.WriteBytes(filepath.Join(dir, name+"."+format), atomicfile.Options{NoSync: true}, data); err != nil {
			return err
		}
	}
	return nil
}
