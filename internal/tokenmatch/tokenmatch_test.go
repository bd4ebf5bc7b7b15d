package tokenmatch

import (
	"errors"
	"image"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
)

const objectSide = 7

func drawUnitVector(dst []float32, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 1))
	for i := range dst {
		dst[i] = float32(random.NormFloat64())
	}
	kernel.Normalize(dst)
}

// scene is a square object of salient tokens on a uniform background.
type scene struct {
	object, details uint64                    // seeds
	colour          [colourDims]float32       // of every cell
	locate          func(x, y int) (int, int) // the cell of each of the object's tokens; nil for the centre
}

func (s scene) render() View {
	v := NewView(8)
	drawUnitVector(v.ClassToken, s.object)
	copy(v.Window, []float32{0, 0, 1, 1})
	for cell := range CellCount {
		drawUnitVector(v.Tokens.Row(cell), 1<<40)
		drawUnitVector(v.Details.Row(cell), 1<<40)
		copy(v.Colours.Row(cell), s.colour[:])
	}
	for i := range objectSide * objectSide {
		x, y := 2+i%objectSide, 2+i/objectSide
		if s.locate != nil {
			x, y = s.locate(x, y)
		}
		if cell := y*GridSize + x; x >= 0 && x < GridSize {
			drawUnitVector(v.Tokens.Row(cell), s.object<<8+uint64(i))
			drawUnitVector(v.Details.Row(cell), s.details<<8+uint64(i))
			v.Saliency[cell] = 3 - float32(i)/100
		}
	}
	return v
}

func matchScenes(sample, probe scene) Match {
	return NewProbe(probe.render()).MatchNearest(NewExemplars([]View{sample.render(), sample.render()}))[0]
}

func checkMeasure(t *testing.T, name string, m Match, index int, low, high float32) {
	t.Helper()
	if actual := m.Measures[index]; !(actual >= low && actual <= high) {
		t.Errorf("%s: measure %d is %v, expected %v to %v", name, index, actual, low, high)
	}
}

func TestOnlyAnAffineArrangementHasInliers(t *testing.T) {
	countInliers := func(m Match) int {
		return len(sliceutil.Filter(m.pairs, func(p pair) bool { return p.getInlierWeight() > 0.5 }))
	}
	for name, locate := range map[string]func(x, y int) (int, int){
		"shifted": func(x, y int) (int, int) { return x + 2, y - 1 },
		"rotated": func(x, y int) (int, int) { return 11 - y, x },
		"sheared": func(x, y int) (int, int) { return x + y/2 - 2, y },
	} {
		m := matchScenes(scene{object: 1}, scene{object: 1, locate: locate})
		if count := countInliers(m); count != exemplarSize {
			t.Errorf("%s: %d inliers, expected %d", name, count, exemplarSize)
		}
		checkMeasure(t, name, m, foregroundOverlap, 0.05, 0.2) // unrelated tokens have a cosine of 1/objectSide with their mean
	}
	permutation := rand.New(rand.NewPCG(1, 2)).Perm(CellCount)
	shuffle := func(x, y int) (int, int) {
		return permutation[y*GridSize+x] % GridSize, permutation[y*GridSize+x] / GridSize
	}
	if count := countInliers(matchScenes(scene{object: 1}, scene{object: 1, locate: shuffle})); count > exemplarSize/5 {
		t.Errorf("%d shuffled tokens are inliers", count)
	}
}

func TestALookalikeDiffersInItsDetails(t *testing.T) {
	same, lookalike := matchScenes(scene{object: 1}, scene{object: 1}), matchScenes(scene{object: 1}, scene{object: 1, details: 1})
	checkMeasure(t, "same", same, detailCosine, 0.98, 1.02)
	checkMeasure(t, "same", same, tokenStability, 0.99, 1.01)
	checkMeasure(t, "same", same, tokenUniformity, 0, 0.05)
	checkMeasure(t, "lookalike", lookalike, detailCosine, -0.1, 0.1)
	checkMeasure(t, "lookalike", lookalike, visibleCosine, 0.98, 1.02)
	if a, b := same.ComputeLogOdds(), lookalike.ComputeLogOdds(); a <= 0 || b >= 0 {
		t.Errorf("the log odds are %v for the object and %v for its lookalike", a, b)
	}
}

func TestColourShiftIgnoresExposureAndGreyImages(t *testing.T) {
	red := scene{object: 1, colour: [3]float32{0.52, 0.12, 0.12}}
	for name, c := range map[string]struct {
		colour   [3]float32
		expected float32
	}{
		"brighter": {[3]float32{0.82, 0.22, 0.22}, 0},
		"grey":     {[3]float32{0.5, 0.5, 0.5}, 0},
		"redder":   {[3]float32{0.82, 0.12, 0.12}, float32(math.Log(1.5) * math.Sqrt(2.0/3))},
	} {
		m := matchScenes(red, scene{object: 1, colour: c.colour})
		checkMeasure(t, name, m, colourShift, c.expected-1e-3, c.expected+1e-3)
		checkMeasure(t, name, m, shadingAgreement, 0.99, 1)
	}
}

