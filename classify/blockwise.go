package classify

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// blockwise gives each block of a probe its own noise scale, with a Jeffreys prior.
// Integrating the scales out scores a class by minus the mean log of its blocks'
// residuals. An occluded block, which no class explains, therefore adds nothing.
type blockwise struct {
	group   features.Group
	blocks  []blockStatistics
	typical classProfile // of the classes that the statistics were fitted on
	classes []blockwiseClass

	loadMatcher func() *deformableMatcher
}

// blockStatistics is what all classes share in one block.
type blockStatistics struct {
	weight   float32
	mean     []float32
	whitener matrix.Matrix

	whitening *kernel.Linear // subtracts mean and applies whitener
}

// blockwiseClass is a class's record: its score scale, its threshold scale and its quantised filters.
type blockwiseClass []byte

const classHeaderSize = 8 // bytes

func (c blockwiseClass) getScoreScale() float32 {
	return math.Float32frombits(binary.LittleEndian.Uint32(c))
}

func (c blockwiseClass) getFilters() []byte { return c[classHeaderSize:] }

func (b *blockwise) getThresholdScale(class int) float32 {
	return math.Float32frombits(binary.LittleEndian.Uint32(b.classes[class][4:]))
}

func (b *blockwise) sliceBlock(m matrix.Matrix, block int) matrix.Matrix {
	return m.ColRange(block*b.group.BlockDims, (block+1)*b.group.BlockDims)
}

// BatchSize is the number of probes that share each pass over a blockwise group's whiteners
// and filters, which are larger than a core's cache.
const BatchSize = 24

func (b *blockwise) ScoreClasses(ctx context.Context, dst matrix.Matrix, probes []matrix.Matrix, classes []int) error {
	batchCount := (len(probes) + BatchSize - 1) / BatchSize
	return parallel.For(ctx, batchCount, func(_, i int) error {
		start, end := i*len(probes)/batchCount, (i+1)*len(probes)/batchCount
		batch := b.whitenProbes(probes[start:end]...)
		defer batch.release()
		batch.scoreClasses(dst.RowRange(start, end), classes)
		return nil
	})
}

func (b *blockwise) whitenShiftedViews(views matrix.Matrix) *whitenedProbes {
	return b.whitenProbes(views)
}

func (b *blockwise) explain(_ context.Context, views matrix.Matrix, class int) (Evidence, error) {
	probe, w := b.whitenProbes(views), new(fitWorkspace)
	defer probe.release()
	probe.fitClass(w, class)
	score := probe.computeScore(w, 0, class)
	e := Evidence{Score: score, Fit: w.best}
	for i, block := range b.blocks {
		e.Fit[i] /= block.weight
	}
	upperQuartile := slices.Sorted(slices.Values(e.Fit))[3*len(e.Fit)/4]
	for _, fit := range e.Fit {
		e.Occluded = append(e.Occluded, fit < upperQuartile/3)
	}
	return e, nil
}

func (b *blockwise) getAtoms(class int) matrix.Matrix {
	atoms := kernel.DequantizeAtoms(b.classes[class].getFilters(), len(b.blocks), b.group.BlockDims)
	for i := range b.blocks {
		kernel.NormalizeRows(b.sliceBlock(atoms, i))
	}
	return atoms
}

func (b *blockwise) marshalShared() []byte {
	w := make(binenc.Writer, 0, 8+4*len(b.blocks)*(b.group.BlockDims+2)*(b.group.BlockDims+2))
	w.Float(b.typical.dof)
	w.Float(b.typical.distanceRatio)
	for _, block := range b.blocks {
		w.Float(block.weight)
		w.Floats(block.mean)
		w.Matrix(block.whitener)
	}
	return w
}

func unmarshalBlockwise(group features.Group, shared []byte) (*blockwise, error) {
	r, dims := binenc.NewReader(shared), group.BlockDims
	b := &blockwise{group: group, typical: classProfile{r.Float(), r.Float()}}
	for range group.BlockCount {
		block := blockStatistics{weight: r.Float(), mean: r.Floats(), whitener: r.Matrix()}
		r.Require(block.weight > 0 && len(block.mean) == dims && block.whitener.Rows == dims && block.whitener.Cols == dims)
		b.blocks = append(b.blocks, block)
	}
	return b, r.Close()
}

func loadBlockwise(group features.Group, _ Settings, shared []byte, classRecords [][]byte) (Scorer, error) {
	b, err := unmarshalBlockwise(group, shared)
	if err != nil {
		return nil, err
	}
	for i := range b.blocks {
		block := &b.blocks[i]
		biases := matrix.New(1, group.BlockDims)
		kernel.Gemm(false, false, -1, matrix.From(1, group.BlockDims, block.mean), block.whitener, 0, biases)
		block.whitening = kernel.NewLinear(block.whitener.T(), biases.Data, kernel.NoActivation)
		block.whitener = matrix.Matrix{}
	}
	for _, record := range classRecords {
		if len(record) <= classHeaderSize || (len(record)-classHeaderSize)%kernel.AtomSize(group.BlockCount, group.BlockDims) != 0 {
			return nil, binenc.ErrCorrupt
		}
		b.classes = append(b.classes, record)
	}
	b.loadMatcher = sync.OnceValue(func() *deformableMatcher { return newDeformableMatcher(group) })
	return b, nil
}
