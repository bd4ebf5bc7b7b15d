package align

import (
	"image"
	"math"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

const (
	windowHeight = 128 // pixels
	// windowMargin makes a crop of [pose.Head] contain an embedder's 112x112 template.
	windowMargin = 32
)

// CropFace returns the face of img at d from forehead to chin, upright and with a margin.
func CropFace(img image.Image, d detect.Detection) Crop { return cropFrame(img, d, pose.Head) }

// CropLoosely returns a square, upright picture of the face at d. The face spans 0.6 of
// it, so that [InferFraming] takes it for a photo.
func CropLoosely(img image.Image, d detect.Detection) image.Image {
	return cropFrame(img, d, pose.Frame{Left: -0.56, Top: -0.56, Width: 1.12, Height: 1.12}).Image
}

// cropFrame returns a crop whose window is the given frame of the face at d. The
// regression aligner positions the window, because landmarks drift under occlusion.
func cropFrame(img image.Image, d detect.Detection, frame pose.Frame) Crop {
	initial := pose.FitLandmarks(d.Landmarks)
	side := 2 * max(1.3, frame.Width, frame.Height) // covers the margin at any roll
	region := subImage(img, initial.Box(pose.Frame{Left: -side / 2, Top: -side / 2, Width: side, Height: side}).Union(d.Box))
	origin, pyramids := region.Bounds().Min, pose.NewPyramids(region)
	face := pyramids[0].Refine(initial.Translate(origin.Mul(-1)))

	width := 2 * int(math.Round(windowHeight/2*frame.Width/frame.Height))
	window := image.Rect(0, 0, width, windowHeight).Add(image.Pt(windowMargin, windowMargin))
	pixels := newPlanarImage(window.Inset(-windowMargin), len(pyramids))
	windowPose := computeWindowPose(window, frame)
	for i, plane := range raster.Planes(pixels) {
		pyramids[i].Sample(plane, face, windowPose.Frame(pixels.Bounds().Size()))
	}
	photoPose := face.Translate(origin)
	crop := Crop{Crop: features.Crop{Image: pixels, Window: window}, Box: photoPose.Box(frame).Intersect(img.Bounds()), Detection: d}
	// The detector's and the aligner's errors are largely independent, so a blend of their
	// landmarks gives better embeddings than either, on bare and on occluded faces.
	alignerWeight := computeAlignerWeight(initial, d.Landmarks)
	for i, aligned := range windowPose.Landmarks() {
		detected := windowPose.ToPoint(photoPose.FromPoint(d.Landmarks[i]))
		crop.Landmarks[i] = features.Point{X: detected.X + alignerWeight*(aligned.X-detected.X), Y: detected.Y + alignerWeight*(aligned.Y-detected.Y)}
	}
	return crop
}

// newPlanarImage returns a grey image if planeCount is 1, and otherwise one with subsampled chroma.
func newPlanarImage(bounds image.Rectangle, planeCount int) image.Image {
	if planeCount == 1 {
		return image.NewGray(bounds)
	}
	return image.NewYCbCr(bounds, image.YCbCrSubsampleRatio420)
}

// computeAlignerWeight returns the weight of the aligner's landmarks, which are a frontal
// face's. It falls to 0 with yaw, measured as the nose's offset from the midline of face.
func computeAlignerWeight(face pose.Pose, landmarks features.Landmarks) float32 {
	const maxWeight, frontalOffset, maxOffset = 0.6, 0.06, 0.14
	offset, _ := face.FromPoint(landmarks[2])
	return float32(maxWeight * min(max((maxOffset-math.Abs(offset))/(maxOffset-frontalOffset), 0), 1))
}

// computeWindowPose returns the pose of the upright face whose frame fills window's height.
func computeWindowPose(window image.Rectangle, frame pose.Frame) pose.Pose {
	size := float64(window.Dy()) / frame.Height
	return pose.Pose{
		X:    float64(window.Min.X+window.Max.X)/2 - size*(frame.Left+frame.Width/2),
		Y:    float64(window.Min.Y) - size*frame.Top,
		Size: size,
	}
}

// subImage returns the part of img in r, or img if its type has no SubImage method.
func subImage(img image.Image, r image.Rectangle) image.Image {
	if m, ok := img.(interface {
		SubImage(image.Rectangle) image.Image
	}); ok {
		return m.SubImage(r)
	}
	return img
}
