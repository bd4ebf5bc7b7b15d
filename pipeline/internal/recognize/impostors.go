package recognize

import (
	"context"
	"math"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/align"
)

const (
	maxFoldCount      = 5
	minHeldOutClasses = 20 // after which no further fold is fitted

	// minUnrefittedClasses is the class count from which one class affects the shared statistics
	// so little that, given a prior, it can be held out without refitting them.
	minUnrefittedClasses = 32
)

// impostorSampler measures impostor scores by holding classes out of a training set.
type impostorSampler struct {
	*Recognizer
	training      classify.Training
	untransformed matrix.Matrix // training.Samples before their transform
	loadCrop      func(ctx context.Context, row int) (align.Crop, error)
}

// calibrate returns the model with its impostor distribution estimated from the training set.
func (s impostorSampler) calibrate(ctx context.Context) (*classify.Model, error) {
	classes := groupByLabel(s.training.Labels)
	count := s.model.ImpostorScoreCount(len(classes))
	if count == 0 {
		return s.model.WithImpostorScores(nil, 1), nil
	}
	if s.model.IsCalibrated() && len(classes) >= minUnrefittedClasses {
		scores, err := s.scoreImpostors(ctx, s.model, sampleStratified(slices.Concat(classes...), count))
		// The whitening has seen these samples, which lowers their scores by about 3/n among n classes.
		inflation := 1 + 3/float64(len(classes))
		return s.model.WithImpostorScores(sliceutil.Map(scores, func(score float64) float64 { return inflation * score }), len(classes)-1), err
	}
	foldCount := min(len(classes), maxFoldCount)
	usedFoldCount := min(foldCount, (minHeldOutClasses*foldCount+len(classes)-1)/len(classes))
	var scores []float64
	for fold := range usedFoldCount {
		var enrolled, heldOut []int
		for class, rows := range classes {
			if class%foldCount == fold {
				heldOut = append(heldOut, rows...)
			} else {
				enrolled = append(enrolled, rows...)
			}
		}
		foldScores, err := s.scoreFold(ctx, enrolled, sampleStratified(heldOut, count/usedFoldCount))
		if err != nil {
			return nil, err
		}
		scores = append(scores, foldScores...)
	}
	return s.model.WithImpostorScores(scores, len(classes)-len(classes)/foldCount), nil
}

// scoreFold fits a model to the enrolled rows, and scores the held-out ones with it.
func (s impostorSampler) scoreFold(ctx context.Context, enrolled, heldOut []int) (_ []float64, err error) {
	if transformer := s.preprocessor.getTransformer(); transformer != nil && transformer.Overfits {
		if _, s.training.Samples, err = s.preprocessor.fitTransform(ctx, s.untransformed.Pick(enrolled), s.untransformed); err != nil {
			return nil, err
		}
	}
	subset := classify.Training{Samples: s.training.Samples.Pick(enrolled), Labels: sliceutil.Gather(s.training.Labels, enrolled)}
	model, err := classify.Fit(ctx, s.preprocessor.getModelSchema(), subset, s.model.Settings())
	if err != nil {
		return nil, err
	}
	return s.scoreImpostors(ctx, model, heldOut)
}

// scoreImpostors returns each row's best score for a class other than its own.
func (s impostorSampler) scoreImpostors(ctx context.Context, model *classify.Model, rows []int) ([]float64, error) {
	probes := sliceutil.Map(rows, func(row int) classify.Probe {
		return SliceFirstViews(s.preprocessor.getModelSchema(), s.training.Samples.RowRange(row, row+1))
	})
	rankings, err := model.Rank(ctx, probes, 1+classify.ShortlistSize)
	if err != nil {
		return nil, err
	}
	scores := make([]float64, len(rows))
	return scores, parallel.For(ctx, len(rows), func(_, i int) error {
		rivals := slices.DeleteFunc(rankings[i], func(c classify.Candidate) bool { return c.Label == s.training.Labels[rows[i]] })
		if s.usesShifts() { // an impostor is never decisive, so it is always scored on the wide views
			crop, err := s.loadCrop(ctx, rows[i])
			if err == nil && crop.Image != nil {
				err = s.preprocessor.withViews(ctx, &Probe{Content: Content{Crop: crop}, Views: probes[i]}, wideViews, func(views classify.Probe) error { return model.Rescore(ctx, views, rivals) })
			}
			if err != nil {
				return err
			}
		}
		scores[i] = float64(model.SelectImpostorScore(rivals))
		return nil
	})
}

// SliceFirstViews returns each group's first view of samples, which are laid out as [classify.Training.Samples].
func SliceFirstViews(schema classify.Schema, samples matrix.Matrix) []matrix.Matrix {
	parts := schema.SplitSamples(samples)
	for i, group := range schema.Groups {
		parts[i] = parts[i].ColRange(0, group.Width())
	}
	return parts
}

// sampleStratified returns one value from each of at most count equal ranges. The offset
// within a range advances by the golden ratio, so that it does not alias with the class size.
func sampleStratified(values []int, count int) []int {
	if len(values) <= count {
		return values
	}
	sampled := make([]int, count)
	for i := range sampled {
		_, offset := math.Modf(float64(i) * math.Phi)
		sampled[i] = values[int((float64(i)+offset)*float64(len(values))/float64(count))]
	}
	return sampled
}
