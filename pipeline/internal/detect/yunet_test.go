package detect

import (
	"archive/zip"
	"errors"
	"image"
	"image/color"
	"image/jpeg"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

func TestViewsAreBoundedAndContainEveryFace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := image.Pt(rapid.IntRange(24, 9000).Draw(t, "width"), rapid.IntRange(24, 9000).Draw(t, "height"))
		side := rapid.IntRange(24, min(size.X, size.Y)).Draw(t, "side")
		face := image.Rect(0, 0, side, side).Add(image.Pt(rapid.IntRange(0, size.X-side).Draw(t, "x"), rapid.IntRange(0, size.Y-side).Draw(t, "y")))
		views := listViews(size, 2, rapid.IntRange(-1, 2).Draw(t, "quarterTurns"))
		if slices.ContainsFunc(views, func(v view) bool {
			return max(v.size.X, v.size.Y) > maxTileSide || v.size.X%maxStride+v.size.Y%maxStride != 0
		}) {
			t.Errorf("a view has an invalid size: %v", views)
		}
		if !slices.ContainsFunc(views, func(v view) bool {
			return face.In(v.transform.Box(v.getFrame())) && float64(side)/v.transform.Size >= minProposalWidth
		}) {
			t.Errorf("no view contains %v at a sufficient size", face)
		}
	})
}

func TestRenderGivesAmplifiedBGRWithZeroPadding(t *testing.T) {
	img := imaging.New(20, 10, color.RGBA{60, 40, 20, 255}) // luma 44, so the gain is 160/44
	used := canvas{data: slices.Repeat([]float32{1}, 3*32*32)}
	tensor := used.render(view{pose.Pose{X: 10, Y: 5, Size: 1, Roll: math.Pi / 2}, image.Pt(32, 32)}, pose.NewPyramids(img), img.Rect.Size())
	for i, actual := range tensor.Data {
		var expected float64
		if image.Pt(i%32, i/32%32).In(image.Rect(11, 6, 21, 26)) {
			expected = float64(20+20*(i/1024)) * 160 / 44
		}
		if math.Abs(float64(actual)-expected) > 5 {
			t.Fatalf("value %d is %v, expected %v", i, actual, expected)
		}
	}
}

func TestYuNetReportsAMissingModel(t *testing.T) {
	_, err := NewYuNet(hub.Store{Directory: t.TempDir()}).Detect(t.Context(), synth.Scene(64, 64, 1), Options{})
	if !errors.Is(err, hub.ErrUnavailable) {
		t.Errorf("got %v, expected %v", err, hub.ErrUnavailable)
	}
}

func TestCascadeHonoursMinFaceSize(t *testing.T) {
	img := synth.Scene(1600, 400, 1, synth.Figure{X: 300, Y: 200, Height: 50}, synth.Figure{X: 900, Y: 200, Height: 300})
	for minFaceSize, expected := range map[int]int{30: 2, 120: 1} {
		if faces, err := NewCascade().Detect(t.Context(), img, Options{MinFaceSize: minFaceSize}); err != nil || len(faces) != expected {
			t.Errorf("MinFaceSize %d: got %v, %v; expected %d faces", minFaceSize, faces, err, expected)
		}
	}
}

// loadPortraits returns count LFW photos, each with a face about 95 pixels wide in its centre.
func loadPortraits(t *testing.T, count int) (portraits []image.Image) {
	archive, err := zip.OpenReader(realdata.Path(t, "lfw-dev.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	files := slices.DeleteFunc(archive.File, func(f *zip.File) bool { return !strings.HasSuffix(f.Name, ".jpg") })
	for i := range count {
		file, err := files[i*len(files)/count].Open()
		if err != nil {
			t.Fatal(err)
		}
		img, err := jpeg.Decode(file)
		if err != nil {
			t.Fatal(err)
		}
		portraits = append(portraits, img)
	}
	return portraits
}

func TestRealDataYuNetFindsTransformedFaces(t *testing.T) {
	detector := NewYuNet(hub.Store{Directory: realdata.Path(t, "models")})
	portraits := loadPortraits(t, 20)
	paste := func(width, height, side int) func(image.Image) *image.NRGBA {
		return func(img image.Image) *image.NRGBA {
			return imaging.PasteCenter(imaging.New(width, height, color.Gray{120}), imaging.Resize(img, side, side, imaging.Linear))
		}
	}
	for name, test := range map[string]struct {
		transform    func(image.Image) *image.NRGBA
		quarterTurns int
		count        int
	}{
		"plain":         {imaging.Clone, 0, 20},
		"90 degrees":    {imaging.Rotate270, 1, 20},
		"180 degrees":   {imaging.Rotate180, 2, 20},
		"270 degrees":   {imaging.Rotate90, 3, 20},
		"30 pixels":     {paste(320, 240, 80), 0, 20},
		"24 megapixels": {paste(6000, 4000, 290), 0, 1},
		"fills the frame": {func(img image.Image) *image.NRGBA {
			return imaging.Resize(imaging.CropCenter(img, 100, 125), 600, 0, imaging.Linear)
		}, 0, 20},
		"dark": {func(img image.Image) *image.NRGBA {
			return imaging.AdjustFunc(img, func(c color.NRGBA) color.NRGBA { return color.NRGBA{c.R / 12, c.R / 12, c.R / 12, 255} })
		}, 0, 20},
	} {
		missCount := 0
		for _, portrait := range portraits[:test.count] {
			img := test.transform(portrait)
			faces, err := detector.Detect(t.Context(), img, Options{})
			if err != nil {
				t.Fatal(err)
			}
			if !slices.ContainsFunc(faces, func(d Detection) bool {
				return img.Rect.Max.Div(2).In(d.Box) && candidate{Pose: pose.FitLandmarks(d.Landmarks)}.isUpright(test.quarterTurns)
			}) {
				missCount++
			}
		}
		if missCount > test.count/20 {
			t.Errorf("%s: missed %d of %d faces", name, missCount, test.count)
		}
	}
	for _, img := range []image.Image{synth.Scene(640, 480, 1), synth.Object(1, 1, 1), imaging.New(1, 1, color.White), imaging.New(3000, 1, color.Black)} {
		if faces, err := detector.Detect(t.Context(), img, Options{}); err != nil || len(faces) > 0 {
			t.Errorf("a faceless image of %v gave %v, %v", img.Bounds(), faces, err)
		}
	}
}
