package report

import (
	"fmt"
	"strings"

	"github.com/sparsight/sparsight/internal/sanitize"
)

// cell is a table's cell, ready for any markup to escape.
type cell struct {
	Text              string
	IsNumeric, IsBest bool
}

// formatCells returns the header and then the rows.
func (t Table) formatCells() [][]cell {
	lines := [][]cell{make([]cell, len(t.Header))}
	for i, name := range t.Header {
		lines[0][i].Text = sanitize.Terminal(name)
	}
	for _, row := range t.Rows {
		line := make([]cell, len(row))
		for i, value := range row {
			_, isText := value.(string)
			score, _ := value.(accuracyCell)
			line[i] = cell{sanitize.Terminal(fmt.Sprint(value)), !isText, score.IsBest}
			lines[0][i].IsNumeric = !isText
		}
		lines = append(lines, line)
	}
	return lines
}

// markup is the syntax of a table in some language.
type markup struct {
	escape      *strings.Replacer
	bold        string // a format
	left, right string // a column's alignment
}

// renderCells returns the marked-up cells, header first, and the columns' alignments.
func (m markup) renderCells(t Table) (lines [][]string, alignments []string) {
	cells := t.formatCells()
	for _, row := range cells {
		line := make([]string, len(row))
		for i, c := range row {
			if line[i] = m.escape.Replace(c.Text); c.IsBest {
				line[i] = fmt.Sprintf(m.bold, line[i])
			}
		}
		lines = append(lines, line)
	}
	for _, c := range cells[0] {
		if c.IsNumeric {
			alignments = append(alignments, m.right)
		} else {
			alignments = append(alignments, m.left)
		}
	}
	return lines, alignments
}

// Markdown writes the table as GitHub Flavored Markdown.
func (t Table) Markdown() string {
	var escapes []string
	for _, r := range "\\`*_[]<>|&~$@" {
		escapes = append(escapes, string(r), `\`+string(r))
	}
	lines, alignments := markup{strings.NewReplacer(escapes...), "**%s**", ":--", "--:"}.renderCells(t)
	var out strings.Builder
	for _, line := range append([][]string{lines[0], alignments}, lines[1:]...) {
		fmt.Fprintf(&out, "| %s |\n", strings.Join(line, " | "))
	}
	return out.String()
}

// LaTeX writes the table as a tabular environment that needs no package.
func (t Table) LaTeX() string {
	escape := strings.NewReplacer(
		`\`, `\textbackslash{}`, "{", `\{`, "}", `\}`, "$", `\$`, "&", `\&`, "#", `\#`, "%", `\%`, "_", `\_`,
		"^", `\textasciicircum{}`, "~", `\textasciitilde{}`, "<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`,
		"[", "{[}", "*", "{*}", // at the start of a row, either would be read as part of the \\ before it
		"±", `$\pm$`)
	lines, alignments := markup{escape, `\textbf{%s}`, "l", "r"}.renderCells(t)
	var out strings.Builder
	fmt.Fprintf(&out, "\\begin{tabular}{%s}\n\\hline\n", strings.Join(alignments, ""))
	for i, line := range lines {
		fmt.Fprintf(&out, "%s \\\\\n", strings.Join(line, " & "))
		if i == 0 || i == len(lines)-1 {
			out.WriteString("\\hline\n")
		}
	}
	out.WriteString("\\end{tabular}\n")
	return out.String()
}
