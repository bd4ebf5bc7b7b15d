package matrixfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
)

// indexHeading is what pandas, R and people put over a column of row numbers.
var indexHeading = regexp.MustCompile(`(?i)^(|#|id|idx|index|row|unnamed: 0)$`)

// identifierHeading is over such a column too, unless its values recur. It does not
// match user_id and the like, which may be labels, or NO, which is a gas.
var identifierHeading = regexp.MustCompile(`(?i)^((?-i:[Nn][or])|` +
	`(sample|row|record|image|img|photo|file|obs|observation|instance|serial)[ _.-]*(#|id|idx|index|no|nr|num|number))\.?$`)

// A columnProfile counts the kinds of cell in a column.
type columnProfile struct{ numberCount, fractionCount, wordCount int }

func (p *columnProfile) add(cell string) {
	switch {
	case missingValue.MatchString(cell):
	case !isNumeric(cell):
		p.wordCount++
	case isFraction(cell) && strings.ContainsAny(cell, ".,"):
		p.fractionCount++
		fallthrough
	default:
		p.numberCount++
	}
}

// isFeature is the rule for columns. A feature's other cells are errors, so neither gaps nor formatting can drop one.
func (p columnProfile) isFeature() bool {
	return p.fractionCount > 0 || p.numberCount > 0 && p.numberCount >= p.wordCount
}

// profileColumns profiles the first rows, and all rows of the columns that do not look like features there.
func (s *sheet) profileColumns() []columnProfile {
	profiles := make([]columnProfile, s.width)
	var undecided []int
	for j := range profiles {
		for _, cell := range s.headColumn(j) {
			profiles[j].add(cell)
		}
		if j != s.labelColumn && !profiles[j].isFeature() {
			undecided = append(undecided, j)
		}
	}
	if undecided == nil {
		return profiles
	}
	for row := range s.bodyRows() {
		if row.Line > s.body[len(s.body)-1].Line {
			for _, j := range undecided {
				profiles[j].add(row.Cell(j))
			}
		}
	}
	return profiles
}

// assignColumns makes each column a feature, the labels, or an omitted column.
func (s *sheet) assignColumns(options Options) error {
	s.labelColumn = csvfile.FindLabelColumn(s.header, s.width, options.Labels)
	headedLabels := csvfile.FindLabelColumn(s.header, s.width, "")
	var textColumns []int
	s.omitted = map[int]string{}
	for j, profile := range s.profileColumns() {
		switch {
		case j == s.labelColumn:
		case j == headedLabels && options.Labels != NoLabels:
			s.omitted[j] = "other labels"
		case profile == columnProfile{}:
			s.omitted[j] = "empty"
		case !profile.isFeature():
			s.omitted[j], textColumns = "text", append(textColumns, j)
		case s.hasRowNumbers(j):
			s.omitted[j] = "row numbers"
		default:
			s.featureColumns = append(s.featureColumns, j)
		}
	}
	if len(s.featureColumns) == 0 {
		return ErrNoNumbers
	}
	return s.inferLabelColumn(options, textColumns)
}

// inferLabelColumn settles the labels where neither an option nor an unambiguous heading has.
func (s *sheet) inferLabelColumn(options Options, textColumns []int) error {
	switch {
	case s.labelColumn >= 0 && options.Labels == "" && options.Labelled:
		return csvfile.CheckLabelHeadings(s.header, s.IsDistinct)
	case s.labelColumn >= 0 || options.Labels != "":
	case len(textColumns) == 1:
		s.labelColumn = textColumns[0]
		delete(s.omitted, s.labelColumn)
	case len(textColumns) > 1 && options.Labelled:
		first, second := strconv.Itoa(textColumns[0]+1), strconv.Itoa(textColumns[1]+1)
		return csvfile.NewLabelsError(fmt.Errorf("columns %s and %s both hold text, so the labels are ambiguous", first, second), first, second)
	case options.DataSet:
		if s.findIntegerLabels(); s.labelColumn >= 0 && options.Named {
			column := strconv.Itoa(s.labelColumn + 1)
			return csvfile.NewLabelsError(fmt.Errorf("column %s alone has no fractions, so it could be a feature or the labels", column), NoLabels, column)
		}
	}
	return nil
}

