package features

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

const (
	codewordCount = 512 // atoms of the codebook
	codewordDims  = 48  // dimensions to which descriptors are reduced
	codeSparsity  = 2   // atoms in a descriptor's code

	// Limits on the codebook's training set.
	codebookImages, codebookDescriptors = 400, 60_000
)

// pyramid learns to turn a small grey image into a spatial
// pyramid of max-pooled sparse codes (Yang, Yu, Gong and Huang 2009).
type pyramid struct {
	dims  int
	seed  uint64
	grids []denseGrid
}

func newPyramid(o Options) Extractor {
	p := pyramid{dims: o.Dims, seed: o.Seed}
	for _, cells := range cellCounts {
		p.grids = append(p.grids, newDenseGrid(cells))
	}
	return newResizer(Pyramid, pyramidSide, pyramidSide, o, &Transformer{Dims: o.Dims, Fit: p.Fit, Load: p.Load})
}

// Fit learns the codebook, and then the mean of the pyramids that it gives.
func (p pyramid) Fit(ctx context.Context, samples matrix.Matrix) (Transform, error) {
	if err := checkImageRows(samples, pyramidSide*pyramidSide); err != nil {
		return nil, err
	}
	images := samples.Pick(sliceutil.SampleIndices(samples.Rows, codebookImages))
	descriptors, err := p.sampleDescriptors(ctx, images)
	if err != nil {
		return nil, err
	}
	axes := computeHalfWhitening(descriptors)
	reduced := matrix.New(descriptors.Rows, codewordDims)
	kernel.MulT(reduced, descriptors, axes)
	d, err := learners.Online{Atoms: codewordCount, Sparsity: codeSparsity, Iterations: 2, Seed: p.seed}.Learn(ctx, reduced, nil)
	if err != nil {
		return nil, err
	}
	c, err := newCodebook(p, axes, d.Atoms, make([]float32, p.dims-1))
	if err != nil {
		return nil, err
	}
	pooled := matrix.New(images.Rows, len(c.mean))
	if err := c.project(ctx, pooled, images); err != nil {
		return nil, err
	}
	for i := range pooled.Rows {
		// The extra count keeps a single image from being its own mean.
		kernel.Axpy(1/float32(pooled.Rows+1), pooled.Row(i), c.mean)
	}
	return c, nil
}

// sampleDescriptors draws equally many descriptors from each image at each scale.
func (p pyramid) sampleDescriptors(ctx context.Context, images matrix.Matrix) (matrix.Matrix, error) {
	countPerScale := min(codebookDescriptors/(images.Rows*len(p.grids)), 1000)
	sampled := matrix.New(images.Rows*len(p.grids)*countPerScale, descriptorSize)
	return sampled, parallel.For(ctx, images.Rows, func(_, i int) error {
		w, random := descriptorWorkspaces.Get().(*descriptorWorkspace), rand.New(rand.NewPCG(p.seed, uint64(i)))
		defer descriptorWorkspaces.Put(w)
		w.computeGradients(images.Row(i))
		for scale, grid := range p.grids {
			all := w.computeDescriptors(grid)
			for k := range countPerScale {
				copy(sampled.Row((i*len(p.grids)+scale)*countPerScale+k), all.Row(random.IntN(all.Rows)))
			}
		}
		return nil
	})
}

// computeHalfWhitening returns the descriptors' leading axes, each divided by the fourth
// root of its energy. Full whitening would raise noise as much as shape.
func computeHalfWhitening(descriptors matrix.Matrix) matrix.Matrix {
	moments := matrix.New(descriptorSize, descriptorSize)
	kernel.TMul(moments, descriptors, descriptors)
	energies, axes := linalg.Eigen(moments)
	for j, energy := range energies[:codewordDims] {
		fraction := max(energy/max(energies[0], 1), 1e-4)
		kernel.Scale(float32(math.Pow(float64(fraction), -0.25)), axes.Row(j))
	}
	return axes.RowRange(0, codewordDims)
}

func (p pyramid) Load(data []byte) (Transform, error) {
	r := binenc.NewReader(data)
	axes, atoms, mean := r.Matrix(), r.Matrix(), r.Floats()
	r.Require(axes.Rows == codewordDims && axes.Cols == descriptorSize && atoms.Rows == codewordCount && atoms.Cols == codewordDims && len(mean) == p.dims-1)
	if err := r.Close(); err != nil {
		return nil, err
	}
	return newCodebook(p, axes, atoms, mean)
}
