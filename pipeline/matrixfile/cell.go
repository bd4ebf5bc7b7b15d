package matrixfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
)

var (
	// formattedNumber matches 1,234.5, $12 and 20%.
	formattedNumber = regexp.MustCompile(`^[-+−]?\p{Sc}?(\d+|\d{1,3}(,\d\d)*([.,'’\p{Zs}]\d{3})+)([.,]\d+)?\p{Zs}?[\p{Sc}%]?$`)
	// decoratedNumber matches 0.5mm, 12 kg, <0.01, '3.5 and np.float32(0.5).
	decoratedNumber = regexp.MustCompile(`^([\w.]+\()?[^\pL\d]*(\d*[.,]\d+([eE][-+]?\d+)?[^\d.]*|\d+( ?\p{Ll}{2,3}|°\pL?)|\d+[\])])$`)
	missingValue    = regexp.MustCompile(`(?i)^(|-|\?|#?n/?a|null|none|#div/0!|#value!)$`)
)

// isNumeric reports whether a cell is meant as one or more numbers, whether or not [numberParser] accepts it.
func isNumeric(cell string) bool {
	if csvfile.IsNumber(strings.ReplaceAll(cell, "−", "-")) {
		return true
	}
	return isArray(cell) || strings.ContainsAny(cell, "0123456789") && (formattedNumber.MatchString(cell) || decoratedNumber.MatchString(cell))
}

// isArray reports whether a cell holds several numbers. Without brackets, a few
// integers are more likely a date or a telephone number.
func isArray(cell string) bool {
	if csvfile.IsArray(cell) {
		return true
	}
	if !strings.ContainsAny(cell, " ,;|") || csvfile.IsNumber(cell) || formattedNumber.MatchString(cell) {
		return false
	}
	elements := csvfile.SplitArray(cell)
	return len(elements) > 1 && !slices.ContainsFunc(elements, func(e string) bool { return !csvfile.IsNumber(e) }) &&
		(len(elements) > 5 || slices.ContainsFunc(elements, isFraction))
}

func isFraction(cell string) bool {
	v, err := csvfile.ParseNumber(cell)
	return err == nil && !isInteger(v)
}

// A numberParser accepts a decimal comma where it cannot be a thousands separator:
// in a file that is not delimited by commas, and has no decimal points.
type numberParser struct {
	decimalMark byte // 0 until one has been seen
}

func (p *numberParser) parse(cell string) (float32, error) {
	const syntaxHint = "write every number plainly, as in -1234.5: with a decimal point, and no thousands separator or unit"
	v, err := csvfile.ParseNumber(cell)
	switch i := strings.IndexAny(cell, ".,"); {
	case cell == "":
		return 0, usererror.Hint(errors.New("the value is missing"), notFiniteHint)
	case errors.Is(err, strconv.ErrSyntax):
		return 0, usererror.Hint(fmt.Errorf("%.40q is not a number", cell), syntaxHint)
	case !isFinite(float32(v)):
		return 0, usererror.Hint(fmt.Errorf("%s is not finite", cell), notFiniteHint)
	case i >= 0 && p.decimalMark == 0:
		p.decimalMark = cell[i]
	case i >= 0 && cell[i] != p.decimalMark:
		return 0, usererror.Hint(fmt.Errorf("the separator in %q is ambiguous", cell), syntaxHint)
	}
	return float32(v), nil
}
