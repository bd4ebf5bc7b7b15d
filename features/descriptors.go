package features

import (
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/matrix"
)

// The geometry of the pyramid's descriptors.
const (
	pyramidSide    = 112 // pixels
	siteCells      = 4   // cells along a descriptor's side
	descriptorSize = siteCells * siteCells * orientationCount
)

// cellCounts holds, for each scale, the number of cells along the image's side.
var cellCounts = []int{26, 16}

// denseGrid computes descriptors at one scale. It pools a histogram of gradient
// orientation every half cell, and joins 4 by 4 cells into a descriptor at every
// site where they fit, much as dense SIFT does.
type denseGrid struct {
	points int // histograms along a side
	sites  int // descriptors along a side
	pool   *raster.Filter
}

func newDenseGrid(cells int) denseGrid {
	cellSize, centres := float64(pyramidSide)/float64(cells), make([]float64, 2*cells-1)
	for i := range centres {
		centres[i] = float64(i+1) * cellSize / 2
	}
	return denseGrid{len(centres), len(centres) - 2*(siteCells-1), raster.NewFilter(raster.Tents(pyramidSide, centres, cellSize))}
}

// getRegionIndex returns which of n equal parts of the image's side holds the centre of
// the site in a given row or column.
func (g denseGrid) getRegionIndex(site, n int) int { return (site + siteCells) * n / (g.points + 1) }

// descriptorWorkspace holds the intermediate results for one image.
type descriptorWorkspace struct {
	gradient                           *raster.Filter
	grey, dx, dy, magnitude, direction matrix.Matrix
	votes                              matrix.Matrix // each row of pixels, bin by bin
	strips, transposed, grid           matrix.Matrix
	descriptors                        matrix.Matrix
	lengths                            matrix.Matrix // one row
	reduced, pooled                    matrix.Matrix // for the codebook
}

var descriptorWorkspaces = sync.Pool{New: func() any { return newDescriptorWorkspace() }}

func newDescriptorWorkspace() *descriptorWorkspace {
	plane := func() matrix.Matrix { return matrix.New(pyramidSide, pyramidSide) }
	return &descriptorWorkspace{
		gradient: newDerivativeFilter(pyramidSide), grey: plane(), dx: plane(), dy: plane(), magnitude: plane(), direction: plane(),
		votes: matrix.New(pyramidSide, pyramidSide*orientationCount), transposed: matrix.New(pyramidSide, orientationCount),
	}
}

// computeGradients fills w.votes from an image's grey levels.
func (w *descriptorWorkspace) computeGradients(pixels []float32) {
	copy(w.grey.Data, pixels)
	normalizeExposure(w.grey.Data)
	w.gradient.Across(w.dx, w.grey)
	w.gradient.Down(w.dy, w.grey)
	kernel.Polar(w.magnitude.Data, w.direction.Data, w.dx.Data, w.dy.Data)
	voteOrientations(w.votes, w.magnitude, w.direction)
}

// computeDescriptors returns the descriptors of w.votes in row-major order. They are
// valid until the next call.
func (w *descriptorWorkspace) computeDescriptors(g denseGrid) matrix.Matrix {
	w.strips.Resize(g.points, pyramidSide*orientationCount)
	w.grid.Resize(g.points, g.points*orientationCount)
	g.pool.Down(w.strips, w.votes)
	for y := range g.points {
		kernel.Transpose(w.transposed, matrix.From(orientationCount, pyramidSide, w.strips.Row(y)))
		g.pool.Down(matrix.From(g.points, orientationCount, w.grid.Row(y)), w.transposed)
	}
	kernel.Sqrt(w.grid.Data)

	w.descriptors.Resize(g.sites*g.sites, descriptorSize)
	for site := range w.descriptors.Rows {
		dst := (*[descriptorSize]float32)(w.descriptors.Row(site))
		for y := range siteCells {
			src := w.grid.Row(site/g.sites + 2*y)[site%g.sites*orientationCount:]
			for x := range siteCells { // arrays are copied without a call
				*(*[orientationCount]float32)(dst[(y*siteCells+x)*orientationCount:]) = [orientationCount]float32(src[2*x*orientationCount:])
			}
		}
	}
	w.normalizeContrast()
	return w.descriptors
}

// normalizeContrast scales descriptors to unit length, except those shorter than
// the image's mean, so that the noise of a flat region is not amplified.
func (w *descriptorWorkspace) normalizeContrast() {
	const minLength = 0.02 // above the rounding error of a uniform image
	w.lengths.Resize(1, w.descriptors.Rows)
	var mean float32
	for site := range w.descriptors.Rows {
		w.lengths.Data[site] = kernel.Norm(w.descriptors.Row(site))
		mean += w.lengths.Data[site] / float32(w.descriptors.Rows)
	}
	for site, length := range w.lengths.Data {
		kernel.Scale(1/max(length, mean, minLength), w.descriptors.Row(site))
	}
}
