package matrixfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
	"github.com/sparsight/sparsight/pipeline/internal/ndarray"
)

// Names decide only what types and lengths leave ambiguous.
var (
	sampleName = regexp.MustCompile(`(?i)fea|embed|data|sample|(^|\.)x$`)
	labelName  = regexp.MustCompile(`(?i)label|gnd|class|target|(^|\.)y(_|$)`)
	trainName  = regexp.MustCompile(`(?i)train|(^|[._])tr|tr$`)
	testName   = regexp.MustCompile(`(?i)test|(^|[._])t[tes]|t[tes]$`)
)

func inferPart(name string) string {
	switch lower := strings.ToLower(name); {
	case strings.Contains(lower, "test"):
		return "test"
	case trainName.MatchString(name):
		return "train"
	case testName.MatchString(name):
		return "test"
	}
	return ""
}

// parseArrays infers which arrays are the samples and which their labels.
func (r reader) parseArrays(arrays []ndarray.Array) (*Table, error) {
	if r.Labels == NoLabels {
		r.Labels = ""
	}
	samples, columns, err := r.selectSampleArrays(arrays)
	if err != nil {
		return nil, err
	}
	labels, err := r.selectLabelArrays(arrays, samples)
	if err != nil {
		return nil, err
	}
	train := sliceutil.Filter(samples, func(a ndarray.Array) bool { return inferPart(a.Name) == "train" })
	test := sliceutil.Filter(samples, func(a ndarray.Array) bool { return inferPart(a.Name) == "test" })
	if len(train) == 1 && len(test) == 1 {
		return r.joinSplit(train[0], test[0], labels)
	}
	samples = prefer(samples, func(a ndarray.Array) bool { return len(filterFitting(labels, a)) > 0 })
	samples = prefer(samples, isNamedSamples)
	if len(samples) > 1 {
		return nil, usererror.Hint(fmt.Errorf("it is unclear which of %s holds the samples", listArrays(samples)),
			"name one, as in %s:%s", r.path, samples[0].Name)
	}
	choice, err := r.matchLabels(samples[0], labels)
	if err != nil {
		return nil, err
	}
	if columns {
		choice.rows, choice.columns = false, true
	}
	return r.buildTable(choice)
}

// selectSampleArrays returns the arrays that could be samples, or the one that the
// path names, and whether the path says that its samples are columns.
func (r reader) selectSampleArrays(arrays []ndarray.Array) (samples []ndarray.Array, columns bool, err error) {
	if r.variable != "" {
		all := arrays
		if arrays = filterByName(all, r.variable); len(arrays) == 0 {
			arrays, columns = filterByName(all, strings.TrimSuffix(r.variable, ".T")), true
		}
		if len(arrays) == 0 {
			return nil, false, fmt.Errorf("no such array among %s", listArrays(all))
		}
	}
	samples = sliceutil.Filter(arrays, func(a ndarray.Array) bool { return a.Numbers.Len() > 0 && len(a.Shape) > 0 })
	for _, a := range arrays { // no other array may silently replace unreadable samples
		if a.Err != nil && (!slices.ContainsFunc(samples, isMatrix) || isNamedSamples(a) && !slices.ContainsFunc(samples, isNamedSamples)) {
			return nil, false, fmt.Errorf("%s: %w", a, a.Err)
		}
	}
	if len(samples) == 0 {
		return nil, false, errors.New("it holds no matrix of numbers")
	}
	samples = prefer(samples, func(a ndarray.Array) bool { return asLabels(a, 0) == nil })
	return prefer(samples, isMatrix), columns, nil
}

func isNamedSamples(a ndarray.Array) bool {
	return sampleName.MatchString(a.Name) && !strings.Contains(strings.ToLower(a.Name), "meta")
}

func isCalledLabels(name string) bool {
	return strings.EqualFold(strings.TrimSuffix(name, "s"), "label")
}

