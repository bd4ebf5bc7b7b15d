package features

import (
	"errors"
	"image"
	"image/color"
	"io/fs"
	"math"
	"math/cmplx"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/nn/onnxtest"
	"github.com/sparsight/sparsight/matrix"
)

// renderFaceCrop returns a crop whose levels are getLevel of the position in faceTemplate's
// coordinates, which transform maps to the crop's.
func renderFaceCrop(transform complex128, getLevel func(p complex128) uint8) Crop {
	const centre = 56 + 56i
	radius := int(80 * cmplx.Abs(transform))
	img := image.NewGray(image.Rect(-radius, -radius, radius, radius))
	for y := -radius; y < radius; y++ {
		for x := -radius; x < radius; x++ {
			img.SetGray(x, y, color.Gray{getLevel(complex(float64(x), float64(y))/transform + centre)})
		}
	}
	crop := Crop{Image: img, Window: img.Rect}
	for i, point := range faceTemplate {
		p := (complex(float64(point.X), float64(point.Y)) - centre) * transform
		crop.Landmarks[i] = Point{float32(real(p)), float32(imag(p))}
	}
	return crop
}

func getWaveLevel(p complex128) uint8 {
	return uint8(128 + 60*math.Sin(real(p)/4) + 60*math.Cos(imag(p)/5))
}

func TestAlignFaceInvertsASimilarity(t *testing.T) {
	for _, transform := range []complex128{1, cmplx.Rect(0.8, 2), cmplx.Rect(1.25, -0.3), cmplx.Rect(3, 0.5)} {
		face := alignFace(renderFaceCrop(transform, getWaveLevel))
		for y := 4; y < faceSide-4; y++ {
			for x := 4; x < faceSide-4; x++ {
				if level, expected := int(face.RGBAAt(x, y).G), int(getWaveLevel(complex(float64(x), float64(y)))); max(level-expected, expected-level) > 3 {
					t.Fatalf("transform %v: pixel (%d, %d) is %d, expected %d", transform, x, y, level, expected)
				}
			}
		}
	}
}

func TestInterpolateFaceMatchesPackageDraw(t *testing.T) {
	src := image.NewYCbCr(image.Rect(10, 20, 130, 120), image.YCbCrSubsampleRatio420)
	for y := src.Rect.Min.Y; y < src.Rect.Max.Y; y++ {
		for x := src.Rect.Min.X; x < src.Rect.Max.X; x++ {
			src.Y[src.YOffset(x, y)] = getWaveLevel(complex(float64(x), float64(y)))
			src.Cb[src.COffset(x, y)], src.Cr[src.COffset(x, y)] = uint8(100+x/2), uint8(160-y/2)
		}
	}
	scale, offset := cmplx.Rect(0.9, 0.3), 5-30i // leaves corners of the face outside src
	expected, actual := alignFace(Crop{}), alignFace(Crop{})
	draw.ApproxBiLinear.Transform(expected, f64.Aff3{real(scale), -imag(scale), real(offset), imag(scale), real(scale), imag(offset)}, src, src.Rect, draw.Src, nil)
	interpolateFace(actual, src, 1/scale, -offset/scale)
	for i, level := range actual.Pix {
		if difference := int(level) - int(expected.Pix[i]); max(difference, -difference) > 3 {
			t.Fatalf("channel %d of pixel (%d, %d) is %d, expected %d", i%4, i/4%faceSide, i/4/faceSide, level, expected.Pix[i])
		}
	}
}

func TestAlignFaceDoesNotAlias(t *testing.T) {
	face := alignFace(renderFaceCrop(4, func(p complex128) uint8 { return uint8(128 + 100*math.Cos(2*math.Pi*real(p))) }))
	if level := face.RGBAAt(50, 50).G; level < 120 || level > 136 {
		t.Errorf("stripes with a period of one output pixel became %d, expected their mean of 128", level)
	}
}

func TestAlignFaceWithCoincidentLandmarksIsBlack(t *testing.T) {
	crop := renderFaceCrop(1, getWaveLevel)
	crop.Landmarks = Landmarks{}
	if pixel := alignFace(crop).RGBAAt(56, 56); pixel != (color.RGBA{A: 255}) {
		t.Errorf("got %v", pixel)
	}
}

