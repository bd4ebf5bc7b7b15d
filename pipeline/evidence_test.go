package pipeline_test

import (
	"image"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func explain(t *testing.T, options pipeline.Options, query image.Image) (e pipeline.Explanation) {
	t.Helper()
	g := open(t, newPath(t), options)
	enroll(t, g, drawPeople(1, 6, 4))
	for explanation, err := range g.Explain(t.Context(), source.Images("", query), pipeline.Query{}) {
		must(t, err)
		e = explanation
	}
	return e
}

func TestExplanationMarksWhatIsCovered(t *testing.T) {
	query := drawPattern(2, 1)
	copy(query.Pix[len(query.Pix)*5/8:], drawPattern(50, 0).Pix)
	e := explain(t, pipeline.Options{Dims: 48, Crop: pipeline.CropNone}, query)
	var above, below, blocksBelow int
	for _, b := range e.Blocks {
		switch {
		case b.Region.Top > 0.62:
			if blocksBelow++; b.Covered {
				below++
			}
		case b.Region.Bottom < 0.5 && b.Covered:
			above++
		}
	}
	if above > 0 || 2*below <= blocksBelow {
		t.Errorf("%d clear blocks are marked, and %d of the %d covered ones", above, below, blocksBelow)
	}
	if c := e.Closest; len(c) != 5 || c[0].Sample != 6 || c[2].Label != label(2) || c[3].Label == label(2) || c[0].Image == nil {
		t.Errorf("closest are %+v", c)
	}
}

func TestReconstructionLeavesTheOccluderAsError(t *testing.T) {
	query := drawPattern(2, 9)
	patch := query.Pix[10*24 : 12*24]
	for i := range patch {
		patch[i] = 255
	}
	e := explain(t, pipeline.Options{Features: features.Pixels, Dims: 900, Crop: pipeline.CropNone}, query)
	mean := func(levels []byte) (sum int) {
		for _, level := range levels {
			sum += int(level)
		}
		return sum / len(levels)
	}
	residual := e.Residual.(*image.Gray).Pix
	if under, elsewhere := mean(residual[10*24:12*24]), mean(residual[12*24:]); under < 100 || elsewhere > 15 {
		t.Errorf("the error is %d under the occluder, and %d elsewhere", under, elsewhere)
	}
}
