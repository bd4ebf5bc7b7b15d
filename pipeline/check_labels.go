package pipeline

import (
	"context"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

const foldCount = 3

// checkLabels finds the classes that are one subject, and then the other mislabelled samples.
func (c *checker) checkLabels(ctx context.Context, samples []Sample) error {
	sampleCounts := map[string]int{}
	for _, s := range samples {
		sampleCounts[s.Label]++
	}
	if len(sampleCounts) < 2 {
		return nil
	}
	matches, err := c.crossValidate(ctx, samples, sampleCounts)
	if err != nil {
		return err
	}
	matchCounts := map[[2]string]int{} // of one label's samples that match another label
	for i, s := range samples {
		for _, label := range matches[i] {
			matchCounts[[2]string{s.Label, label}]++
		}
	}
	isSameSubject := func(a, b string) bool {
		return a != b && 2*matchCounts[[2]string{a, b}] > sampleCounts[a] && 2*matchCounts[[2]string{b, a}] > sampleCounts[b]
	}
	isReported := map[[2]string]bool{}
	for i, s := range samples {
		for _, label := range matches[i] {
			if pair := [2]string{min(s.Label, label), max(s.Label, label)}; isSameSubject(s.Label, label) && !isReported[pair] {
				isReported[pair] = true
				c.addFinding(SameSubject, s, "%q and %q look like one subject: %d of their %d samples match the other label", s.Label, label,
					matchCounts[[2]string{s.Label, label}]+matchCounts[[2]string{label, s.Label}], sampleCounts[s.Label]+sampleCounts[label])
			}
		}
		if len(matches[i]) > 0 && matches[i][0] != s.Label && !isSameSubject(s.Label, matches[i][0]) && sampleCounts[s.Label] > 1 {
			c.addFinding(Mislabelled, s, "it looks more like %q", matches[i][0])
		}
	}
	return nil
}

// crossValidate returns the labels that each sample matches, best first, under the
// default method fitted without it. A class's only sample is never held out.
func (c *checker) crossValidate(ctx context.Context, samples []Sample, sampleCounts map[string]int) (matches [][]string, err error) {
	shortlists, err := c.newShortlister(ctx, samples)
	if err != nil {
		return nil, err
	}
	matches = make([][]string, len(samples))
	done := 0
	for fold := range foldCount {
		var enrolled []Sample
		var probes []int
		seenCounts := map[string]int{}
		for i, s := range samples {
			seenCounts[s.Label]++
			isProbe := seenCounts[s.Label]%foldCount == fold
			if isProbe {
				probes = append(probes, i)
			}
			if !isProbe || sampleCounts[s.Label] == 1 {
				enrolled = append(enrolled, s)
			}
		}
		if len(probes) == 0 {
			continue
		}
		c.gallery.reportProgress("cross-validating", done, len(samples))
		r, err := recognize.Fit(ctx, c.preprocessor, c.newTraining(enrolled), classify.Settings{})
		if err != nil {
			return nil, err
		}
		for batch := range slices.Chunk(probes, batchSize) {
			views, found, err := c.loadViewsByIndex(ctx, samples, batch)
			if err != nil {
				return nil, err
			}
			labels := shortlists.selectLabels(found)
			err = parallel.For(ctx, len(found), func(_, j int) error {
				crop, err := c.loadCrop(ctx, samples[found[j]])
				if err != nil {
					return err
				}
				probe := sliceutil.Map(views, func(m matrix.Matrix) matrix.Matrix { return m.RowRange(j, j+1) })
				matches[found[j]], err = r.ListMatches(ctx, probe, crop, labels[j])
				return err
			})
			if err != nil {
				return nil, err
			}
			done += len(batch)
			c.gallery.reportProgress("cross-validating", done, len(samples))
		}
	}
	return matches, nil
}

// loadViewsByIndex returns each group's first view of the indexed samples that still exist, and their indices.
func (c *checker) loadViewsByIndex(ctx context.Context, samples []Sample, indices []int) ([]matrix.Matrix, []int, error) {
	rows := matrix.New(len(indices), c.preprocessor.Schema().SampleWidth())
	found, err := c.loadFeatures(ctx, rows, sliceutil.Gather(samples, indices))
	return recognize.SliceFirstViews(c.preprocessor.Schema(), rows.RowRange(0, len(found))), sliceutil.Gather(indices, found), err
}
