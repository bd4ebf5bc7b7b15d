package classify

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/tokenmatch"
	"github.com/sparsight/sparsight/matrix"
)

const classTokenDims = 64

var tokenGroup = features.Group{
	Name: "tokens", Kind: features.Tokens, Weight: 1, BlockCount: 1, BlockDims: classTokenDims + tokenmatch.GridWidth,
	Regions: make([]features.Region, tokenmatch.CellCount),
}

func drawUnitToken(dims int, seed uint64) []float32 {
	random, token := rand.New(rand.NewPCG(seed, 1)), make([]float32, dims)
	for i := range token {
		token[i] = float32(random.NormFloat64())
	}
	kernel.Normalize(token)
	return token
}

// tokenScene is a view of a class token and of random patch tokens, with the top rows salient.
type tokenScene struct {
	object, patches, noise uint64  // seeds
	spread                 float32 // the length of the noise that is added to the class token
}

func (s tokenScene) render() []float32 {
	view, row := tokenmatch.NewView(classTokenDims), make([]float32, tokenGroup.Width())
	copy(view.Window, []float32{0, 0, 0.5, 1})
	copy(view.ClassToken, drawUnitToken(classTokenDims, s.object))
	kernel.Axpy(s.spread, drawUnitToken(classTokenDims, 1<<32+s.noise), view.ClassToken)
	kernel.Normalize(view.ClassToken)
	for cell := range tokenmatch.CellCount {
		seed := 1<<33 + s.patches<<8 + uint64(cell)
		copy(view.Tokens.Row(cell), drawUnitToken(tokenmatch.TokenDims, seed))
		copy(view.Details.Row(cell), drawUnitToken(tokenmatch.DetailDims, seed))
		view.Saliency[cell] = 2 - 2*float32(cell)/tokenmatch.CellCount
	}
	view.Encode(row)
	return row
}

func (s tokenScene) newProbe() Probe { return Probe{matrix.FromRows([][]float32{s.render()})} }

// fitTokenScenes fits a class for each list of scenes, labelled by its index.
func fitTokenScenes(t *testing.T, classes ...[]tokenScene) *Model {
	var rows [][]float32
	var labels []string
	for class, scenes := range classes {
		for _, scene := range scenes {
			rows, labels = append(rows, scene.render()), append(labels, fmt.Sprint(class))
		}
	}
	schema := Schema{Groups: []features.Group{tokenGroup}, Calibration: features.Calibration{Impostors: features.NewGumbel(0.2, 0.04)}}
	model, err := Fit(t.Context(), schema, Training{matrix.FromRows(rows), labels}, Settings{})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func rankTokenScene(t *testing.T, model *Model, scene tokenScene) (best Candidate, isAccepted bool) {
	rankings, err := model.Rank(t.Context(), []Probe{scene.newProbe()}, 1)
	if err != nil {
		t.Fatal(err)
	}
	return rankings[0][0], rankings[0][0].Score >= model.Threshold(DefaultFalseAccept)
}

func TestPatchTokensDecideBetweenEqualClassTokens(t *testing.T) {
	model := fitTokenScenes(t, []tokenScene{{patches: 0}}, []tokenScene{{patches: 1}})
	for patches, expected := range []bool{true, true, false} {
		best, isAccepted := rankTokenScene(t, model, tokenScene{patches: uint64(patches)})
		if isAccepted != expected || expected && best.Label != fmt.Sprint(patches) {
			t.Errorf("patches %d: best is %+v, accepted %t; expected accepted %t", patches, best, isAccepted, expected)
		}
	}
}

func TestLookalikeClassesDoNotChangeAnotherClassesScore(t *testing.T) {
	probe, object, lookalike := tokenScene{object: 1, spread: 0.3}, []tokenScene{{object: 1}}, []tokenScene{{object: 2, patches: 2}}
	alone, _ := rankTokenScene(t, fitTokenScenes(t, object), probe)
	among, isAccepted := rankTokenScene(t, fitTokenScenes(t, object, lookalike, lookalike, lookalike), probe)
	if difference := alone.Score - among.Score; max(difference, -difference) > 1e-6 || among.Label != "0" || !isAccepted {
		t.Errorf("best is %+v alone, and %+v among lookalikes, accepted %t", alone, among, isAccepted)
	}
}

func TestOnlyACategoryAcceptsAProbeWithoutMatchingPatches(t *testing.T) {
	for spread, expected := range map[float32]bool{0.2: false, 1: true} {
		var scenes []tokenScene
		for i := range maxExemplarSamples + 4 {
			scenes = append(scenes, tokenScene{object: 1, noise: uint64(i), spread: spread})
		}
		best, isAccepted := rankTokenScene(t, fitTokenScenes(t, scenes), tokenScene{object: 1, patches: 1, noise: 99, spread: spread})
		if isAccepted != expected {
			t.Errorf("spread %v: score %v is accepted %t, expected %t", spread, best.Score, isAccepted, expected)
		}
	}
}

func TestTokenEvidenceLiesInTheProbesWindow(t *testing.T) {
	evidence, err := fitTokenScenes(t, []tokenScene{{}}).Explain(t.Context(), tokenScene{}.newProbe(), "0")
	if err != nil {
		t.Fatal(err)
	}
	for cell, fit := range evidence[0].Fit[:3*tokenmatch.GridSize] {
		if isInWindow := cell%tokenmatch.GridSize < tokenmatch.GridSize/2; (fit > 0.9) != isInWindow {
			t.Errorf("cell %d has fit %v", cell, fit)
		}
	}
}

func TestSelectDiverseRowsCoversEveryCluster(t *testing.T) {
	a, b, c := drawUnitToken(64, 1), drawUnitToken(64, 2), drawUnitToken(64, 3)
	actual := selectDiverseRows(matrix.FromRows([][]float32{a, a, a, b, a, c, b}), 3)
	if expected := []int{0, 3, 5}; !slices.Equal(slices.Sorted(slices.Values(actual)), expected) {
		t.Errorf("selected rows %v, expected %v", actual, expected)
	}
}

func TestATruncatedTokenRecordIsCorrupt(t *testing.T) {
	class, err := fitTokenClass(t.Context(), tokenGroup, Settings{}.withDefaults(), [][]float32{tokenScene{}.render()})
	if err != nil {
		t.Fatal(err)
	}
	record := class.marshal()
	for size := 0; size < len(record); size += 37 {
		if _, err := loadTokens(tokenGroup, Settings{}, nil, [][]byte{record[:size]}); !errors.Is(err, binenc.ErrCorrupt) {
			t.Fatalf("error for %d of %d bytes is %v", size, len(record), err)
		}
	}
}
