package pose

import (
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	pigo "github.com/esimov/pigo/pkg"
	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/internal/synth"
)

func newNoiseImage(width, height int) *image.Gray {
	img := image.NewGray(image.Rect(0, 0, width, height))
	_, _ = rand.NewChaCha8([32]byte{}).Read(img.Pix)
	return img
}

func isNear(a, b step, tolerance float64) bool {
	return slices.EqualFunc(a[:], b[:], func(x, y float64) bool { return math.Abs(x-y) <= tolerance })
}

func TestTransformsHaveInverses(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func(label string) float64 { return rapid.Float64Range(-1, 1).Draw(t, label) }
		p := Pose{100 * draw("x"), 100 * draw("y"), 60 + 50*draw("size"), 3 * draw("roll")}
		s := step{draw("u"), draw("v"), draw("scale"), draw("rotation")}
		if actual := p.stepTo(p.apply(s)); !isNear(actual, s, 1e-9) {
			t.Errorf("stepTo = %v, expected %v", actual, s)
		}
		if fitted := FitLandmarks(p.Landmarks()); !isNear(p.stepTo(fitted), step{}, 1e-4) {
			t.Errorf("FitLandmarks = %v, expected %v", fitted, p)
		}
		if u, v := p.FromPoint(p.ToPoint(s[0], s[1])); !isNear(step{u, v}, step{s[0], s[1]}, 1e-4) {
			t.Errorf("FromPoint = %v, %v, expected %v", u, v, s[:2])
		}
	})
	p := Pose{X: 40, Y: 70, Size: 90, Roll: 0.4}
	if box := p.Box(p.Frame(image.Pt(120, 165))); box != image.Rect(0, 0, 120, 165) {
		t.Errorf("the whole image's frame has the box %v", box)
	}
}

// Interpolation and halving are both exact on a ramp, so any error is geometric.
func TestSampleFollowsThePoseInEveryPlane(t *testing.T) {
	img := image.NewYCbCr(image.Rect(6, 10, 86, 90), image.YCbCrSubsampleRatio422)
	for i := range img.Y {
		img.Y[i], img.Cb[i/2] = byte(2*(i%80)+i/80), byte(4*(i%80/2)+1+i/80)
	}
	frame := Frame{-0.5, -0.25, 1, 0.75}
	for plane, pyramid := range NewPyramids(img)[:2] {
		for _, pose := range []Pose{{40, 40, 6, 0}, {35, 42, 20, 0.5}, {40, 38, 50, -2}} {
			sampled := image.NewGray(image.Rect(0, 0, 8, 6))
			pyramid.Sample(sampled, pose, frame)
			for i, v := range sampled.Pix {
				x, y := pose.toPixels(frame.Left+(float64(i%8)+0.5)/8, frame.Top+(float64(i/8)+0.5)/8)
				if expected := 2*(x-0.5) + y - 0.5; math.Abs(float64(v)-expected) > 1.1 {
					t.Fatalf("plane %d, %v: pixel %d is %d, expected %.1f", plane, pose, i, v, expected)
				}
			}
		}
	}
}

// At a window size of 256 pixels, neither implementation rounds its pixel offsets.
func TestCascadeAgreesWithPigo(t *testing.T) {
	img := raster.Luma(synth.Scene(320, 320, 1, synth.Figure{Person: 1, X: 160, Y: 165, Height: 300}))
	var expected, windows []window
	for _, d := range pigo.UnpackCascade().RunClassifier(&pigo.CascadeParams{
		MinSize: 256, MaxSize: 256, ShiftFactor: 4.0 / 256, ScaleFactor: 2,
		ImageParams: pigo.ImageParams{Pixels: img.Pix, Rows: 320, Cols: 320, Dim: 320},
	}, 0) {
		expected = append(expected, window{int32(d.Row*320 + d.Col), d.Q})
	}
	for y := 129; y <= 320-129; y += 4 {
		for x := 129; x <= 320-129; x += 4 {
			windows = append(windows, window{centre: int32(y*320 + x)})
		}
	}
	if actual := (scanConfig{treeCount: cascadeTreeCount}).filterWindows(windows, img, 256, 0); len(expected) == 0 || !slices.Equal(actual, expected) {
		t.Errorf("got %v, expected %v", actual, expected)
	}
}

