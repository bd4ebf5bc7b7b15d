package features

import (
	"context"
	"image"
	"math/rand/v2"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// blockCells is the number of cells along each side of a block.
const blockCells = 3

// patchConfig holds the descriptor's parameters for one type of subject.
type patchConfig struct {
	blockRows, blockCols   int
	fineSigma, coarseSigma float64 // of the band-pass filter, in pixels; coarseSigma 0 keeps shading
	contrastEpsilon        float32 // added to the local mean gradient magnitude before dividing by it
	gradientThreshold      float32 // magnitudes below it are noise, which a flat block would amplify
	shiftPenalty           float64 // rate of the Gaussian prior on a shift in deformable matching
	usesColor              bool
}

// getBlockPosition returns the column and row of a block.
func (c patchConfig) getBlockPosition(block int) image.Point {
	return image.Pt(block%c.blockCols, block/c.blockCols)
}

var (
	// A face's shading and colour depend on the illumination, so both are discarded.
	faceConfig = patchConfig{blockRows: 9, blockCols: 7, fineSigma: 0.8, coarseSigma: 1.6, contrastEpsilon: 0.001, gradientThreshold: roundingError, shiftPenalty: 0.007}
	// An object's shading and colour identify it, and its background is often flat except for sensor noise.
	objectConfig = patchConfig{blockRows: 4, blockCols: 4, fineSigma: 0.35, contrastEpsilon: 0.01, gradientThreshold: 0.004, shiftPenalty: 0.035, usesColor: true}
)

// patches is a block-diagonal random projection of orientation histograms, so
// that an occluder affects only the blocks that it covers.
type patches struct {
	*histograms
	group                                   Group
	projections                             []*kernel.Linear // of each block; nil if a block keeps all its dimensions
	sampleLattice, nearLattice, wideLattice func() *lattice
}

func buildPatches(o Options) (Set, error) {
	set := Set{[]Extractor{newPatches(o)}, facePatchCalibration}
	if o.Objects {
		set.Calibration = objectPatchCalibration
	}
	return set, nil
}

func newPatches(o Options) *patches {
	config := faceConfig
	if o.Objects {
		config = objectConfig
	}
	p := &patches{histograms: newHistograms(config)}
	p.group = Group{
		Name: Patches, Version: formatVersion(o), Weight: 1, Kind: Blockwise,
		BlockCount: config.blockRows * config.blockCols, BlockDims: o.Dims,
		Shifts:    Shifts{Near: computeShiftPriors(shifts[:nearShiftCount], 0.3), Wide: computeShiftPriors(shifts, config.shiftPenalty)},
		LoadPrior: sync.OnceValue(p.loadPrior),
	}
	height, width := 1/float64(config.blockRows), 1/float64(config.blockCols)
	for block := range p.group.BlockCount {
		position := config.getBlockPosition(block)
		x, y := float64(position.X), float64(position.Y)
		p.group.Regions = append(p.group.Regions, Region{x * width, y * height, (x + 1) * width, (y + 1) * height})
	}
	// A square projection would be a rotation, which changes no distance within a block.
	if o.Dims < p.getHistogramDims() {
		basis, source := newDCTBasis(p.getHistogramDims()), rand.NewPCG(o.Seed, 0)
		for range p.group.BlockCount {
			projection := newRandomProjection(basis, o.Dims, source)
			p.projections = append(p.projections, kernel.NewLinear(projection.T(), make([]float32, o.Dims), kernel.NoActivation))
		}
	}
	newLazyLattice := func(shiftCount int) func() *lattice {
		return sync.OnceValue(func() *lattice { return newLattice(p.histograms, shiftCount) })
	}
	p.sampleLattice, p.nearLattice, p.wideLattice = newLazyLattice(1), newLazyLattice(nearShiftCount), newLazyLattice(len(shifts))
	return p
}

func (p *patches) Group() Group { return p.group }

func (p *patches) Extract(ctx context.Context, dst matrix.Matrix, crops []Crop) error {
	return extractEach(ctx, dst, crops, func(views matrix.Matrix, crop Crop) {
		p.extractShifts(views.RowRange(0, min(views.Rows, len(shifts))), crop.Subject(), false)
		if views.Rows > len(shifts) {
			p.extractShifts(views.RowRange(len(shifts), views.Rows), crop.Subject(), true)
		}
		for block, region := range p.group.Regions {
			if region.Overlaps(crop.Occluded) {
				p.sliceBlock(views, block).Clear()
			}
		}
	})
}

func (p *patches) sliceBlock(views matrix.Matrix, block int) matrix.Matrix {
	return views.ColRange(block*p.group.BlockDims, (block+1)*p.group.BlockDims)
}

// extractShifts sets row i of dst to the view of img, or of its mirror image, at shifts[i].
func (p *patches) extractShifts(dst matrix.Matrix, img image.Image, mirror bool) {
	w := p.workspaces.Get().(*histogramWorkspace)
	defer p.workspaces.Put(w)
	p.computeVotes(w, img, mirror)
	points := p.selectLattice(dst.Rows)
	points.poolVotes(w)
	if p.projections == nil {
		points.gatherViews(dst, w.grid)
		return
	}
	dims := p.getHistogramDims()
	w.blocks.Resize(dst.Rows, p.group.BlockCount*dims)
	points.gatherViews(w.blocks, w.grid)
	for block, projection := range p.projections {
		projection.Map(p.sliceBlock(dst, block), w.blocks.ColRange(block*dims, (block+1)*dims))
	}
}

// selectLattice returns the smallest lattice that covers the first shiftCount shifts.
func (p *patches) selectLattice(shiftCount int) *lattice {
	switch {
	case shiftCount == 1:
		return p.sampleLattice()
	case shiftCount <= nearShiftCount:
		return p.nearLattice()
	}
	return p.wideLattice()
}
