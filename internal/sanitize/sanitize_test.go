package sanitize

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestTextStaysText(t *testing.T) {
	for _, c := range []struct{ in, terminal, cell, file, shell string }{
		{"Sánchez", "Sánchez", "Sánchez", "Sánchez", "Sánchez"},
		{"김민준", "김민준", "김민준", "김민준", "김민준"},
		{"O'Doe, Jane", "O'Doe, Jane", "O'Doe, Jane", "O_Doe__Jane", `'O'\''Doe, Jane'`},
		{"=1+1", "=1+1", "'=1+1", "1_1", "=1+1"},
		{" @SUM(A1)", " @SUM(A1)", "' @SUM(A1)", "SUM_A1", "' @SUM(A1)'"},
		{"-1", "-1", "-1", "1", "-1"},
		{"../x", "../x", "../x", "x", "../x"},
		{"<b>", "<b>", "<b>", "b", "'<b>'"},
		{"com1", "com1", "com1", "_com1", "com1"},
		{"", "", "", "_", "''"},
		{"a\x1b[2J\n\u202e\xff", `a\x1b[2J\n\u202e\xff`, `a\x1b[2J\n\u202e\xff`, "a__2J", "'a\x1b[2J\n\u202e\xff'"},
	} {
		got := [...]string{Terminal(c.in), Cell(c.in), FileName(c.in), Shell(c.in)}
		if expected := [...]string{c.terminal, c.cell, c.file, c.shell}; got != expected {
			t.Errorf("%q: got %q, expected %q", c.in, got, expected)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("..\\\x00\u009b")
	f.Add(strings.Repeat("김", 200) + "a")
	f.Fuzz(func(t *testing.T, s string) {
		if shown := Terminal(s); !utf8.ValidString(shown) || strings.ContainsFunc(shown, unicode.IsControl) {
			t.Errorf("Terminal gave %q", shown)
		}
		if name := FileName(s); !filepath.IsLocal(name) || filepath.Base(name) != name || len(name) > 200 || !utf8.ValidString(name) {
			t.Errorf("FileName gave %q", name)
		}
	})
}
