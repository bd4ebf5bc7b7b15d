package features

import (
	"image"
	"image/color"
	"image/draw"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/matrix"
)

// extractViews returns the first viewCount views of each image.
func extractViews(t testing.TB, o Options, viewCount int, images ...image.Image) (Group, matrix.Matrix) {
	t.Helper()
	set, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	extractor := set.Extractors[0]
	views := matrix.New(viewCount*len(images), extractor.Group().Width())
	crops := sliceutil.Map(images, func(img image.Image) Crop { return Crop{Image: img, Window: img.Bounds()} })
	if err := extractor.Extract(t.Context(), views, crops); err != nil {
		t.Fatal(err)
	}
	return extractor.Group(), views
}

// extractFirstView returns the features of img itself.
func extractFirstView(t testing.TB, o Options, img image.Image) []float32 {
	t.Helper()
	_, views := extractViews(t, o, 1, img)
	return views.Data
}

// drawSmallFace is a drawn face at the descriptor's own size, each pixel changed by edit.
func drawSmallFace(edit func(face matrix.Matrix, x, y int) float32) image.Image {
	face := matrix.New(108, 84)
	raster.Stretch(face, synth.Face(1, 0, synth.None))
	img := image.NewGray16(image.Rect(0, 0, face.Cols, face.Rows))
	for y := range face.Rows {
		for x := range face.Cols {
			img.SetGray16(x, y, color.Gray16{uint16(0xffff * edit(face, x, y))})
		}
	}
	return img
}

func copyPixel(face matrix.Matrix, x, y int) float32 { return face.At(y, x) }

func TestProjectionsArePinned(t *testing.T) {
	// Galleries store projected features: if these change, so must revision.
	got := slices.Concat(newGaussianMatrix(1, 3, 7).Data, newRandomProjection(newDCTBasis(72), 3, rand.NewPCG(7, 0)).Row(0))
	if expected := []float32{-0.4093323, -0.7851262, -1.3676213, 0.15722792, 0.00908575, -0.16618103}; !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
}

func TestBlockProjectionIsOrthonormal(t *testing.T) {
	p, gram := newRandomProjection(newDCTBasis(108), 72, rand.NewPCG(1, 0)), matrix.New(72, 72)
	kernel.TMul(gram, p, p)
	if e := computeRelativeError(gram.Data, matrix.Identity(72).Data); e > 1e-5 {
		t.Errorf("P'P is off the identity by %g", e)
	}
}

func TestAFlatBlockIsDescribedAlikeWhateverItsRounding(t *testing.T) {
	drawSpot := func(background uint8) image.Image {
		img := image.NewGray(image.Rect(0, 0, 131, 127))
		draw.Draw(img, img.Rect, image.NewUniform(color.Gray{background}), image.Point{}, draw.Src)
		img.SetGray(130, 126, color.Gray{255})
		return img
	}
	for _, o := range []Options{{}, {Objects: true}} {
		expected := extractFirstView(t, o, drawSpot(0))[:72]
		for background := uint8(1); background < 240; background += 17 {
			change := extractFirstView(t, o, drawSpot(background))[:72]
			if kernel.Axpy(-1, expected, change); kernel.Norm(change) > 1e-3 {
				t.Errorf("%+v: a background of %d changes the first block by %g", o, background, kernel.Norm(change))
			}
		}
	}
}

func TestSensorNoiseLeavesAnObjectsBackgroundFlat(t *testing.T) {
	img, rng := image.NewGray(image.Rect(0, 0, 128, 128)), rand.New(rand.NewPCG(1, 1))
	for i := range img.Pix {
		img.Pix[i] = uint8(100 + rng.IntN(2))
	}
	if length := kernel.Norm(extractFirstView(t, Options{Objects: true}, img)); length > 0 {
		t.Errorf("its features have a length of %g", length)
	}
}

func TestPatchesIgnoreExposure(t *testing.T) {
	dim := drawSmallFace(func(face matrix.Matrix, x, y int) float32 { return face.At(y, x) / 16 })
	if e := computeRelativeError(extractFirstView(t, Options{}, dim), extractFirstView(t, Options{}, drawSmallFace(copyPixel))); e > 0.02 {
		t.Errorf("a sixteenth of the light changes the features by %g", e)
	}
}

