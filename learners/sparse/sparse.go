// Package sparse codes batches of signals over a dictionary.
//
// A [Coder] is a method and its settings. Given a dictionary it returns an
// [Encoder], which has done the work that signals share. Rows are atoms, signals
// and codes, so codes times dictionary approximates signals.
//
// Atoms may have any length, repeat one another or be zero. A row that holds NaN
// or an infinity is refused by its number, which counts from 1.
package sparse

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
)

// Coder is a way to express signals as combinations of atoms.
type Coder interface {
	// Over checks the settings and the dictionary, and prepares for encoding.
	// The dictionary must not change while the encoder is in use.
	Over(dictionary matrix.Matrix) (Encoder, error)
}

// Encoder codes signals over one dictionary. It is safe for concurrent use.
type Encoder interface {
	// Encode returns a row for each signal, with a column for each atom. It
	// uses all cores, and its result does not depend on their number.
	Encode(ctx context.Context, signals matrix.Matrix) (codes matrix.Matrix, err error)
}

// Code is the nonzero weights of one signal.
type Code struct {
	Atoms   []int32 // in no fixed order
	Weights []float32
}

// Expand returns codes as the rows of a matrix with a column for each atom.
func Expand(codes []Code, atoms int) matrix.Matrix {
	dense := matrix.New(len(codes), atoms)
	_ = forEachBatch(context.Background(), len(codes), func(_, first, end int) error {
		for i, code := range codes[first:end] {
			row := dense.Row(first + i)
			for k, atom := range code.Atoms {
				row[atom] = code.Weights[k]
			}
		}
		return nil
	})
	return dense
}

// CompactEncoder is an encoder that can leave out the zeros. Those of [OMP] and
// [Lasso] are.
type CompactEncoder interface {
	Encoder
	// EncodeCompact returns a code for each signal.
	EncodeCompact(ctx context.Context, signals matrix.Matrix) ([]Code, error)
}

// WeightedEncoder is an encoder that learns, for each signal, the weight of
// each feature. Those of [Robust] and [Bayesian] are.
type WeightedEncoder interface {
	Encoder
	// EncodeWeighted also returns a row of weights from 0 to 1 for each signal.
	// The code fits the sum of weight times squared error over the features.
	EncodeWeighted(ctx context.Context, signals matrix.Matrix) (codes, weights matrix.Matrix, err error)
}

// Encode codes one batch of signals.
func Encode(ctx context.Context, coder Coder, dictionary, signals matrix.Matrix) (matrix.Matrix, error) {
	encoder, err := coder.Over(dictionary)
	if err != nil {
		return matrix.Matrix{}, err
	}
	return encoder.Encode(ctx, signals)
}

// batchRows signals share a matrix product, whose result stays in cache.
const batchRows = 48

// forEachBatch spreads runs of rows over all cores.
func forEachBatch(ctx context.Context, rows int, work func(worker, first, end int) error) error {
	return parallel.For(ctx, (rows+batchRows-1)/batchRows, func(worker, batch int) error {
		return work(worker, batch*batchRows, min((batch+1)*batchRows, rows))
	})
}

// A row that is not zero has a length between these, so that no product or
// quotient of two lengths leaves the range of float32.
const minLength, maxLength = 1e-15, 1e15

// computeRowLength returns the Euclidean length of row i, or says why it cannot be coded.
func computeRowLength(m matrix.Matrix, i int, kind string) (float32, error) {
	row := m.Row(i)
	norm := kernel.Norm(row)
	switch {
	case norm >= minLength && norm <= maxLength:
		return norm, nil
	case !slices.ContainsFunc(row, func(v float32) bool { return v != 0 }):
		return 0, nil
	case slices.ContainsFunc(row, func(v float32) bool { return !(abs(v) <= math.MaxFloat32) }):
		return 0, usererror.Hint(fmt.Errorf("row %d of the %s holds NaN or an infinity", i+1, kind),
			"remove that row, or fill in its missing values")
	}
	return 0, usererror.Hint(fmt.Errorf("row %d of the %s has a length outside %g to %g", i+1, kind, minLength, maxLength),
		"rescale the matrix")
}

// computeAtomLengths also validates the dictionary.
func computeAtomLengths(dictionary matrix.Matrix) ([]float32, error) {
	if dictionary.Rows == 0 || dictionary.Cols == 0 {
		return nil, errors.New("the dictionary is empty")
	}
	return computeRowLengths(dictionary, "dictionary")
}

// Check names the first row of m that no coder would accept. The message calls
// the matrix by kind, such as "signals".
func Check(m matrix.Matrix, kind string) error {
	_, err := computeRowLengths(m, kind)
	return err
}

// checkWidth checks the shape of signals against atoms of dims values.
func checkWidth(signals matrix.Matrix, dims int) error {
	if signals.Rows > 0 && signals.Cols != dims {
		return usererror.Hint(fmt.Errorf("signals have %d values each, but atoms have %d", signals.Cols, dims),
			"both matrices hold one vector a row; transpose any that holds them in columns")
	}
	return nil
}

func computeRowLengths(m matrix.Matrix, kind string) (lengths []float32, err error) {
	lengths = make([]float32, m.Rows)
	for i := range lengths {
		if lengths[i], err = computeRowLength(m, i, kind); err != nil {
			return nil, err
		}
	}
	return lengths, nil
}

func checkLambda(lambda float64) error {
	if !(lambda > 0) || math.IsInf(lambda, 0) {
		return usererror.Usagef("lambda must be a number above 0, not %g", lambda)
	}
	return nil
}

func abs(v float32) float32 { return math.Float32frombits(math.Float32bits(v) &^ (1 << 31)) }

func sqrt(v float32) float32 { return float32(math.Sqrt(float64(v))) }
