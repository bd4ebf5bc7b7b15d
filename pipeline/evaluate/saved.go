package evaluate

import (
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/usererror"
)

// SavedSplit is one division of a source, with each image named by its path
// inside it.
type SavedSplit struct {
	PerClass int                 `json:"per_class,omitempty"` // splits of one size are averaged
	Fraction float64             `json:"fraction,omitempty"`
	Train    []string            `json:"train"`
	Tests    map[string][]string `json:"tests"`
}

// saveSplits returns a protocol that repeats the evaluation's splits.
func (e *evaluation) saveSplits() Protocol {
	names := func(images []int) []string {
		return sliceutil.Map(images, func(i int) string { return e.entries[i].Rel })
	}
	p := e.protocol
	p.Tests, p.Saved = p.listTests(), nil
	for _, sp := range e.splits {
		saved := SavedSplit{PerClass: sp.perClass, Fraction: sp.fraction, Train: names(sp.train), Tests: map[string][]string{}}
		for t, test := range p.Tests {
			saved.Tests[test.Name] = names(sp.tests[t])
		}
		p.Saved = append(p.Saved, saved)
	}
	return p
}

// replaySplits finds the images of the protocol's saved splits.
func (s *splitter) replaySplits() ([]split, error) {
	index := map[string]int{}
	for i, e := range s.entries {
		index[e.Rel] = i
	}
	var missing []string
	find := func(rels []string) (images []int) {
		for _, rel := range rels {
			i, ok := index[rel]
			if !ok {
				missing = append(missing, rel)
			}
			images = append(images, i)
		}
		slices.Sort(images)
		return slices.Compact(images)
	}
	splits, seen := make([]split, len(s.Saved)), map[splitSize]int{}
	for n, saved := range s.Saved {
		size := splitSize{saved.PerClass, saved.Fraction}
		splits[n] = split{splitSize: size, number: seen[size], train: find(saved.Train)}
		seen[size]++
		for _, test := range s.listTests() {
			splits[n].tests = append(splits[n].tests, find(saved.Tests[test.Name]))
		}
	}
	if missing != nil {
		return nil, usererror.Hint(fmt.Errorf("the saved splits name %s, which is not a usable image of the source", missing[0]),
			"replay them on the source that they were saved from, with the same classes and exclusions")
	}
	return splits, nil
}
