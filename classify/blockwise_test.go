package classify

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

func TestOccludedBlocksAreIgnoredAndMarked(t *testing.T) {
	for _, method := range []string{"bayes", "ramc"} {
		m := mustFit(t, newBlockSchema(nil), drawTraining(slices.Repeat([]int{3}, 20)...), Settings{Method: method})
		for class := range 20 {
			probe, label := newProbe(occlude(drawSample(class, unseen), blockCount/2)), fmt.Sprint(class)
			if best := mustRank(t, m, probe, 1)[0]; best.Label != label || best.Score < m.Threshold(DefaultFalseAccept) {
				t.Errorf("%s: half-occluded %d gives %v, with threshold %v", method, class, best, m.Threshold(DefaultFalseAccept))
			}
			if marks := mustExplain(t, m, probe, label)[0].Occluded; slices.Contains(marks[:blockCount/2], false) || slices.Contains(marks[blockCount/2:], true) {
				t.Errorf("%s: half-occluded %d is marked %v", method, class, marks)
			}
		}
	}
}

func TestAnEnrolledOccluderDoesNotAttractOtherClasses(t *testing.T) {
	training := drawTraining(slices.Repeat([]int{3}, 20)...)
	occlude(training.Samples.Row(0), blockCount/3)
	m := mustFit(t, newBlockSchema(nil), training, Settings{})
	for class := 1; class < 20; class++ {
		if best := mustRank(t, m, newProbe(occlude(drawSample(class, unseen), blockCount/3)), 1)[0]; best.Label != fmt.Sprint(class) {
			t.Errorf("%d behind class 0's occluder gives %v", class, best)
		}
	}
}

func TestALargeClassDoesNotAttractSmallOnes(t *testing.T) {
	m := mustFit(t, newBlockSchema(nil), drawTraining(200, 1, 1, 1, 1, 1, 1, 1, 1, 1), Settings{})
	for class := range 10 {
		if best := mustRank(t, m, newProbe(occlude(drawSample(class, unseen), blockCount/3)), 1)[0]; best.Label != fmt.Sprint(class) {
			t.Errorf("%d gives %v", class, best)
		}
	}
}

func TestScoresDependNeitherOnThreadCountNorOnTop(t *testing.T) {
	training, probe := drawTraining(slices.Repeat([]int{3}, 40)...), newProbe(drawSample(7, unseen))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	serial := mustRank(t, mustFit(t, newBlockSchema(nil), training, Settings{}), probe, 3)
	runtime.GOMAXPROCS(4)
	if all := mustRank(t, mustFit(t, newBlockSchema(nil), training, Settings{}), probe, 99); len(all) != 40 || !slices.Equal(all[:3], serial) {
		t.Errorf("got %v and %v", serial, all)
	}
}

func TestABlockOfNoWeightIsNotScoredButIsExplained(t *testing.T) {
	training := drawTraining(4, 4, 4)
	even := mustFit(t, newBlockSchema(nil), training, Settings{})
	uneven := mustFit(t, newBlockSchema(func(p *features.BlockPrior) { p.Weights[0] = 1e-4 }), training, Settings{})
	genuine := drawSample(0, unseen)
	mixed := slices.Concat(drawSample(1, unseen)[:blockDims], genuine[blockDims:])
	explain := func(m *Model, v []float32) Evidence { return mustExplain(t, m, newProbe(v), "0")[0] }
	computeLoss := func(m *Model) float32 { return explain(m, genuine).Score - explain(m, mixed).Score }
	if counted, ignored := computeLoss(even), computeLoss(uneven); max(ignored, -ignored) > counted/20 {
		t.Errorf("a wrong block costs %v at full weight, and %v at none", counted, ignored)
	}
	if expected, got := explain(even, genuine).Fit[0], explain(uneven, genuine).Fit[0]; math.Abs(float64(expected-got)) > 1e-4 {
		t.Errorf("its fit is %v, expected %v", got, expected)
	}
}

