package evaluate

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/usererror"
)

// Sweep lists values to try. Each replaces the field of the same name in [Options], its
// Settings or the [Protocol], and every combination is evaluated.
type Sweep struct {
	Dims, Atoms, Sparsity, Iterations []int
	Weight, AtomPrior, Beta1, Lambda  []float64
	Regularizer                       []string

	// These change what is measured, so [Options.Tune] does not choose among them.
	FalseAccept, Fraction []float64
	// Each combination of these is a trial with its own splits. [Report.Seed] and
	// [Report.Protocol] are those of the first.
	Seed          []uint64
	Folds, Splits []int
}

// Settings is all that selects a recognizer, apart from its kind of features. A zero
// field stands for the default.
type Settings struct {
	classify.Settings
	Dims int `json:"dims,omitempty"`
}

// Combination is one point of a [Sweep].
type Combination struct {
	// Variant gives the values that the sweep varies, such as "atoms=4 lambda=0.01".
	Variant  string   `json:"variant,omitempty"`
	Settings Settings `json:"settings"`
}

const maxCombinations = 1000

// expansion builds a Cartesian product of settings of type S, one axis at a time.
type expansion[S any] struct {
	points []point[S]
	err    error
}

type point[S any] struct {
	variant  string
	settings S
}

func newExpansion[S any](variant string, base S) *expansion[S] {
	return &expansion[S]{points: []point[S]{{variant, base}}}
}

// addAxis multiplies the points by the values of the setting with that JSON key.
func addAxis[S any, T comparable](x *expansion[S], key string, values []T, set func(*S, T)) {
	switch {
	case len(values) == 0 || x.err != nil:
		return
	case hasDuplicates(values):
		x.err = usererror.Usagef("a value of %s is given twice", key)
		return
	case len(x.points)*len(values) > maxCombinations:
		x.err = usererror.Usagef("the lists make more than %d combinations", maxCombinations)
		return
	}
	var product []point[S]
	for _, p := range x.points {
		for _, value := range values {
			next := p
			if set(&next.settings, value); len(values) > 1 {
				next.variant = strings.TrimSpace(fmt.Sprintf("%s %s=%v", next.variant, key, value))
			}
			product = append(product, next)
		}
	}
	x.points = product
}

// addTunableAxes adds the settings among which cross-validation can choose.
func addTunableAxes(x *expansion[Settings], sweep Sweep) {
	addAxis(x, "dims", sweep.Dims, func(s *Settings, v int) { s.Dims = v })
	addAxis(x, "atoms", sweep.Atoms, func(s *Settings, v int) { s.Atoms = v })
	addAxis(x, "regularizer", sweep.Regularizer, func(s *Settings, v string) { s.Regularizer = v })
	addAxis(x, "weight", sweep.Weight, func(s *Settings, v float64) { s.Weight = &v })
	addAxis(x, "atom_prior", sweep.AtomPrior, func(s *Settings, v float64) { s.AtomPrior = v })
	addAxis(x, "beta1", sweep.Beta1, func(s *Settings, v float64) { s.Beta1 = &v })
	addAxis(x, "lambda", sweep.Lambda, func(s *Settings, v float64) { s.Lambda = v })
	addAxis(x, "sparsity", sweep.Sparsity, func(s *Settings, v int) { s.Sparsity = v })
	addAxis(x, "iterations", sweep.Iterations, func(s *Settings, v int) { s.Iterations = v })
}

// listCombinations returns the combinations that get a result each for one method, and under
// [Options.Tune] the candidates among which each of them chooses.
func (e *evaluation) listCombinations(method string) (rows, candidates []Combination, err error) {
	base := Settings{e.Settings, e.Dims}
	base.Method = method
	rowProduct, candidateProduct := newExpansion(e.trialVariant, base), new(expansion[Settings])
	if e.Tune {
		candidateProduct = newExpansion("", base)
		addTunableAxes(candidateProduct, e.Sweep)
	} else {
		addTunableAxes(rowProduct, e.Sweep)
	}
	addAxis(rowProduct, "false_accept", e.Sweep.FalseAccept, func(s *Settings, v float64) { s.FalseAccept = v })
	toCombination := func(p point[Settings]) Combination { return Combination{p.variant, p.settings} }
	return sliceutil.Map(rowProduct.points, toCombination), sliceutil.Map(candidateProduct.points, toCombination), cmp.Or(rowProduct.err, candidateProduct.err)
}

// trial is what determines a set of splits.
type trial struct {
	Protocol
	seed uint64
}

// listTrials returns the combinations of the sweep's seeds, fold counts and split counts.
func (e *evaluation) listTrials() ([]point[trial], error) {
	x := newExpansion("", trial{e.protocol, e.Settings.Seed})
	addAxis(x, "seed", e.Sweep.Seed, func(t *trial, v uint64) { t.seed = v })
	addAxis(x, "folds", e.Sweep.Folds, func(t *trial, v int) { t.Folds = v })
	addAxis(x, "splits", e.Sweep.Splits, func(t *trial, v int) { t.Splits = v })
	return x.points, x.err
}

// selectTrial makes t the trial that the evaluation's other methods work on.
func (e *evaluation) selectTrial(t point[trial]) {
	e.trialVariant, e.protocol, e.Settings.Seed, e.splits = t.variant, t.settings.Protocol, t.settings.seed, nil
	e.protocol = e.listProtocols()[0] // with a fraction, its default test has another name
}

// listProtocols returns the protocol with each of the sweep's fractions.
func (e *evaluation) listProtocols() []Protocol {
	if len(e.Sweep.Fraction) == 0 {
		return []Protocol{e.protocol}
	}
	return sliceutil.Map(e.Sweep.Fraction, func(fraction float64) Protocol {
		p := e.protocol
		p.Fraction = fraction
		return p
	})
}
