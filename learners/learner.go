// Package learners learns dictionaries: a few atoms whose sparse combinations
// explain many samples.
//
// Rows are samples and atoms. A learner's zero settings select its defaults, and
// the same seed gives the same dictionary on any number of threads.
package learners

import (
	"context"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Learner learns a dictionary from samples. Labels number the samples' classes
// from 0; nil puts them all in one class.
type Learner interface {
	Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error)
}

// Dictionary is the result of a [Learner], and its convergence trace.
type Dictionary struct {
	Atoms     matrix.Matrix // unit rows
	Labels    []int         // class of each atom, ascending
	Variances []float32     // each atom's squared coefficients, summed over the samples

	// Whitener, if set, maps samples to the space of the atoms.
	Whitener *Whitener
	// Classifier, if it has rows, maps a code to a score for each class.
	Classifier matrix.Matrix

	Trace []Step
	Stop  Stop
}

// PlainAtoms returns unit atoms in the samples' own space, whether or not they
// were learned among whitened ones.
func (d *Dictionary) PlainAtoms() matrix.Matrix {
	if d.Whitener == nil || d.Atoms.Rows == 0 {
		return d.Atoms
	}
	atoms := d.Whitener.applyInverse(d.Atoms)
	kernel.NormalizeRows(atoms)
	return atoms
}

// Step is the state of learning after one iteration.
type Step struct {
	RMSE float64 // of the samples' residuals, per element
}

// Stop says why a learner stopped.
type Stop string

// The reasons to stop, other than an error.
const (
	Converged      Stop = "converged"
	IterationLimit Stop = "iteration limit"
)

// Members lists the rows of each class, for n samples with the given labels.
func Members(n int, labels []int) [][]int {
	var members [][]int
	for i := range n {
		class := 0
		if labels != nil {
			class = labels[i]
		}
		for class >= len(members) {
			members = append(members, nil)
		}
		members[class] = append(members[class], i)
	}
	return members
}

// selectRows returns the rows of m that ascending indices name, for reading only: it
// copies them only if they are not consecutive.
func selectRows(m matrix.Matrix, rows []int) matrix.Matrix {
	if n := len(rows); n > 0 && rows[n-1]-rows[0] == n-1 {
		return m.RowRange(rows[0], rows[0]+n)
	}
	return m.Pick(rows)
}
