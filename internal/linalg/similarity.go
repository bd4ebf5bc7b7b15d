package linalg

import "math/cmplx"

// FitSimilarity returns the map p -> scale*p + offset of the complex plane that takes each
// source point nearest to its target, by least squares.
func FitSimilarity(source, target []complex128) (scale, offset complex128) {
	var sourceMean, targetMean complex128
	for i := range source {
		sourceMean += source[i] / complex(float64(len(source)), 0)
		targetMean += target[i] / complex(float64(len(source)), 0)
	}
	var covariance, variance complex128
	for i := range source {
		deviation := source[i] - sourceMean
		covariance += cmplx.Conj(deviation) * (target[i] - targetMean)
		variance += cmplx.Conj(deviation) * deviation
	}
	scale = covariance / variance
	return scale, targetMean - scale*sourceMean
}
