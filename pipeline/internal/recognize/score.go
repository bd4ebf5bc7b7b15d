package recognize

import (
	"context"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
)

// Result is an answer and what it was decided from. Unlike the answer, it holds the probe's features.
type Result struct {
	Answer
	Probe  *Probe // nil unless the status is Match or Unknown
	Scores Scores

	shiftedViews viewSet // of the last pass; nil if the first view decided
}

// Recognize scores a batch of probes, and decides on each. Where a probe has an alternative,
// the result is that of whichever scores higher.
func (r *Recognizer) Recognize(ctx context.Context, probes []*Probe, o Options) ([]Result, error) {
	all, owners := slices.Clip(probes), []int(nil)
	for i, probe := range probes {
		if probe.alternative != nil {
			all, owners = append(all, probe.alternative), append(owners, i)
		}
	}
	results, err := r.recognizeEach(ctx, all, o)
	if err != nil {
		return nil, err
	}
	for j, i := range owners {
		if other := results[len(probes)+j]; len(results[i].Candidates) == 0 || other.Candidates[0].Score > results[i].Candidates[0].Score {
			results[i] = other
		}
	}
	return results[:len(probes)], nil
}

func (r *Recognizer) recognizeEach(ctx context.Context, probes []*Probe, o Options) ([]Result, error) {
	results := sliceutil.Map(probes, func(probe *Probe) Result { return Result{Probe: probe} })
	var nonBlank []int
	for i, probe := range probes {
		if probe.Views != nil {
			nonBlank = append(nonBlank, i)
		}
	}
	views, err := r.transformProbes(ctx, sliceutil.Gather(probes, nonBlank)...)
	if err != nil {
		return nil, err
	}
	rankings, err := r.model.Rank(ctx, views, max(o.Top, classify.RerankDepth))
	if err != nil {
		return nil, err
	}
	err = parallel.For(ctx, len(nonBlank), func(_, j int) error { return r.refine(ctx, &results[nonBlank[j]], views[j], rankings[j], o) })
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		answer := r.Decide(result.Scores, o)
		answer.Crop, answer.Box = result.Probe.Crop, result.Probe.Crop.Box
		results[i].Answer = answer
	}
	return results, nil
}

// refine sets result.Scores from a base ranking. Until the winner is decisive and accepted, it
// re-ranks on the near views and then on the wide ones. Each pass costs several times the last.
func (r *Recognizer) refine(ctx context.Context, result *Result, firstViews classify.Probe, ranking []classify.Candidate, o Options) (err error) {
	if result.Scores, err = r.completeScores(ctx, firstViews, ranking, o.Claim); err != nil {
		return err
	}
	// The first view scores lowest, so it decides only far from the threshold.
	const firstViewRateFraction = 0.1
	rate := min(r.GetRate(o), classify.DefaultFalseAccept)
	maxProbability := firstViewRateFraction * rate
	for _, set := range r.listShiftedViewSets() {
		if r.model.IsDecisive(ranking) && r.computeProbability(result.Scores, ranking[0].Score) <= maxProbability {
			break
		}
		result.shiftedViews, maxProbability = set, rate
		err = r.preprocessor.withViews(ctx, result.Probe, set, func(views classify.Probe) (err error) {
			if ranking, err = r.model.Rerank(ctx, views, ranking); err == nil {
				result.Scores, err = r.completeScores(ctx, views, ranking, o.Claim)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// listShiftedViewSets returns the views of each re-ranking pass that the model has.
func (r *Recognizer) listShiftedViewSets() []viewSet {
	switch {
	case !r.usesShifts():
		return nil
	case slices.ContainsFunc(r.model.Groups(), func(g features.Group) bool { return g.Shifts.Wide != nil }):
		return []viewSet{nearViews, wideViews}
	}
	return []viewSet{nearViews}
}

// usesShifts reports whether the model reads more than a probe's first view.
func (r *Recognizer) usesShifts() bool {
	return r.model.IsClasswise() && slices.ContainsFunc(r.model.Groups(), func(g features.Group) bool { return g.Shifts.NearViewCount() > 1 })
}

// completeScores adds to a ranking on views the other scores that the decision needs.
func (r *Recognizer) completeScores(ctx context.Context, views classify.Probe, ranking []classify.Candidate, claim string) (s Scores, err error) {
	s.Ranking = ranking
	if s.IndependentProbability, err = r.model.IndependentProbability(ctx, views, s.Ranking[0]); err != nil || claim == "" {
		return s, err
	}
	claimed := []classify.Candidate{s.Ranking[0]}
	if claimed[0].Label != claim {
		claimed[0].Label = claim
		err = r.model.Rescore(ctx, views, claimed)
	}
	s.Claim = &claimed[0]
	return s, err
}

// Explain returns each group's evidence for a class, whose scores are from the views that
// decided result. The result's probe must not be blank.
func (r *Recognizer) Explain(ctx context.Context, result Result, label string) (evidence []classify.Evidence, err error) {
	explainViews := func(set viewSet) error {
		return r.preprocessor.withViews(ctx, result.Probe, set, func(views classify.Probe) (err error) {
			evidence, err = r.model.Explain(ctx, views, label)
			return err
		})
	}
	if result.shiftedViews != nil {
		err = explainViews(result.shiftedViews)
		return evidence, err
	}
	firstViews, err := r.transformProbes(ctx, result.Probe)
	if err != nil {
		return nil, err
	}
	decided, err := r.model.Explain(ctx, firstViews[0], label)
	if err != nil || !r.usesShifts() {
		return decided, err
	}
	// On the first view alone, a block that has only moved would be marked as occluded.
	err = explainViews(nearViews)
	for i := range evidence {
		evidence[i].Score = decided[i].Score
	}
	return evidence, err
}
