package classify

import (
	"context"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Rerank is the re-ranking pass: it rescores the head of a ranking on all of the probe's
// views, which never lowers a score. It takes the leaders, the rest of the shortlist and
// the rest of RerankDepth in turn, until there is a clear winner. It may modify ranking.
func (m *Model) Rerank(ctx context.Context, probe Probe, ranking []Candidate) ([]Candidate, error) {
	r, err := m.newRescorer(probe)
	if err != nil {
		return nil, err
	}
	defer r.release()
	centredLeaders, err := r.rankCentredViews(ctx)
	if err != nil {
		return nil, err
	}
	ranking = append(centredLeaders, slices.DeleteFunc(ranking, func(c Candidate) bool {
		return slices.ContainsFunc(centredLeaders, func(leader Candidate) bool { return leader.Label == c.Label })
	})...)
	start := 0
	rescoreUpTo := func(end int) bool {
		if end = min(end, len(ranking)); start < end {
			err = r.rescore(ctx, ranking[start:end])
			sortCandidates(ranking[:end])
		}
		start = end
		return err == nil
	}
	if rescoreUpTo(leaderCount+len(centredLeaders)) && !m.IsDecisive(ranking) && rescoreUpTo(ShortlistSize) && !hasDecisiveMargin(ranking) {
		rescoreUpTo(RerankDepth)
	}
	sortCandidates(ranking) // a centred leader can end below a class that was not rescored
	return ranking, err
}

// Rescore sets each candidate's score to its fused score on all of the probe's views, and sorts them.
func (m *Model) Rescore(ctx context.Context, probe Probe, candidates []Candidate) error {
	r, err := m.newRescorer(probe)
	if err != nil {
		return err
	}
	defer r.release()
	err = r.rescore(ctx, candidates)
	sortCandidates(candidates)
	return err
}

// rescorer scores classes on all the views of one probe, which it whitens once.
type rescorer struct {
	model    *Model
	probe    Probe
	whitened []*whitenedProbes // of each group; nil if its scorer reads only the first view
}

func (m *Model) newRescorer(probe Probe) (*rescorer, error) {
	if err := m.checkProbes(probe); err != nil {
		return nil, err
	}
	r := &rescorer{model: m, probe: probe}
	for group, scorer := range m.scorers {
		r.whitened = append(r.whitened, scorer.whitenShiftedViews(probe[group]))
	}
	return r, nil
}

func (r *rescorer) release() {
	for _, whitened := range r.whitened {
		if whitened != nil {
			whitened.release()
		}
	}
}

// rescore sets each candidate's score to its fused score.
func (r *rescorer) rescore(ctx context.Context, candidates []Candidate) (err error) {
	m, classes := r.model, make([]int, len(candidates))
	for i, candidate := range candidates {
		if classes[i], err = m.findClass(candidate.Label); err != nil {
			return err
		}
	}
	fused, scores := make([]float32, len(classes)), matrix.New(1, len(classes))
	for group, whitened := range r.whitened {
		if whitened != nil {
			whitened.scoreClasses(scores, classes)
		} else if err := m.scorers[group].ScoreClasses(ctx, scores, r.probe[group:group+1], classes); err != nil {
			return err
		}
		kernel.Axpy(m.schema.Groups[group].Weight, scores.Data, fused)
	}
	for i, score := range fused {
		candidates[i].Score = score
	}
	return nil
}

// rankCentredViews repeats the base pass if the subject is off centre, since the first view
// then resembles no class, and returns the best few. Otherwise it returns nil.
func (r *rescorer) rankCentredViews(ctx context.Context) ([]Candidate, error) {
	centred, isOffCentre := slices.Clone(r.probe), false
	for group, whitened := range r.whitened {
		if whitened == nil {
			continue
		}
		if view := whitened.findCentredView(); view >= r.model.schema.Groups[group].Shifts.NearViewCount() {
			centred[group], isOffCentre = r.probe[group].RowRange(view, view+1), true
		}
	}
	if !isOffCentre || len(r.model.classes) <= ShortlistSize {
		return nil, nil
	}
	rankings, err := r.model.Rank(ctx, []Probe{centred}, ShortlistSize/2)
	if err != nil {
		return nil, err
	}
	return rankings[0], nil
}
