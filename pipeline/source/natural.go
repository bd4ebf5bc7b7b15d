package source

import (
	"cmp"
	"strings"
)

// NaturalCompare orders names as people count, 2.pgm before 10.pgm, and keeps
// a directory's files together. It returns 0 only for equal names.
func NaturalCompare(a, b string) int {
	for x, y := a, b; x != "" || y != ""; {
		m, n := countLeadingDigits(x), countLeadingDigits(y)
		var order int
		if m > 0 && n > 0 {
			p, q := strings.TrimLeft(x[:m], "0"), strings.TrimLeft(y[:n], "0")
			order = cmp.Or(cmp.Compare(len(p), len(q)), strings.Compare(p, q))
		} else {
			order, m, n = cmp.Compare(rankByte(x), rankByte(y)), 1, 1
		}
		if order != 0 {
			return order
		}
		x, y = x[m:], y[n:]
	}
	return strings.Compare(a, b)
}

// rankByte orders the first byte of s: the end, then a slash, then all others.
func rankByte(s string) int {
	switch {
	case s == "":
		return -2
	case s[0] == '/':
		return -1
	}
	return int(s[0])
}

func countLeadingDigits(s string) (n int) {
	for n < len(s) && '0' <= s[n] && s[n] <= '9' {
		n++
	}
	return n
}
