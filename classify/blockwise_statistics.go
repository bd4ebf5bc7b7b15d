package classify

import (
	"context"
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

// The prior's weight falls linearly from these values, and is 0 from priorClassLimit classes.
const (
	priorClassLimit       = 32
	priorMeanWeight       = 3   // classes
	priorCovarianceWeight = 100 // samples
)

// estimateStatistics returns a scorer with each block's mean and whitener, and no classes.
func estimateStatistics(ctx context.Context, set maskedSet, prior *features.BlockPrior) (*blockwise, error) {
	group := set.group
	b := &blockwise{group: group, blocks: make([]blockStatistics, group.BlockCount)}
	return b, parallel.For(ctx, group.BlockCount, func(_, i int) error {
		visible := set.gatherVisible(i)
		priorFraction := max(0, 1-float32(len(visible.classes))/priorClassLimit)
		// The prior counts for more against one or two classes, which would otherwise
		// subtract much of their own identity.
		meanWeight := priorFraction * priorMeanWeight * (1 + 1/float32(max(len(visible.classes)*len(visible.classes), 1)))
		mean := visible.computeMean(prior.Mean[i*group.BlockDims:][:group.BlockDims], meanWeight)
		visible.subtract(mean)
		noisePrior := learners.Prior{Covariance: prior.Covariances[i], Weight: priorFraction * priorCovarianceWeight}
		whitener, err := learners.Noise{Shrinkage: 1.5, Ridge: 3, Prior: noisePrior}.Whitener(visible.samples, visible.labels)
		if err != nil {
			return err
		}
		if prior.Featureless != nil {
			// Otherwise noise would match every class whose blocks are smoother than the mean.
			direction := slices.Clone(prior.Featureless[i*group.BlockDims:][:group.BlockDims])
			kernel.Axpy(-1, mean, direction)
			projectOut(whitener.Map, direction)
		}
		// Outlier scales assume that a typical whitened block has length 1. Whitening
		// leaves an unseen sample about 1/2.2 of its energy.
		energy := (kernel.Dot(visible.samples.Data, visible.samples.Data) + noisePrior.Weight*noisePrior.Covariance.Trace()) /
			max(float32(visible.samples.Rows)+noisePrior.Weight, 1)
		kernel.Scale(float32(math.Sqrt(2.2/max(float64(energy), 1e-3))), whitener.Map.Data)
		b.blocks[i] = blockStatistics{weight: prior.Weights[i], mean: mean, whitener: whitener.Map}
		return nil
	})
}

// projectOut changes whitener so that it maps direction to zero, by removing the whitened direction from its outputs.
func projectOut(whitener matrix.Matrix, direction []float32) {
	whitened := make([]float32, whitener.Cols)
	kernel.Mul(matrix.From(1, len(whitened), whitened), matrix.From(1, len(direction), direction), whitener)
	kernel.Normalize(whitened)
	for i := range whitener.Rows {
		kernel.Axpy(-kernel.Dot(whitener.Row(i), whitened), whitened, whitener.Row(i))
	}
}
