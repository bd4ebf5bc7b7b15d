package kernel

import (
	"math"

	"github.com/sparsight/sparsight/matrix"
)

// Dot returns the inner product of x and y.
func Dot(x, y []float32) float32 {
	sameLength(len(x), len(y))
	return dot(x, y)
}

// Axpy adds alpha x to y.
func Axpy(alpha float32, x, y []float32) {
	sameLength(len(x), len(y))
	axpy(alpha, x, y)
}

// Scale multiplies x by alpha.
func Scale(alpha float32, x []float32) { scale(alpha, x) }

// Norm returns the Euclidean length of x.
func Norm(x []float32) float32 {
	// Outside this range the squares may have overflowed or underflowed.
	if squares := dot(x, x); squares > 1e-30 && squares < 1e38 {
		return float32(math.Sqrt(float64(squares)))
	}
	var squares float64
	for _, v := range x {
		squares += float64(v) * float64(v)
	}
	return float32(math.Sqrt(squares))
}

// Normalize scales x to unit length and returns the length that it had. A zero
// vector stays zero.
func Normalize(x []float32) (norm float32) {
	norm = Norm(x)
	switch {
	case norm >= smallestNormal:
		scale(1/norm, x)
	case norm > 0: // the reciprocal would overflow
		scale(1/smallestNormal, x)
		Normalize(x)
	}
	return norm
}

const smallestNormal = 0x1p-126

// NormalizeRows applies [Normalize] to each row.
func NormalizeRows(m matrix.Matrix) {
	for i := range m.Rows {
		Normalize(m.Row(i))
	}
}

// ArgMaxAbs returns the first index of the largest magnitude in x, or -1 if x
// is empty. NaN counts as larger than any number.
func ArgMaxAbs(x []float32) int {
	if len(x) == 0 {
		return -1
	}
	return argMaxAbs(x)
}

// Sqrt replaces each element by its square root.
func Sqrt(x []float32) { sqrt(x) }

// Multiply multiplies each x[i] by y[i]. The two may be the same.
func Multiply(x, y []float32) {
	sameLength(len(x), len(y))
	multiply(x, y)
}

// Div divides each x[i] by y[i]+eps.
func Div(x, y []float32, eps float32) {
	sameLength(len(x), len(y))
	div(x, y, eps)
}

// MaxScaled raises each dst[i] to at least alpha x[i].
func MaxScaled(dst, x []float32, alpha float32) {
	sameLength(len(dst), len(x))
	maxScaled(dst, x, alpha)
}

// Shrink moves each element towards zero by t, and stops there: the soft
// threshold. t must not be negative.
func Shrink(x []float32, t float32) { shrink(x, t) }

// SumLog returns the sum of log(a + b x[i]). Each a + b x[i] must be positive,
// finite and not subnormal.
func SumLog(x []float32, a, b float32) float32 { return sumLog(x, a, b) }

func sameLength(a, b int) {
	if a != b {
		panic("kernel: lengths differ")
	}
}

func dotGo(x, y []float32) float32 {
	var s0, s1, s2, s3 float32
	for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
		s0 += x[0] * y[0]
		s1 += x[1] * y[1]
		s2 += x[2] * y[2]
		s3 += x[3] * y[3]
	}
	for i, v := range x {
		s0 += v * y[i]
	}
	return (s0 + s1) + (s2 + s3)
}

func axpyGo(alpha float32, x, y []float32) {
	y = y[:len(x)]
	for i, v := range x {
		y[i] += alpha * v
	}
}

func scaleGo(alpha float32, x []float32) {
	for i := range x {
		x[i] *= alpha
	}
}

// magnitude returns the bits of |v|, which sort as the magnitudes do.
func magnitude(v float32) uint32 { return math.Float32bits(v) &^ (1 << 31) }

func argMaxAbsGo(x []float32) (at int) {
	var peak uint32
	for i, v := range x {
		if m := magnitude(v); m > peak {
			at, peak = i, m
		}
	}
	return at
}

func sqrtGo(x []float32) {
	for i, v := range x {
		x[i] = float32(math.Sqrt(float64(v)))
	}
}

func multiplyGo(x, y []float32) {
	for i, v := range y {
		x[i] *= v
	}
}

func divGo(x, y []float32, eps float32) {
	for i, v := range y {
		x[i] /= v + eps
	}
}

func maxScaledGo(dst, x []float32, alpha float32) {
	for i, v := range x {
		dst[i] = max(dst[i], alpha*v)
	}
}

func shrinkGo(x []float32, t float32) {
	for i, v := range x {
		x[i] = v - max(-t, min(v, t))
	}
}

func sumLogGo(x []float32, a, b float32) float32 {
	var sum float64
	for _, v := range x {
		sum += math.Log(float64(a + b*v))
	}
	return float32(sum)
}
