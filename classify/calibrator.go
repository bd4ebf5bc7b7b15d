package classify

import (
	"context"
	"math"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
)

// MaxThreshold bounds a threshold that is estimated from the gallery, and is the threshold
// of an uncalibrated model. Only a near copy of a sample reaches it. A model whose scores
// have another scale, such as cosines or a sum of joint scores, uses its equivalent.
const MaxThreshold = 0.9

// Calibrator converts between scores and false-accept probabilities, given the distribution
// of an impostor's score for one class.
type Calibrator features.Distribution

// newStep returns the calibrator that falls from certainty to a negligible probability at score.
func newStep(score float32) Calibrator {
	return Calibrator{{Score: score - 1e-4, LogHazard: 10}, {Score: score + 1e-4, LogHazard: -30}}
}

// FalseAcceptProbability returns the probability that an impostor's best score among
// classCount classes is at least score.
func (c Calibrator) FalseAcceptProbability(score float32, classCount int) float64 {
	logHazard := c.interpolate(float64(score), func(k features.Knot) (float64, float64) { return float64(k.Score), float64(k.LogHazard) })
	return -math.Expm1(-float64(max(classCount, 1)) * math.Exp(logHazard))
}

// Threshold is the inverse of [Calibrator.FalseAcceptProbability].
func (c Calibrator) Threshold(rate float64, classCount int) float32 {
	return c.findScore(computeLogHazard(rate) - math.Log(float64(max(classCount, 1))))
}

// findScore returns the score at which one class has the given log hazard.
func (c Calibrator) findScore(logHazard float64) float32 {
	return float32(c.interpolate(-logHazard, func(k features.Knot) (float64, float64) { return -float64(k.LogHazard), float64(k.Score) }))
}

// interpolate evaluates at x the polyline through the knots' points, whose x increases.
func (c Calibrator) interpolate(x float64, getPoint func(features.Knot) (x, y float64)) float64 {
	for len(c) > 2 {
		if next, _ := getPoint(c[1]); x <= next {
			break
		}
		c = c[1:]
	}
	x0, y0 := getPoint(c[0])
	x1, y1 := getPoint(c[1])
	return y0 + (x-x0)*(y1-y0)/(x1-x0)
}

func computeLogHazard(probability float64) float64 { return math.Log(-math.Log1p(-probability)) }

// ComputeConfidence maps a false-accept probability to the range 0 to 1. The result is
// 0.5 at rate, and its odds grow tenfold when the probability falls a hundredfold.
func ComputeConfidence(probability, rate float64) float32 {
	return float32(1 / (1 + math.Exp((computeLogHazard(probability)-computeLogHazard(rate))/2)))
}

// FalseAcceptProbability returns the probability that an impostor's best fused score is at least score.
func (m *Model) FalseAcceptProbability(score float32) float64 {
	if m.HasVerifier() {
		return 0
	}
	return m.getCalibrator().FalseAcceptProbability(score, len(m.classes))
}

// Threshold returns the fused score at which [Model.FalseAcceptProbability] is rate.
func (m *Model) Threshold(rate float64) float32 {
	if m.HasVerifier() {
		return 0
	}
	return m.getCalibrator().Threshold(rate, len(m.classes))
}

func (m *Model) getCalibrator() Calibrator {
	if m.calibrator != nil {
		return m.calibrator
	}
	return newStep(m.computeMaxThreshold())
}

// computeMaxThreshold returns [MaxThreshold] on the scale of the model's fused score.
func (m *Model) computeMaxThreshold() (threshold float32) {
	if m.IsClasswise() {
		return MaxThreshold
	}
	for _, group := range m.schema.Groups {
		threshold += group.Weight * m.settings.getMethod().rule.getNearCopyScore()
	}
	return threshold
}

// IsCalibrated reports whether the model has an impostor distribution. Without one, its
// threshold is [MaxThreshold] at any rate.
func (m *Model) IsCalibrated() bool { return m.calibrator != nil || m.HasVerifier() }

// IndependentProbability returns the probability that an impostor matches a candidate's class as
// well as probe does, without relying on the other classes being representative of that one. If the
// first group's score is gallery-independent, it tests that alone, as in a gallery of one class.
// Otherwise it tests the candidate's score over the class's threshold scale. See also [Model.HasVerifier].
func (m *Model) IndependentProbability(ctx context.Context, probe Probe, candidate Candidate) (float64, error) {
	if m.HasVerifier() {
		return m.verifyCandidate(ctx, probe, candidate.Label)
	}
	class, err := m.findClass(candidate.Label)
	if err != nil {
		return 0, err
	}
	if m.schema.IndependentImpostors == nil {
		return m.FalseAcceptProbability(m.normalizeScore(candidate)), nil
	}
	score := matrix.New(1, 1)
	err = m.scorers[0].ScoreClasses(ctx, score, probe[:1], []int{class})
	return Calibrator(m.schema.IndependentImpostors).FalseAcceptProbability(score.Data[0], 1), err
}

// normalizeScore divides a candidate's score by its class's threshold scale.
func (m *Model) normalizeScore(candidate Candidate) float32 {
	return candidate.Score / m.scorers[0].getThresholdScale(m.indices[candidate.Label])
}
