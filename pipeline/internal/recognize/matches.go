package recognize

import (
	"context"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/pipeline/internal/align"
)

// ListMatches returns those of the labels that would be accepted for a stored sample if no
// class scored higher, best first. firstViews are its stored features, so no network is run.
// crop is the zero Crop for a vector.
func (r *Recognizer) ListMatches(ctx context.Context, firstViews classify.Probe, crop align.Crop, labels []string) (matches []string, err error) {
	probe := &Probe{Content: Content{Crop: crop}, Views: firstViews}
	transformed, err := r.transformProbes(ctx, probe)
	if err != nil {
		return nil, err
	}
	var candidates []classify.Candidate
	for _, label := range labels {
		if r.model.HasClass(label) {
			candidates = append(candidates, classify.Candidate{Label: label})
		}
	}
	if candidates, err = r.selectBest(ctx, transformed[0], candidates); err != nil {
		return nil, err
	}
	if !r.usesShifts() || crop.Image == nil {
		return r.selectAccepted(ctx, transformed[0], candidates)
	}
	err = r.preprocessor.withViews(ctx, probe, wideViews, func(views classify.Probe) (err error) {
		if candidates, err = r.selectBest(ctx, views, candidates); err == nil {
			matches, err = r.selectAccepted(ctx, views, candidates)
		}
		return err
	})
	return matches, err
}

// selectBest scores candidates on views, and returns the best few in order.
func (r *Recognizer) selectBest(ctx context.Context, views classify.Probe, candidates []classify.Candidate) ([]classify.Candidate, error) {
	err := r.model.Rescore(ctx, views, candidates)
	return candidates[:min(defaultTop, len(candidates))], err
}

// selectAccepted returns the labels of ranking up to the first that is not accepted.
func (r *Recognizer) selectAccepted(ctx context.Context, views classify.Probe, ranking []classify.Candidate) (labels []string, err error) {
	for i, candidate := range ranking {
		scores := Scores{Ranking: ranking[i : i+1]}
		if scores.IndependentProbability, err = r.model.IndependentProbability(ctx, views, candidate); err != nil {
			return nil, err
		}
		if r.Decide(scores, Options{}).Status != Match {
			break
		}
		labels = append(labels, candidate.Label)
	}
	return labels, nil
}