func isMatrix(a ndarray.Array) bool { return !isVector(a) }

// selectLabelArrays returns what [Options.Labels] names, or else all that could be labels.
func (r reader) selectLabelArrays(arrays, samples []ndarray.Array) ([]labelCandidate, error) {
	if r.Labels == "" {
		others := sliceutil.Filter(arrays, func(a ndarray.Array) bool { return len(samples) > 1 || a.Name != samples[0].Name })
		return findLabelCandidates(others, r.isMATLAB), nil
	}
	chosen := filterByName(arrays, strings.Split(r.Labels, ",")...)
	if len(chosen) == 0 {
		var names []string
		for _, c := range findLabelCandidates(arrays, r.isMATLAB) {
			if c.err == nil && c.name != "" {
				names = append(names, c.name)
			}
		}
		return r.readLabelFile(names...)
	}
	for _, a := range chosen {
		if a.Err != nil {
			return nil, fmt.Errorf("%s: %w", a, a.Err)
		}
		if len(asLabels(a, 0)) == 0 {
			return nil, fmt.Errorf("%s is not text, integers or a one-hot matrix, so it cannot be labels", a)
		}
	}
	return findLabelCandidates(chosen, r.isMATLAB), nil
}

// A sampleArray is an array of samples and the axes that may index them.
type sampleArray struct {
	ndarray.Array
	rows, columns   bool
	byRow, byColumn []string // the labels, either way
	labels          labelCandidate
}

func filterFitting(labels []labelCandidate, a ndarray.Array) []labelCandidate {
	return sliceutil.Filter(labels, func(l labelCandidate) bool { return l.fit(a.Shape[0]) != nil || l.fit(a.Shape[len(a.Shape)-1]) != nil })
}

// matchLabels finds the labels of a, whose length determines a's sample axis.
func (r reader) matchLabels(a ndarray.Array, labels []labelCandidate) (sampleArray, error) {
	if len(a.Shape) == 1 {
		a.Shape = []int{1, a.Shape[0]}
	}
	fits := filterFitting(labels, a)
	fits = prefer(fits, func(l labelCandidate) bool { return inferPart(l.name) == inferPart(a.Name) })
	fits = prefer(fits, func(l labelCandidate) bool { return labelName.MatchString(l.name) })
	fits = prefer(fits, func(l labelCandidate) bool { return isCalledLabels(l.name) })
	if i := slices.IndexFunc(fits, func(l labelCandidate) bool { return l.err != nil }); i >= 0 && (r.Labelled || r.Labels != "") {
		return sampleArray{}, fits[i].err
	}
	fits = sliceutil.Filter(fits, func(l labelCandidate) bool { return l.err == nil })
	switch {
	case len(fits) == 0 && r.Labels != "":
		return sampleArray{}, usererror.Hint(fmt.Errorf("%s has %d labels, which fits neither dimension of %s", r.Labels, labels[0].count(), a),
			"give one label for each sample")
	case len(fits) > 1 && r.Labelled:
		return sampleArray{}, csvfile.NewLabelsError(fmt.Errorf("both %s and %s could be the labels", fits[0].name, fits[1].name), fits[0].name, fits[1].name)
	case len(fits) == 0:
		vector := isVector(a) && r.isMATLAB && r.DataSet // one sample, as a row or a column
		return sampleArray{Array: a, rows: !vector || a.Shape[0] == 1, columns: !vector || a.Shape[0] > 1}, nil
	}
	l := sampleArray{Array: a, labels: fits[0], byRow: fits[0].fit(a.Shape[0]), byColumn: fits[0].fit(a.Shape[len(a.Shape)-1])}
	l.rows, l.columns = l.byRow != nil, l.byColumn != nil
	return l, nil
}

