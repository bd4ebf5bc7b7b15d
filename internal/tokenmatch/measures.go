package tokenmatch

import (
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// The indices of [Measures]. Most are means over the pairs, weighted as inliers.
const (
	intercept         = iota // always 1
	visibleFraction          // of the exemplar's tokens. Its weight is negative, which compensates for an occluded probe's lower cosines
	visibleCosine            // of the visible pairs, inliers or not
	foregroundOverlap        // of the probe's matched cells with its own subject
	saliencyFraction         // of the probe's saliency that is in the cells where the exemplar should be
	tokenUniformity          // see [Exemplar]
	tokenStability           // likewise
	logWindowArea            // of the probe, which compensates for a distant object's blur
	// These are weighted toward the visible interior of the object.
	detailCosine     // of the middle layer's tokens
	colourShift      // the distance between the mean log chromaticities
	shadingAgreement // of the cells' brightness, after one gain
	// MeasureCount is the number of [Measures].
	MeasureCount
)

// Measures are the inputs of the logistic regression that verifies a match.
type Measures [MeasureCount]float32

// Weights are its coefficients. They are fitted to COIL-20 (Nene, Nayar and Murase 1996), ETH-80
// (Leibe and Schiele 2003) and Caltech-101 (Fei-Fei, Fergus and Perona 2004) by:
//
//	go run ./bench/objects weights -coil DIR -eth DIR -caltech DIR
var Weights = Measures{-22.52, -3.51, 20.65, 7.37, 2.78, -9.93, -8.71, -1.00, 18.41, -33.01, 2.64}

// ComputeLogOdds returns the evidence that the probe shows the exemplar's object.
func (m Match) ComputeLogOdds() float32 { return kernel.Dot(Weights[:], m.Measures[:]) }

func (p *Probe) measurePairs(e Exemplar, pairs []pair) Measures {
	const minWindowArea = 0.15 // the regression has seen few smaller windows
	getOne, getVisibility := func(pair) float64 { return 1 }, func(p pair) float64 { return p.visibility }
	averageInliers := func(getValue func(pair) float32) float32 {
		return float32(computeMean(pairs, pair.getInlierWeight, func(p pair) float64 { return float64(getValue(p)) }))
	}
	m := Measures{
		intercept:         1,
		visibleFraction:   float32(computeMean(pairs, getOne, getVisibility)),
		visibleCosine:     float32(computeMean(pairs, getVisibility, func(p pair) float64 { return p.cosine })),
		foregroundOverlap: averageInliers(func(q pair) float32 { return p.foreground[q.probeCell] }),
		tokenUniformity:   averageInliers(func(q pair) float32 { return e.uniformity[q.index] }),
		tokenStability:    averageInliers(func(q pair) float32 { return e.stability[q.index] }),
		logWindowArea:     float32(math.Log(float64(max((p.Window[2]-p.Window[0])*(p.Window[3]-p.Window[1]), minWindowArea)))),
	}
	for cell, saliency := range p.Saliency {
		if slices.ContainsFunc(pairs, func(q pair) bool { return q.mappedCell == cell }) {
			m[saliencyFraction] += saliency / CellCount
		}
	}
	details := dequantizeRows(e.details, DetailDims)
	getInteriorWeight := func(q pair) float64 {
		return q.getInlierWeight() * (q.visibility + 0.05) * float64(e.interiorWeights[q.index])
	}
	m[detailCosine] = float32(computeMean(pairs, getInteriorWeight, func(q pair) float64 {
		return float64(kernel.Dot(details.Row(q.index), p.Details.Row(q.probeCell)))
	}))
	m[colourShift], m[shadingAgreement] = compareColours(e.colours, p.Colours, pairs, getInteriorWeight)
	return m
}

// compareColours returns the measures colourShift and shadingAgreement. The first is 0 if
// either image is grey, so that monochrome and colour cameras can be mixed.
func compareColours(exemplarColours, probeColours matrix.Matrix, pairs []pair, getWeight func(pair) float64) (shift, agreement float32) {
	const (
		darkOffset    = 0.08 // attenuates the noisy ratios of dark cells
		shadingRadius = 0.2  // the log ratio of brightness at which a pair half agrees
		maxShift      = 0.6
	)
	var logRatios [exemplarSize][colourDims]float64
	for i, p := range pairs {
		for channel := range colourDims {
			logRatios[i][channel] = math.Log(float64((max(probeColours.At(p.probeCell, channel), 0) + darkOffset) / (max(exemplarColours.At(i, channel), 0) + darkOffset)))
		}
	}
	getLogGain := func(p pair) float64 {
		return (logRatios[p.index][0] + logRatios[p.index][1] + logRatios[p.index][2]) / colourDims
	}
	meanLogGain := computeMean(pairs, getWeight, getLogGain)
	agreement = float32(computeMean(pairs, getWeight, func(p pair) float64 {
		return computeInlierWeight(complex(getLogGain(p)-meanLogGain, 0), shadingRadius)
	}))
	if isGrey(exemplarColours) || isGrey(probeColours) {
		return 0, agreement
	}
	var distance float64
	for channel := range colourDims {
		distance = math.Hypot(distance, computeMean(pairs, getWeight, func(p pair) float64 { return logRatios[p.index][channel] })-meanLogGain)
	}
	return float32(min(distance, maxShift)), agreement
}

func isGrey(colours matrix.Matrix) bool {
	for i := range colours.Rows {
		if colour := colours.Row(i); colour[0] != colour[1] || colour[1] != colour[2] {
			return false
		}
	}
	return true
}
