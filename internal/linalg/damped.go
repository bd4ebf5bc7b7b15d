package linalg

import "github.com/sparsight/sparsight/matrix"

// DampedInverse inverts gram + λI, with λ raised where it is below the rounding
// error of gram, which it overwrites. It fails only if gram is not finite.
func DampedInverse(gram matrix.Matrix, lambda float32) (matrix.Matrix, error) {
	lambda = max(lambda, 1e-5*gram.Trace()/float32(gram.Rows), 1e-30)
	for range 6 {
		gram.AddDiagonal(lambda)
		if inverse, err := Inverse(gram); err == nil {
			return inverse, nil
		}
		lambda *= 10
	}
	return matrix.Matrix{}, ErrNotPositiveDefinite
}
