package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/evaluate"
)

// Table is rows of cells under a header. A string is the user's text, and any
// other cell is a number that formats itself.
type Table struct {
	Header []string
	Rows   [][]any
}

// Rate is a fraction that prints as a percentage.
type Rate float64

func (r Rate) String() string { return fmt.Sprintf("%.2f%%", 100*float64(r)) }

// decimal is a number with a fixed count of decimals; -1 gives as many as it needs.
type decimal struct {
	value    float64
	decimals int
}

func (m decimal) String() string { return strconv.FormatFloat(m.value, 'f', m.decimals, 64) }

// A keyColumn identifies a result in a table.
type keyColumn struct {
	name     string
	getValue func(*evaluate.Result) any
}

// listKeyColumns returns the columns that tell the results apart.
func listKeyColumns(results []evaluate.Result) []keyColumn {
	columns := []keyColumn{
		{"method", func(r *evaluate.Result) any { return r.Method }},
		{"features", func(r *evaluate.Result) any { return r.Features }},
	}
	if results[0].Variant != "" {
		columns = append(columns, keyColumn{"variant", func(r *evaluate.Result) any { return r.Variant }})
	}
	if slices.ContainsFunc(results, func(r evaluate.Result) bool { return r.Fraction != results[0].Fraction }) {
		columns = append(columns, keyColumn{"fraction", func(r *evaluate.Result) any { return decimal{r.Fraction, -1} }})
	}
	return append(columns,
		keyColumn{"per_class", func(r *evaluate.Result) any { return r.PerClass }},
		keyColumn{"test", func(r *evaluate.Result) any { return r.Test }})
}

// newResultTable returns a table whose rows each start with their result's key columns.
func newResultTable(results []evaluate.Result, header []string, addRows func(r *evaluate.Result, add func(...any))) Table {
	keys := listKeyColumns(results)
	t := Table{Header: append(sliceutil.Map(keys, func(key keyColumn) string { return key.name }), header...)}
	for i := range results {
		addRows(&results[i], func(cells ...any) {
			t.Rows = append(t.Rows, append(sliceutil.Map(keys, func(key keyColumn) any { return key.getValue(&results[i]) }), cells...))
		})
	}
	return t
}

// TabulateResults returns a row for each result, with its top-k accuracy for each k of ranks.
func TabulateResults(results []evaluate.Result, ranks ...int) Table {
	topNames := sliceutil.Map(ranks, func(k int) string { return "top_" + strconv.Itoa(k) })
	header := slices.Concat([]string{"accuracy", "std"}, topNames, []string{"splits", "queries", "train_seconds", "query_ms"})
	if results[0].OpenSet != nil {
		header = append(header, "false_accept", "false_accept_at_threshold", "named_right_at_threshold")
	}
	if results[0].Tuned != nil {
		header = append(header, "tuned")
	}
	return newResultTable(results, header, func(r *evaluate.Result, add func(...any)) {
		cells := append([]any{Rate(r.Accuracy), Rate(r.Std)}, sliceutil.Map(ranks, func(k int) any { return Rate(r.Top(k)) })...)
		cells = append(cells, r.Splits, r.Queries, decimal{r.TrainSeconds, 3}, decimal{r.QueryMillis, 2})
		if open := r.OpenSet; open != nil {
			cells = append(cells, Rate(open.FalseAccept), Rate(open.AtThreshold.FalseAccept), Rate(open.AtThreshold.NamedRight))
		}
		if r.Tuned != nil {
			cells = append(cells, formatTuned(r.Tuned))
		}
		add(cells...)
	})
}

// formatTuned lists the distinct choices, each with the number of splits that made it.
func formatTuned(choices []evaluate.Choice) string {
	groups := sliceutil.GroupBy(choices, func(c evaluate.Choice) string { return c.Variant })
	slices.SortStableFunc(groups, func(a, b []evaluate.Choice) int { return len(b) - len(a) })
	return strings.Join(sliceutil.Map(groups, func(group []evaluate.Choice) string {
		return fmt.Sprintf("%s (%d)", group[0].Variant, len(group))
	}), "; ")
}

// TabulateClasses returns a row for each class of each result.
func TabulateClasses(results []evaluate.Result) Table {
	return newResultTable(results, []string{"label", "queries", "predicted", "precision", "recall"}, func(r *evaluate.Result, add func(...any)) {
		for _, c := range r.Classes() {
			add(c.Label, c.Queries, c.Predicted, Rate(c.Precision), Rate(c.Recall))
		}
	})
}

// TabulateConfusion returns a row for each cell of each confusion matrix that is not zero.
func TabulateConfusion(results []evaluate.Result) Table {
	return newResultTable(results, []string{"truth", "label", "count"}, func(r *evaluate.Result, add func(...any)) {
		for _, c := range r.Confusion() {
			add(c.Truth, c.Label, c.Count)
		}
	})
}