func TestSizePenaltyFavoursTheSmallerClasses(t *testing.T) {
	computeRatio := func(sizes ...int) float32 {
		computeScore := func(penalty float32) float32 {
			m := mustFit(t, newBlockSchema(func(p *features.BlockPrior) { p.SizePenalty = penalty }), drawTraining(sizes...), Settings{})
			return mustExplain(t, m, newProbe(drawSample(unseen, 0)), "0")[0].Score
		}
		return computeScore(0.15) / computeScore(0)
	}
	if large, small, even := computeRatio(20, 1, 1, 1), computeRatio(1, 20, 20, 20), computeRatio(20, 20, 20, 20); large > 0.9 || small < 1.1 || max(even, 1/even) > 1.02 {
		t.Errorf("scores change by %v for the one large class, %v for the one small, and %v among equals", large, small, even)
	}
}

func TestOnlyAClassFromAnotherCameraHasAHigherThreshold(t *testing.T) {
	training := drawTraining(slices.Repeat([]int{1, 4, 20}, 4)...)
	for row := range training.Samples.Rows {
		addVectors(training.Samples.Row(row), drawGaussian(7777, min(row, 1), 0.1)) // class 0 has its own camera
	}
	m := mustFit(t, newBlockSchema(func(p *features.BlockPrior) { p.CameraSensitivity = 10 }), training, Settings{})
	for class, stored := range m.Classes() {
		if scale := m.scorers[0].getThresholdScale(class); (scale > 1) != (stored.Label == "0") {
			t.Errorf("class %s has a threshold scale of %v", stored.Label, scale)
		}
	}
}

func TestOutlierBlocksAndTheirNeighboursAreMasked(t *testing.T) {
	schema, training := newBlockSchema(func(p *features.BlockPrior) { p.OutlierLimit = 3 }), drawTraining(2)
	occlude(training.Samples.Row(0), 1)
	clear(training.Samples.Row(1)[5*blockDims:][:blockDims])
	masked := maskBlocks(trainingSet{schema.Groups[0], training.Samples, []int{0, 0}, 1}, schema.Groups[0].LoadPrior())
	for row, expected := range [][]int{{0, 1, 3, 4}, {5}} {
		for block := range blockCount {
			if masked.isVisible(row, block) == slices.Contains(expected, block) {
				t.Errorf("sample %d, block %d: visible is %t", row, block, masked.isVisible(row, block))
			}
		}
	}
}

func TestFiltersGiveTheRidgeCodesExplainedFraction(t *testing.T) {
	// For orthonormal atoms, z'A'(AA' + n/v)⁻¹Az is the sum of z_j² v_j/(v_j + n).
	filters, z := matrix.Identity(3).RowRange(0, 2), []float32{0.6, 0, 0.8}
	if err := convertToFilters(filters, []float32{3, 5}, 1, new(matrix.Matrix)); err != nil {
		t.Fatal(err)
	}
	first, second := kernel.Dot(filters.Row(0), z), kernel.Dot(filters.Row(1), z)
	if got := first*first + second*second; math.Abs(float64(got)-0.36*0.75) > 1e-6 {
		t.Errorf("got %v, expected %v", got, 0.36*0.75)
	}
	if err := convertToFilters(matrix.Identity(2), []float32{1, float32(math.NaN())}, 1, new(matrix.Matrix)); !errors.Is(err, linalg.ErrNotPositiveDefinite) {
		t.Errorf("a NaN variance gives %v", err)
	}
}

func TestABlockGainsOnlyByMovingWithItsNeighbours(t *testing.T) {
	const poor, good = 0.05, 0.5
	group := newBlockSchema(nil).Groups[0]
	group.Shifts.Wide = slices.Repeat([]float32{1}, 13)
	computeMeanFit := func(getShift func(block int) int) (mean float32) {
		fits, w := matrix.From(13, blockCount, slices.Repeat([]float32{poor}, 13*blockCount)), new(fitWorkspace)
		for block := range blockCount {
			fits.Set(getShift(block), block, good)
		}
		newDeformableMatcher(group).matchDeformable(w, fits)
		for _, fit := range w.deformed {
			mean += fit / blockCount
		}
		return mean
	}
	if halves := computeMeanFit(func(block int) int { return 1 + 2*block/blockCount }); halves < 0.8*good {
		t.Errorf("two halves that move apart fit %g, expected nearly %g", halves, good)
	}
	if scattered := computeMeanFit(func(block int) int { return block }); scattered > 1.05*poor {
		t.Errorf("blocks that each fit at their own shift fit %g, expected %g", scattered, poor)
	}
}
