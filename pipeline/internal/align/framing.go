package align

import (
	"context"
	"image"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

// Framing says what a gallery's images show, and so how they are cropped.
type Framing string

// The framings.
const (
	Photos  Framing = "photos"  // faces anywhere in a scene: detected and aligned
	Faces   Framing = "faces"   // face crops that are aligned with each other: used whole, in grey
	Objects Framing = "objects" // anything else: used whole, in colour
)

// SampleSize is the number of images that inferring a framing or measuring a geometry needs.
const SampleSize = 16

// InferFraming infers a source's framing from a sample of its images. It does not call
// detector if they are aligned face crops.
func InferFraming(ctx context.Context, images []image.Image, detector detect.Detector) (Framing, error) {
	if hasQuorum(images, func(img image.Image) bool { return isSmall(img) && isPortrait(img) }) {
		if len(images) == 0 || areAligned(images) {
			return Faces, nil
		}
		return Photos, nil
	}
	hasFace := make([]bool, len(images))
	err := parallel.For(ctx, len(images), func(_, i int) error {
		detections, err := detector.Detect(ctx, images[i], detect.Options{})
		hasFace[i] = len(detections) > 0
		return err
	})
	if err != nil {
		return "", err
	}
	if hasQuorum(hasFace, func(found bool) bool { return found }) {
		return Photos, nil
	}
	return Objects, nil
}

// InferWholeFraming is [InferFraming] for images that are to be used whole. It returns
// [Faces] or [Objects].
func InferWholeFraming(images []image.Image) Framing {
	if hasQuorum(images, isPortrait) {
		return Faces
	}
	return Objects
}

// hasQuorum reports whether at least a third of the items show a face. A third suffices
// because false negatives (shadow, profile) are far more common than false positives.
func hasQuorum[T any](items []T, showsFace func(T) bool) bool {
	return 3*len(sliceutil.Filter(items, showsFace)) >= len(items)
}

// areAligned distinguishes registered face crops from a detector's. Those differ in size,
// or are square and in colour, or their faces vary in pose. Grey crops may vary more, as
// ORL's do: they are seldom a detector's, and their faces can be too dark to detect.
func areAligned(crops []image.Image) bool {
	const minFaceCount = 8
	const maxOffsetDeviation, maxRollDeviation = 0.02, 0.055 // in widths; in radians
	sizes := map[image.Point]bool{}
	var offsets, rolls []float64
	for _, img := range crops {
		sizes[img.Bounds().Size()] = true
		if face := pose.NewPyramid(img).FindPortrait(); face.Score >= pose.MinScore {
			offsets, rolls = append(offsets, face.X/float64(img.Bounds().Dx())), append(rolls, face.Roll)
		}
	}
	isSquare, isColor := crops[0].Bounds().Dx() == crops[0].Bounds().Dy(), slices.ContainsFunc(crops, hasColor)
	switch {
	case len(sizes) > (len(crops)+1)/2, isSquare && isColor:
		return false
	case len(rolls) < minFaceCount:
		return true
	case isColor:
		return computeMedianDeviation(offsets) <= maxOffsetDeviation
	}
	return !isSquare || computeMedianDeviation(rolls) <= maxRollDeviation
}

func computeMedianDeviation(values []float64) float64 {
	centre := computeMedian(values, func(v float64) float64 { return v })
	return computeMedian(values, func(v float64) float64 { return math.Abs(v - centre) })
}

// hasColor looks at the pixels, because grey images are often stored as RGB.
func hasColor(img image.Image) bool {
	const tolerance = 4
	return slices.ContainsFunc(raster.Planes(img)[1:], func(chroma *image.Gray) bool {
		row := chroma.Pix[chroma.Rect.Dy()/2*chroma.Stride:][:chroma.Rect.Dx()]
		return slices.Min(row) < 128-tolerance || slices.Max(row) > 128+tolerance
	})
}

func isSmall(img image.Image) bool { return max(img.Bounds().Dx(), img.Bounds().Dy()) <= maxWholeSide }

// fillsImage reports whether the face is large enough for img to be a face crop.
func fillsImage(face pose.Pose, img image.Image) bool {
	return face.Size >= 0.7*float64(min(img.Bounds().Dx(), img.Bounds().Dy()))
}

// isPortrait reports whether a face fills img. The threshold is lower at the aspect
// ratios of face crops, which few pictures of objects have.
func isPortrait(img image.Image) bool {
	hasFace := func(img image.Image, minScore float64) bool {
		face := pose.NewPyramid(img).FindPortrait()
		return face.Score >= minScore && fillsImage(face.Pose, img)
	}
	if aspect := float64(img.Bounds().Dy()) / float64(img.Bounds().Dx()); aspect < 1.08 || aspect > 1.45 {
		return hasFace(img, 0.8)
	}
	return hasFace(img, 0.1) || isSmall(img) && hasFace(normalizeLighting(img), 0.1)
}

// normalizeLighting cancels side lighting by adding the mirror image, and applies a gamma of 0.5.
func normalizeLighting(img image.Image) *image.Gray {
	var levels matrix.Matrix
	raster.Grey(&levels, img)
	for y := range levels.Rows {
		row := levels.Row(y)
		for left, right := 0, len(row)-1; left <= right; left, right = left+1, right-1 {
			row[left] += row[right]
			row[right] = row[left]
		}
	}
	kernel.Sqrt(levels.Data)
	kernel.Scale(1/max(levels.Data[kernel.ArgMaxAbs(levels.Data)], 1e-6), levels.Data)
	return raster.Image(levels)
}
