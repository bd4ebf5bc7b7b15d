package sparse

import (
	"context"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// Robust is regularised robust coding (Yang, Zhang, Yang and Zhang 2013): a
// ridge code in which features that fit badly lose their weight. It alternates
//
//	w = 1 / (1 + exp(8 (e² - t) / t))       t is the median of e²
//	x = argmin Σ w e² + Lambda |x|²         e = y - xD
//
// from the error of the mean atom. Its encoder is a [WeightedEncoder].
type Robust struct {
	Lambda float64
}

const (
	steepness        = 8
	sampleSize       = 1024 // features from which quantiles are taken
	reweightingCount = 60
	admmStepCount    = 3   // of ADMM after each reweighing
	coupling         = 0.1 // ADMM's penalty, on the scale of the weights
)

// Over implements [Coder].
func (r Robust) Over(dictionary matrix.Matrix) (Encoder, error) {
	return newRobust(dictionary, r.Lambda)
}

// robust splits the error from the code by ADMM. The weights then never enter a
// linear system, and one ridge projector serves every signal and every round.
type robust struct {
	ridge  *ridge
	packed *kernel.Packed // the atoms
	mean   []float32
	// isBrightness says that the features may be brightnesses: their means are positive.
	isBrightness bool
	// minWeight is the least weight. Without one, a feature that loses its weight may
	// never regain it: an overcomplete dictionary fits any half of the features, and
	// the leading eigenfaces always have the largest errors.
	minWeight float32
}

func newRobust(dictionary matrix.Matrix, lambda float64) (*robust, error) {
	if err := checkLambda(lambda); err != nil {
		return nil, err
	}
	ridge, err := newRidge(dictionary, min(lambda/coupling, math.MaxFloat64))
	if err != nil {
		return nil, err
	}
	mean := linalg.ComputeMeanRow(dictionary)
	encoder := &robust{ridge: ridge, packed: kernel.Pack(dictionary, false), mean: mean, isBrightness: slices.Min(mean) > minLength}
	if dictionary.Rows > dictionary.Cols || !encoder.isBrightness {
		encoder.minWeight = 0.01
	}
	return encoder, nil
}

func (r *robust) Encode(ctx context.Context, signals matrix.Matrix) (matrix.Matrix, error) {
	codes, _, err := r.EncodeWeighted(ctx, signals)
	return codes, err
}

func (r *robust) EncodeWeighted(ctx context.Context, signals matrix.Matrix) (codes, weights matrix.Matrix, err error) {
	if err := r.ridge.check(signals); err != nil {
		return codes, weights, err
	}
	codes, weights = matrix.New(signals.Rows, r.ridge.atoms.Rows), matrix.New(signals.Rows, signals.Cols)
	states := make([]admmState, parallel.Workers())
	return codes, weights, forEachBatch(ctx, signals.Rows, func(worker, first, end int) error {
		return r.fit(ctx, &states[worker], codes.RowRange(first, end), weights.RowRange(first, end), signals.RowRange(first, end))
	})
}

// admmState is the state of ADMM for a batch of signals.
type admmState struct {
	fitted matrix.Matrix // xD
	dual   matrix.Matrix
	target matrix.Matrix // what the next ridge code is to fit
	sample matrix.Matrix // one row, for quantiles
}

func (r *robust) fit(ctx context.Context, s *admmState, codes, weights, signals matrix.Matrix) error {
	for _, m := range []*matrix.Matrix{&s.fitted, &s.dual, &s.target} {
		m.Resize(signals.Rows, signals.Cols)
	}
	s.sample.Resize(1, min(signals.Cols, sampleSize))
	s.dual.Clear()
	for i := range signals.Rows {
		copy(s.fitted.Row(i), r.mean)
		kernel.Scale(r.estimateExposure(signals.Row(i), s.sample.Data), s.fitted.Row(i))
	}
	for step := range reweightingCount * admmStepCount {
		if err := ctx.Err(); err != nil {
			return err
		}
		for i := range signals.Rows {
			if step%admmStepCount == 0 {
				r.updateWeights(weights.Row(i), signals.Row(i), s.fitted.Row(i), s.sample.Data)
			}
			s.updateTarget(i, signals.Row(i), weights.Row(i))
		}
		r.ridge.projector.Mul(codes, s.target)
		r.packed.Mul(s.fitted, codes)
	}
	return nil
}

// updateTarget takes ADMM's steps in the error and the dual variable for row i.
func (s *admmState) updateTarget(i int, signal, weights []float32) {
	fitted, dual, target := s.fitted.Row(i), s.dual.Row(i), s.target.Row(i)
	for j, y := range signal {
		gap := y - fitted[j] + dual[j]
		dual[j] = gap * weights[j] / (weights[j] + coupling)
		target[j] = y - gap + 2*dual[j]
	}
}

// getSampleIndex returns the ith of the n features that statistics are taken from. They
// are a prime apart, so that they fall in no one column of a picture.
func getSampleIndex(i, n int) int { return i * 1_000_003 % n }

// estimateExposure returns how much brighter than the mean atom a picture is. It takes a
// high quantile, since shadows, sunglasses and most scarves are dark.
func (r *robust) estimateExposure(signal, sample []float32) float32 {
	if !r.isBrightness {
		return 1
	}
	for i := range sample {
		j := getSampleIndex(i, len(signal))
		sample[i] = signal[j] / r.mean[j]
	}
	return selectNth(sample, len(sample)*7/10)
}

// updateWeights sets each feature's weight from its error.
func (r *robust) updateWeights(weights, signal, fitted, sample []float32) {
	for i := range sample {
		j := getSampleIndex(i, len(signal))
		sample[i] = (signal[j] - fitted[j]) * (signal[j] - fitted[j])
	}
	slope := steepness / max(selectNth(sample, len(sample)/2), minLength*minLength)
	for j, y := range signal {
		e := y - fitted[j]
		weights[j] = r.minWeight + (1-r.minWeight)*approximateLogistic(slope*e*e-steepness)
	}
}

// approximateLogistic is 1/(1+exp(z)) to within 0.002, for z from -8 up. It takes exp(z) as
// (1+z/128)^128, at a fifth of the cost.
func approximateLogistic(z float32) float32 {
	const maxArgument = 40
	e := 1 + min(z, maxArgument)/128
	for range 7 {
		e *= e
	}
	return 1 / (1 + e)
}

// selectNth returns the value that sorting would put at index n, by Hoare's
// selection. It reorders values.
func selectNth(values []float32, n int) float32 {
	for low, high := 0, len(values)-1; low < high; {
		pivot, i, j := values[n], low, high
		for i <= j {
			for values[i] < pivot {
				i++
			}
			for pivot < values[j] {
				j--
			}
			if i <= j {
				values[i], values[j] = values[j], values[i]
				i, j = i+1, j-1
			}
		}
		if j < n {
			low = i
		}
		if n < i {
			high = j
		}
	}
	return values[n]
}
