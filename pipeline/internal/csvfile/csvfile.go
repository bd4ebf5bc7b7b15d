// Package csvfile splits delimited text as people and spreadsheets save it, and
// reads JSON records as such text.
package csvfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sparsight/sparsight/internal/usererror"
)

// headRowCount is the number of rows from which a file's layout is inferred.
const headRowCount = 20

// A File is text whose delimiter is known.
type File struct {
	Delimiter rune
	Head      []Row // the first few rows
	text      []byte
}

// A Row has at least one cell that is not empty.
type Row struct {
	Line     int      // counted from 1
	Cells    []string // with no space around them, and no empty ones at the end
	IsPadded bool     // empty cells followed those
}

// Cell returns cell i, or "" if the row is shorter.
func (r Row) Cell(i int) string {
	if i < 0 || i >= len(r.Cells) {
		return ""
	}
	return r.Cells[i]
}

// Label returns cell i as a label. A spreadsheet's 3.0 and numpy's 3.000e+00
// become 3, as a binary file would give; 007 and 1.10 stay as they are. A
// no-break space, which comes with text pasted from the web, becomes a plain one.
func (r Row) Label(i int) string {
	cell := r.Cell(i)
	if v, err := strconv.ParseFloat(cell, 64); err == nil && v == math.Trunc(v) && (strings.Contains(cell, ".") || cell == "-0") {
		return strconv.FormatFloat(v+0, 'f', -1, 64) // adding 0 removes the sign of -0
	}
	return strings.Clone(strings.ReplaceAll(cell, "\u00a0", " ")) // or it would keep its whole line in memory
}

// IsText reports whether a file that starts with head could be text. UTF-16 has zero bytes.
func IsText(head []byte) bool {
	return bytes.IndexByte(head, 0) < 0 || bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
}

// Parse finds the delimiter: the first of tab, semicolon, comma and bar that
// splits most rows. Commas come late, as they also stand in names and numbers.
// Otherwise numbers may be delimited by spaces.
func Parse(data []byte) (*File, error) {
	text := data
	if len(data) > 0 && data[0] >= 0xef { // only text that may have a byte-order mark is copied
		var err error
		if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
			return nil, err
		}
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("not text")
	}
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	if jsonStart.Match(text) {
		converted, err := convertJSON(text)
		if err == nil {
			return split(converted, ','), nil
		}
		if !IsArray(string(text[:min(len(text), 32)])) { // NumPy prints arrays without commas
			return nil, err
		}
	}
	for _, delimiter := range "\t;,| " {
		f := split(text, delimiter)
		if f.Width() > 1 && (delimiter != ' ' || isMostlyNumbers(f.Head[len(f.Head)-1].Cells)) {
			return f, nil
		}
	}
	if bytes.HasSuffix(bytes.TrimSpace(text), []byte(";")) { // one column, and an empty one
		return split(text, ';'), nil
	}
	return split(text, ','), nil
}

// Size returns the length of the text in bytes.
func (f *File) Size() int { return len(f.text) }

// LineCount returns an upper bound on the number of rows.
func (f *File) LineCount() int { return bytes.Count(f.text, []byte("\n")) + 1 }

// AsLines returns the same text with each line as one cell.
func (f *File) AsLines() *File { return split(f.text, '\x1f') }

// CommentAbove returns the cells of a "# comment" just above a row, or nil.
func (f *File) CommentAbove(row Row) []string {
	if row.Line < 2 {
		return nil
	}
	comment, ok := bytes.CutPrefix(bytes.SplitN(f.text, []byte("\n"), row.Line)[row.Line-2], []byte("# "))
	if head := split(comment, f.Delimiter).Head; ok && len(head) > 0 {
		return head[0].Cells
	}
	return nil
}

func split(text []byte, delimiter rune) *File {
	f := &File{text: text, Delimiter: delimiter}
	for row, err := range f.Rows() {
		// A row with an error still shows the layout.
		if err != nil && row.Cells == nil || len(f.Head) == headRowCount {
			break
		}
		f.Head = append(f.Head, row)
	}
	return f
}

func isMostlyNumbers(cells []string) bool {
	numbers := 0
	for _, cell := range cells {
		if _, err := strconv.ParseFloat(cell, 64); err == nil {
			numbers++
		}
	}
	return numbers >= max(2, len(cells)-1)
}

// Width is the median number of cells in the first rows.
func (f *File) Width() int {
	if len(f.Head) == 0 {
		return 0
	}
	widths := make([]int, len(f.Head))
	for i, row := range f.Head {
		widths[i] = len(row.Cells)
	}
	slices.Sort(widths)
	return widths[len(widths)/2]
}

// Rows yields the rows, without empty ones, "# comments" and Excel's "sep=" line.
func (f *File) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		r := f.newReader(f.text)
		r.LazyQuotes = true
		for {
			start := r.InputOffset()
			cells, err := r.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(Row{}, err)
				}
				return
			}
			line, _ := r.FieldPos(0)
			if f.hasUnclosedQuote(cells, f.text[start:r.InputOffset()]) {
				err = usererror.Hint(fmt.Errorf("a quote on line %d is not closed at the end of its cell", line),
					`quote the whole cell and double the quotes inside it, as in """Bo"" Smith"`)
			}
			trimmed := trimCells(cells)
			row := Row{Line: line, Cells: joinArrays(trimmed, f.Delimiter), IsPadded: len(trimmed) < len(cells)}
			if (err != nil || len(row.Cells) > 0 && !f.isComment(row.Cells)) && !yield(row, err) {
				return
			}
		}
	}
}

func (f *File) newReader(text []byte) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = f.Delimiter, -1, f.Delimiter != '\t'
	return r
}

// hasUnclosedQuote reports whether a stray quote has merged later lines into a row. A cell of
// several lines is taken only if it is quoted strictly.
func (f *File) hasUnclosedQuote(cells []string, text []byte) bool {
	if !slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "\n") }) {
		return false
	}
	_, err := f.newReader(text).Read()
	return errors.Is(err, csv.ErrQuote)
}

func trimCells(cells []string) []string {
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

// isComment excludes a "#" that is one cell among others: it heads a column of row numbers.
func (f *File) isComment(cells []string) bool {
	first := cells[0]
	return first == "#" && (len(cells) == 1 || f.Delimiter == ' ') || strings.HasPrefix(first, "# ") ||
		strings.HasPrefix(first, "sep=") && len(first) <= 5
}
