package classify

import (
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

// classProfile holds what predicts a class's impostor scores under the blockwise scorer.
type classProfile struct {
	dof float32 // effective degrees of freedom in a block
	// distanceRatio is the samples' squared distance from the gallery's mean over that from
	// the prior's. It is below 1 to the extent that other classes were captured like this one.
	distanceRatio float32
}

// findTypicalProfile returns the geometric mean of the degrees of freedom, and the highest
// distance ratio that is usual: the median plus 1.5 median absolute deviations.
func findTypicalProfile(profiles []classProfile) classProfile {
	var logSum float64
	for _, p := range profiles {
		logSum += math.Log(float64(p.dof))
	}
	findMedian := func(measure func(classProfile) float32) float32 {
		return slices.Sorted(slices.Values(sliceutil.Map(profiles, measure)))[(len(profiles)-1)/2]
	}
	median := findMedian(func(p classProfile) float32 { return p.distanceRatio })
	deviation := findMedian(func(p classProfile) float32 { return max(p.distanceRatio-median, median-p.distanceRatio) })
	return classProfile{float32(math.Exp(logSum / float64(len(profiles)))), median + 1.5*deviation}
}

// computeScoreScale makes classes of any size comparable: one with more degrees of freedom explains more of any probe.
func (p classProfile) computeScoreScale(typical classProfile, prior *features.BlockPrior) float32 {
	return float32(math.Pow(float64(p.dof), -float64(prior.DOFExponent)) * math.Pow(float64(p.dof/typical.dof), -float64(prior.SizePenalty)))
}

// computeThresholdScale rises above 1 for a class that the gallery's mean describes worse than
// it does the others. That class's atoms include its camera and framing, which its impostors share.
func (p classProfile) computeThresholdScale(typical classProfile, prior *features.BlockPrior) float32 {
	const minRatio, maxScale = 0.88, 1.5
	return min(1+prior.CameraSensitivity*max(0, p.distanceRatio-max(minRatio, typical.distanceRatio)), maxScale)
}

// computeEffectiveDOF returns the mean trace of F'F over the blocks that have filters.
func (b *blockwise) computeEffectiveDOF(filters matrix.Matrix, noiseVariance float32) float32 {
	visibleCount := 0
	for i := range b.blocks {
		if kernel.Norm(b.sliceBlock(filters, i).Row(0)) > 0 {
			visibleCount++
		}
	}
	// A class of nearly identical samples, such as a round object's, still fits its
	// lookalikes well. So every atom counts as if it had at least this variance.
	const minVariance = 0.15
	return max(kernel.Dot(filters.Data, filters.Data)/float32(max(visibleCount, 1)), float32(filters.Rows)*minVariance/(minVariance+noiseVariance))
}

func (b *blockwise) computeDistanceRatio(set maskedSet, class int) float32 {
	var fromGallery, fromPrior float32
	for _, row := range set.members[class] {
		for i, block := range b.blocks {
			if set.isVisible(row, i) {
				fromGallery += computeSquaredDistance(b.sliceBlock(set.samples, i).Row(row), block.mean)
				fromPrior += set.priorDistances.At(row, i)
			}
		}
	}
	return fromGallery / max(fromPrior, 1e-20)
}

func computeSquaredDistance(x, y []float32) float32 {
	return kernel.Dot(x, x) - 2*kernel.Dot(x, y) + kernel.Dot(y, y)
}
