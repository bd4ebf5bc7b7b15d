package tokenmatch

import "math/cmplx"

// inlierRadii is the distance in cells at which a pair is half an inlier, in each round of
// the robust affine fit.
var inlierRadii = []float64{3, 2, 1.55, 1.3}

// fitRobustAffine maps the pairs' sources to their targets by iteratively reweighted least
// squares, and sets their consistency.
func fitRobustAffine(pairs []pair) (mapPosition func(complex128) complex128) {
	for _, radius := range inlierRadii {
		mapPosition = fitAffine(pairs)
		for i, p := range pairs {
			pairs[i].consistency = computeInlierWeight(mapPosition(p.source)-p.target, radius)
		}
	}
	return mapPosition
}

// fitAffine returns the weighted least-squares map z -> a z + b conj(z) + c, which is the
// general affine map of the complex plane.
func fitAffine(pairs []pair) func(complex128) complex128 {
	const ridge = 1e-3 // for collinear sources
	getWeight := func(p pair) complex128 {
		square := p.cosine * p.cosine
		return complex((p.mutuality+0.1)*square*square*p.consistency+1e-12, 0)
	}
	var weightSum, sourceMean, targetMean complex128
	for _, p := range pairs {
		w := getWeight(p)
		weightSum, sourceMean, targetMean = weightSum+w, sourceMean+w*p.source, targetMean+w*p.target
	}
	sourceMean, targetMean = sourceMean/weightSum, targetMean/weightSum
	var variance, pseudoVariance, covariance, pseudoCovariance complex128 = ridge, 0, 0, 0
	for _, p := range pairs {
		w, z, t := getWeight(p), p.source-sourceMean, p.target-targetMean
		variance, pseudoVariance = variance+w*z*cmplx.Conj(z), pseudoVariance+w*z*z
		covariance, pseudoCovariance = covariance+w*t*cmplx.Conj(z), pseudoCovariance+w*t*z
	}
	determinant := variance*variance - pseudoVariance*cmplx.Conj(pseudoVariance)
	a := (covariance*variance - pseudoCovariance*cmplx.Conj(pseudoVariance)) / determinant
	b := (pseudoCovariance*variance - covariance*pseudoVariance) / determinant
	return func(z complex128) complex128 { return a*(z-sourceMean) + b*cmplx.Conj(z-sourceMean) + targetMean }
}

// computeInlierWeight returns 1 / (1 + (|offset|/radius)^4).
func computeInlierWeight(offset complex128, radius float64) float64 {
	square := (real(offset)*real(offset) + imag(offset)*imag(offset)) / (radius * radius)
	return 1 / (1 + square*square)
}
