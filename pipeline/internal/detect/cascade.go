package detect

import (
	"cmp"
	"context"
	"image"
	"math"

	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

type cascade struct{}

// NewCascade returns the built-in detector, which needs no model file. It finds upright,
// frontal faces. Its landmarks are those of an average face at the detected pose.
func NewCascade() Detector { return cascade{} }

func (cascade) Detect(ctx context.Context, img image.Image, options Options) ([]Detection, error) {
	bounds := img.Bounds()
	if err := ctx.Err(); err != nil || bounds.Empty() {
		return nil, err
	}
	// By default the smallest face grows with the image, which bounds the time of a search.
	const defaultPixels, defaultFraction = 48, 1.0 / 24
	long, short := float64(max(bounds.Dx(), bounds.Dy())), float64(min(bounds.Dx(), bounds.Dy()))
	minSize := cmp.Or(float64(options.MinFaceSize)/pose.Head.Width, max(min(defaultPixels, short/3), long*defaultFraction))
	var detections []Detection
	for _, face := range pose.NewPyramid(img).FindFaces(max(minSize, DefaultMinFaceSize)) {
		p := face.Translate(bounds.Min)
		confidence := 1 / (1 + math.Exp(-2*face.Score))
		detections = append(detections, Detection{p.Box(pose.Head).Intersect(bounds), p.Landmarks(), float32(confidence)})
	}
	return detections, nil
}
