package classify

import (
	"context"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

// cosineCoder is the coder of the nearest-neighbour baselines. A code holds the inner
// products of a signal with the atoms.
type cosineCoder struct {
	atoms     *kernel.Packed
	atomCount int
}

func newCosineCoder(Settings, dictionaryShape) sparse.Coder { return cosineCoder{} }

func (cosineCoder) Over(atoms matrix.Matrix) (sparse.Encoder, error) {
	return cosineCoder{kernel.Pack(atoms, true), atoms.Rows}, nil
}

func (c cosineCoder) Encode(ctx context.Context, signals matrix.Matrix) (matrix.Matrix, error) {
	codes := matrix.New(signals.Rows, c.atomCount)
	c.atoms.Mul(codes, signals)
	return codes, ctx.Err()
}

// meanLearner gives each class one atom: the unit mean of its samples.
type meanLearner struct{}

func newMeanLearner(Settings) learners.Learner { return meanLearner{} }

func (meanLearner) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*learners.Dictionary, error) {
	members := learners.Members(samples.Rows, labels)
	d := &learners.Dictionary{Atoms: matrix.New(len(members), samples.Cols)}
	for class, rows := range members {
		for _, row := range rows {
			kernel.Axpy(1, samples.Row(row), d.Atoms.Row(class))
		}
		d.Labels = append(d.Labels, class)
	}
	kernel.NormalizeRows(d.Atoms)
	return d, ctx.Err()
}
