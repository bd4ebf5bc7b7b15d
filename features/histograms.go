package features

import (
	"image"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/matrix"
)

const (
	orientationCount = kernel.Directions // orientations in a full turn
	hueCount         = 4                 // colour channels: red, green, yellow and blue
	cellSize         = 4                 // pixels along a side

	// roundingError bounds the gradient magnitude that rounding gives a flat image. It
	// differs between kernel levels.
	roundingError = 2e-6
)

// histograms computes a grid of gradient-orientation histograms that is nearly
// invariant to illumination.
type histograms struct {
	patchConfig
	height, width int // pixels
	channelCount  int // orientations, then hues if usesColor

	fineBlur, coarseBlur, contrastBlur, gradient separable
	workspaces                                   sync.Pool
}

// histogramWorkspace holds the intermediate planes of one image.
type histogramWorkspace struct {
	planes                       [3]matrix.Matrix // grey; or red, green and blue
	dx, dy, magnitude, direction matrix.Matrix
	votes                        matrix.Matrix // each row of pixels, channel by channel
	strips, transposed           matrix.Matrix // intermediate results of pooling
	grid, blocks                 matrix.Matrix
}

func newHistograms(config patchConfig) *histograms {
	height, width, channelCount := config.blockRows*blockCells*cellSize, config.blockCols*blockCells*cellSize, orientationCount
	if config.usesColor {
		channelCount += hueCount
	}
	h := &histograms{patchConfig: config, height: height, width: width, channelCount: channelCount}
	gaussian := func(sigma float64) separable {
		return separable{raster.NewFilter(raster.Gaussian(height, sigma)), raster.NewFilter(raster.Gaussian(width, sigma))}
	}
	h.fineBlur, h.contrastBlur = gaussian(config.fineSigma), gaussian(2)
	if config.coarseSigma > 0 {
		h.coarseBlur = gaussian(config.coarseSigma)
	}
	h.gradient = separable{newDerivativeFilter(height), newDerivativeFilter(width)}
	h.workspaces.New = func() any {
		plane := func() matrix.Matrix { return matrix.New(height, width) }
		return &histogramWorkspace{
			planes: [3]matrix.Matrix{plane(), plane(), plane()},
			dx:     plane(), dy: plane(), magnitude: plane(), direction: plane(),
			votes: matrix.New(height, width*channelCount),
		}
	}
	return h
}

// getHistogramDims returns the number of values in a block before any projection.
func (h *histograms) getHistogramDims() int { return blockCells * blockCells * h.channelCount }

// separable is a filter over the whole image.
type separable struct{ down, across *raster.Filter }

func (f separable) apply(dst, src matrix.Matrix) { raster.Apply(dst, src, f.down, f.across) }

// newDerivativeFilter takes central differences, and one-sided ones at the two ends.
func newDerivativeFilter(n int) *raster.Filter {
	weights := matrix.New(n, n)
	for i := range n {
		before, after := max(i-1, 0), min(i+1, n-1)
		weights.Set(i, before, -1/float32(after-before))
		weights.Set(i, after, 1/float32(after-before))
	}
	return raster.NewFilter(weights)
}

// computeVotes fills w.votes from img, or from its mirror image.
func (h *histograms) computeVotes(w *histogramWorkspace, img image.Image, mirror bool) {
	grey := w.planes[0]
	if h.usesColor {
		h.voteColors(w, img, mirror)
	}
	raster.Stretch(grey, img)
	if mirror {
		flipHorizontally(grey)
	}
	normalizeExposure(grey.Data)

	if h.coarseSigma > 0 {
		h.coarseBlur.apply(w.dx, grey)
		h.fineBlur.apply(grey, grey)
		kernel.Axpy(-1, w.dx.Data, grey.Data)
	} else {
		h.fineBlur.apply(grey, grey)
	}

	// Dividing by the local mean magnitude equalises edges in shadow and in light.
	h.gradient.across.Across(w.dx, grey)
	h.gradient.down.Down(w.dy, grey)
	kernel.Polar(w.magnitude.Data, w.direction.Data, w.dx.Data, w.dy.Data)
	kernel.Shrink(w.magnitude.Data, h.gradientThreshold)
	h.contrastBlur.apply(w.dx, w.magnitude)
	kernel.Div(w.magnitude.Data, w.dx.Data, h.contrastEpsilon)

	voteOrientations(w.votes, w.magnitude, w.direction)
}

func flipHorizontally(plane matrix.Matrix) {
	for y := range plane.Rows {
		slices.Reverse(plane.Row(y))
	}
}

var ones = slices.Repeat([]float32{1}, 1024)

// normalizeExposure divides by the mean and applies a gamma of 0.5.
func normalizeExposure(grey []float32) {
	var sum float32
	for part := range slices.Chunk(grey, len(ones)) {
		sum += kernel.Dot(part, ones[:len(part)])
	}
	kernel.Scale(1/max(sum/float32(len(grey)), 1e-6), grey)
	for part := range slices.Chunk(grey, len(ones)) {
		kernel.Axpy(0.01, ones[:len(part)], part)
	}
	kernel.Sqrt(grey)
}

// voteOrientations shares each gradient's magnitude between the two bins nearest to
// its direction.
func voteOrientations(votes, magnitude, direction matrix.Matrix) {
	for y := range magnitude.Rows {
		kernel.Orient(matrix.From(orientationCount, magnitude.Cols, votes.Row(y)), magnitude.Row(y), direction.Row(y))
	}
}

// voteColors writes each pixel's two opponent colours, divided by its brightness, to
// a channel for each sign. Squaring them suppresses a slight colour cast.
func (h *histograms) voteColors(w *histogramWorkspace, img image.Image, mirror bool) {
	const weight = 8 // makes a full colour count about twice as much as an edge
	full := planePool.Get().(*matrix.Matrix)
	defer planePool.Put(full)
	for channel, plane := range w.planes {
		raster.Channel(full, img, channel)
		raster.Resize(plane, *full)
		if mirror {
			flipHorizontally(plane)
		}
	}
	for y := range h.height {
		votes, greens, blues := w.votes.Row(y)[orientationCount*h.width:], w.planes[1].Row(y), w.planes[2].Row(y)
		clear(votes)
		for x, red := range w.planes[0].Row(y) {
			green, blue := greens[x], blues[x]
			scale := 1 / (red + green + blue + 0.5)
			for axis, opponent := range [2]float32{red - green, (red+green)/2 - blue} {
				hue := 2 * axis
				if opponent <= 0 {
					hue++
				}
				votes[hue*h.width+x] = weight * opponent * scale * opponent * scale
			}
		}
	}
}
