package learners

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

// checkSamples returns an error unless a learner can take the samples, labels and atom count.
func checkSamples(samples matrix.Matrix, labels []int, atoms int) error {
	switch {
	case samples.Rows == 0 || samples.Cols == 0:
		return errors.New("there are no samples to learn from")
	case labels == nil:
		if err := checkSize(0, atoms); err != nil {
			return err
		}
	case len(labels) != samples.Rows || slices.Min(labels) < 0:
		return fmt.Errorf("each of the %d samples needs one label, of 0 or more", samples.Rows)
	}
	return sparse.Check(samples, "samples")
}

// checkSize refuses a problem whose codes or Gram matrix, which are held whole,
// would take over 2 GB.
func checkSize(samples, atoms int) error {
	const maxElements = 1 << 29
	if float64(atoms)*float64(max(samples, atoms)) > maxElements {
		return usererror.Hint(fmt.Errorf("%d atoms are too many to learn at once: times the samples, or squared, they may come to %d", atoms, maxElements),
			"ask for fewer atoms, or use fewer samples")
	}
	return nil
}
