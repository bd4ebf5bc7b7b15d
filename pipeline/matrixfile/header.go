package matrixfile

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
)

// findHeader divides the first rows into the preamble (titles, the header, units) and the body.
func (s *sheet) findHeader() {
	start := 0
	for start < len(s.Head) && !s.startsBody(s.Head[start:]) {
		start++
	}
	s.preamble, s.body = s.Head[:start], s.Head[start:]
	if len(s.body) == 0 {
		return
	}
	s.width = (&csvfile.File{Head: s.body}).Width()
	if len(s.preamble) > 0 {
		s.setHeader(s.selectHeader())
	}
	if s.header == nil { // numpy.savetxt writes the header as a comment
		cells := s.CommentAbove(s.body[0])
		isProse := slices.ContainsFunc(s.headColumn(csvfile.FindLabelColumn(cells, s.width, "")), isFraction)
		if len(cells) == s.width && !slices.ContainsFunc(cells, isNumeric) && !isProse {
			s.header = cells
		}
	}
}

// startsBody reports whether rows[0] is the first sample. A title may hold a formatted number.
func (s *sheet) startsBody(rows []csvfile.Row) bool {
	cells := rows[0].Cells
	missing := sliceutil.Filter(cells, func(cell string) bool { return len(cell) > 1 && missingValue.MatchString(cell) })
	if len(missing) > 0 && len(missing) >= len(cells)-1 {
		return true
	}
	isTitle := !slices.ContainsFunc(cells, csvfile.IsNumber) && slices.ContainsFunc(rows[1:], s.couldBeHeader) && !slices.ContainsFunc(cells, isArray)
	return slices.ContainsFunc(cells, isNumeric) && !isTitle && !s.isNumberedHeader(rows) && !s.isAxisHeader(rows[0])
}

func (s *sheet) couldBeHeader(row csvfile.Row) bool {
	return len(row.Cells) >= s.Width()-1 && !slices.ContainsFunc(row.Cells, isNumeric)
}

// isNumberedHeader recognises the headings 0, 1, 2... that pandas writes by default.
func (s *sheet) isNumberedHeader(rows []csvfile.Row) bool {
	cells := rows[0].Cells
	numbers := sliceutil.Filter(cells, csvfile.IsNumber)
	if len(rows) < 2 || len(numbers) == 0 {
		return false
	}
	for i, cell := range numbers {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return cells[0] == "" || csvfile.FindLabelColumn(cells, len(cells), "") >= 0 ||
		len(numbers) > 2 && slices.ContainsFunc(rows[1].Cells, isFraction)
}

// isAxisHeader recognises headings that are monotonic numbers, such as wavelengths, beside a
// label heading. A class with the name of such a heading recurs in its column.
func (s *sheet) isAxisHeader(row csvfile.Row) bool {
	column := csvfile.FindLabelColumn(row.Cells, len(row.Cells), "")
	axis := sliceutil.Map(sliceutil.Filter(row.Cells, csvfile.IsNumber), func(cell string) float64 {
		value, _ := csvfile.ParseNumber(cell) // out of range, it is an infinity
		return value
	})
	if len(axis) > 0 && axis[0] > axis[len(axis)-1] {
		slices.Reverse(axis)
	}
	if column < 0 || len(axis) < 3 || !slices.IsSorted(axis) || len(slices.Compact(axis)) < len(axis) {
		return false
	}
	for other, err := range s.Rows() {
		if err == nil && other.Cell(column) == row.Cell(column) && !slices.Equal(other.Cells, row.Cells) {
			return false
		}
	}
	return true
}

// selectHeader returns the preamble's row with the most distinct cells; a row of units or
// a title has fewer. On a tie it prefers a label heading, and then the later row.
func (s *sheet) selectHeader() csvfile.Row {
	countDistinct := func(row csvfile.Row) int {
		return min(len(slices.Compact(slices.Sorted(slices.Values(row.Cells)))), s.width)
	}
	hasLabel := func(row csvfile.Row) int { return min(csvfile.FindLabelColumn(row.Cells, s.width, ""), 0) }
	return slices.MaxFunc(s.preamble, func(a, b csvfile.Row) int {
		return cmp.Or(countDistinct(a)-countDistinct(b), hasLabel(a)-hasLabel(b), a.Line-b.Line)
	})
}

// setHeader adopts row as the header if it has a heading for all columns but one.
func (s *sheet) setHeader(row csvfile.Row) {
	s.headerLine = row.Line
	switch missing := s.width - len(row.Cells); {
	case missing == 0:
		s.header = row.Cells
	case missing != 1 || s.width == 2:
	case row.IsPadded:
		s.header = slices.Concat(row.Cells, []string{""})
	case s.isIdentifierColumn(0): // R omits the heading of its row names
		s.header = slices.Concat([]string{""}, row.Cells)
	}
}
