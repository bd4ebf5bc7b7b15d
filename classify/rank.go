package classify

import (
	"cmp"
	"context"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// ShortlistSize is the number of classes that are re-ranked unless a leader is decisive. The other sizes follow from it.
	ShortlistSize = 16
	// leaderCount is the number of classes that are re-ranked first.
	leaderCount = ShortlistSize / 4
	// RerankDepth is the number of classes that are re-ranked if the shortlist has no decisive winner.
	RerankDepth = 8 * ShortlistSize
	// fusionDepth is the number of classes that the groups after the first one score in the base pass.
	fusionDepth = 8 * RerankDepth

	// decisiveRatio is the top-1/top-2 ratio above which more views are unlikely to change the winner.
	decisiveRatio = 1.35
)

// Rank is the base pass: it scores every class on the first view of each probe, and
// returns the best top for each, best first.
func (m *Model) Rank(ctx context.Context, probes []Probe, top int) ([][]Candidate, error) {
	if err := m.checkProbes(probes...); err != nil {
		return nil, err
	}
	probes = sliceutil.Map(probes, func(probe Probe) Probe {
		return sliceutil.Map(probe, func(views matrix.Matrix) matrix.Matrix { return views.RowRange(0, 1) })
	})
	groupCount := len(m.schema.Groups)
	fullyScored := groupCount
	if len(m.classes) > fusionDepth {
		fullyScored = 1
	}
	scores := matrix.New(len(probes), len(m.classes))
	if err := m.addScores(ctx, scores, probes, nil, 0, fullyScored); err != nil {
		return nil, err
	}
	rankings := make([][]Candidate, len(probes))
	return rankings, parallel.For(ctx, len(probes), func(_, i int) error {
		row := scores.Row(i)
		if fullyScored < groupCount {
			classes := sliceutil.SelectTop(row, fusionDepth)
			fused := matrix.From(1, len(classes), sliceutil.Gather(row, classes))
			if err := m.addScores(ctx, fused, probes[i:i+1], classes, fullyScored, groupCount); err != nil {
				return err
			}
			for j, class := range classes {
				row[class] = fused.Data[j]
			}
		}
		rankings[i] = sliceutil.Map(sliceutil.SelectTop(row, top), func(class int) Candidate {
			return Candidate{Label: m.classes[class].Label, Score: row[class]}
		})
		return nil
	})
}

// IsDecisive reports whether the best candidate leads by decisiveRatio, and by itself
// exceeds the threshold at the default false-accept rate.
func (m *Model) IsDecisive(ranking []Candidate) bool {
	return len(ranking) > 0 && ranking[0].Score >= m.Threshold(DefaultFalseAccept) && hasDecisiveMargin(ranking)
}

func hasDecisiveMargin(ranking []Candidate) bool {
	return len(ranking) < 2 || ranking[0].Score >= decisiveRatio*ranking[1].Score
}

// addScores adds to dst the weighted scores of the groups from first up to end.
func (m *Model) addScores(ctx context.Context, dst matrix.Matrix, probes []Probe, classes []int, first, end int) error {
	scores := matrix.New(dst.Rows, dst.Cols)
	for group := first; group < end; group++ {
		views := sliceutil.Map(probes, func(probe Probe) matrix.Matrix { return probe[group] })
		if err := m.scorers[group].ScoreClasses(ctx, scores, views, classes); err != nil {
			return err
		}
		kernel.Axpy(m.schema.Groups[group].Weight, scores.Data, dst.Data)
	}
	return nil
}

func sortCandidates(candidates []Candidate) {
	slices.SortStableFunc(candidates, func(a, b Candidate) int { return cmp.Compare(b.Score, a.Score) })
}
