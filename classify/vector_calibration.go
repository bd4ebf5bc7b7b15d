package classify

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

// heldOutScores are the log ratios (see [convertLogRatioToScore]) of samples that a scorer
// was not fitted to: for their own classes, and for all others.
type heldOutScores struct{ genuine, impostor []float64 }

// minImpostorScores is the least number from which a tail can be estimated.
const minImpostorScores = 6

// calibrateVector estimates the impostor distribution by cross-validation over samples. It
// returns nil if there are too few classes or samples. Its cost is bounded for any gallery.
func calibrateVector(ctx context.Context, set trainingSet, s Settings) (Calibrator, error) {
	const maxClassCount, maxSampleCount, minFoldCount, probeCount = 1024, 8192, 8, 256
	if set.classCount < 2 {
		return nil, nil
	}
	members := sliceutil.SampleEvenly(learners.Members(len(set.classes), set.classes), maxClassCount)
	rows := sliceutil.SampleEvenly(slices.Concat(members...), maxSampleCount)
	foldCount := max(min(minFoldCount, len(rows)), len(rows)/probeCount)
	var scores heldOutScores
	for fold, testedCount := 0, 0; fold < foldCount && testedCount < probeCount; fold++ {
		var trainRows, testRows []int
		for i, row := range rows {
			if i%foldCount == fold {
				testRows = append(testRows, row)
			} else {
				trainRows = append(trainRows, row)
			}
		}
		if err := scores.addFold(ctx, set, s, trainRows, testRows); err != nil {
			return nil, err
		}
		testedCount += len(testRows)
	}
	if len(scores.impostor) < minImpostorScores {
		return nil, nil
	}
	return scores.fitTail(set.classCount), nil
}

// addFold fits a scorer to trainRows, which are ordered by class, and scores testRows.
func (h *heldOutScores) addFold(ctx context.Context, set trainingSet, s Settings, trainRows, testRows []int) error {
	classes := slices.Compact(sliceutil.Gather(set.classes, trainRows))
	indices := sliceutil.Map(trainRows, func(row int) int {
		index, _ := slices.BinarySearch(classes, set.classes[row])
		return index
	})
	shared, records, err := fitVector(ctx, trainingSet{set.group, set.samples.Pick(trainRows), indices, len(classes)}, s, nil)
	if err != nil {
		return err
	}
	scorer, err := loadVector(set.group, s, shared, records)
	if err != nil {
		return err
	}
	probes := sliceutil.Map(testRows, func(row int) matrix.Matrix { return set.sliceView(0).RowRange(row, row+1) })
	scores := matrix.New(len(probes), len(classes))
	if err := scorer.ScoreClasses(ctx, scores, probes, nil); err != nil {
		return err
	}
	for i, row := range testRows {
		for j, class := range classes {
			if logRatio := convertScoreToLogRatio(scores.At(i, j)); class == set.classes[row] {
				h.genuine = append(h.genuine, logRatio)
			} else {
				h.impostor = append(h.impostor, logRatio)
			}
		}
	}
	return nil
}

// fitTail fits an exponential distribution to the highest impostor scores.
func (h *heldOutScores) fitTail(classCount int) Calibrator {
	const (
		maxTailCount = 200
		// maxExcess, in median excesses, bounds the influence of one class under two labels.
		maxExcess = 6
		// A few classes can all be far apart while an impostor is near one of them. So the
		// scale is at least marginFraction/√classCount of the distance from the tail's start to
		// the median genuine score. Without genuine scores, defaultMargin is that distance.
		marginFraction, defaultMargin = 0.25, 1.5
		minScale, knotSpacing         = 1e-3, 0.25
	)
	slices.Sort(h.impostor)
	slices.Sort(h.genuine)
	scoreCount := len(h.impostor)
	tailCount := max(min(scoreCount/4, int(2*math.Sqrt(float64(scoreCount))), maxTailCount), 3)
	start, tail := h.impostor[scoreCount-tailCount-1], h.impostor[scoreCount-tailCount:]
	excesses := sliceutil.Map(tail, func(score float64) float64 { return min(score-start, maxExcess*(tail[tailCount/2]-start)) })
	margin := defaultMargin
	if len(h.genuine) >= 3 {
		margin = h.genuine[len(h.genuine)/2] - start
	}
	scale := max(stat.Mean(excesses, nil), marginFraction*margin/math.Sqrt(float64(classCount)), minScale)

	var knots Calibrator
	for logRatio := float64(-maxLogRatio); logRatio <= maxLogRatio; logRatio += knotSpacing {
		logHazard := math.Log(float64(tailCount)/float64(scoreCount)) - (logRatio-start)/scale
		knots = append(knots, features.Knot{Score: convertLogRatioToScore(logRatio), LogHazard: float32(logHazard)})
	}
	return knots
}
