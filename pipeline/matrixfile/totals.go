package matrixfile

import (
	"fmt"
	"math"
	"regexp"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
)

var summaryWord = regexp.MustCompile(`(?i)^((grand )?totals?|sum|average|mean|totale|totaal|summe|gesamt|somme|suma|итого|合计|合計|합계):?$`)

// findSummaryName returns the word, such as "Total", that starts or labels a row, or "".
func (s *sheet) findSummaryName(row csvfile.Row) string {
	for _, cell := range []string{row.Cell(0), row.Cell(s.labelColumn)} {
		if summaryWord.MatchString(cell) {
			return cell
		}
	}
	return ""
}

// addLastRow omits a final row of totals, which must have both the name and the
// sums: a class may be called Total, and small numbers add up by chance.
func (s *sheet) addLastRow(row csvfile.Row) error {
	switch name := s.findSummaryName(row); {
	case name == "" || s.summaryLabels[name] || s.rowCount == 0:
		return s.addSample(row)
	case !s.holdsSums(row):
		return usererror.Hint(fmt.Errorf("line %d, %q, may be a summary of the rows above or a sample", row.Line, name),
			"delete it if it is a summary; move it up if it is a sample")
	}
	s.totalsLine = row.Line
	return nil
}

// holdsSums reports whether each number that a row has is the sum of its column.
func (s *sheet) holdsSums(row csvfile.Row) bool {
	const tolerance = 1e-3 // a spreadsheet saves the digits that it shows
	samples := s.samples()
	if len(s.arrayLengths) > 0 {
		return false
	}
	for k, j := range s.featureColumns {
		var sum, magnitude float64
		for i := range samples.Rows {
			v := float64(samples.Row(i)[k])
			sum, magnitude = sum+v, magnitude+math.Abs(v)
		}
		total, err := csvfile.ParseNumber(row.Cell(j))
		if agrees := err == nil && math.Abs(total-sum) <= tolerance*magnitude; !agrees && row.Cell(j) != "" {
			return false
		}
	}
	return true
}
