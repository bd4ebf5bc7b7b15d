package classify

import (
	"math"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// maxExplainedFraction keeps one perfectly explained block from outweighing all others.
const maxExplainedFraction = 0.95

// whitenedProbes holds the views of some probes, prepared for comparison with any class.
type whitenedProbes struct {
	scorer    *blockwise
	offsets   []int     // of each probe's first view, and then the number of views
	scales    []float32 // of each probe's scores
	quantized kernel.Views
	// outlierScales divides the fit of each block (column) in each view (row). It is 1 over
	// the block's weight, and higher for a block that is further from the mean than training
	// blocks are: that is probably an occluder, which says nothing of the class.
	outlierScales matrix.Matrix

	stacked, whitened matrix.Matrix // workspaces
}

var whitenedProbesPool = sync.Pool{New: func() any { return new(whitenedProbes) }}

// whitenProbes returns a pooled value, which the caller must release. A probe's scores do not depend on the other probes.
func (b *blockwise) whitenProbes(probes ...matrix.Matrix) *whitenedProbes {
	p := whitenedProbesPool.Get().(*whitenedProbes)
	p.scorer = b
	views := p.stackViews(probes)
	p.whitened.Resize(views.Rows, views.Cols)
	for i, block := range b.blocks {
		block.whitening.Map(b.sliceBlock(p.whitened, i), b.sliceBlock(views, i))
	}
	p.quantized.Set(p.whitened, len(b.blocks))
	p.outlierScales.Resize(views.Rows, len(b.blocks))
	for view := range views.Rows {
		scales := p.outlierScales.Row(view)
		for i, squaredNorm := range p.quantized.SquaredNorms().Row(view) {
			scales[i] = max(1, 2*squaredNorm-1) / b.blocks[i].weight
		}
	}
	p.scales = p.scales[:0]
	for _, view := range p.offsets[:len(probes)] {
		p.scales = append(p.scales, computeProbeScale(p.outlierScales.Row(view)))
	}
	return p
}

// stackViews sets p.offsets, and returns the views of all probes as one matrix.
func (p *whitenedProbes) stackViews(probes []matrix.Matrix) matrix.Matrix {
	p.offsets = append(p.offsets[:0], 0)
	for i, views := range probes {
		p.offsets = append(p.offsets, p.offsets[i]+views.Rows)
	}
	if len(probes) == 1 {
		return probes[0]
	}
	p.stacked.Resize(p.offsets[len(probes)], probes[0].Cols)
	for i, views := range probes {
		p.stacked.RowRange(p.offsets[i], p.offsets[i+1]).Copy(views)
	}
	return p.stacked
}

func (p *whitenedProbes) release() {
	p.scorer = nil
	whitenedProbesPool.Put(p)
}

// findCentredView returns the unmirrored view of the only probe that is nearest to the mean.
func (p *whitenedProbes) findCentredView() (best int) {
	squaredNorms, minEnergy := p.quantized.SquaredNorms(), float32(math.Inf(1))
	for view := range min(squaredNorms.Rows, len(p.scorer.group.Shifts.Wide)) {
		if energy := sumValues(squaredNorms.Row(view)); energy < minEnergy {
			best, minEnergy = view, energy
		}
	}
	return best
}

// computeProbeScale compensates for the discounted blocks, so that impostors score alike
// whether or not they are occluded. The cap is for images in which every block is an outlier.
func computeProbeScale(outlierScales []float32) float32 {
	var sum float32
	for _, scale := range outlierScales {
		sum += 1 / (scale * scale)
	}
	return min(float32(math.Sqrt(float64(float32(len(outlierScales))/sum))), 2.5)
}

// fitWorkspace holds the fractions of a probe's blocks that one class explains.
type fitWorkspace struct {
	fits           matrix.Matrix // a row for each view
	best, deformed []float32     // of each block, in the best alignment and in the one being tried
	weights        matrix.Matrix // for deformable matching
}

var fitWorkspacePool = sync.Pool{New: func() any { return new(fitWorkspace) }}

// scoreClasses sets dst as [Scorer.ScoreClasses] does.
func (p *whitenedProbes) scoreClasses(dst matrix.Matrix, classes []int) {
	// A large gallery's scan is bound by memory latency, so the cores share it.
	const chunkSize = 256
	parallel.Each((dst.Cols+chunkSize-1)/chunkSize, func(_, chunk int) {
		w := fitWorkspacePool.Get().(*fitWorkspace)
		defer fitWorkspacePool.Put(w)
		for j := chunk * chunkSize; j < min((chunk+1)*chunkSize, dst.Cols); j++ {
			class := getClassIndex(classes, j)
			p.fitClass(w, class)
			for probe := range dst.Rows {
				dst.Set(probe, j, p.computeScore(w, probe, class))
			}
		}
	})
}

// fitClass sets w.fits for the views of all probes.
func (p *whitenedProbes) fitClass(w *fitWorkspace, class int) {
	w.fits.Resize(p.outlierScales.Rows, p.outlierScales.Cols)
	p.quantized.Energy(w.fits, p.scorer.classes[class].getFilters())
	kernel.Div(w.fits.Data, p.outlierScales.Data, 0)
}

// computeScore returns a probe's score for the class of w.fits, in the best alignment that
// its views allow, and leaves that alignment's fits in w.best.
func (p *whitenedProbes) computeScore(w *fitWorkspace, probe, class int) float32 {
	b, fits := p.scorer, w.fits.RowRange(p.offsets[probe], p.offsets[probe+1])
	shifts := &b.group.Shifts
	w.best = append(w.best[:0], fits.Row(0)...)
	for view := 1; view < min(fits.Rows, len(shifts.Near)); view++ {
		kernel.MaxScaled(w.best, fits.Row(view), shifts.Near[view])
	}
	score := computeMeanLogScore(w.best)
	if shiftCount := len(shifts.Wide); shiftCount > 0 && fits.Rows == 2*shiftCount {
		for side, weight := range [...]float32{deformedWeight, deformedWeight * mirrorWeight} {
			b.loadMatcher().matchDeformable(w, fits.RowRange(side*shiftCount, (side+1)*shiftCount))
			if deformed := weight * computeMeanLogScore(w.deformed); deformed > score {
				score, w.best, w.deformed = deformed, w.deformed, w.best
			}
		}
	}
	return p.scales[probe] * b.classes[class].getScoreScale() * score
}

// computeMeanLogScore returns minus the mean log of the blocks' residuals.
func computeMeanLogScore(fits []float32) float32 {
	return -kernel.SumLog(fits, 1, -maxExplainedFraction) / float32(len(fits))
}
