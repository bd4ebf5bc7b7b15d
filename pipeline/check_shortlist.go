package pipeline

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

const (
	checkShortlistSize = 128
	sketchDims         = 256
)

// A shortlister selects the classes that a sample is scored against, by the cosine
// between count sketches of their first feature group. That costs under a hundredth of a score.
type shortlister struct {
	sketches  matrix.Matrix // of each sample
	classes   []int         // of each sample
	centroids matrix.Matrix // of each class, with unit length
	labels    []string      // of each class
}

// newShortlister takes samples that are listed class by class.
func (c *checker) newShortlister(ctx context.Context, samples []Sample) (*shortlister, error) {
	s := &shortlister{sketches: matrix.New(len(samples), sketchDims)}
	for i, sample := range samples {
		if i == 0 || sample.Label != samples[i-1].Label {
			s.labels = append(s.labels, sample.Label)
		}
		s.classes = append(s.classes, len(s.labels)-1)
	}
	if len(s.labels) <= checkShortlistSize {
		return s, nil
	}
	// A permutation gives each feature its own dimension, if there are enough.
	slots := rand.New(rand.NewPCG(1, 1)).Perm(c.preprocessor.Schema().Groups[0].Width())
	for batch := range slices.Chunk(sliceutil.SampleIndices(len(samples), len(samples)), batchSize) {
		views, found, err := c.loadViewsByIndex(ctx, samples, batch)
		if err != nil {
			return nil, err
		}
		for row, i := range found {
			sketch := s.sketches.Row(i)
			for j, x := range views[0].Row(row) {
				sketch[slots[j]%sketchDims] += x * float32(1-2*(slots[j]/sketchDims%2))
			}
		}
	}
	subtractMeanRow(s.sketches)
	s.centroids = matrix.New(len(s.labels), sketchDims)
	for i, class := range s.classes {
		kernel.Axpy(1, s.sketches.Row(i), s.centroids.Row(class))
	}
	kernel.NormalizeRows(s.centroids)
	return s, nil
}

// selectLabels returns for each indexed sample its own label and those of the nearest classes.
func (s *shortlister) selectLabels(indices []int) [][]string {
	if len(s.labels) <= checkShortlistSize {
		return slices.Repeat([][]string{s.labels}, len(indices))
	}
	cosines, labels := matrix.New(len(indices), len(s.labels)), make([][]string, len(indices))
	kernel.MulT(cosines, s.sketches.Pick(indices), s.centroids)
	parallel.Each(len(indices), func(_, row int) {
		nearest := sliceutil.SelectTop(cosines.Row(row), checkShortlistSize)
		if own := s.classes[indices[row]]; !slices.Contains(nearest, own) {
			nearest = append(nearest, own)
		}
		labels[row] = sliceutil.Gather(s.labels, nearest)
	})
	return labels
}
