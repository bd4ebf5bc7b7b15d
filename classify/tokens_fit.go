package classify

import (
	"context"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/tokenmatch"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// maxExemplarSamples is the number of a class's samples whose views are kept as exemplars.
	maxExemplarSamples = 36
	// classTokenVariance is the prior variance of a class's atoms together, over the noise variance.
	classTokenVariance = 30
	// priorCohesion is the cosine between two views of one object. It counts as one pair of
	// samples, so that a class needs several dissimilar samples to be taken for a category.
	priorCohesion = 0.9
)

func fitTokens(ctx context.Context, set trainingSet, s Settings, _ []byte) ([]byte, [][]byte, error) {
	members, records := learners.Members(set.samples.Rows, set.classes), make([][]byte, set.classCount)
	return []byte{}, records, parallel.For(ctx, len(records), func(_, class int) error {
		c, err := fitTokenClass(ctx, set.group, s, sliceutil.Map(members[class], set.samples.Row))
		records[class] = c.marshal()
		return err
	})
}

// fitTokenClass fits a class to samples that each have their views side by side.
func fitTokenClass(ctx context.Context, group features.Group, s Settings, samples [][]float32) (c tokenClass, err error) {
	splitViews := func(sample []float32) [][]float32 { return slices.Collect(slices.Chunk(sample, group.Width())) }
	stackClassTokens := func(views [][]float32) matrix.Matrix {
		return matrix.FromRows(sliceutil.Map(views, tokenmatch.GetClassToken))
	}
	sampleViews := sliceutil.Map(samples, splitViews)
	if c.atoms, c.filters, err = learnTokenAtoms(ctx, s, stackClassTokens(slices.Concat(sampleViews...))); err != nil {
		return tokenClass{}, err
	}
	plainTokens := stackClassTokens(sliceutil.Map(sampleViews, func(views [][]float32) []float32 { return views[0] }))
	c.mean, c.cohesion = computeCohesion(plainTokens)
	for _, i := range selectDiverseRows(plainTokens, maxExemplarSamples) {
		c.exemplars = append(c.exemplars, tokenmatch.NewExemplars(sliceutil.Map(sampleViews[i], tokenmatch.DecodeView))...)
	}
	return c, nil
}

func learnTokenAtoms(ctx context.Context, s Settings, classTokens matrix.Matrix) (atoms, filters matrix.Matrix, err error) {
	identity := &learners.Whitener{Map: matrix.Identity(classTokens.Cols)}
	d, err := s.getMethod().learnClasswise(ctx, s, identity, classTokens, make([]int, classTokens.Rows))
	if err != nil {
		return atoms, filters, err
	}
	// Normalising the variances keeps a class of many samples from explaining more of everything.
	filters = d.Atoms.Clone()
	return d.Atoms, filters, convertToFilters(filters, d.Variances, max(sumValues(d.Variances), 1e-30)/classTokenVariance, new(matrix.Matrix))
}

// computeCohesion returns the unit mean of unit rows, and the mean cosine between two of them.
func computeCohesion(rows matrix.Matrix) (mean []float32, cohesion float32) {
	mean = make([]float32, rows.Cols)
	for i := range rows.Rows {
		kernel.Axpy(1, rows.Row(i), mean)
	}
	n, sumLength := float32(rows.Rows), kernel.Normalize(mean)
	cosineSum, pairCount := (sumLength*sumLength-n)/2, n*(n-1)/2
	return mean, (cosineSum + priorCohesion) / (pairCount + 1)
}

// selectDiverseRows returns the indices of at most count unit rows, by farthest-point sampling.
func selectDiverseRows(rows matrix.Matrix, count int) (indices []int) {
	if rows.Rows <= count {
		return sliceutil.SampleIndices(rows.Rows, count)
	}
	maxCosines := slices.Repeat([]float32{-1}, rows.Rows)
	for range count {
		farthest := slices.Index(maxCosines, slices.Min(maxCosines))
		indices = append(indices, farthest)
		for i := range maxCosines {
			maxCosines[i] = max(maxCosines[i], kernel.Dot(rows.Row(i), rows.Row(farthest)))
		}
	}
	return indices
}
