package matrixfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
	"github.com/sparsight/sparsight/pipeline/internal/matfile"
)

// readLabelFile reads the file that [Options.Labels] names. choices are what else it could have named.
func (r reader) readLabelFile(choices ...string) ([]labelCandidate, error) {
	data, err := readFile(r.Labels)
	if err != nil {
		return nil, csvfile.NewLabelsError(fmt.Errorf("labels %s: %w", r.Labels, err), choices...)
	}
	var candidates []labelCandidate
	arrays, err := readArrays(r.Labels, data)
	if errors.Is(err, errText) {
		candidates, err = parseTextLabels(data)
	} else {
		candidates = findLabelCandidates(arrays, matfile.Is(data))
	}
	if err == nil && len(candidates) == 0 {
		err = errors.New("it has no text, integers or one-hot matrix")
	}
	if err != nil {
		return nil, fmt.Errorf("labels %s: %w", r.Labels, err)
	}
	for i := range candidates {
		candidates[i].path = r.Labels
	}
	return candidates, nil
}

// parseTextLabels reads one label per line, one row of labels, or a table's label column.
func parseTextLabels(data []byte) ([]labelCandidate, error) {
	file, err := csvfile.Parse(data)
	if err != nil || len(file.Head) == 0 {
		return nil, err
	}
	var c labelCandidate
	if len(file.Head) == 1 {
		row := file.Head[0]
		if len(row.Cells) == 1 && csvfile.IsArray(row.Cells[0]) {
			row.Cells = csvfile.SplitArray(row.Cells[0])
		}
		for i := range row.Cells {
			c.labels = append(c.labels, row.Label(i))
		}
		return []labelCandidate{c}, nil
	}
	file, column, err := findLabelColumn(file)
	if err != nil {
		return nil, err
	}
	for row, err := range file.Rows() {
		if err != nil {
			return nil, err
		}
		c.labels = append(c.labels, row.Label(column))
	}
	c.findPreambles(file.Head)
	return []labelCandidate{c}, nil
}

// findLabelColumn returns the column of a label file that holds the labels, and the file split accordingly.
func findLabelColumn(file *csvfile.File) (*csvfile.File, int, error) {
	const hint = `head the labels' column "label"`
	width, last := file.Width(), file.Head[len(file.Head)-1]
	for i, row := range file.Head {
		column := csvfile.FindLabelColumn(row.Cells, width, "")
		if column >= 0 && len(row.Cells) >= width && (i == 0 || !slices.ContainsFunc(row.Cells, csvfile.IsNumber)) {
			if err := csvfile.CheckLabelHeadings(row.Cells, file.IsDistinct); err != nil {
				return nil, 0, usererror.Hint(errors.Unwrap(err), hint) // no option selects a label file's column
			}
			return file, column, nil
		}
	}
	switch {
	case width == 1 && last.IsPadded:
		return file, 0, nil
	case width == 1 || !strings.ContainsAny(last.Cell(0), "0123456789"):
		return file.AsLines(), 0, nil // so that "Doe, Jane" stays whole
	case width == 2: // after a row number or a file name
		return file, 1, nil
	}
	return nil, 0, usererror.Hint(errors.New("the column of labels is ambiguous"), hint)
}

// findPreambles records how many leading lines could be titles and a heading. Such
// a line does not recur, and the last of several is a usual heading or borders an empty line.
func (c *labelCandidate) findPreambles(head []csvfile.Row) {
	for i, row := range head[:len(head)-1] {
		label := c.labels[i]
		// pandas writes 0 over a column with no name.
		if label != "" && slices.Contains(c.labels[i+1:], label) && (label != "0" || i > 0) {
			return
		}
		if strings.EqualFold(label, "label") {
			c.preambleLengths, c.needsPreamble = []int{i + 1}, true
			return
		}
		bordersGap := head[i+1].Line > row.Line+1 || i > 0 && row.Line > head[i-1].Line+1
		followsTitles := i > 0 && len(head[i-1].Cells) < len(row.Cells)
		if i == 0 || bordersGap || followsTitles || csvfile.FindLabelColumn([]string{label}, 1, "") == 0 {
			c.preambleLengths = append(c.preambleLengths, i+1)
		}
	}
}
