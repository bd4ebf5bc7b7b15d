package kernel

import (
	"math"
	"slices"
)

// GELU replaces each v in x by v Φ(v), where Φ is the standard normal
// distribution function. The absolute error is below 1e-5.
func GELU(x []float32) { gelu(x) }

// Sigmoid replaces each v in x by 1 / (1 + exp(-v)).
func Sigmoid(x []float32) { sigmoid(x) }

// Softmax replaces each v in x by exp(v) over the sum of those exponentials.
func Softmax(x []float32) {
	if len(x) > 0 {
		softmax(x)
	}
}

// Standardize sets dst to (x - mean) / sqrt(variance + epsilon), which is layer
// normalisation without gain and bias. dst may be x.
func Standardize(dst, x []float32, epsilon float32) {
	sameLength(len(dst), len(x))
	standardize(dst, x, epsilon)
}

func geluGo(x []float32) {
	for i, v := range x {
		x[i] = v * float32(1+math.Erf(float64(v)/math.Sqrt2)) / 2
	}
}

func sigmoidGo(x []float32) {
	for i, v := range x {
		x[i] = float32(1 / (1 + math.Exp(-float64(v))))
	}
}

// softmaxGo requires that x is not empty.
func softmaxGo(x []float32) {
	const minExponent = -64 * math.Ln2 // keeps later products from becoming subnormal
	maximum, sum := slices.Max(x), float32(0)
	for i, v := range x {
		x[i] = float32(math.Exp(max(float64(v-maximum), minExponent)))
		sum += x[i]
	}
	scaleGo(1/sum, x)
}

func standardizeGo(dst, x []float32, epsilon float32) {
	var mean, squares float32
	for _, v := range x {
		mean += v
	}
	mean /= float32(len(x))
	for i, v := range x {
		dst[i] = v - mean
		squares += dst[i] * dst[i]
	}
	scaleGo(1/float32(math.Sqrt(float64(squares/float32(len(x))+epsilon))), dst)
}