// TabulatePredictions returns a row for each test image of each split.
func TabulatePredictions(results []evaluate.Result) Table {
	header, open := []string{"split", "path", "truth", "label", "score", "rank"}, results[0].OpenSet != nil
	if open {
		header = append(header, "stranger", "accepted")
	}
	return newResultTable(results, header, func(r *evaluate.Result, add func(...any)) {
		for _, p := range r.Predictions {
			cells := []any{p.Split, p.Path, p.Truth, p.Label, p.Score, p.Rank}
			if open {
				cells = append(cells, p.Stranger, p.Accepted)
			}
			add(cells...)
		}
	})
}

// TabulateROC returns a row for each point of the curves of open-set results.
func TabulateROC(results []evaluate.Result) Table {
	return newResultTable(results, []string{"false_accept", "named_right"}, func(r *evaluate.Result, add func(...any)) {
		for _, point := range r.OpenSet.ROC {
			add(Rate(point.FalseAccept), Rate(point.NamedRight))
		}
	})
}

// accuracyCell is a cell of the comparison, in percent.
type accuracyCell struct {
	result *evaluate.Result
	IsBest bool // of several recognizers, on the same test and size
}

func (a accuracyCell) String() string {
	if a.result.Splits == 1 {
		return fmt.Sprintf("%.2f", 100*a.result.Accuracy)
	}
	return fmt.Sprintf("%.2f ± %.2f", 100*a.result.Accuracy, 100*a.result.Std)
}

// TabulateComparison arranges the accuracies as papers do: a row for each recognizer,
// and a column for each test or, if there are several, for
// each training size.
func TabulateComparison(results []evaluate.Result) Table {
	t := Table{Header: []string{"Method", "Features"}}
	hasVariants := results[0].Variant != ""
	if hasVariants {
		t.Header = append(t.Header, "Settings")
	}
	column, row := getTestName, formatRecognizer
	isBySize := hasSeveralSizes(results)
	if isBySize {
		column, row = formatSize, func(r *evaluate.Result) string { return r.Test + "\n" + formatRecognizer(r) }
		t.Header = slices.Insert(t.Header, 0, "Test")
		results = slices.Concat(groupBy(results, getTestName)...)
	}
	for _, group := range groupBy(results, column) {
		t.Header = append(t.Header, column(&group[0]))
	}
	t.Header = append(t.Header, "Train (s)", "Query (ms)")
	for _, group := range groupBy(results, row) {
		cells := []any{group[0].Method, group[0].Features}
		if hasVariants {
			cells = append(cells, group[0].Variant)
		}
		if isBySize {
			cells = slices.Insert(cells, 0, any(group[0].Test))
		}
		train, query := decimal{decimals: 2}, decimal{decimals: 2}
		for i, r := range group {
			cells = append(cells, accuracyCell{&group[i], isBest(&r, results)})
			train.value += r.TrainSeconds / float64(len(group))
			query.value += r.QueryMillis / float64(len(group))
		}
		t.Rows = append(t.Rows, append(cells, train, query))
	}
	return t
}

// hasSeveralSizes reports whether each recognizer has results at several training sizes.
// Fold counts do not count: they are variants, and each has one size.
func hasSeveralSizes(results []evaluate.Result) bool {
	return len(groupBy(groupBy(results, formatRecognizer)[0], formatSize)) > 1
}

func isBest(r *evaluate.Result, results []evaluate.Result) bool {
	getConditions := func(r *evaluate.Result) [7]any {
		return [...]any{r.Test, r.PerClass, r.Fraction, r.Folds, r.Splits, r.Settings.Seed, r.Settings.FalseAccept}
	}
	competitorCount := 0
	for _, other := range results {
		if getConditions(&other) == getConditions(r) {
			if other.Accuracy > r.Accuracy {
				return false
			}
			competitorCount++
		}
	}
	return competitorCount > 1
}

func getTestName(r *evaluate.Result) string { return r.Test }

func formatSize(r *evaluate.Result) string {
	if r.Fraction > 0 {
		return fmt.Sprintf("%d per class (%.4g%%)", r.PerClass, 100*r.Fraction)
	}
	return fmt.Sprintf("%d per class", r.PerClass)
}

func formatRecognizer(r *evaluate.Result) string {
	return strings.TrimSuffix(r.Method+" on "+r.Features+", "+r.Variant, ", ")
}

// groupBy returns the results that share a key as one group each, in order of first appearance.
func groupBy(results []evaluate.Result, getKey func(*evaluate.Result) string) [][]evaluate.Result {
	return sliceutil.GroupBy(results, func(r evaluate.Result) string { return getKey(&r) })
}