// buildTable defaults to one sample per row, as in NumPy. MATLAB's users have
// both conventions, so there ambiguity is an error.
func (r reader) buildTable(l sampleArray) (*Table, error) {
	if l.rows && l.columns && r.isMATLAB && r.DataSet && r.variable == "" && l.Numbers.Len() > 1 {
		return nil, usererror.Hint(fmt.Errorf("it is unclear whether the samples of %s are rows or columns", l.Array),
			"write %[1]s:%[2]s if they are rows, or %[1]s:%[2]s.T if they are columns", r.path, l.Name)
	}
	if !l.rows && l.byColumn == nil && r.Labels != "" {
		return nil, fmt.Errorf("the labels %s do not fit the columns of %s", r.Labels, l.Array)
	}
	table := &Table{Samples: l.Matrix(!l.rows), Labels: l.byRow, Layout: Layout{Features: "the rows of " + l.String()}}
	if !l.rows {
		table.Labels, table.Layout.Features = l.byColumn, "the columns of "+l.String()
	}
	if table.Labels != nil {
		table.Layout.Labels = l.labels.describe(len(table.Labels))
	}
	return table, nil
}

// joinSplit joins a file's two parts, which have the same sample axis and
// dimensionality.
func (r reader) joinSplit(train, test ndarray.Array, labels []labelCandidate) (*Table, error) {
	var parts [2]sampleArray
	for i, a := range []ndarray.Array{train, test} {
		own := sliceutil.Filter(labels, func(l labelCandidate) bool { return inferPart(l.name) != inferPart([]string{test.Name, train.Name}[i]) })
		if len(own) == 0 && r.Labels != "" {
			return nil, usererror.Hint(fmt.Errorf("%s has no labels for %s", r.Labels, a), "name the labels of both parts, with a comma between")
		}
		var err error
		if parts[i], err = r.matchLabels(a, own); err != nil {
			return nil, err
		}
	}
	a, b := parts[0].Shape, parts[1].Shape
	rows := parts[0].rows && parts[1].rows && slices.Equal(a[1:], b[1:])
	columns := parts[0].columns && parts[1].columns && slices.Equal(a[:len(a)-1], b[:len(b)-1])
	if !rows && !columns {
		return nil, usererror.Hint(fmt.Errorf("the samples of %s and %s differ in length", train, test), "name one, as in %s:%s", r.path, train.Name)
	}
	joined, values := new(Table), []float32(nil)
	var features, labelOrigins []string
	for _, part := range parts {
		part.rows, part.columns = rows, columns
		t, err := r.buildTable(part)
		if err != nil {
			return nil, err
		}
		values = append(values, t.Samples.Data...)
		features, labelOrigins = append(features, t.Layout.Features), append(labelOrigins, t.Layout.Labels)
		joined.Labels = append(joined.Labels, t.Labels...)
		joined.Parts = append(joined.Parts, slices.Repeat([]string{inferPart(part.Name)}, t.Samples.Rows)...)
	}
	joined.Samples = matrix.From(len(joined.Parts), len(values)/len(joined.Parts), values)
	joined.Layout = Layout{Features: strings.Join(features, " and "), Labels: strings.Join(labelOrigins, " and ")}
	if len(joined.Labels) != len(joined.Parts) {
		joined.Labels, joined.Layout.Labels = nil, ""
	}
	return joined, nil
}

func filterByName(arrays []ndarray.Array, names ...string) []ndarray.Array {
	return sliceutil.Filter(arrays, func(a ndarray.Array) bool { return slices.Contains(names, a.Name) })
}

// prefer narrows a choice, unless that would leave none.
func prefer[T any](all []T, better func(T) bool) []T {
	if len(all) > 1 {
		if some := sliceutil.Filter(all, better); len(some) > 0 {
			return some
		}
	}
	return all
}

func listArrays(arrays []ndarray.Array) string {
	const maxNames = 8
	var names []string
	for _, a := range arrays[:min(len(arrays), maxNames)] {
		names = append(names, a.String())
	}
	if len(arrays) > maxNames {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