func TestExplainCellsLocatesMatchedAndOccludedCells(t *testing.T) {
	shiftAndOcclude := func(x, y int) (int, int) {
		if y > 5 {
			return -1, 0
		}
		return x + 2, y
	}
	m := matchScenes(scene{object: 1}, scene{object: 1, locate: shiftAndOcclude})
	checkMeasure(t, "occluded", m, visibleFraction, 0.69, 0.71)
	fit, occluded := m.ExplainCells()
	for cell := range CellCount {
		x, y := cell%GridSize, cell/GridSize
		isKept := x >= 4 && x < 11 && y >= 2 && (y-2)*objectSide+x-4 < exemplarSize
		if isMatched := isKept && y <= 5; (fit[cell] > 0.9) != isMatched || isKept && occluded[cell] == isMatched {
			t.Errorf("cell (%d, %d) has fit %v, occluded %t", x, y, fit[cell], occluded[cell])
		}
	}
}

func TestFindSubjectBoundsTheObject(t *testing.T) {
	view := scene{object: 1, locate: func(x, y int) (int, int) { return x + 3, y - 1 }}.render()
	if actual, expected := view.FindSubject(), image.Rect(5, 1, 12, 8); actual != expected {
		t.Errorf("the subject is %v, expected %v", actual, expected)
	}
	if actual, expected := NewView(8).FindSubject(), image.Rect(0, 0, GridSize, GridSize); actual != expected {
		t.Errorf("a blank view's subject is %v, expected %v", actual, expected)
	}
}

func TestMapToImageShrinksTheGridIntoTheWindow(t *testing.T) {
	view, indices := NewView(8), make([]int, CellCount)
	copy(view.Window, []float32{2.0 / 3, 0, 1, 1.0 / 3})
	for cell := range indices {
		indices[cell] = cell
	}
	for cell, actual := range MapToImage(view, indices) {
		expected := 0
		if x, y := cell%GridSize-8, cell/GridSize; x >= 0 && y < 4 {
			expected = (3*y+1)*GridSize + 3*x + 1
		}
		if actual != expected {
			t.Errorf("cell %d shows cell %d, expected %d", cell, actual, expected)
		}
	}
}

func TestDecodeViewInvertsEncode(t *testing.T) {
	expected, row := scene{object: 1, colour: [3]float32{0.1, 0.2, 0.3}}.render(), make([]float32, 8+GridWidth)
	expected.Encode(row)
	if actual := DecodeView(row); !slices.Equal(actual.grid, expected.grid) || !slices.Equal(actual.ClassToken, expected.ClassToken) {
		t.Error("the decoded view differs")
	}
}

func TestRobustAffineFitIgnoresOutliers(t *testing.T) {
	expected := func(z complex128) complex128 { return (0.8+0.4i)*z + (0.1-0.2i)*cmplx.Conj(z) + 2 - 1i }
	random, pairs := rand.New(rand.NewPCG(3, 4)), make([]pair, 40)
	for i := range pairs {
		source := complex(12*random.Float64(), 12*random.Float64())
		pairs[i] = pair{source: source, target: expected(source), cosine: 1, mutuality: 1, consistency: 1}
		if i%4 == 0 {
			pairs[i].target += cmplx.Rect(6, float64(i))
		}
	}
	mapPosition := fitRobustAffine(pairs)
	for i, p := range pairs {
		if distance := cmplx.Abs(mapPosition(p.source) - expected(p.source)); distance > 0.02 || (p.consistency < 0.5) != (i%4 == 0) {
			t.Errorf("pair %d has error %v and consistency %v", i, distance, p.consistency)
		}
	}
}

func FuzzReadExemplar(f *testing.F) {
	var w binenc.Writer
	NewExemplars([]View{scene{object: 1}.render()})[0].Write(&w)
	f.Add([]byte(w))
	f.Add([]byte(w[:len(w)-4]))
	probe := NewProbe(scene{object: 1}.render())
	f.Fuzz(func(t *testing.T, record []byte) {
		r := binenc.NewReader(record)
		exemplar := ReadExemplar(r, 8)
		if err := r.Close(); err == nil {
			probe.MatchNearest([]Exemplar{exemplar})[0].ExplainCells()
		} else if !errors.Is(err, binenc.ErrCorrupt) {
			t.Fatalf("error is %v, expected %v", err, binenc.ErrCorrupt)
		}
	})
}
