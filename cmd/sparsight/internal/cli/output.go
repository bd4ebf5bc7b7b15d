package cli

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/sparsight/sparsight/internal/sanitize"
)

// The values of --format.
const (
	formatTable = "table"
	formatJSON  = "json"
	formatCSV   = "csv"
)

// A row holds the cells of one result. A string is the user's text and is escaped,
// nil is blank, and anything else is a number, which is aligned right.
type row []any

// A formattedNumber is printed as it is.
type formattedNumber string

func formatFixed[T float32 | float64](v T, decimals int) formattedNumber {
	return formattedNumber(strconv.FormatFloat(float64(v), 'f', decimals, 64))
}

// print writes a whole result: as JSON the document, and otherwise the rows.
func (c *call) print(document any, header []string, rows []row) error {
	if c.String("format") == formatJSON {
		return writeJSON(c.stdout, document)
	}
	out := c.newResultWriter(header...)
	for _, r := range rows {
		if err := out.add(nil, r); err != nil {
			return err
		}
	}
	return out.flush()
}

// A resultWriter prints results as they come: a line of JSON or CSV for each. A
// table waits for flush, which can size its columns.
type resultWriter interface {
	add(document any, cells row) error
	flush() error
}

func (c *call) newResultWriter(header ...string) resultWriter {
	switch c.String("format") {
	case formatJSON:
		return jsonWriter{c.stdout}
	case formatCSV:
		out := csv.NewWriter(c.stdout)
		_ = out.Write(header) // it is buffered, so an error comes with the first flush
		return csvWriter{out}
	}
	return &tableWriter{w: c.stdout, header: header, isStream: c.hasVideo}
}

func (r row) formatCells(escape func(string) string) []string {
	texts := make([]string, len(r))
	for i, cell := range r {
		switch cell := cell.(type) {
		case nil:
		case string:
			texts[i] = escape(cell)
		default:
			texts[i] = fmt.Sprint(cell)
		}
	}
	return texts
}

func writeJSON(w io.Writer, document any) error { return json.NewEncoder(w).Encode(document) }

// orEmpty makes a nil list [] in JSON, and not null.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

type jsonWriter struct{ w io.Writer }

func (j jsonWriter) add(document any, _ row) error { return writeJSON(j.w, document) }
func (jsonWriter) flush() error                    { return nil }

type csvWriter struct{ w *csv.Writer }

func (c csvWriter) add(_ any, cells row) error {
	if err := c.w.Write(cells.formatCells(sanitize.Cell)); err != nil {
		return err
	}
	return c.flush()
}

func (c csvWriter) flush() error {
	c.w.Flush()
	return c.w.Error()
}

// tableWriter measures text in terminal columns, where text/tabwriter would
// count a Korean or Chinese character as one instead of two.
type tableWriter struct {
	w       io.Writer
	header  []string
	rows    []row
	columns []column // as of the last flush
	// isStream means that later rows may fill any column, so the first flush
	// prints the whole header, and fixes the widths. A longer cell overflows.
	isStream bool
}

func (t *tableWriter) add(_ any, cells row) error {
	t.rows = append(t.rows, cells)
	return nil
}

// A column of width 0 is blank throughout, and is left out.
type column struct {
	width     int
	isNumeric bool
}

func (t *tableWriter) flush() error {
	if len(t.rows) == 0 {
		return nil
	}
	columns := make([]column, len(t.header))
	copy(columns, t.columns)
	lines := [][]string{make([]string, len(t.header))}
	for i, name := range t.header {
		lines[0][i] = sanitize.Terminal(name)
		if t.isStream {
			columns[i].width = max(columns[i].width, uniseg.StringWidth(lines[0][i]))
		}
	}
	for _, r := range t.rows {
		line := r.formatCells(sanitize.Terminal)
		for i, s := range line {
			if s != "" {
				_, isText := r[i].(string)
				columns[i] = column{max(columns[i].width, uniseg.StringWidth(s), uniseg.StringWidth(lines[0][i])), !isText}
			}
		}
		lines = append(lines, line)
	}
	if t.isStream {
		for i, printed := range t.columns {
			columns[i].width = printed.width
		}
	}
	// The header is repeated only if the widths have changed.
	if slices.EqualFunc(columns, t.columns, func(a, b column) bool { return a.width == b.width }) {
		lines = lines[1:]
	}
	t.rows, t.columns = nil, columns
	out := bufio.NewWriter(t.w)
	for _, line := range lines {
		fmt.Fprintln(out, alignCells(line, columns))
	}
	return out.Flush()
}

func alignCells(line []string, columns []column) string {
	var cells []string
	for i, s := range line {
		if columns[i].width == 0 {
			continue
		}
		padding := strings.Repeat(" ", max(columns[i].width-uniseg.StringWidth(s), 0))
		if columns[i].isNumeric {
			cells = append(cells, padding+s)
		} else {
			cells = append(cells, s+padding)
		}
	}
	return strings.TrimRight(strings.Join(cells, "  "), " ")
}
