package features

import (
	"context"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

const (
	eigenHeight, eigenWidth = 48, 42 // pixels

	maxEigenSamples   = 4096 // images that the axes are learned from
	eigenOversampling = 32   // extra directions, which speed up the iteration
	eigenIterations   = 4
)

// eigenfaces learns to project a small grey image on the
// training images' principal axes (Turk and Pentland 1991). The mean is not
// removed: it becomes the first axis, and a single image is not reduced to zero.
type eigenfaces struct {
	dims int
	seed uint64
}

func newEigenfaces(o Options) Extractor {
	e := eigenfaces{o.Dims, o.Seed}
	return newResizer(Eigenfaces, eigenHeight, eigenWidth, o, &Transformer{Dims: o.Dims, Overfits: true, Fit: e.Fit, Load: e.Load})
}

// Fit finds the axes by subspace iteration (Halko, Martinsson and Tropp 2011).
func (e eigenfaces) Fit(ctx context.Context, samples matrix.Matrix) (Transform, error) {
	if err := checkImageRows(samples, eigenHeight*eigenWidth); err != nil {
		return nil, err
	}
	faces := samples.Pick(sliceutil.SampleIndices(samples.Rows, maxEigenSamples))
	kernel.NormalizeRows(faces)
	basis := newGaussianMatrix(min(e.dims+eigenOversampling, faces.Rows), faces.Cols, e.seed)
	var scores matrix.Matrix
	projectFaces := func() {
		scores.Resize(basis.Rows, faces.Rows)
		kernel.MulT(scores, basis, faces)
	}
	for range eigenIterations {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		projectFaces()
		scores = linalg.Orthonormalize(scores)
		basis = basis.RowRange(0, scores.Rows)
		kernel.Mul(basis, scores, faces)
		basis = linalg.Orthonormalize(basis)
	}
	projectFaces()
	rotation, _ := linalg.Principal(scores.T(), e.dims)

	// Few images have few axes. Random axes pad the basis, so that an
	// impostor's face need not lie in the span of the gallery's.
	axes := newGaussianMatrix(min(e.dims+eigenOversampling, faces.Cols), faces.Cols, e.seed+1)
	kernel.Mul(axes.RowRange(0, rotation.Rows), rotation, basis)
	return &eigenspace{linalg.Orthonormalize(axes).RowRange(0, e.dims)}, nil
}

func (e eigenfaces) Load(data []byte) (Transform, error) {
	r := binenc.NewReader(data)
	axes := r.Matrix()
	r.Require(axes.Rows == e.dims && axes.Cols == eigenHeight*eigenWidth)
	return &eigenspace{axes}, r.Close()
}

// eigenspace is the learned projection.
type eigenspace struct {
	axes matrix.Matrix
}

func (e *eigenspace) Apply(ctx context.Context, samples matrix.Matrix) (matrix.Matrix, error) {
	if err := checkImageRows(samples, e.axes.Cols); err != nil {
		return matrix.Matrix{}, err
	}
	projected := matrix.New(samples.Rows, e.axes.Rows)
	kernel.MulT(projected, samples, e.axes)
	kernel.NormalizeRows(projected)
	return projected, ctx.Err()
}

func (e *eigenspace) MarshalBinary() ([]byte, error) {
	var w binenc.Writer
	w.Matrix(e.axes)
	return w, nil
}
