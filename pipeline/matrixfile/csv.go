package matrixfile

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
)

// ErrNoNumbers is the error for text that is not a matrix.
var ErrNoNumbers = errors.New("it has no rows of numbers")

// NoLabels is the [Options.Labels] of a CSV file whose every column of numbers is a feature.
const NoLabels = "none"

// A sheet is a CSV file that is being read as a matrix.
type sheet struct {
	*csvfile.File
	preamble, body []csvfile.Row // the first rows: those above the samples, and the others
	header         []string      // nil if there is none
	headerLine     int
	width          int

	labelColumn    int // -1 if there is none
	featureColumns []int
	arrayLengths   map[int]int    // of the feature columns whose cells are arrays
	omitted        map[int]string // the reason, by column

	// What has been read so far.
	parser        numberParser
	rowCount      int
	values        []float32
	labels        []string
	summaryLabels map[string]bool // words such as "Total" that have labelled samples
	totalsLine    int
}

func (r reader) parseCSV(data []byte) (*Table, error) {
	file, err := csvfile.Parse(data)
	if err != nil {
		return nil, err
	}
	s := sheet{File: file, summaryLabels: map[string]bool{}, arrayLengths: map[int]int{}}
	if s.Delimiter == ',' {
		s.parser.decimalMark = '.'
	}
	if s.findHeader(); len(s.body) == 0 {
		return nil, ErrNoNumbers
	}
	if err := s.assignColumns(r.Options); err != nil {
		return nil, err
	}
	if err := s.readSamples(); err != nil {
		return nil, err
	}
	table := &Table{Samples: s.samples(), Labels: s.labels, Layout: s.describeLayout()}
	if s.header != nil {
		table.Headings = newHeadings(sliceutil.Gather(s.header, s.featureColumns))
	}
	if s.width == 1 && len(s.arrayLengths) == 0 && r.Labels == "" && !r.Labelled { // numpy.savetxt writes one vector as a column
		table.Samples = matrix.From(1, len(s.values), s.values)
	}
	if r.Labels == "" || r.Labels == NoLabels || s.labelColumn >= 0 {
		return table, nil
	}
	candidates, err := r.readLabelFile()
	if err != nil {
		return nil, err
	}
	for _, c := range prefer(candidates, func(c labelCandidate) bool { return labelName.MatchString(c.name) }) {
		if table.Labels = c.fit(s.rowCount); table.Labels != nil {
			table.Layout.Labels = c.describe(s.rowCount)
			return table, c.err
		}
	}
	return nil, fmt.Errorf("%s has %d labels for %d rows", r.Labels, candidates[0].count(), s.rowCount)
}

// headColumn returns column j of the first samples.
func (s *sheet) headColumn(j int) (cells []string) {
	for _, row := range s.body {
		cells = append(cells, row.Cell(j))
	}
	return cells
}

// isSample is false of the preamble, and of its repetitions in concatenated files.
func (s *sheet) isSample(row csvfile.Row) bool {
	return row.Line >= s.body[0].Line && !slices.Equal(row.Cells, s.header)
}

// bodyRows yields the samples' rows up to the first error, which readSamples reports.
func (s *sheet) bodyRows() iter.Seq[csvfile.Row] {
	return func(yield func(csvfile.Row) bool) {
		for row, err := range s.Rows() {
			if err != nil || s.isSample(row) && !yield(row) {
				return
			}
		}
	}
}

func (s *sheet) readSamples() error {
	for _, j := range s.featureColumns {
		if cell := s.body[0].Cell(j); isArray(cell) {
			s.arrayLengths[j] = len(csvfile.SplitArray(cell))
		}
	}
	var previous csvfile.Row // each row waits for the next, because the last may hold totals
	for row, err := range s.Rows() {
		if err != nil {
			return err
		}
		if !s.isSample(row) {
			continue
		}
		if previous.Cells != nil {
			if err := s.addSample(previous); err != nil {
				return err
			}
		}
		previous = row
	}
	return s.addLastRow(previous)
}

func (s *sheet) addSample(row csvfile.Row) error {
	if len(row.Cells) > s.width {
		return fmt.Errorf("line %d has %d cells where others have %d", row.Line, len(row.Cells), s.width)
	}
	s.rowCount++
	for _, j := range s.featureColumns {
		if err := s.addCell(row.Cell(j), s.arrayLengths[j]); err != nil {
			return fmt.Errorf("row %d (line %d), column %d: %w", s.rowCount, row.Line, j+1, err)
		}
	}
	if s.rowCount == 1 { // one allocation, where growing would need twice the memory
		s.values = slices.Grow(s.values, min(len(s.values)*s.LineCount(), s.Size()/2))
	}
	if s.labelColumn >= 0 {
		s.labels = append(s.labels, row.Label(s.labelColumn))
	}
	if name := s.findSummaryName(row); name != "" {
		s.summaryLabels[name] = true
	}
	return nil
}

// addCell appends a cell's number, or its elements if arrayLength is not 0.
func (s *sheet) addCell(cell string, arrayLength int) error {
	if arrayLength == 0 || cell == "" {
		v, err := s.parser.parse(cell)
		s.values = append(s.values, v)
		return err
	}
	elements := csvfile.SplitArray(cell)
	for _, element := range elements {
		if err := s.addCell(element, 0); err != nil {
			return err
		}
	}
	if len(elements) != arrayLength {
		return fmt.Errorf("the array has %d elements where the first row's has %d", len(elements), arrayLength)
	}
	return nil
}

func (s *sheet) samples() matrix.Matrix {
	return matrix.From(s.rowCount, len(s.values)/s.rowCount, s.values)
}
