// Package detect finds the boxes and landmarks of the faces in an image.
package detect

import (
	"context"
	"image"

	"github.com/sparsight/sparsight/features"
)

// Detection is one face, in its image's coordinates.
type Detection struct {
	Box        image.Rectangle // from forehead to chin, clipped to the image
	Landmarks  features.Landmarks
	Confidence float32 // from 0 to 1
}

// DefaultMinFaceSize is the default of [Options.MinFaceSize].
const DefaultMinFaceSize = 24

// Options limit a search. The zero value is valid.
type Options struct {
	// MinFaceSize is the width in pixels of the smallest face to find.
	MinFaceSize int
	// SinglePass omits the retries at other rotations, which an image with no face would
	// otherwise cost. It suits video.
	SinglePass bool
}

// Detector finds faces. Implementations are safe for concurrent use.
type Detector interface {
	// Detect returns the faces in img that pass the detector's confidence threshold and
	// non-maximum suppression, by descending confidence.
	Detect(ctx context.Context, img image.Image, options Options) ([]Detection, error)
}
