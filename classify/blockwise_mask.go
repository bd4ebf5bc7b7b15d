package classify

import (
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

// maskedSet is a training set with a block mask on each sample. A masked block is not learned.
type maskedSet struct {
	trainingSet
	members        [][]int       // the rows of each class
	priorDistances matrix.Matrix // squared, from the prior's mean, of each sample's blocks; 0 if masked
}

func (set maskedSet) isVisible(row, block int) bool { return set.priorDistances.At(row, block) != 0 }

// maskBlocks masks the blocks that are all zeros, and the regions that are outliers under the
// prior. If an occluder or a border were learned, any probe that had the same one would match.
func maskBlocks(set trainingSet, prior *features.BlockPrior) maskedSet {
	masked := maskedSet{set, learners.Members(set.samples.Rows, set.classes), matrix.New(set.samples.Rows, set.group.BlockCount)}
	variances, dims := sliceutil.Map(prior.Covariances, matrix.Matrix.Trace), set.group.BlockDims
	parallel.Each(set.samples.Rows, func(_, row int) {
		distances, blocks := masked.priorDistances.Row(row), matrix.From(set.group.BlockCount, dims, set.samples.Row(row))
		relative := make([]float32, len(distances))
		for i := range distances {
			if kernel.Norm(blocks.Row(i)) > 0 {
				distances[i] = computeSquaredDistance(blocks.Row(i), prior.Mean[i*dims:][:dims])
				relative[i] = distances[i] / variances[i]
			}
		}
		for _, i := range findOutlierBlocks(relative, set.group.Regions, prior.OutlierLimit) {
			distances[i] = 0
		}
	})
	return masked
}

// findOutlierBlocks returns the blocks whose distance is above limit, and their neighbours,
// which the outlier's edge reaches. A limit of 0 selects none.
func findOutlierBlocks(distances []float32, regions []features.Region, limit float32) (outliers []int) {
	// In an image that is far from the prior everywhere, the limit is relative to its own lower quartile.
	typical := max(1, slices.Sorted(slices.Values(distances))[len(distances)/4])
	for i, distance := range distances {
		if limit == 0 || distance <= limit*typical {
			continue
		}
		r := regions[i]
		margin := (r.Right - r.Left) / 2
		neighbourhood := features.Region{Left: r.Left - margin, Top: r.Top - margin, Right: r.Right + margin, Bottom: r.Bottom + margin}
		for j, region := range regions {
			if region.Overlaps(neighbourhood) {
				outliers = append(outliers, j)
			}
		}
	}
	return outliers
}

// visibleBlocks is a copy of one block of the samples in which it is not masked.
type visibleBlocks struct {
	samples matrix.Matrix
	labels  []int // of each row: an index into classes
	classes []int // the training set's classes that have a row
}

// gatherVisible copies one block of each sample in which it is visible.
func (set maskedSet) gatherVisible(block int) (v visibleBlocks) {
	var rows []int
	for class, members := range set.members {
		rowCount := len(rows)
		for _, row := range members {
			if set.isVisible(row, block) {
				rows, v.labels = append(rows, row), append(v.labels, len(v.classes))
			}
		}
		if len(rows) > rowCount {
			v.classes = append(v.classes, class)
		}
	}
	v.samples = set.samples.ColRange(block*set.group.BlockDims, (block+1)*set.group.BlockDims).Pick(rows)
	return v
}

// computeMean returns the mean of the class means and of priorMean, which counts as priorWeight classes.
func (v visibleBlocks) computeMean(priorMean []float32, priorWeight float32) []float32 {
	mean := make([]float32, len(priorMean))
	kernel.Axpy(priorWeight, priorMean, mean)
	for _, members := range learners.Members(v.samples.Rows, v.labels) {
		for _, row := range members {
			kernel.Axpy(1/float32(len(members)), v.samples.Row(row), mean)
		}
	}
	kernel.Scale(1/(float32(len(v.classes))+priorWeight), mean)
	return mean
}

func (v visibleBlocks) subtract(mean []float32) {
	for row := range v.samples.Rows {
		kernel.Axpy(-1, mean, v.samples.Row(row))
	}
}
