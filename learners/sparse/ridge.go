package sparse

import (
	"cmp"
	"context"
	"errors"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

// Ridge minimises |y - xD|² + Lambda |x|², the code of collaborative
// representation (Zhang, Yang and Feng 2011). Its codes are dense. Where Lambda
// is too small for float32 to solve the system, it is raised until it is not.
type Ridge struct {
	Lambda float64
}

// Over implements [Coder].
func (r Ridge) Over(dictionary matrix.Matrix) (Encoder, error) {
	return newRidge(dictionary, r.Lambda)
}

// ridge holds the linear map from a signal to its code.
type ridge struct {
	atoms     matrix.Matrix
	projector *kernel.Packed
}

func newRidge(dictionary matrix.Matrix, lambda float64) (*ridge, error) {
	if err := checkLambda(lambda); err != nil {
		return nil, err
	}
	if _, err := computeAtomLengths(dictionary); err != nil {
		return nil, err
	}
	// D'(DD' + λI)⁻¹ equals (D'D + λI)⁻¹D', so invert on the smaller side.
	side, tall := dictionary, dictionary.Rows > dictionary.Cols
	if tall {
		side = dictionary.T()
	}
	gram := matrix.New(side.Rows, side.Rows)
	kernel.Gram(gram, side)
	inverse, err := linalg.DampedInverse(gram, float32(min(lambda, maxLength*maxLength)))
	if err != nil {
		return nil, errors.New("the dictionary's values are too large for float32")
	}
	projector := matrix.New(side.Rows, side.Cols)
	kernel.Mul(projector, inverse, side)
	return &ridge{dictionary, kernel.Pack(projector, !tall)}, nil
}

func (r *ridge) check(signals matrix.Matrix) error {
	return cmp.Or(checkWidth(signals, r.atoms.Cols), Check(signals, "signals"))
}

func (r *ridge) Encode(ctx context.Context, signals matrix.Matrix) (matrix.Matrix, error) {
	if err := r.check(signals); err != nil {
		return matrix.Matrix{}, err
	}
	codes := matrix.New(signals.Rows, r.atoms.Rows)
	return codes, forEachBatch(ctx, signals.Rows, func(_, first, end int) error {
		r.projector.Mul(codes.RowRange(first, end), signals.RowRange(first, end))
		return nil
	})
}
