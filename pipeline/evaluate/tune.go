package evaluate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// Choice is the combination that cross-validation chose for one split.
type Choice struct {
	Combination
	Accuracy float64 `json:"accuracy"` // cross-validated on the training images
}

// ErrCannotTune reports a split that has no training image to hold out.
var ErrCannotTune = errors.New("tuning needs a class with at least two training images")

const maxTuningFolds = 5

// tune returns, for each split, the candidate with the highest closed-set accuracy in a
// cross-validation of its training images. The first of equals wins.
func (e *evaluation) tune(ctx context.Context, candidates []Combination, configs []recognize.FeatureConfig) ([]Choice, error) {
	jobs := make([][][]*job, len(e.splits)) // by split, candidate and fold
	var all []*job
	for n := range e.splits {
		folds := e.makeFolds(&e.splits[n])
		if folds == nil {
			return nil, ErrCannotTune
		}
		jobs[n] = make([][]*job, len(candidates))
		for c, candidate := range candidates {
			for fold := range folds {
				j := e.newJob(candidate.Settings, &folds[fold], configs[n])
				j.settings.ClosedSet, j.occlusions = true, []Occlusion{{}}
				jobs[n][c], all = append(jobs[n][c], j), append(all, j)
			}
		}
	}
	if err := e.runJobs(ctx, all); err != nil {
		return nil, err
	}
	return sliceutil.Map(jobs, func(jobsByCandidate [][]*job) Choice {
		choices := make([]Choice, len(candidates))
		for c, foldJobs := range jobsByCandidate {
			predictions := sliceutil.Map(foldJobs, func(j *job) predictionSet { return e.listPredictions(j, 0, Occlusion{}) })
			choices[c] = Choice{candidates[c], e.computeClosedSetAccuracy(slices.Concat(predictions...))}
		}
		return slices.MaxFunc(choices, func(a, b Choice) int { return cmp.Compare(a.Accuracy, b.Accuracy) })
	}), nil
}

// makeFolds divides a split's training images into stratified folds. The only image of a
// class is never held out; if all are such, the result is nil.
func (e *evaluation) makeFolds(outer *split) []split {
	foldCount := min(slices.Max(e.countByClass(outer.train)), maxTuningFolds)
	if foldCount < 2 {
		return nil
	}
	classes := sliceutil.Map(outer.train, func(i int) int { return e.entries[i].class })
	foldIndices, assignedCount := slices.Repeat([]int{-1}, len(classes)), 0
	random := newRandom(e.Settings.Seed, outer.number, "tuning")
	for _, members := range learners.Members(len(classes), classes) {
		if len(members) < 2 {
			continue
		}
		for _, position := range random.Perm(len(members)) {
			foldIndices[members[position]] = assignedCount % foldCount
			assignedCount++
		}
	}
	folds := make([]split, foldCount)
	for fold := range folds {
		var train, heldOut []int
		for position, i := range outer.train {
			if foldIndices[position] == fold {
				heldOut = append(heldOut, i)
			} else {
				train = append(train, i)
			}
		}
		folds[fold] = split{number: fold, train: train, tests: [][]int{heldOut}}
	}
	return folds
}
