// Package sanitize keeps labels and paths, which may hold anything, from being
// taken as instructions by a terminal, a spreadsheet or a file system. It also
// formats counts for messages.
package sanitize

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Terminal replaces by Go escapes whatever could move the cursor, break the
// line or reorder it, and bytes that are not UTF-8.
func Terminal(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// Cell is [Terminal] for a CSV field. An apostrophe goes before what a
// spreadsheet would run as a formula; plain numbers such as -1 stay as they are.
func Cell(s string) string {
	s = Terminal(s)
	start := strings.TrimSpace(s)
	if start == "" || !strings.ContainsRune("=+-@", rune(start[0])) || strings.Trim(start[1:], "0123456789.") == "" {
		return s
	}
	return "'" + s
}

// FileName makes one visible path element of s that is valid on Linux, macOS and
// Windows, and leaves room for a suffix. Different texts can give one name.
func FileName(s string) string {
	const maxBytes = 120 // bytes; file systems allow 255
	name := strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) || r == '-' {
			return r
		}
		return '_'
	}, s)
	// The end of a path is the most specific. Truncation may split a character.
	name = strings.ToValidUTF8(name[max(len(name)-maxBytes, 0):], "")
	name = strings.Trim(name, "_-")
	if name == "" || isDeviceName(name) {
		return "_" + name
	}
	return name
}

// isDeviceName reports whether Windows reserves the name.
func isDeviceName(name string) bool {
	switch strings.TrimRightFunc(strings.ToUpper(name), unicode.IsNumber) {
	case "CON", "PRN", "AUX", "NUL", "COM", "LPT":
		return true
	}
	return false
}

// Shell joins words into a line for a POSIX shell, quoting those that need it.
func Shell(words ...string) string {
	needsQuoting := func(r rune) bool {
		return !unicode.In(r, unicode.Letter, unicode.Number) && !strings.ContainsRune("-_./:,=+", r)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		if word == "" || strings.ContainsFunc(word, needsQuoting) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
