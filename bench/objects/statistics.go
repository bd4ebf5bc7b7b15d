package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/tokenmatch"
	"github.com/sparsight/sparsight/matrix"
)

// writeAxes writes the principal axes of the patch tokens of two pictures of each category.
func writeAxes(ctx context.Context, data dataset, outputPath string) error {
	embedder := features.NewObjectEmbedder(features.Models{})
	var tokens, details [][]float32
	for _, paths := range data.categories {
		for _, path := range paths[len(paths)-2:] {
			img, err := loadImage(path)
			if err != nil {
				return err
			}
			last, middle, err := embedder.EncodeLayers(ctx, nil, img)
			if err != nil {
				return err
			}
			for i := 1; i < last.Rows; i++ {
				tokens, details = append(tokens, last.Row(i)), append(details, middle.Row(i))
			}
		}
	}
	var w binenc.Writer
	writeProjection(&w, matrix.FromRows(tokens), tokenmatch.TokenDims, 0)
	// The middle layer's leading axes encode position, so they are attenuated.
	writeProjection(&w, matrix.FromRows(details), tokenmatch.DetailDims, -0.3)
	return atomicfile.WriteBytes(outputPath, atomicfile.Options{}, w)
}

// writeProjection writes the mean of tokens, and dims principal axes, each scaled by a power of its variance.
func writeProjection(w *binenc.Writer, tokens matrix.Matrix, dims int, exponent float64) {
	mean := linalg.ComputeMeanRow(tokens)
	for i := range tokens.Rows {
		kernel.Axpy(-1, mean, tokens.Row(i))
	}
	axes, energies := linalg.Principal(tokens, dims)
	for i, energy := range energies {
		kernel.Scale(float32(math.Pow(float64(energy/energies[0]), exponent)), axes.Row(i))
	}
	w.Floats(mean)
	w.Matrix(axes)
}

// comparison is a training example of the logistic regression: the matches of a probe with one class.
type comparison struct {
	measures  []tokenmatch.Measures
	isGenuine bool
	weight    float64
}

// printWeights prints [tokenmatch.Weights].
func (b bench) printWeights(ctx context.Context, data dataset) error {
	var comparisons []comparison
	// COIL has the fewest lookalikes, and so the fewest informative impostors for each probe.
	for i, t := range []trial{data.newCOILTrial(), data.newETHTrial(), data.newPictureTrial()} {
		more, err := b.compareNearestClasses(ctx, t, []float64{2, 1, 0.5}[i])
		if err != nil {
			return err
		}
		comparisons = append(comparisons, more...)
	}
	weights, err := fitLogistic(comparisons)
	for _, weight := range weights {
		fmt.Printf("%.2f, ", weight)
	}
	fmt.Println()
	return err
}

// compareNearestClasses compares each probe with its own class, and with the others that rank highest.
func (b bench) compareNearestClasses(ctx context.Context, t trial, trialWeight float64) (comparisons []comparison, err error) {
	const impostorCount, impostorWeight = 5, 2
	model, samples, probes, err := b.fitTrial(ctx, t)
	if err != nil {
		return nil, err
	}
	exemplars := map[string][]tokenmatch.Exemplar{}
	for i, sample := range t.samples {
		views := slices.Collect(slices.Chunk(samples.Row(i), b.set.Groups()[0].Width()))
		exemplars[sample.label] = append(exemplars[sample.label], tokenmatch.NewExemplars(sliceutil.Map(views, tokenmatch.DecodeView))...)
	}
	rankings, err := model.Rank(ctx, probes, 1+impostorCount)
	for i, ranking := range rankings {
		probe := tokenmatch.NewProbe(tokenmatch.DecodeView(probes[i][0].Row(0)))
		compare := func(label string, isGenuine bool, weight float64) {
			measures := sliceutil.Map(probe.MatchNearest(exemplars[label]), func(m tokenmatch.Match) tokenmatch.Measures { return m.Measures })
			comparisons = append(comparisons, comparison{measures, isGenuine, weight * trialWeight / float64(len(probes))})
		}
		compare(t.probes[i].label, true, 1)
		for _, candidate := range ranking {
			if candidate.Label != t.probes[i].label {
				compare(candidate.Label, false, impostorWeight)
			}
		}
	}
	return comparisons, err
}

// fitLogistic minimises the log loss of each comparison's best match, by Newton's method.
func fitLogistic(comparisons []comparison) (weights tokenmatch.Measures, err error) {
	const stepCount, ridge, n = 30, 1e-5, tokenmatch.MeasureCount
	computeLogOdds := func(m tokenmatch.Measures) float64 { return float64(kernel.Dot(weights[:], m[:])) }
	for range stepCount {
		gradient, hessian := mat.NewVecDense(n, nil), mat.NewSymDense(n, nil)
		for i, weight := range weights {
			gradient.SetVec(i, ridge*float64(weight))
			hessian.SetSym(i, i, ridge)
		}
		for _, c := range comparisons {
			best := slices.MaxFunc(c.measures, func(a, b tokenmatch.Measures) int { return cmp.Compare(computeLogOdds(a), computeLogOdds(b)) })
			x := mat.NewVecDense(n, sliceutil.Map(best[:], func(value float32) float64 { return float64(value) }))
			probability := 1 / (1 + math.Exp(-computeLogOdds(best)))
			residual := probability
			if c.isGenuine {
				residual--
			}
			gradient.AddScaledVec(gradient, c.weight*residual, x)
			hessian.SymRankOne(hessian, c.weight*probability*(1-probability), x)
		}
		var step mat.VecDense
		if err := step.SolveVec(hessian, gradient); err != nil {
			return weights, err
		}
		for i := range weights {
			weights[i] -= float32(step.AtVec(i))
		}
	}
	return weights, nil
}

// scoreImpostors returns the sorted scores of the trial's probes against other classes, each alone.
func (b bench) scoreImpostors(ctx context.Context, t trial) (scores []float32, err error) {
	model, _, probes, err := b.fitTrial(ctx, t)
	if err != nil {
		return nil, err
	}
	for class := range slices.Chunk(model.Classes(), 1) {
		best, _, err := findBest(ctx, model, class, probes)
		if err != nil {
			return nil, err
		}
		for i, candidate := range best {
			if candidate.Label != t.probes[i].label {
				scores = append(scores, candidate.Score)
			}
		}
	}
	slices.Sort(scores)
	return scores, nil
}

// printImpostorKnots prints the knots of the shipped distribution, from the COIL trial.
func (b bench) printImpostorKnots(ctx context.Context, t trial) error {
	scores, err := b.scoreImpostors(ctx, t)
	if err != nil {
		return err
	}
	for _, probability := range []float64{0.5, 0.1, 0.01, 0.001} {
		fmt.Printf("{%.4f, %.3f}, ", scores[int((1-probability)*float64(len(scores)))], math.Log(-math.Log1p(-probability)))
	}
	fmt.Println()
	return nil
}
