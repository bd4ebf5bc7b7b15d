package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/sparsight/sparsight/pipeline/evaluate"
)

// confusionMatrix is a result's confusion counts on a grid of unit squares. An open set adds
// a row for impostors, and a column for the probes that got no name.
type confusionMatrix struct {
	RowCount, ColumnCount   int
	Margin                  float64  // for the labels
	RowLabels, ColumnLabels []string // nil if they would be too small to read
	Cells                   []matrixCell
	WeakestClasses          Table
}

type matrixCell struct {
	evaluate.Confusion
	Row, Column int
	Opacity     float64
	Outcome     string // the CSS class: correct, wrong or unknown
}

const (
	maxLabelledClasses = 60
	maxWeakestClasses  = 12

	unknownLabel, impostorLabel = "unknown", "impostors"
)

func newConfusionMatrix(r evaluate.Result) confusionMatrix {
	classes, cells := r.Classes(), slices.Concat(r.Confusion(), r.ImpostorConfusion())
	m := confusionMatrix{WeakestClasses: listWeakestClasses(classes)}
	// The empty label stands for impostors as a row, and for no name as a column.
	indices, rowTotals := map[string]int{}, map[string]int{}
	addLabel := func(label string) {
		if _, ok := indices[label]; !ok && label != "" {
			indices[label], m.RowLabels = len(m.RowLabels), append(m.RowLabels, label)
		}
	}
	for _, class := range classes {
		addLabel(class.Label)
	}
	for _, cell := range cells {
		addLabel(cell.Label)
		rowTotals[cell.Truth] += cell.Count
	}
	indices[""], m.ColumnLabels = len(m.RowLabels), slices.Clone(m.RowLabels)
	if r.OpenSet != nil {
		m.RowLabels = append(m.RowLabels, impostorLabel)
	}
	if r.OpenSet != nil || slices.ContainsFunc(cells, func(c evaluate.Confusion) bool { return c.Label == "" }) {
		m.ColumnLabels = append(m.ColumnLabels, unknownLabel)
	}
	for _, cell := range cells {
		// The offset and the root keep a single error visible beside a full diagonal.
		opacity := 0.2 + 0.8*math.Sqrt(float64(cell.Count)/float64(rowTotals[cell.Truth]))
		row, column, outcome := indices[cell.Truth], indices[cell.Label], "wrong"
		if row == column {
			outcome = "correct"
		} else if cell.Label == "" {
			outcome = "unknown"
		}
		cell.Truth, cell.Label = m.RowLabels[row], m.ColumnLabels[column]
		m.Cells = append(m.Cells, matrixCell{cell, row, column, opacity, outcome})
	}
	m.RowCount, m.ColumnCount = len(m.RowLabels), len(m.ColumnLabels)
	if m.Margin = 0.25 * float64(m.ColumnCount); len(classes) > maxLabelledClasses {
		m.RowLabels, m.ColumnLabels, m.Margin = nil, nil, 0
	}
	return m
}

// Side is the length of the whole drawing.
func (m confusionMatrix) Side() float64 { return float64(m.ColumnCount) + m.Margin }

// FontSize fits a label to its row, and a dozen letters to the margin.
func (m confusionMatrix) FontSize() float64 { return min(0.85, m.Margin/7) }

// listWeakestClasses returns the classes with the lowest sum of precision and recall.
func listWeakestClasses(classes []evaluate.ClassScore) Table {
	classes = slices.DeleteFunc(slices.Clone(classes), func(c evaluate.ClassScore) bool { return c.Precision == 1 && c.Recall == 1 })
	slices.SortStableFunc(classes, func(a, b evaluate.ClassScore) int { return cmp.Compare(a.Precision+a.Recall, b.Precision+b.Recall) })
	t := Table{Header: []string{"Class", "Queries", "Precision", "Recall"}}
	for _, c := range classes[:min(len(classes), maxWeakestClasses)] {
		t.Rows = append(t.Rows, []any{c.Label, c.Queries, Rate(c.Precision), Rate(c.Recall)})
	}
	return t
}