func TestCorrectExposureBrightensOnlyDarkFaces(t *testing.T) {
	for level, expected := range map[uint8]uint8{0: 0, 20: 180, 180: 180, 230: 230} {
		face := alignFace(renderFaceCrop(1, func(complex128) uint8 { return level }))
		if correctExposure(face); face.RGBAAt(56, 56) != (color.RGBA{expected, expected, expected, 255}) {
			t.Errorf("level %d became %v, expected %d", level, face.RGBAAt(56, 56), expected)
		}
	}
}

func TestOccludersCoverOnlyTheirLandmarks(t *testing.T) {
	const level = 255
	face := alignFace(renderFaceCrop(1, func(complex128) uint8 { return level }))
	expectedCovered := map[string][]int{"light mask": {2, 3, 4}, "dark mask": {2, 3, 4}, "sunglasses": {0, 1}}
	for _, view := range faceViews {
		rendered := view.render(face)
		for i, point := range faceTemplate {
			isCovered := rendered.RGBAAt(int(point.X), int(point.Y)).R != level
			if isCovered != slices.Contains(expectedCovered[view.name], i) {
				t.Errorf("view %q: landmark %d covered is %t", view.name, i, isCovered)
			}
		}
	}
}

// writeFaceModel writes a network with 4*channelCount outputs. If normalizes is set, its graph
// begins with InsightFace's normalisation.
func writeFaceModel(t *testing.T, side, channelCount int, normalizes bool) string {
	b := onnxtest.NewBuilder(1, 3, side, side)
	x, weights := onnxtest.Input, b.AddRandom(channelCount, 3, 8, 8)
	if normalizes {
		x = b.AddNode("Mul", nil, b.AddNode("Sub", nil, x, b.AddFloats([]float32{127.5})), b.AddFloats([]float32{1 / 127.5}))
	}
	x = b.AddNode("Conv", onnxtest.Attributes{"strides": []int{side / 2, side / 2}}, x, weights)
	b.AddOutput("embedding", b.AddNode("Flatten", nil, x))
	return b.WriteFile(t)
}

func TestCustomFaceModelsGetTheInputRangeThatTheyExpect(t *testing.T) {
	var embeddings []matrix.Matrix
	var versions []string
	for _, normalizes := range []bool{false, true} {
		set, err := New(Options{Kind: Hybrid, FaceModel: writeFaceModel(t, faceSide, 5, normalizes)})
		if err != nil {
			t.Fatal(err)
		}
		group := set.Groups()[0]
		if group.Width() != 20 || set.Impostors != nil || set.IndependentImpostors != nil {
			t.Fatalf("got width %d and impostors %v, expected 20 and none", group.Width(), set.Impostors)
		}
		views := matrix.New(group.SampleViewCount(), group.Width())
		if err := set.Extractors[0].Extract(t.Context(), views, []Crop{renderFaceCrop(1, getWaveLevel)}); err != nil {
			t.Fatal(err)
		}
		embeddings, versions = append(embeddings, views), append(versions, group.Version)
	}
	for view := range faceViews {
		if cosine := kernel.Dot(embeddings[0].Row(view), embeddings[1].Row(view)); math.Abs(float64(cosine)-1) > 1e-4 {
			t.Errorf("view %d: the two models' embeddings have a cosine of %v, expected 1", view, cosine)
		}
	}
	if versions[0] == versions[1] {
		t.Errorf("two model files share the version %q", versions[0])
	}
}

func TestUnsuitableFaceModelIsRefusedByName(t *testing.T) {
	for path, expected := range map[string]error{
		writeFaceModel(t, 160, 5, false):         ErrNotFaceEmbedder,
		writeFaceModel(t, faceSide, 1025, false): ErrNotFaceEmbedder,
		filepath.Join(t.TempDir(), "none.onnx"):  fs.ErrNotExist,
	} {
		if _, err := New(Options{Kind: EmbeddingOnly, FaceModel: path}); !errors.Is(err, expected) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v, expected %v and the path", path, err, expected)
		}
	}
}

func TestDefaultFaceModelIsLoadedOnFirstUse(t *testing.T) {
	embedder, err := NewFaceEmbedder(Models{Directory: t.TempDir()}, "")
	if err != nil {
		t.Fatal(err)
	}
	err = embedder.Extract(t.Context(), matrix.New(1, mobileFaceNetDims), []Crop{renderFaceCrop(1, getWaveLevel)})
	if !errors.Is(err, hub.ErrUnavailable) {
		t.Errorf("got %v, expected ErrUnavailable", err)
	}
}
