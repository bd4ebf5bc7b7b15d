package align

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

// ErrUnusable matches every error that is about an image's content, as opposed to a
// failure of the detector.
var ErrUnusable = errors.New("the image is unusable")

// The reasons for which an image is unusable. Each matches [ErrUnusable].
var (
	ErrNoFace       error = unusableError("no face was found")
	ErrSeveralFaces error = unusableError("none is dominant")
	ErrNotACrop     error = unusableError("it is a photo with a face somewhere in it, and this gallery holds aligned face crops")
)

type unusableError string

func (e unusableError) Error() string      { return string(e) }
func (unusableError) Is(target error) bool { return target == ErrUnusable }

// Cropper crops images as a gallery's samples are framed. It is safe for concurrent use.
type Cropper struct {
	Framing  Framing
	Detector detect.Detector
	Geometry Geometry
}

// CropSample returns the crop under which img is enrolled. An error about the image
// matches [ErrUnusable].
func (c Cropper) CropSample(ctx context.Context, img image.Image) (Crop, error) {
	if c.Framing != Photos && (c.Framing == Objects || isSmall(img) || isPortrait(img)) {
		return cropWhole(img, c.Framing == Objects), nil
	}
	detections, err := c.Detector.Detect(ctx, img, detect.Options{})
	if err != nil {
		return Crop{}, err
	}
	if c.Framing != Photos {
		if len(detections) > 0 && !fillsImage(pose.FitLandmarks(detections[0].Landmarks), img) {
			return Crop{}, ErrNotACrop
		}
		return cropWhole(img, false), nil
	}
	dominant, err := SelectDominant(detections, img.Bounds())
	if err != nil {
		return Crop{}, err
	}
	return CropFace(img, dominant), nil
}

// SortByProminence sorts the detections in an image with the given bounds, the photo's
// likeliest subject first.
func SortByProminence(detections []detect.Detection, bounds image.Rectangle) {
	slices.SortStableFunc(detections, func(a, b detect.Detection) int {
		return cmp.Compare(computeProminence(b, bounds), computeProminence(a, bounds))
	})
}

// computeProminence returns d's size times its confidence, discounted by its distance
// from the centre of bounds, and by 0.6 if the edge of bounds truncates it.
func computeProminence(d detect.Detection, bounds image.Rectangle) float64 {
	offset := d.Box.Min.Add(d.Box.Max).Sub(bounds.Min.Add(bounds.Max))
	distance := math.Hypot(float64(offset.X)/float64(bounds.Dx()), float64(offset.Y)/float64(bounds.Dy())) / 2
	prominence := computeSize(d.Box) * float64(d.Confidence) * (1 - 0.8*distance)
	if !d.Box.In(bounds.Inset(1)) {
		return 0.6 * prominence
	}
	return prominence
}

// computeSize returns the geometric mean of r's sides.
func computeSize(r image.Rectangle) float64 { return math.Sqrt(float64(r.Dx()) * float64(r.Dy())) }

// isFramedOn reports whether bounds were evidently cropped around the face at d: it is at
// their centre, and spans a third of their longer side.
func isFramedOn(d detect.Detection, bounds image.Rectangle) bool {
	const maxOffset = 0.15 // in face sizes
	offset, size := d.Box.Min.Add(d.Box.Max).Sub(bounds.Min.Add(bounds.Max)), computeSize(d.Box)
	return math.Hypot(float64(offset.X), float64(offset.Y))/2 < maxOffset*size && 3*size > float64(max(bounds.Dx(), bounds.Dy()))
}

// SelectDominant returns the most prominent face, if the image is framed on it, or every other
// has at most 0.6 of its size or of its prominence. Otherwise it returns [ErrNoFace] or [ErrSeveralFaces].
func SelectDominant(detections []detect.Detection, bounds image.Rectangle) (detect.Detection, error) {
	const maxRatio = 0.6
	if len(detections) == 0 {
		return detect.Detection{}, ErrNoFace
	}
	SortByProminence(detections, bounds)
	first := detections[0]
	if isFramedOn(first, bounds) {
		return first, nil
	}
	for _, d := range detections[1:] {
		if computeSize(d.Box) > maxRatio*computeSize(first.Box) && computeProminence(d, bounds) > maxRatio*computeProminence(first, bounds) {
			return detect.Detection{}, fmt.Errorf("it shows %d faces, and %w", len(detections), ErrSeveralFaces)
		}
	}
	return first, nil
}

// CropProbes returns a crop for each face in img, from left to right, or the whole image
// if that is what the gallery holds. An empty result means that there is no face.
func (c Cropper) CropProbes(ctx context.Context, img image.Image, options detect.Options) ([]Crop, error) {
	if c.UsesWholeImage(img.Bounds().Size()) {
		return []Crop{cropWhole(img, c.Framing == Objects)}, nil
	}
	detections, err := c.Detector.Detect(ctx, img, options)
	if err != nil {
		return nil, err
	}
	crops := make([]Crop, len(detections))
	for i, d := range detections {
		crops[i] = cropFrame(img, d, c.Geometry.getFrame())
	}
	// A face crop of another size or shape than the gallery's is used whole too.
	const minCoverage = 0.85 // of the image's size, by the cut-out window
	if c.Framing != Photos && (len(crops) == 0 || computeSize(crops[0].Box) >= minCoverage*computeSize(img.Bounds())) {
		return []Crop{cropWhole(img, false)}, nil
	}
	if c.Framing != Photos && len(crops) == 1 && isSmall(img) && isPortrait(img) {
		crops[0].Alternative = new(cropWhole(img, false))
	}
	slices.SortStableFunc(crops, func(a, b Crop) int { return cmp.Compare(a.Box.Min.X, b.Box.Min.X) })
	return crops, nil
}

// UsesWholeImage reports whether [Cropper.CropProbes] skips detection for an image of the
// given size: it is an object, or has about the size and shape of the gallery's face crops.
func (c Cropper) UsesWholeImage(size image.Point) bool {
	if c.Framing != Faces {
		return c.Framing == Objects
	}
	const tolerance = 1.2
	x, y := float64(size.X)/float64(c.Geometry.size.X), float64(size.Y)/float64(c.Geometry.size.Y)
	return max(x, y) <= tolerance*min(x, y, 1)
}

// LocateLandmarks returns crop with landmarks, which an embedder needs and a whole face
// crop lacks. They are the detector's, or else those of an average face in c.Geometry.
// A crop that has landmarks, or shows an object, is returned unchanged.
func (c Cropper) LocateLandmarks(ctx context.Context, crop Crop) (Crop, error) {
	if c.Framing == Objects || crop.Landmarks != (features.Landmarks{}) {
		return crop, nil
	}
	detections, err := c.Detector.Detect(ctx, crop.Image, detect.Options{SinglePass: true})
	crop.Landmarks = computeWindowPose(crop.Window, c.Geometry.getFrame()).Landmarks()
	if len(detections) > 0 {
		crop.Landmarks = detections[0].Landmarks
	}
	return crop, err
}
