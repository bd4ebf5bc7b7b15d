package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/report"
	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/evaluate"
)

func newEvaluateOutputFlags() []cli.Flag {
	return convertToListFlags(
		&cli.StringSliceFlag{Name: "show", Usage: "print the `TABLES` results, classes, confusion, predictions or roc", DefaultText: "results"},
		&cli.IntFlag{Name: "top", Usage: "also score whether the true class is among the best `K`", DefaultText: "5", Validator: requireAtLeast(1)},
		newFileFlag("report", "write a self-contained web page to `FILE`"),
		&cli.BoolFlag{Name: "no-thumbnails", Usage: "leave pictures of the source out of the report"},
		&cli.StringSliceFlag{Name: "export", Usage: "write the comparison to `FILE`.md as Markdown or FILE.tex as LaTeX", TakesFile: true},
		newFileFlag("save-splits", "write the splits to `FILE`, which --protocol replays"),
	)
}

// getRanks returns the distinct values of --top in ascending order.
func (c *call) getRanks() []int {
	if !c.IsSet("top") {
		return []int{5}
	}
	return slices.Compact(slices.Sorted(slices.Values(c.getNumbers[int]("top"))))
}

// detailTables are what --show takes besides "results".
var detailTables = map[string]func([]evaluate.Result) report.Table{
	"classes":     report.TabulateClasses,
	"confusion":   report.TabulateConfusion,
	"predictions": report.TabulatePredictions,
	"roc":         report.TabulateROC,
}

var exporters = map[string]func(report.Table) string{
	".md":  report.Table.Markdown,
	".tex": report.Table.LaTeX,
}

// checkOutputs finds now what would otherwise fail at the end of a long run.
func (c *call) checkOutputs(p evaluate.Protocol) error {
	shown := c.getList("show")
	for _, name := range shown {
		if name != "results" && detailTables[name] == nil {
			return usererror.Usagef("--show takes results, classes, confusion, predictions or roc, not %q", name)
		}
	}
	if slices.Contains(shown, "roc") && !p.OpenSet {
		return usererror.Usagef("--show roc needs --open-set")
	}
	if len(shown) > 1 && c.String("format") == formatCSV {
		return usererror.Hint(usererror.Usagef("CSV holds one table"), "show one at a time, or give --format json")
	}
	if sweep := c.getSweep(); c.IsSet("save-splits") && max(len(sweep.Seed), len(sweep.Folds), len(sweep.Splits)) > 1 {
		return usererror.Usagef("--save-splits needs a single value of --seed, --folds and --splits")
	}
	for _, path := range c.StringSlice("export") {
		if exporters[filepath.Ext(path)] == nil {
			return usererror.Usagef("--export takes a file named .md or .tex, not %q", path)
		}
	}
	if err := cmp.Or(c.checkReplaces("report", ".html", "protocol"), c.checkReplaces("save-splits", ".json", "protocol")); err != nil {
		return err
	}
	for _, path := range append(c.StringSlice("export"), c.String("report"), c.String("save-splits")) {
		if err := checkWritable(path); err != nil {
			return err
		}
	}
	return nil
}

// checkWritable starts to write a file and abandons it, which leaves the destination unchanged.
func checkWritable(path string) error {
	if info, err := os.Stat(path); path == "" || err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		return nil // opening and closing a pipe would end its reader's input
	}
	errAbandoned := errors.New("abandoned")
	if err := writeFile(path, func(io.Writer) error { return errAbandoned }); !errors.Is(err, errAbandoned) {
		return err
	}
	return nil
}

func (c *call) printEvaluation(outcome *evaluate.Report) error {
	shown := c.getList("show")
	if c.String("format") == formatJSON {
		return writeJSON(c.stdout, addDetails(outcome, shown))
	}
	if shown == nil {
		shown = []string{"results"}
	}
	for n, name := range shown {
		table := report.TabulateResults(outcome.Results, c.getRanks()...)
		if name != "results" {
			table = detailTables[name](outcome.Results)
		}
		if n > 0 {
			fmt.Fprintln(c.stdout)
		}
		if err := c.print(nil, table.Header, c.convertRows(table)); err != nil {
			return err
		}
	}
	return nil
}

// convertRows gives rates to people as percentages, and to CSV as the fractions of JSON.
func (c *call) convertRows(table report.Table) []row {
	rows := make([]row, len(table.Rows))
	for i, cells := range table.Rows {
		for j, cell := range cells {
			if rate, ok := cell.(report.Rate); ok && c.String("format") == formatCSV {
				cells[j] = formatFixed(float64(rate), 6)
			}
		}
		rows[i] = cells
	}
	return rows
}

// addDetails returns the JSON document, with the tables asked for inside each result.
func addDetails(outcome *evaluate.Report, shown []string) any {
	type detailed struct {
		evaluate.Result
		Classes     []evaluate.ClassScore `json:"classes,omitempty"`
		Confusion   []evaluate.Confusion  `json:"confusion,omitempty"`
		Predictions []evaluate.Prediction `json:"predictions,omitempty"`
	}
	results := make([]detailed, len(outcome.Results))
	for i, r := range outcome.Results {
		results[i].Result = r
		if slices.Contains(shown, "classes") {
			results[i].Classes = r.Classes()
		}
		if slices.Contains(shown, "confusion") {
			results[i].Confusion = r.Confusion()
		}
		if slices.Contains(shown, "predictions") {
			results[i].Predictions = r.Predictions
		}
	}
	return struct {
		Results []detailed `json:"results"`
		*evaluate.Report
	}{results, outcome}
}

// writeEvaluation writes every file asked for, even if one of them fails.
func (c *call) writeEvaluation(source string, outcome *evaluate.Report) error {
	var errs []error
	if c.IsSet("save-splits") {
		errs = append(errs, writeFile(c.String("save-splits"), func(w io.Writer) error {
			encoder := json.NewEncoder(w)
			encoder.SetIndent("", "\t")
			return encoder.Encode(outcome.Protocol)
		}))
	}
	for _, path := range c.StringSlice("export") {
		text := exporters[filepath.Ext(path)](report.TabulateComparison(outcome.Results))
		errs = append(errs, atomicfile.WriteBytes(path, atomicfile.Options{}, []byte(text)))
	}
	if c.IsSet("report") {
		command := "sparsight " + sanitize.Shell(os.Args[1:]...)
		page := report.Page{Report: outcome, Title: "Evaluation on " + filepath.Base(source), Command: command, Version: getVersion()}
		errs = append(errs, atomicfile.Write(c.String("report"), atomicfile.Options{Private: !c.Bool("no-thumbnails")}, page.WriteHTML))
	}
	return errors.Join(errs...)
}
