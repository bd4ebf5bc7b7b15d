package features

import (
	_ "embed" // for faceStatistics
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// faceStatistics holds, for each block before its projection, the mean and a square
// root of the covariance. They are aggregates of the ORL faces (Olivetti Research
// Laboratory, later AT&T Laboratories Cambridge; Samaria and Harter 1994), made by:
//
//	SPARSIGHT_DATA=directory-that-holds-orl go test ./features -run Prior -update
//
//go:embed prior.bin
var faceStatistics []byte

// The priors are at the high end of the impostor scores on the development halves of
// AR and Yale B, and of COIL-20.
var (
	facePatchCalibration   = Calibration{Impostors: NewGumbel(0.0456, 0.0058), ImpostorPriorWeight: 3}
	objectPatchCalibration = Calibration{Impostors: NewGumbel(0.179, 0.061), ImpostorPriorWeight: 3}
)

func (p *patches) loadPrior() *BlockPrior {
	prior, readBlock := &BlockPrior{NoiseVariance: 1.5, DOFExponent: 0.6, SizePenalty: 0.15, OutlierLimit: 2.5, CameraSensitivity: 10, Weights: p.computeFaceWeights()}, newFaceStatisticsReader()
	if p.usesColor {
		// The variation among an object's views recurs in probes, unlike a face's illumination.
		prior = &BlockPrior{NoiseVariance: 0.1, DOFExponent: 0.4, Weights: slices.Repeat([]float32{1}, p.group.BlockCount)}
		readBlock = p.computeObjectStatistics
	}
	means := matrix.New(p.group.BlockCount, p.group.BlockDims)
	for i := range p.group.BlockCount {
		mean, root := readBlock()
		p.projectBlock(means.RowRange(i, i+1), matrix.From(1, len(mean), mean), i)
		projected, covariance := matrix.New(root.Rows, means.Cols), matrix.New(means.Cols, means.Cols)
		p.projectBlock(projected, root, i)
		kernel.TMul(covariance, projected, projected)
		prior.Covariances = append(prior.Covariances, covariance)
	}
	prior.Mean = means.Data
	if !p.usesColor {
		prior.Featureless = p.projectIsotropic()
	}
	return prior
}

// projectBlock sets each row of dst to the features of that row of histograms, which are one block's.
func (p *patches) projectBlock(dst, histograms matrix.Matrix, block int) {
	if p.projections == nil {
		dst.Copy(histograms)
	} else {
		p.projections[block].Map(dst, histograms)
	}
}

// projectIsotropic returns the features of an image with equal gradients in every direction.
func (p *patches) projectIsotropic() []float32 {
	isotropic := slices.Repeat([]float32{1}, blockCells*blockCells*orientationCount)
	kernel.Normalize(isotropic)
	projected := matrix.New(1, p.group.Width())
	for block := range p.group.BlockCount {
		p.projectBlock(p.sliceBlock(projected, block), matrix.From(1, len(isotropic), isotropic), block)
	}
	return projected.Data
}

// computeFaceWeights favours the central columns of blocks. The outer ones show hair
// and background, and change most when the head turns.
func (p *patches) computeFaceWeights() (weights []float32) {
	for _, region := range p.group.Regions {
		offset := region.Left + region.Right - 1
		weights = append(weights, float32(math.Exp(-0.48*offset*offset)))
	}
	return weights
}

// newFaceStatisticsReader returns a function that reads the statistics of the next block.
func newFaceStatisticsReader() func() (mean []float32, root matrix.Matrix) {
	r := binenc.NewReader(faceStatistics)
	return func() ([]float32, matrix.Matrix) {
		mean := r.Floats()
		n := len(mean)
		return mean, matrix.From(n, n, kernel.DequantizeAtoms(r.Bytes(), n, n).Data)
	}
}

// computeObjectStatistics returns an uninformative prior: isotropic gradients and no colour.
func (p *patches) computeObjectStatistics() (mean []float32, root matrix.Matrix) {
	mean = make([]float32, p.getHistogramDims())
	for i := range mean {
		if i%p.channelCount < orientationCount {
			mean[i] = 1
		}
	}
	kernel.Normalize(mean)
	kernel.Scale(0.8, mean) // of a unit block, which leaves 0.6 for its deviation
	root = matrix.New(len(mean), len(mean))
	root.AddDiagonal(0.6 / float32(math.Sqrt(float64(len(mean)))))
	return mean, root
}