// hasRowNumbers reports whether a column only identifies each row. An index may
// repeat in the first column, as it does in concatenated data frames.
func (s *sheet) hasRowNumbers(column int) bool {
	if s.header == nil {
		return false
	}
	heading := s.header[column]
	if column == 0 && indexHeading.MatchString(heading) {
		return !s.hasFractions(0)
	}
	return (strings.EqualFold(heading, "id") || identifierHeading.MatchString(heading)) && s.isIdentifierColumn(column)
}

func (s *sheet) isIdentifierColumn(column int) bool {
	return !s.hasFractions(column) && s.IsDistinct(column)
}

func isFractionOrArray(cell string) bool { return isFraction(cell) || isArray(cell) }

func (s *sheet) hasFractions(column int) bool {
	for row := range s.bodyRows() {
		if isFractionOrArray(row.Cell(column)) {
			return true
		}
	}
	return false
}

// findIntegerLabels takes the first or last column as the labels if it alone has
// no fractions, and is not constant. It reads every row, because sparse features
// can start with zeros.
func (s *sheet) findIntegerLabels() {
	integers, varies := slices.Clone(s.featureColumns), map[int]bool{}
	for row := range s.bodyRows() {
		if integers = slices.DeleteFunc(integers, func(j int) bool { return isFractionOrArray(row.Cell(j)) }); len(integers) == 0 {
			return
		}
		for _, j := range []int{s.featureColumns[0], s.featureColumns[len(s.featureColumns)-1]} {
			varies[j] = varies[j] || row.Cell(j) != s.body[0].Cell(j)
		}
	}
	if len(integers) == 1 && len(s.featureColumns) > 1 && varies[integers[0]] {
		s.labelColumn = integers[0]
		s.featureColumns = sliceutil.Filter(s.featureColumns, func(j int) bool { return j != s.labelColumn })
	}
}

// describeLayout reports what became of each column, and of the lines that are not samples.
func (s *sheet) describeLayout() (layout Layout) {
	var ranges []string
	for rest := s.featureColumns; len(rest) > 0; {
		length := 1
		for length < len(rest) && rest[length] == rest[0]+length {
			length++
		}
		ranges, rest = append(ranges, s.describeColumns(rest[0], rest[length-1])), rest[length:]
	}
	layout.Features = strings.Join(ranges, ", ")
	if s.labelColumn >= 0 {
		layout.Labels = s.describeColumns(s.labelColumn, s.labelColumn)
	}
	for j := range s.width {
		if reason := s.omitted[j]; reason != "" {
			layout.Omitted = append(layout.Omitted, s.describeColumns(j, j)+": "+reason)
		}
	}
	for _, row := range s.preamble {
		if s.header == nil || row.Line != s.headerLine {
			layout.Omitted = append(layout.Omitted, fmt.Sprintf("line %d: above the data", row.Line))
		}
	}
	if s.totalsLine > 0 {
		layout.Omitted = append(layout.Omitted, fmt.Sprintf("line %d: totals", s.totalsLine))
	}
	return layout
}

func (s *sheet) describeColumns(first, last int) string {
	switch {
	case first < last && s.header != nil:
		return fmt.Sprintf("columns %d-%d (%.40q to %.40q)", first+1, last+1, s.header[first], s.header[last])
	case first < last:
		return fmt.Sprintf("columns %d-%d", first+1, last+1)
	case s.header != nil:
		return fmt.Sprintf("column %d (%.40q)", first+1, s.header[first])
	}
	return fmt.Sprintf("column %d", first+1)
}
