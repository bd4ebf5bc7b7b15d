package tokenmatch

import (
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// matchedExemplarCount is the number of a class's exemplars that are matched, nearest first.
	matchedExemplarCount = 10
	// mutualityScale is the cosine by which a rival token must be nearer to a probe's token
	// to divide a pair's weight by e.
	mutualityScale = 0.06
	// A probe's cell is occluded if its best cosine, over the inliers' mean cosine, is below
	// occludedRatio, and visible if it is above visibleRatio.
	occludedRatio, visibleRatio = 0.45, 0.7
)

// Probe is a view, and the workspace for matching it. It is not safe for concurrent use.
type Probe struct {
	View
	packedTokens *kernel.Packed
	foreground   []float32
	cosines      matrix.Matrix // a row for each token of an exemplar, a column for each cell
}

// NewProbe prepares a view for matching.
func NewProbe(v View) *Probe {
	return &Probe{v, kernel.Pack(v.Tokens, true), v.estimateForeground(), matrix.New(exemplarSize, CellCount)}
}

// pair is a token of an exemplar, and the probe's token that is nearest to it.
type pair struct {
	index, probeCell int        // in the exemplar, and in the probe's grid
	source, target   complex128 // their positions; see locateCell
	cosine           float64
	mutuality        float64 // 1 if they are mutual nearest neighbours, and otherwise less
	consistency      float64 // with the affine map, from 0 to 1

	mappedCell int     // the probe's cell that the affine map predicts, or -1 outside the grid
	visibility float64 // 0 if that cell shows nothing like the exemplar, up to 1
}

func (p pair) getInlierWeight() float64 { return p.mutuality * p.consistency }

// Match is the comparison of a probe with one exemplar.
type Match struct {
	Measures Measures
	pairs    []pair
}

// MatchNearest matches the exemplars whose class tokens are nearest to the probe's.
func (p *Probe) MatchNearest(exemplars []Exemplar) []Match {
	cosines := sliceutil.Map(exemplars, func(e Exemplar) float32 { return kernel.Dot(e.classToken, p.ClassToken) })
	return sliceutil.Map(sliceutil.SelectTop(cosines, matchedExemplarCount), func(i int) Match { return p.matchExemplar(exemplars[i]) })
}

func (p *Probe) matchExemplar(e Exemplar) Match {
	pairs, cellCosines := p.findPairs(e)
	mapPosition := fitRobustAffine(pairs)
	inlierCosine := computeMean(pairs, pair.getInlierWeight, func(p pair) float64 { return p.cosine })
	for i := range pairs {
		cell, isInside := findCell(mapPosition(pairs[i].source))
		if isInside {
			ratio := float64(cellCosines[cell]) / (inlierCosine + 1e-6)
			pairs[i].mappedCell, pairs[i].visibility = cell, min(max((ratio-occludedRatio)/(visibleRatio-occludedRatio), 0), 1)
		}
	}
	return Match{p.measurePairs(e, pairs), pairs}
}

// findPairs returns a pair for each token of e, and each cell's highest cosine with any of them.
func (p *Probe) findPairs(e Exemplar) (pairs []pair, cellCosines []float32) {
	p.packedTokens.Mul(p.cosines, dequantizeRows(e.tokens, TokenDims))
	kernel.MaxScaled(p.cosines.Data, make([]float32, len(p.cosines.Data)), 0) // clamps at 0
	cellCosines = slices.Clone(p.cosines.Row(0))
	for i := range e.cells {
		kernel.MaxScaled(cellCosines, p.cosines.Row(i), 1)
	}
	pairs = make([]pair, len(e.cells))
	for i, cell := range e.cells {
		nearest := kernel.ArgMaxAbs(p.cosines.Row(i))
		cosine := float64(p.cosines.At(i, nearest))
		pairs[i] = pair{
			index: i, probeCell: nearest, source: locateCell(int(cell)), target: locateCell(nearest), mappedCell: -1,
			cosine: cosine, mutuality: math.Exp((cosine - float64(cellCosines[nearest])) / mutualityScale), consistency: 1,
		}
	}
	return pairs, cellCosines
}

// ExplainCells returns, for each of the probe's cells, how well it matches the exemplar, from
// 0 to 1, and whether part of the exemplar should be there and is not.
func (m Match) ExplainCells() (fit []float32, occluded []bool) {
	fit, occluded = make([]float32, CellCount), make([]bool, CellCount)
	for _, p := range m.pairs {
		fit[p.probeCell] = max(fit[p.probeCell], float32(p.getInlierWeight()*p.cosine))
		if p.mappedCell >= 0 && p.visibility < 0.5 {
			occluded[p.mappedCell] = true
		}
	}
	return fit, occluded
}

// computeMean returns the weighted mean of a value over pairs, or 0 if they have no weight.
func computeMean(pairs []pair, getWeight, getValue func(pair) float64) float64 {
	sum, weightSum := 0.0, 1e-6
	for _, p := range pairs {
		weight := getWeight(p)
		sum, weightSum = sum+weight*getValue(p), weightSum+weight
	}
	return sum / weightSum
}
