package csvfile

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A LabelsError reports that a table's labels are missing or ambiguous.
type LabelsError struct {
	Err     error
	Choices []string // values of the labels option that would resolve it, if any are known
}

// NewLabelsError returns a [*LabelsError].
func NewLabelsError(err error, choices ...string) error { return &LabelsError{err, choices} }

func (e *LabelsError) Error() string { return e.Err.Error() }
func (e *LabelsError) Unwrap() error { return e.Err }

// The usual headings of a label column. The first group of classHeading is what
// class_id and class_name share.
var (
	labelHeading = regexp.MustCompile(`(?i)^labels?$`)
	classHeading = regexp.MustCompile(`(?i)^(label|class|person|subject|identity|category|target|gnd)(e?s)?([ _-]?(name|id|label))?$`)
	nameHeading  = regexp.MustCompile(`(?i)^name$`)
)

// FindLabelColumn returns the index of the column that choice gives by heading, by
// number from 1, or as "first" or "last". With no choice it uses the usual
// headings. It returns -1 if there is no such column. The header may be nil.
func FindLabelColumn(header []string, width int, choice string) int {
	if choice == "" {
		for _, heading := range []*regexp.Regexp{labelHeading, classHeading, nameHeading} { // the most specific first
			if i := slices.IndexFunc(header, heading.MatchString); i >= 0 {
				return i
			}
		}
		return -1
	}
	if i := slices.IndexFunc(header, func(h string) bool { return strings.EqualFold(h, choice) }); i >= 0 {
		return i
	}
	switch number, _ := strconv.Atoi(choice); {
	case choice == "first":
		return 0
	case choice == "last":
		return width - 1
	case 1 <= number && number <= width:
		return number - 1
	}
	return -1
}

// CheckLabelHeadings fails if [FindLabelColumn] would have to guess between two
// headings. A column headed "name" is no candidate if identifiesRows is true of it.
func CheckLabelHeadings(header []string, identifiesRows func(column int) bool) error {
	first := slices.IndexFunc(header, classHeading.MatchString)
	if first < 0 || slices.ContainsFunc(header, labelHeading.MatchString) {
		return nil
	}
	kind := func(heading string) string { return strings.ToLower(classHeading.ReplaceAllString(heading, "$1")) }
	for j, heading := range header {
		if classHeading.MatchString(heading) && kind(heading) != kind(header[first]) || nameHeading.MatchString(heading) && !identifiesRows(j) {
			return NewLabelsError(fmt.Errorf("both %q and %q could be the labels", heading, header[first]), heading, header[first])
		}
	}
	return nil
}

// IsDistinct reports whether no two rows have the same cell in a column.
func (f *File) IsDistinct(column int) bool {
	seen := map[string]bool{}
	for row, err := range f.Rows() {
		if err != nil {
			break // it recurs when the rows are read
		}
		cell := row.Label(column)
		if cell != "" && seen[cell] {
			return false
		}
		seen[cell] = true
	}
	return true
}
