package recognize

import (
	"cmp"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/usererror"
)

// Options say what to answer. The zero value selects the defaults.
type Options struct {
	Top         int     // number of candidates to list; 0 for 5
	ClosedSet   bool    // accept the best class at any score
	Claim       string  // if not empty, no other class can be a match
	FalseAccept float64 // the target false-accept rate; 0 for the one that the model was trained with
	MinFaceSize int     // width in pixels of the smallest face to detect; 0 for the detector's default
	PerFrame    bool    // in a video, answer for each face of each frame, and not for each track
}

const defaultTop = 5

// Validate returns a usage error for the first invalid field.
func (o Options) Validate() error {
	switch {
	case o.Top < 0:
		return usererror.Usagef("cannot list %d candidates", o.Top)
	case o.MinFaceSize < 0:
		return usererror.Usagef("the minimum face size cannot be %d", o.MinFaceSize)
	}
	return classify.Settings{FalseAccept: o.FalseAccept}.Validate()
}

// Scores is what the accept decision needs to know of a probe.
type Scores struct {
	Ranking []classify.Candidate // best first; empty for a blank probe
	Claim   *classify.Candidate  // of [Options.Claim]
	// IndependentProbability is [classify.Model.IndependentProbability] for the best class.
	IndependentProbability float64
}

// GetRate returns the false-accept rate that applies under o.
func (r *Recognizer) GetRate(o Options) float64 {
	return cmp.Or(o.FalseAccept, r.model.Settings().FalseAccept)
}

// Decide is the only accept decision. A score's false-accept probability is the higher of
// the gallery's and the independent test's, so that enrolling other classes can never make
// an impostor acceptable. The best class is a match if that probability is within the rate.
func (r *Recognizer) Decide(scores Scores, o Options) Answer {
	withConfidence := func(c classify.Candidate) classify.Candidate {
		c.Confidence = classify.ComputeConfidence(r.computeProbability(scores, c.Score), r.GetRate(o))
		return c
	}
	a := Answer{Status: Unknown}
	for _, candidate := range scores.Ranking[:min(cmp.Or(o.Top, defaultTop), len(scores.Ranking))] {
		a.Candidates = append(a.Candidates, withConfidence(candidate))
	}
	if scores.Claim != nil {
		a.Claim = new(withConfidence(*scores.Claim))
	}
	isClosedSet := o.ClosedSet || r.model.Settings().ClosedSet
	if isClosedSet && len(a.Candidates) == 0 { // all classes tie on a blank probe
		first := slices.MinFunc(r.model.Classes(), func(a, b classify.StoredClass) int { return cmp.Compare(a.Label, b.Label) })
		a.Candidates = []classify.Candidate{{Label: first.Label}}
	}
	if len(a.Candidates) > 0 {
		if best := a.Candidates[0]; (isClosedSet || best.Confidence >= 0.5) && cmp.Or(o.Claim, best.Label) == best.Label {
			a.Status, a.Label = Match, best.Label
		}
	}
	return a
}

func (r *Recognizer) computeProbability(scores Scores, score float32) float64 {
	if r.model.HasVerifier() && score < scores.Ranking[0].Score {
		return 1 // only the best class has been verified
	}
	return max(r.model.FalseAcceptProbability(score), scores.IndependentProbability)
}
