package csvfile

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ParseNumber parses a cell whose decimal mark is a point or a comma.
func ParseNumber(cell string) (float64, error) {
	return strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64)
}

// IsNumber reports whether a cell has the syntax that [ParseNumber] accepts, whatever its magnitude.
func IsNumber(cell string) bool {
	_, err := ParseNumber(cell)
	return !errors.Is(err, strconv.ErrSyntax)
}

// arrayStart matches the start of an array as JSON, Python, NumPy, PyTorch or SQL print one,
// and an array of numbers whose first element is not one.
var arrayStart = regexp.MustCompile(`^(array\(|tensor\()?[\[({]+\s*[-+]?(\.?\d|nan|inf|NaN|np\.)|^\[[^\]]*,\s*"?-?\d.*\]$`)

// IsArray reports whether a cell starts like a bracketed array of numbers.
func IsArray(cell string) bool {
	return cell != "" && strings.IndexByte("[({at", cell[0]) >= 0 && arrayStart.MatchString(cell)
}

// SplitArray returns the elements of a cell that holds an array, with or without brackets.
func SplitArray(cell string) []string {
	if IsArray(cell) && isClosed(cell) {
		cell = strings.TrimPrefix(strings.TrimPrefix(cell, "array"), "tensor")
		cell = strings.TrimRight(strings.TrimLeft(cell, "[({"), "])} ")
	}
	for _, separator := range []string{";", "|", ","} {
		if strings.Contains(cell, separator) {
			return trimCells(strings.Split(cell, separator))
		}
	}
	return strings.Fields(cell)
}

func isClosed(cell string) bool {
	return cell != "" && strings.IndexByte("])}", cell[len(cell)-1]) >= 0
}

// joinArrays restores to one cell each array that lacks quotes, and so was split at the delimiter.
func joinArrays(cells []string, delimiter rune) []string {
	for i := 0; i < len(cells); i++ {
		if IsArray(cells[i]) && !strings.ContainsAny(cells[i], "])}") {
			length := slices.IndexFunc(cells[i:], isClosed) + 1
			if length == 0 {
				break
			}
			separator := strings.Replace(string(delimiter), "\t", " ", 1)
			cells = slices.Replace(cells, i, i+length, strings.Join(cells[i:i+length], separator))
		}
	}
	return cells
}
