package classify

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/learners"
)

// DefaultFalseAccept is the default of [Settings.FalseAccept].
const DefaultFalseAccept = 0.01

// Settings select a method and its parameters. A zero field takes the method's
// default, and a method ignores the parameters that it does not have.
type Settings struct {
	Method      string   `json:"method,omitempty"`      // one of [Methods]
	Atoms       int      `json:"atoms,omitempty"`       // the maximum for each class
	Regularizer string   `json:"regularizer,omitempty"` // of bayes: sfn, vnd or ldd
	Weight      *float64 `json:"weight,omitempty"`      // of the coherence penalty; 0 turns it off
	AtomPrior   float64  `json:"atom_prior,omitempty"`  // of bayes: weight of the atoms' prior
	Beta1       *float64 `json:"beta1,omitempty"`       // of ramc: the penalty's fraction on average coherence
	Lambda      float64  `json:"lambda,omitempty"`      // the coder's penalty
	Sparsity    int      `json:"sparsity,omitempty"`    // the maximum number of atoms in a code
	Iterations  int      `json:"iterations,omitempty"`  // of the learner
	Seed        uint64   `json:"seed,omitempty"`

	// FalseAccept is the target fraction of impostors that are accepted.
	FalseAccept float64 `json:"false_accept,omitempty"`
	// ClosedSet skips estimating a threshold, and accepts the best class at any score.
	ClosedSet bool `json:"closed_set,omitempty"`
}

// Validate returns a usage error for the first invalid field.
func (s Settings) Validate() error {
	if s.getMethod().name == "" {
		return usererror.Hint(usererror.Usagef("unknown method %q", s.Method), "choose from %s", strings.Join(Methods(), ", "))
	}
	if s.Regularizer != "" && !slices.Contains(learners.Regularizers(), learners.Regularizer(s.Regularizer)) {
		return usererror.Hint(usererror.Usagef("unknown regularizer %q", s.Regularizer), "choose from sfn, vnd, ldd")
	}
	for _, field := range []struct {
		name            string
		value, maxValue float64
		lowerBound      string // excludes a 0 that only selects the default
	}{
		{"atoms", float64(s.Atoms), 1e5, "at least 1"},
		{"weight", getValueOr(s.Weight, 0), 1e6, "at least 0"},
		{"atom-prior", s.AtomPrior, 1e6, "above 0"},
		{"beta1", getValueOr(s.Beta1, 0), 1, "at least 0"},
		{"lambda", s.Lambda, 1e6, "above 0"},
		{"sparsity", float64(s.Sparsity), 1e5, "at least 1"},
		{"iterations", float64(s.Iterations), 1e6, "at least 1"},
		{"false-accept", s.FalseAccept, 0.5, "above 0"},
	} {
		if field.value < 0 || field.value > field.maxValue || math.IsNaN(field.value) {
			return usererror.Hint(usererror.Usagef("%s cannot be %g", field.name, field.value),
				"%s must be %s and at most %.7g", field.name, field.lowerBound, field.maxValue)
		}
	}
	return nil
}

// Override returns s with each field replaced that is not zero in changes.
func (s Settings) Override(changes Settings) Settings {
	return Settings{
		Method:      cmp.Or(changes.Method, s.Method),
		Atoms:       cmp.Or(changes.Atoms, s.Atoms),
		Regularizer: cmp.Or(changes.Regularizer, s.Regularizer),
		Weight:      cmp.Or(changes.Weight, s.Weight),
		AtomPrior:   cmp.Or(changes.AtomPrior, s.AtomPrior),
		Beta1:       cmp.Or(changes.Beta1, s.Beta1),
		Lambda:      cmp.Or(changes.Lambda, s.Lambda),
		Sparsity:    cmp.Or(changes.Sparsity, s.Sparsity),
		Iterations:  cmp.Or(changes.Iterations, s.Iterations),
		Seed:        cmp.Or(changes.Seed, s.Seed),
		FalseAccept: cmp.Or(changes.FalseAccept, s.FalseAccept),
		ClosedSet:   changes.ClosedSet || s.ClosedSet,
	}
}

// withDefaults fills in the defaults that all methods share.
func (s Settings) withDefaults() Settings {
	return Settings{Method: methods[0].name, FalseAccept: DefaultFalseAccept}.Override(s)
}

// getMethod returns the zero method if s.Method is unknown.
func (s Settings) getMethod() method {
	name := cmp.Or(s.Method, methods[0].name)
	if i := slices.IndexFunc(methods, func(m method) bool { return m.name == name }); i >= 0 {
		return methods[i]
	}
	return method{}
}

func getValueOr[T any](p *T, fallback T) T {
	if p == nil {
		return fallback
	}
	return *p
}
