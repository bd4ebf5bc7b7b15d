package kernel

import (
	"math"
	"slices"
	"testing"
)

func TestGELUMatchesTheErrorFunction(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		x := f.vector(n)
		Scale(float32(1+n%12), x)
		input := slices.Clone(x)
		GELU(x)
		for i, v := range input {
			requireClose(t, x[i], float64(v)*math.Erfc(-float64(v)/math.Sqrt2)/2, 1e-5, "GELU", v)
		}
	})
}

func TestSoftmaxIsInvariantToAnOffset(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		x := f.vector(n)
		offset, spread := float32(n%3-1)*500, float32(1+n%4*n)
		expected, sum := make([]float64, n), 0.0
		for i, v := range x {
			x[i] = offset + spread*v
			expected[i] = math.Exp(float64(x[i]) - float64(offset))
			sum += expected[i]
		}
		Softmax(x)
		for i := range x {
			requireClose(t, x[i], expected[i]/sum, 2e-5*expected[i]/sum+1e-18, "Softmax", n, i)
		}
	})
}

func TestStandardizeRemovesMeanAndVariance(t *testing.T) {
	const epsilon = 0.01
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		dst, x := f.vector(n), f.vector(n)
		var mean, meanSquare float64
		for i := range x {
			x[i] += 3
			mean += float64(x[i]) / float64(n)
			meanSquare += float64(x[i]) * float64(x[i]) / float64(n)
		}
		Standardize(dst, x, epsilon)
		for i, v := range x {
			requireClose(t, dst[i], (float64(v)-mean)/math.Sqrt(meanSquare-mean*mean+epsilon), 1e-5, "Standardize", n, i)
		}
	})
}