func TestPoseIsInvariantToScaleRollAndOcclusion(t *testing.T) {
	findPose := func(f synth.Figure) Pose {
		pyramid := NewPyramid(synth.Scene(320, 240, f.X, f))
		faces := pyramid.FindFaces(48)
		if len(faces) != 1 {
			t.Fatalf("%+v: found %v", f, faces)
		}
		return pyramid.Refine(faces[0].Pose)
	}
	toPose := func(f synth.Figure) Pose {
		return Pose{float64(f.X), float64(f.Y), float64(f.Height), f.Tilt * math.Pi / 180}
	}
	reference := synth.Figure{Person: 2, X: 160, Y: 120, Height: 140}
	offset := toPose(reference).stepTo(findPose(reference))
	for _, f := range []synth.Figure{
		{Person: 2, X: 70, Y: 80, Height: 70, Tilt: 8},
		{Person: 2, X: 200, Y: 120, Height: 130, Tilt: -30},
		{Person: 2, X: 160, Y: 120, Height: 280}, // fills the frame
		{Person: 2, X: 210, Y: 130, Height: 150, Tilt: 10, Disguise: synth.Sunglasses},
		{Person: 2, X: 110, Y: 110, Height: 110, Tilt: -10, Disguise: synth.Scarf},
	} {
		if e := toPose(f).apply(offset).stepTo(findPose(f)); math.Hypot(e[0], e[1]) > 0.06 || math.Hypot(e[2], e[3]) > 0.16 {
			t.Errorf("%+v: the error is %.3f", f, e)
		}
	}
}

// newNoisyPortrait returns a tight crop of a face with a scarf, blended with noise of the given weight.
func newNoisyPortrait(person int, noiseWeight float64) *image.Gray {
	face := raster.Luma(synth.Scene(120, 165, 1, synth.Figure{Person: person, X: 60, Y: 82, Height: 220, Disguise: synth.Scarf}))
	img := newNoiseImage(120, 165)
	for i, noise := range img.Pix {
		img.Pix[i] = byte(noiseWeight*float64(noise) + (1-noiseWeight)*float64(face.GrayAt(i%120, i/120).Y))
	}
	return img
}

// No scan finds these faces, and their portrait scores are below MinScore.
func TestFindFacesFallsBackOnATightPortrait(t *testing.T) {
	for _, person := range []int{0, 7, 9} {
		faces := NewPyramid(newNoisyPortrait(person, 0.5)).FindFaces(40)
		if len(faces) != 1 || faces[0].iou(Pose{60, 78, 170, 0}) < 0.7 {
			t.Errorf("person %d: found %v, expected one face that fills the image", person, faces)
		}
	}
}

func TestFindFacesRejectsFacelessImages(t *testing.T) {
	for _, img := range []image.Image{
		synth.Scene(320, 240, 3), image.NewGray(image.Rect(0, 0, 200, 150)),
		newNoiseImage(200, 150), newNoiseImage(1, 1), newNoiseImage(2, 3), newNoiseImage(30, 30), newNoiseImage(5000, 1), newNoiseImage(20, 3000),
	} {
		if faces := NewPyramid(img).FindFaces(24); len(faces) > 0 {
			t.Errorf("%v: found %v", img.Bounds(), faces)
		}
	}
}

func BenchmarkComputeDescriptor(b *testing.B) {
	p, descriptor := NewPyramid(newNoiseImage(200, 200)), make([]float32, descriptorLength)
	for b.Loop() {
		p.computeDescriptor(descriptor, Pose{100, 100, 120, 0.1})
	}
}
