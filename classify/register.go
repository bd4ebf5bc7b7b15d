package classify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

// Method is a program's own method. It scores classes by least residual.
type Method struct {
	Name string
	// NewLearner, if not nil, returns what learns the atoms from unit samples. Otherwise the
	// samples are the atoms. Its dictionary needs only Atoms and Labels.
	NewLearner func(Settings) learners.Learner
	// NewCoder, if not nil, replaces LASSO in coding a probe over the atoms of all classes.
	NewCoder func(Settings) sparse.Coder
	// Classwise runs the learner as bayes and ramc are run: on each whitened block, embedding
	// or vector deviation, with closed-form codes. The coder then serves only other features.
	Classwise bool
}

// Register adds a method to [Methods]. Call it from an init function. It panics if the
// name is empty or taken, or if Classwise is set without a learner.
func Register(m Method) {
	if m.Name == "" || slices.Contains(Methods(), m.Name) || m.Classwise && m.NewLearner == nil {
		panic(fmt.Sprintf("classify: method %q needs an unused name, and a learner if it is class-wise", m.Name))
	}
	row := method{name: m.Name, newCoder: newLasso, rule: leastResidual}
	if m.NewLearner != nil {
		row.newLearner = func(s Settings) learners.Learner { return checkedLearner{m.NewLearner(s)} }
	}
	if m.NewCoder != nil {
		row.newCoder = func(s Settings, _ dictionaryShape) sparse.Coder { return m.NewCoder(s) }
	}
	if m.Classwise {
		row.learnClasswise = func(ctx context.Context, s Settings, whitener *learners.Whitener, samples matrix.Matrix, labels []int) (*learners.Dictionary, error) {
			return row.newLearner(s).Learn(ctx, whitenToUnitLength(whitener, samples), labels)
		}
	}
	methods = append(methods, row)
}

// Errors of a registered learner or coder that breaks its interface's contract.
var (
	ErrInvalidDictionary = errors.New("the learner returned an invalid dictionary")
	ErrInvalidCodes      = errors.New("the coder returned codes of the wrong shape")
)

// checkedLearner validates a registered learner's dictionary, and completes it.
type checkedLearner struct{ learners.Learner }

func (l checkedLearner) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*learners.Dictionary, error) {
	d, err := l.Learner.Learn(ctx, samples, labels)
	if err != nil {
		return nil, err
	}
	members := learners.Members(samples.Rows, labels)
	switch {
	case d == nil || d.Atoms.Cols != samples.Cols:
		return nil, fmt.Errorf("%w: expected atoms of %d values", ErrInvalidDictionary, samples.Cols)
	case len(d.Labels) != d.Atoms.Rows || !slices.IsSorted(d.Labels) ||
		slices.ContainsFunc(d.Labels, func(class int) bool { return class < 0 || class >= len(members) }):
		return nil, fmt.Errorf("%w: expected a label from 0 to %d for each atom, in ascending order", ErrInvalidDictionary, len(members)-1)
	case d.Variances != nil && len(d.Variances) != d.Atoms.Rows:
		return nil, fmt.Errorf("%w: expected a variance for each atom, or none", ErrInvalidDictionary)
	}
	if err := sparse.Check(d.Atoms, "atoms"); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidDictionary, err)
	}
	completed := *d
	completed.Atoms, completed.Variances = d.Atoms.Clone(), slices.Clone(d.Variances)
	kernel.NormalizeRows(completed.Atoms)
	for j, class := range d.Labels[len(d.Variances):] { // exact if a class's atoms are orthogonal
		var variance float32
		for _, row := range members[class] {
			projection := kernel.Dot(completed.Atoms.Row(j), samples.Row(row))
			variance += projection * projection
		}
		completed.Variances = append(completed.Variances, variance)
	}
	return &completed, nil
}
