package features

import (
	"context"
	"math/rand/v2"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

const (
	finestSide  = 4          // regions along a side of the pyramid's lowest level
	regionCount = 16 + 4 + 1 // of all its levels
)

// constantFeature is a last feature that is the same in every vector, beside others of
// unit length. To match it a code must sum to one, so that the class with the
// least residual is the one with most of the code. Pyramids of one category are
// too unlike for the plain residual to say much.
const constantFeature = 2

// codebook is the transform that [pyramid] learns.
type codebook struct {
	pyramid
	axes, atoms matrix.Matrix
	mean        []float32

	reduce  *kernel.Packed
	encoder sparse.CompactEncoder
	// The projection adds each pooled value to one feature, with a random sign.
	// That keeps inner products as well as a dense one does.
	targets []int
	signs   []float32
}

func newCodebook(p pyramid, axes, atoms matrix.Matrix, mean []float32) (*codebook, error) {
	encoder, err := sparse.OMP{Sparsity: codeSparsity}.Over(atoms)
	if err != nil {
		return nil, err
	}
	c := &codebook{pyramid: p, axes: axes, atoms: atoms, mean: mean, reduce: kernel.Pack(axes, true), encoder: encoder.(sparse.CompactEncoder)}
	source := rand.NewPCG(p.seed, 0)
	c.targets = newPermutation(regionCount*2*codewordCount, source)
	for i := range c.targets {
		c.targets[i] %= len(mean)
		c.signs = append(c.signs, float32(source.Uint64()>>63)*2-1)
	}
	return c, nil
}

func (c *codebook) MarshalBinary() ([]byte, error) {
	var w binenc.Writer
	w.Matrix(c.axes)
	w.Matrix(c.atoms)
	w.Floats(c.mean)
	return w, nil
}

func (c *codebook) Apply(ctx context.Context, samples matrix.Matrix) (matrix.Matrix, error) {
	if err := checkImageRows(samples, pyramidSide*pyramidSide); err != nil {
		return matrix.Matrix{}, err
	}
	features := matrix.New(samples.Rows, c.dims)
	projected := features.ColRange(0, len(c.mean))
	if err := c.project(ctx, projected, samples); err != nil {
		return matrix.Matrix{}, err
	}
	for i := range features.Rows {
		kernel.Axpy(-1, c.mean, projected.Row(i))
		kernel.Normalize(projected.Row(i))
		features.Set(i, len(c.mean), constantFeature)
	}
	kernel.NormalizeRows(features)
	return features, nil
}

// project adds each image's pyramid, at unit length, to a row of dst.
func (c *codebook) project(ctx context.Context, dst, images matrix.Matrix) error {
	return parallel.For(ctx, images.Rows, func(_, i int) error {
		w := descriptorWorkspaces.Get().(*descriptorWorkspace)
		defer descriptorWorkspaces.Put(w)
		if err := c.poolCodes(ctx, w, images.Row(i)); err != nil {
			return err
		}
		kernel.Normalize(w.pooled.Data)
		row := dst.Row(i)
		for j, v := range w.pooled.Data {
			row[c.targets[j]] += c.signs[j] * v
		}
		return nil
	})
}

// poolCodes fills w.pooled with a row for each region: the largest weight there of
// each atom, and then of its negative.
func (c *codebook) poolCodes(ctx context.Context, w *descriptorWorkspace, pixels []float32) error {
	w.pooled.Resize(regionCount, 2*codewordCount)
	w.pooled.Clear()
	w.computeGradients(pixels)
	for _, grid := range c.grids {
		descriptors := w.computeDescriptors(grid)
		w.reduced.Resize(descriptors.Rows, codewordDims)
		c.reduce.Mul(w.reduced, descriptors)
		codes, err := c.encoder.EncodeCompact(ctx, w.reduced)
		if err != nil {
			return err
		}
		for site, code := range codes {
			maxima := w.pooled.Row(grid.getRegionIndex(site/grid.sites, finestSide)*finestSide + grid.getRegionIndex(site%grid.sites, finestSide))
			for k, atom := range code.Atoms {
				weight := code.Weights[k]
				maxima[atom], maxima[codewordCount+int(atom)] = max(maxima[atom], weight), max(maxima[codewordCount+int(atom)], -weight)
			}
		}
	}
	for region := range finestSide * finestSide {
		quarter := w.pooled.Row(finestSide*finestSide + region/finestSide/2*2 + region%finestSide/2)
		kernel.MaxScaled(quarter, w.pooled.Row(region), 1)
		kernel.MaxScaled(w.pooled.Row(regionCount-1), w.pooled.Row(region), 1)
	}
	return nil
}
