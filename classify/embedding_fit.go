package classify

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

// The prior variance of a view's atoms together, over the noise variance. Occluded and
// blurred faces carry less identity, so impostors fit those views' atoms better than the
// plain view's. Their lower variance compensates, and one threshold serves every probe.
const (
	plainViewVariance    = 2
	modifiedViewVariance = 0.5
)

func fitEmbedding(ctx context.Context, set trainingSet, s Settings, _ []byte) ([]byte, [][]byte, error) {
	s.Atoms = cmp.Or(s.Atoms, 1) // for each view
	identity := &learners.Whitener{Map: matrix.Identity(set.group.Width())}
	members := learners.Members(set.samples.Rows, set.classes)
	records := make([][]byte, set.classCount)
	return []byte{}, records, parallel.For(ctx, len(records), func(_, class int) (err error) {
		records[class], err = fitEmbeddingClass(ctx, s, identity, set.samples.Pick(members[class]), set.group.SampleViewCount())
		return err
	})
}

// fitEmbeddingClass returns the record of the class whose samples are the rows of samples,
// each with viewCount views side by side. The learner takes the views as its classes.
func fitEmbeddingClass(ctx context.Context, s Settings, identity *learners.Whitener, samples matrix.Matrix, viewCount int) ([]byte, error) {
	dims := samples.Cols / viewCount
	stacked := matrix.From(samples.Rows*viewCount, dims, samples.Data)
	views, mean := make([]int, stacked.Rows), make([]float32, dims)
	for row := range views {
		views[row] = row % viewCount
		kernel.Axpy(1, stacked.Row(row), mean)
	}
	dictionary, err := s.getMethod().learnClasswise(ctx, s, identity, stacked, views)
	if err != nil {
		return nil, err
	}

	// Row j*viewCount+view is atom j of that view, or zero.
	atoms := matrix.New(min(s.Atoms, samples.Rows)*viewCount, dims)
	variances := make([]float32, atoms.Rows)
	for view := range viewCount {
		learned, learnedVariances := sliceClass(dictionary, view)
		viewVariance := float32(modifiedViewVariance)
		if view == 0 {
			viewVariance = plainViewVariance
		}
		for j := range learned.Rows {
			row, atom := j*viewCount+view, learned.Row(j)
			sign := math.Copysign(1, float64(kernel.Dot(atom, mean))) // a learner's sign is arbitrary
			kernel.Axpy(float32(sign), atom, atoms.Row(row))
			variances[row] = viewVariance * learnedVariances[j] / max(sumValues(learnedVariances), 1e-30)
		}
	}
	filters := atoms.Clone()
	if err := convertToFilters(filters, variances, 1, new(matrix.Matrix)); err != nil {
		return nil, err
	}
	quantize := func(rows matrix.Matrix) []byte {
		return kernel.QuantizeAtoms(matrix.From(rows.Rows/viewCount, viewCount*dims, rows.Data), viewCount)
	}
	return slices.Concat(quantizeDirection(mean), quantize(filters), quantize(atoms)), nil
}

// quantizeDirection returns [embeddingClass.direction].
func quantizeDirection(vector []float32) []byte {
	peak := max(slices.Max(vector), -slices.Min(vector), 1e-30)
	direction := make([]byte, len(vector))
	for i, v := range vector {
		direction[i] = byte(directionOffset + math.Round(float64(127*(v/peak))))
	}
	return direction
}
