package classify

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/tokenmatch"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// matchedClassCount is the number of leading classes whose patch tokens are matched.
	matchedClassCount = 4
	// matchWeight is the weight of the match score, against the residual score, in the ranking.
	matchWeight = 1.5
	// matchTemperature divides a match's log odds, so that its score does not saturate.
	matchTemperature = 3

	// A class whose cohesion is at most categoryCohesion is a category, and accepts a probe on
	// its class token alone. Each unit of cohesion above that adds cohesionPenalty to the cosine
	// that is required, so that the views of one object never accept a lookalike in that way.
	categoryCohesion, cohesionPenalty = 0.55, 3
	// categoryScale converts that cosine to the match score of equal false-accept rate.
	categoryScale = 0.9
)

// tokenScorer ranks classes by the residual of a probe's class token, and verifies the best
// by matching patch tokens. The best class's score is its verification score, which no other
// class affects. The other scores are scaled in proportion.
type tokenScorer struct {
	unshifted
	classes []tokenClass
}

// tokenClass is a class record.
type tokenClass struct {
	atoms, filters matrix.Matrix // of the class tokens; see convertToFilters
	mean           []float32     // the unit mean of the samples' class tokens
	cohesion       float32       // the mean cosine between two samples' class tokens
	exemplars      []tokenmatch.Exemplar
}

func (c tokenClass) marshal() []byte {
	var w binenc.Writer
	w.Matrix(c.atoms)
	w.Matrix(c.filters)
	w.Floats(c.mean)
	w.Float(c.cohesion)
	w.Int(len(c.exemplars))
	for _, e := range c.exemplars {
		e.Write(&w)
	}
	return w
}

func loadTokens(group features.Group, _ Settings, _ []byte, classRecords [][]byte) (Scorer, error) {
	s, dims := new(tokenScorer), group.Width()-tokenmatch.GridWidth
	for _, record := range classRecords {
		r := binenc.NewReader(record)
		c := tokenClass{atoms: r.Matrix(), filters: r.Matrix(), mean: r.Floats(), cohesion: r.Float()}
		r.Require(c.atoms.Cols == dims && c.filters.Cols == dims && len(c.mean) == dims)
		for count := r.Int(); r.Require(count > 0) && len(c.exemplars) < count; {
			c.exemplars = append(c.exemplars, tokenmatch.ReadExemplar(r, dims))
		}
		if err := r.Close(); err != nil {
			return nil, err
		}
		s.classes = append(s.classes, c)
	}
	return s, nil
}

func (s *tokenScorer) ScoreClasses(ctx context.Context, dst matrix.Matrix, probes []matrix.Matrix, classes []int) error {
	return parallel.For(ctx, len(probes), func(_, i int) error {
		scores := s.scoreAllClasses(newTokenProbe(probes[i]))
		for j := range dst.Cols {
			dst.Set(i, j, scores[getClassIndex(classes, j)])
		}
		return nil
	})
}

func newTokenProbe(views matrix.Matrix) *tokenmatch.Probe {
	return tokenmatch.NewProbe(tokenmatch.DecodeView(views.Row(0)))
}

func (s *tokenScorer) scoreAllClasses(probe *tokenmatch.Probe) []float32 {
	scores := make([]float32, len(s.classes))
	for i, class := range s.classes {
		scores[i] = class.scoreResidual(probe.ClassToken)
	}
	var bestScore, verification float32
	for _, i := range sliceutil.SelectTop(scores, matchedClassCount) {
		class := s.classes[i]
		matchScore := 1 / (1 + float32(math.Exp(float64(-class.matchPatches(probe).ComputeLogOdds()/matchTemperature))))
		if scores[i] += matchWeight * matchScore; scores[i] > bestScore {
			bestScore, verification = scores[i], max(matchScore, class.scoreCategory(probe.ClassToken))
		}
	}
	if bestScore > 0 {
		kernel.Scale(verification/bestScore, scores)
	}
	return scores
}

// scoreResidual returns -log(residual) of a class token under a ridge code over the atoms.
func (c tokenClass) scoreResidual(classToken []float32) float32 {
	var explained float32
	for j := range c.filters.Rows {
		projection := kernel.Dot(c.filters.Row(j), classToken)
		explained += projection * projection
	}
	return float32(-math.Log(1 - maxExplainedFraction*float64(min(explained, 1))))
}

// scoreCategory returns the evidence that a probe is a new member of the class.
func (c tokenClass) scoreCategory(classToken []float32) float32 {
	return categoryScale * (kernel.Dot(c.mean, classToken) - cohesionPenalty*max(c.cohesion-categoryCohesion, 0))
}

// matchPatches returns the best match of the probe with the class's exemplars.
func (c tokenClass) matchPatches(probe *tokenmatch.Probe) tokenmatch.Match {
	return slices.MaxFunc(probe.MatchNearest(c.exemplars), func(a, b tokenmatch.Match) int { return cmp.Compare(a.ComputeLogOdds(), b.ComputeLogOdds()) })
}

func (s *tokenScorer) explain(_ context.Context, views matrix.Matrix, class int) (Evidence, error) {
	probe := newTokenProbe(views)
	fit, occluded := s.classes[class].matchPatches(probe).ExplainCells()
	return Evidence{Score: s.scoreAllClasses(probe)[class], Fit: tokenmatch.MapToImage(probe.View, fit), Occluded: tokenmatch.MapToImage(probe.View, occluded)}, nil
}

func (s *tokenScorer) getAtoms(class int) matrix.Matrix { return s.classes[class].atoms }
