package align

import (
	"context"
	"errors"
	"image"
	"math"
	"testing"

	"github.com/disintegration/imaging"
	"gonum.org/v1/gonum/stat"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

var photoCropper = Cropper{Framing: Photos, Detector: detect.NewCascade()}

var errDetectorCalled = errors.New("the detector was called")

type failingDetector struct{}

func (failingDetector) Detect(context.Context, image.Image, detect.Options) ([]detect.Detection, error) {
	return nil, errDetectorCalled
}

func drawRoom(figures ...synth.Figure) image.Image { return synth.Scene(400, 240, 1, figures...) }

func cropSample(t *testing.T, img image.Image) Crop {
	t.Helper()
	c, err := photoCropper.CropSample(t.Context(), img)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// isNear reports whether each side of box is within 8 pixels of expected's.
func isNear(box, expected image.Rectangle) bool {
	return box.In(expected.Inset(-8)) && expected.Inset(8).In(box)
}

func computeDistance(a, b features.Point) float64 {
	return math.Hypot(float64(a.X-b.X), float64(a.Y-b.Y))
}

func computeCorrelation(a, b Crop) float64 {
	getLevels := func(c Crop) (levels []float64) {
		for _, v := range resizeLevels(c.Subject(), image.Pt(24, 32)).Data {
			levels = append(levels, float64(v))
		}
		return levels
	}
	return stat.Correlation(getLevels(a), getLevels(b), nil)
}

func TestInferFraming(t *testing.T) {
	crop, vase := synth.Face(1, 1, synth.None), synth.Object(1, 1, 1)
	photo := drawRoom(synth.Figure{X: 120, Y: 120, Height: 110, Disguise: synth.Scarf})
	drawCrops := func(width, height, shift int, roll float64, gray bool) (crops []image.Image) {
		for i := range 10 {
			img := synth.Scene(width, height, 1, synth.Figure{Person: i, X: width/2 + shift*(i%5-2), Y: height / 2, Height: 140, Tilt: roll * float64(i%5-2)})
			if gray {
				img = imaging.Grayscale(img)
			}
			crops = append(crops, img)
		}
		return crops
	}
	for name, test := range map[string]struct {
		images                  []image.Image
		expected, expectedWhole Framing
	}{
		"one crop":             {[]image.Image{crop}, Faces, Faces},
		"occluded crops":       {[]image.Image{synth.Face(2, 1, synth.Sunglasses), synth.Face(3, 1, synth.Scarf)}, Faces, Faces},
		"registered crops":     {drawCrops(120, 150, 0, 0, false), Faces, Faces},
		"shifted crops":        {drawCrops(120, 150, 5, 0, false), Photos, Faces},
		"crops of two sizes":   {[]image.Image{crop, imaging.Resize(crop, 90, 0, imaging.Linear)}, Photos, Faces},
		"colour squares":       {drawCrops(128, 128, 0, 0, false), Photos, Faces},
		"level grey squares":   {drawCrops(128, 128, 0, 0, true), Faces, Faces},
		"rotated grey squares": {drawCrops(128, 128, 0, 6, true), Photos, Faces},
		"one photo":            {[]image.Image{photo}, Photos, Objects},
		"a faceless photo too": {[]image.Image{photo, drawRoom()}, Photos, Objects},
		"a selfie":             {[]image.Image{synth.Scene(300, 400, 1, synth.Figure{X: 150, Y: 200, Height: 380})}, Photos, Faces},
		"one object":           {[]image.Image{vase}, Objects, Objects},
		"a face among objects": {[]image.Image{vase, crop, synth.Object(2, 1, 1), synth.Object(3, 1, 1)}, Objects, Objects},
	} {
		detector := detect.NewCascade()
		if test.expected == Faces {
			detector = failingDetector{}
		}
		framing, err := InferFraming(t.Context(), test.images, detector)
		if whole := InferWholeFraming(test.images); err != nil || framing != test.expected || whole != test.expectedWhole {
			t.Errorf("%s: got %s, %s if whole, and %v; expected %s and %s", name, framing, whole, err, test.expected, test.expectedWhole)
		}
	}
	if _, err := InferFraming(t.Context(), []image.Image{photo}, failingDetector{}); !errors.Is(err, errDetectorCalled) {
		t.Errorf("got %v, expected the detector's error", err)
	}
}

func TestSelectDominant(t *testing.T) {
	newFace := func(x, size int) detect.Detection {
		return detect.Detection{Box: image.Rect(x-size/2, 150-size/2, x+size/2, 150+size/2), Confidence: 0.9}
	}
	for name, test := range map[string]struct {
		faces    []detect.Detection // the dominant one last
		expected error
	}{
		"none":                  {nil, ErrNoFace},
		"a small central face":  {[]detect.Detection{newFace(300, 56), newFace(520, 100)}, nil},
		"a truncated bystander": {[]detect.Detection{newFace(50, 100), newFace(300, 100)}, nil},
		"a centred close-up":    {[]detect.Detection{newFace(485, 210), newFace(300, 210)}, nil},
		"a pair":                {[]detect.Detection{newFace(200, 90), newFace(400, 100)}, ErrSeveralFaces},
		"a row of three":        {[]detect.Detection{newFace(100, 100), newFace(500, 100), newFace(300, 100)}, ErrSeveralFaces},
	} {
		var expectedFace detect.Detection
		if test.expected == nil {
			expectedFace = test.faces[len(test.faces)-1]
		}
		face, err := SelectDominant(test.faces, image.Rect(0, 0, 600, 300))
		if face != expectedFace || !errors.Is(err, test.expected) || errors.Is(err, ErrUnusable) != (test.expected != nil) {
			t.Errorf("%s: got %v, %v; expected %v, %v", name, face.Box, err, expectedFace.Box, test.expected)
		}
	}
}

func TestCropProbesReturnsEachFaceFromLeftToRight(t *testing.T) {
	figures := []synth.Figure{
		{Person: 1, X: 70, Y: 130, Height: 110, Disguise: synth.Sunglasses},
		{Person: 2, X: 200, Y: 110, Height: 130, Tilt: 8},
		{Person: 3, X: 330, Y: 140, Height: 100, Disguise: synth.Scarf},
	}
	for _, figures := range [][]synth.Figure{figures, nil} {
		crops, err := photoCropper.CropProbes(t.Context(), recodeAsJPEG(t, drawRoom(figures...)), detect.Options{})
		if err != nil || len(crops) != len(figures) {
			t.Fatalf("got %d crops and %v, expected %d", len(crops), err, len(figures))
		}
		for i, f := range figures {
			if !image.Pt(f.X, f.Y).In(crops[i].Box) {
				t.Errorf("box %d is %v, which misses %+v", i, crops[i].Box, f)
			}
		}
	}
}

func TestGalleryOfFacesCropsPhotosToItsGeometry(t *testing.T) {
	loose := raster.Luma(synth.Face(1, 0, synth.None))
	// The photo shows the face at the crop's own size, shifted by 190 and 40 pixels.
	photo := drawRoom(synth.Figure{Person: 1, X: 250, Y: 120, Height: 160, Tilt: 7})
	for _, sample := range []image.Image{loose, loose.SubImage(loose.Rect.Inset(loose.Rect.Dx() / 8))} {
		measured := MeasureGeometry(Faces, []Crop{cropWhole(sample, false)})
		data, _ := measured.MarshalBinary()
		cropper := Cropper{Framing: Faces, Detector: detect.NewCascade()}
		if err := cropper.Geometry.UnmarshalBinary(data); err != nil || cropper.Geometry != measured {
			t.Fatalf("%v was decoded as %v: %v", measured, cropper.Geometry, err)
		}
		for name, test := range map[string]struct {
			img         image.Image
			expectedBox image.Rectangle
		}{
			"a photo":          {photo, sample.Bounds().Add(image.Pt(190, 40))},
			"a crop":           {sample, image.Rectangle{}},
			"an enlarged crop": {imaging.Resize(sample, 300, 330, imaging.Linear), image.Rectangle{}},
			"no face":          {drawRoom(), image.Rectangle{}},
		} {
			crops, err := cropper.CropProbes(t.Context(), test.img, detect.Options{})
			if err != nil || len(crops) != 1 || !isNear(crops[0].Box, test.expectedBox) {
				t.Errorf("%s against %v: got %d crops and %v, expected the box %v", name, sample.Bounds(), len(crops), err, test.expectedBox)
			}
		}
		if _, err := cropper.CropSample(t.Context(), photo); !errors.Is(err, ErrNotACrop) {
			t.Errorf("enrolling a photo gave %v, expected %v", err, ErrNotACrop)
		}
	}
}

func TestFaceCropIsInvariantToTheImageType(t *testing.T) {
	photo := drawRoom(synth.Figure{Person: 4, X: 150, Y: 120, Height: 150})
	expected := cropSample(t, photo)
	twelveBits := image.NewGray16(photo.Bounds())
	for i, v := range raster.Luma(photo).Pix {
		twelveBits.Pix[2*i], twelveBits.Pix[2*i+1] = v>>4, v<<4
	}
	subregion := subImage(photo, image.Rect(60, 20, 300, 230))
	for _, img := range []image.Image{synth.Face(4, 0, synth.None), twelveBits, subregion, recodeAsJPEG(t, photo), imaging.Resize(photo, 2000, 0, imaging.Linear)} {
		c := cropSample(t, img)
		if r := computeCorrelation(c, expected); !(r > 0.8) || computeDistance(c.Landmarks[0], expected.Landmarks[0]) > 6 {
			t.Errorf("%T of %v: correlation %.2f, landmarks %v", img, img.Bounds(), r, c.Landmarks)
		}
	}
	if box := cropSample(t, subregion).Box; !isNear(box, expected.Box) {
		t.Errorf("the box is %v in a subimage, and %v in the photo", box, expected.Box)
	}
}

func TestCropFaceUndoesRotationAndContainsTheTemplate(t *testing.T) {
	photo := drawRoom(synth.Figure{Person: 4, X: 150, Y: 120, Height: 150})
	expected := cropSample(t, photo)
	d := expected.Detection
	for i, p := range d.Landmarks {
		d.Landmarks[i] = features.Point{X: p.Y, Y: 399 - p.X}
	}
	d.Box = pose.FitLandmarks(d.Landmarks).Box(pose.Head)
	c := CropFace(imaging.Rotate90(photo), d)
	if r := computeCorrelation(c, expected); !(r > 0.98) || c.Box.Dx() <= c.Box.Dy() {
		t.Errorf("correlation %.3f, box %v", r, c.Box)
	}
	template := pose.Frame{Left: -0.58, Top: -0.61, Width: 1.16, Height: 1.16}
	if box := pose.FitLandmarks(c.Landmarks).Box(template); !box.In(c.Image.Bounds()) {
		t.Errorf("the template covers %v of a crop of %v", box, c.Image.Bounds())
	}
}

func TestLocateLandmarksFallsBackOnTheGeometry(t *testing.T) {
	face := cropWhole(synth.Face(1, 0, synth.None), false)
	cropper := Cropper{Framing: Faces, Detector: detect.NewCascade(), Geometry: MeasureGeometry(Faces, []Crop{face})}
	detected, err := cropper.LocateLandmarks(t.Context(), face)
	assumed, _ := cropper.LocateLandmarks(t.Context(), cropWhole(image.NewGray(face.Window), false))
	if distance := computeDistance(detected.Landmarks[1], assumed.Landmarks[1]); err != nil || distance == 0 || distance > 4 {
		t.Errorf("detected %v, assumed %v: %v", detected.Landmarks, assumed.Landmarks, err)
	}
}

func TestDetectEyeOcclusion(t *testing.T) {
	for _, disguise := range []synth.Disguise{synth.None, synth.Sunglasses, synth.Scarf} {
		region := DetectEyeOcclusion(cropWhole(synth.Face(3, 1, disguise), false).Crop)
		if coversEyes := region.Top < 0.4 && region.Bottom > 0.5; coversEyes != (disguise == synth.Sunglasses) {
			t.Errorf("disguise %d: got %+v", disguise, region)
		}
	}
}