func TestAnOccluderAffectsOnlyNearbyBlocks(t *testing.T) {
	covered := drawSmallFace(func(face matrix.Matrix, x, y int) float32 {
		if y >= 72 {
			return float32(x / 3 % 2)
		}
		return face.At(y, x)
	})
	got, expected := extractFirstView(t, Options{}, covered), extractFirstView(t, Options{}, drawSmallFace(copyPixel))
	const row = 7 * 72 // features in a row of blocks
	if above, under := computeRelativeError(got[:5*row], expected[:5*row]), computeRelativeError(got[6*row:], expected[6*row:]); above > 0.02 || under < 0.3 {
		t.Errorf("blocks change by %g above the occluder and %g under it", above, under)
	}
}

func TestAShiftedViewUndoesAShift(t *testing.T) {
	expected := extractFirstView(t, Options{}, drawSmallFace(copyPixel))
	for view, edit := range map[int]func(matrix.Matrix, int, int) float32{
		slices.Index(shifts, image.Pt(1, 0)): func(face matrix.Matrix, x, y int) float32 { return face.At(y, max(x-cellSize/2, 0)) },
		len(shifts) + slices.Index(shifts, image.Pt(0, 2)): func(face matrix.Matrix, x, y int) float32 {
			return face.At(max(y-cellSize, 0), face.Cols-1-x) // mirrored too
		},
	} {
		_, views := extractViews(t, Options{}, 2*len(shifts), drawSmallFace(edit))
		if first, shifted := computeRelativeError(views.Row(0), expected), computeRelativeError(views.Row(view), expected); shifted > first/3 {
			t.Errorf("the error is %g in the first view and %g in view %d", first, shifted, view)
		}
	}
}

func TestOccludedBlocksAreZeroed(t *testing.T) {
	p, img := newPatches(Options{Dims: 8}), drawSmallFace(copyPixel)
	views := matrix.New(1, p.group.Width())
	if err := p.Extract(t.Context(), views, []Crop{{Image: img, Window: img.Bounds(), Occluded: Region{Top: 0.25, Right: 1, Bottom: 0.4}}}); err != nil {
		t.Fatal(err)
	}
	for block := range p.group.BlockCount {
		row := p.getBlockPosition(block).Y
		if isZero := kernel.Norm(p.sliceBlock(views, block).Data) == 0; isZero != (row == 2 || row == 3) {
			t.Errorf("block %d in row %d: zero is %t", block, row, isZero)
		}
	}
}

func TestOnlyObjectsAreDescribedByColour(t *testing.T) {
	red := synth.Object(0, 0, 0)
	var levels matrix.Matrix
	raster.Grey(&levels, red)
	grey := image.NewRGBA(red.Bounds())
	draw.Draw(grey, grey.Rect, raster.Image(levels), image.Point{}, draw.Src)
	for _, objects := range []bool{false, true} {
		o := Options{Objects: objects}
		if e := computeRelativeError(extractFirstView(t, o, grey), extractFirstView(t, o, red)); (e > 0.25) != objects {
			t.Errorf("objects %v: losing the colour changes the features by %g", objects, e)
		}
	}
}

func TestAnySizeOfImageGivesFiniteFeatures(t *testing.T) {
	for _, kind := range []string{Patches, RandomFaces, Pixels} {
		for _, size := range []image.Rectangle{image.Rect(0, 0, 1, 1), image.Rect(-3, 2, 500, 4)} {
			if norm := kernel.Norm(extractFirstView(t, Options{Kind: kind, Dims: 16}, image.NewGray(size))); !(norm < 1e3) {
				t.Errorf("%s of a black %v: length %v", kind, size, norm)
			}
		}
	}
}

func BenchmarkPatches(b *testing.B) {
	p, face := newPatches(Options{Dims: 72}), synth.Face(1, 0, synth.None)
	for name, viewCount := range map[string]int{"sample": 1, "near": nearShiftCount, "wide": 2 * len(shifts)} {
		views := matrix.New(viewCount, p.group.Width())
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_ = p.Extract(b.Context(), views, []Crop{{Image: face, Window: face.Bounds()}})
			}
		})
	}
}
