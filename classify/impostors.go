package classify

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
)

// ImpostorScoreCount returns how many scores [Model.WithImpostorScores] needs from a
// training set of classCount classes. It is 0 if that cannot improve the calibration.
func (m *Model) ImpostorScoreCount(classCount int) int {
	switch {
	case m.isSelfCalibrating() || m.HasVerifier():
	case m.schema.Impostors == nil && classCount >= 3:
		return 400 // enough to fit a tail
	case m.schema.ImpostorPriorWeight > 0 && classCount >= 2:
		return 40 // enough for a mean and a deviation
	}
	return 0
}

// isSelfCalibrating reports whether [Fit] leaves the impostor distribution to the model's only scorer.
func (m *Model) isSelfCalibrating() bool {
	return m.schema.Impostors == nil && len(m.kinds) == 1 && m.kinds[0].calibrate != nil
}

// SelectImpostorScore returns the best score among the rivals of a held-out sample. It skips
// one that the prior rules out for an impostor and that is twice the next: that is the sample's
// own class under another label.
func (m *Model) SelectImpostorScore(rivals []Candidate) float32 {
	sortCandidates(rivals)
	prior := Calibrator(m.schema.Impostors)
	if prior != nil && len(rivals) > 1 && rivals[0].Score > 2*rivals[1].Score && prior.FalseAcceptProbability(rivals[0].Score, 1) < 2e-5 {
		return m.normalizeScore(rivals[1])
	}
	return m.normalizeScore(rivals[0])
}

// WithImpostorScores returns the model calibrated on the best scores that held-out samples
// got among rivalCount other classes. Few classes underestimate the tail, so it is widened.
func (m *Model) WithImpostorScores(scores []float64, rivalCount int) *Model {
	calibrated, otherCount := *m, float64(len(m.classes)-1)
	switch priorWeight := m.schema.ImpostorPriorWeight; {
	case priorWeight > 0:
		calibrated.calibrator = Calibrator(m.schema.Impostors).adapt(scores, rivalCount, priorWeight/(priorWeight+otherCount), 1+0.5/math.Sqrt(priorWeight+otherCount))
	case m.schema.Impostors == nil && len(scores) >= 3:
		stretch := 1 + 1/math.Sqrt(otherCount) + 3/otherCount + 20/float64(len(scores))
		calibrated.calibrator = fitExponentialTail(scores, stretch, rivalCount, m.computeMaxThreshold())
	}
	return &calibrated
}

// adapt shifts and scales c so that the best of rivalCount scores has a blend of c's mean and
// variance, with the weight priorFraction, and those of scores. widening multiplies the deviation.
func (c Calibrator) adapt(scores []float64, rivalCount int, priorFraction, widening float64) Calibrator {
	// The best of several scores is close to a Gumbel variable, which exceeds its mean with
	// probability 0.4296, and its mean plus one deviation with probability 0.1442.
	priorMean := float64(c.Threshold(0.4296, rivalCount))
	priorDeviation := float64(c.Threshold(0.1442, rivalCount)) - priorMean
	mean, variance := priorMean, priorDeviation*priorDeviation
	var correction float32 // of the log hazard
	if len(scores) > 0 {
		sampleMean, sampleVariance := stat.PopMeanVariance(scores, nil)
		// If the classes are more alike than the prior expects, the spread between the two means counts too.
		excess := max(0, sampleMean-priorMean)
		mean += (1 - priorFraction) * (sampleMean - mean)
		variance += (1 - priorFraction) * (sampleVariance - variance + priorFraction*excess*excess)
		// Statistics that lack the impostors' own classes inflate the scores about as much as one more rival would.
		correction = float32(math.Log1p(1 / float64(rivalCount)))
	}
	scale := widening * math.Sqrt(variance) / priorDeviation
	return sliceutil.Map(c, func(k features.Knot) features.Knot {
		return features.Knot{Score: float32(mean + scale*(float64(k.Score)-priorMean)), LogHazard: k.LogHazard - correction}
	})
}

// fitExponentialTail fits the highest quarter of scores; the lower ones depend on the
// probe's illumination and say nothing of the tail. The result ends in a step at
// maxThreshold, unless the tail starts above that: impostors are then near copies too.
func fitExponentialTail(scores []float64, stretch float64, rivalCount int, maxThreshold float32) Calibrator {
	slices.Sort(scores)
	tail := scores[len(scores)-max(len(scores)/4, 3):]
	scale := max(stretch*(stat.Mean(tail[1:], nil)-tail[0]), 1e-4)
	start := features.Knot{Score: float32(tail[0]), LogHazard: float32(math.Log(float64(len(tail)) / float64(len(scores)*rivalCount)))}
	step := newStep(maxThreshold)
	if start.Score >= step[0].Score {
		return Calibrator{start, {Score: start.Score + float32(scale), LogHazard: start.LogHazard - 1}}
	}
	end := features.Knot{Score: step[0].Score, LogHazard: start.LogHazard - (step[0].Score-start.Score)/float32(scale)}
	return Calibrator{start, end, {Score: step[1].Score, LogHazard: end.LogHazard + step[1].LogHazard}}
}
