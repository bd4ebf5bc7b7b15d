package matrixfile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
)

// A labelCandidate is an array or a text file that could be the samples' labels.
type labelCandidate struct {
	path, name      string // the file, if it is not the samples'; the array
	labels          []string
	preambleLengths []int // the numbers of leading lines that may be titles and a heading
	needsPreamble   bool  // the first lines are certainly not labels

	// An array that cannot be read is a candidate too, or another would silently take its place.
	err   error
	shape []int // of such an array; nil if unknown
}

// fit returns the labels of n samples, or nil if there are not that many.
func (c labelCandidate) fit(n int) []string {
	switch extra := len(c.labels) - n; {
	case c.err != nil && (c.shape == nil || slices.Contains(c.shape, n)):
		return make([]string, n)
	case c.err == nil && extra == 0 && !c.needsPreamble, slices.Contains(c.preambleLengths, extra):
		return c.labels[extra:]
	}
	return nil
}

func (c labelCandidate) count() int {
	if c.needsPreamble {
		return len(c.labels) - c.preambleLengths[0]
	}
	return len(c.labels)
}

// describe names the origin of the labels of n samples.
func (c labelCandidate) describe(n int) string {
	origin := strings.Trim(c.path+":"+c.name, ":")
	if extra := len(c.labels) - n; extra > 0 {
		origin += fmt.Sprintf(" (after %s)", sanitize.Count(extra, "header line"))
	}
	return origin
}

// asLabels reads a as labels: a vector of text or integers, or a one-hot
// matrix, whose classes are numbered from firstClass. Otherwise it returns nil.
func asLabels(a ndarray.Array, firstClass int) []string {
	switch {
	case a.Err != nil:
		return nil
	case !isVector(a):
		return decodeOneHot(a, firstClass)
	case a.Text != nil:
		return a.Text
	}
	var labels []string
	for i := range a.Numbers.Len() {
		if !isInteger(a.Numbers.At(i)) {
			return nil
		}
		labels = append(labels, a.Numbers.Format(i))
	}
	return labels
}

func isInteger(v float64) bool { return v == math.Trunc(v) && !math.IsInf(v, 0) }

func isVector(a ndarray.Array) bool {
	return len(a.Shape) == 0 || slices.Max(a.Shape) == a.Numbers.Len()+len(a.Text)
}

// decodeOneHot reads a matrix with one 1 per sample, in its rows or its columns, among 0s or -1s.
func decodeOneHot(a ndarray.Array, firstClass int) []string {
	if len(a.Shape) != 2 {
		return nil
	}
	for i := range a.Numbers.Len() {
		if v := a.Numbers.At(i); v != 0 && math.Abs(v) != 1 {
			return nil
		}
	}
	for _, columns := range []bool{false, true} {
		m := a.Matrix(columns)
		var labels []string
		for i := range m.Rows {
			class := slices.Index(m.Row(i), 1)
			if class < 0 || slices.Contains(m.Row(i)[class+1:], 1) {
				break
			}
			labels = append(labels, strconv.Itoa(firstClass+class))
		}
		if len(labels) == m.Rows {
			return labels
		}
	}
	return nil
}

// findLabelCandidates returns those of a file's arrays that could be labels.
func findLabelCandidates(arrays []ndarray.Array, isMATLAB bool) (candidates []labelCandidate) {
	const hint = "save the labels as strings or integers: labels.astype(str) in NumPy, cellstr(labels) in MATLAB"
	firstClass := 0
	if isMATLAB {
		firstClass = 1
	}
	for _, a := range arrays {
		c, isNamed := labelCandidate{name: a.Name, labels: asLabels(a, firstClass), shape: a.Shape}, labelName.MatchString(a.Name)
		switch {
		case len(c.labels) > 0 || a.Err != nil || len(a.Shape) == 0:
		case isNamed && isVector(a):
			a.Err = errors.New("it holds fractions or NaN")
		case isCalledLabels(a.Name):
			a.Err = errors.New("it is neither a vector nor a one-hot matrix")
		}
		if a.Err != nil && (isNamed || len(a.Shape) == 1) {
			c.err = usererror.Hint(fmt.Errorf("%s cannot be read as labels: %w", a, a.Err), hint)
		}
		if len(c.labels) > 0 || c.err != nil {
			candidates = append(candidates, c)
		}
	}
	return candidates
}
