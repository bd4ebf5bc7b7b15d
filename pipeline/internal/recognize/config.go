// Package recognize composes the stages from an input to an answer:
//
//	detect -> align -> extract (per group) -> score (per group) -> fuse -> decide
//
// It needs no database. Galleries and evaluations both use it, so they give the same answers.
package recognize

import (
	"cmp"
	"context"
	"image"
	"slices"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/source"
)

// MatrixFeatures is the kind of features that are given as vectors.
const MatrixFeatures = features.Matrix

// FeatureConfig says how inputs become features.
type FeatureConfig struct {
	Features  string        `json:"features"`          // one of [features.Kinds], or [MatrixFeatures]
	Dims      int           `json:"dims,omitempty"`    // 0 for the kind's default; required for vectors
	Framing   align.Framing `json:"framing,omitempty"` // of images; "" is [align.Faces]
	Seed      uint64        `json:"seed,omitempty"`
	FaceModel string        `json:"face_model,omitempty"` // path of the user's own embedder
	// Headings identifies the columns of the table that was enrolled first, if it had a header.
	Headings source.Headings `json:"headings,omitzero"`
}

// The crop modes, which say how a framing is chosen.
const (
	CropAuto = "auto" // inferred from the images
	CropFace = "face" // they are photos with faces in them
	CropNone = "none" // they are used whole
)

// defaultFeatures is the kind of features for each framing.
var defaultFeatures = map[align.Framing]string{
	align.Faces:   features.Patches,
	align.Photos:  features.Hybrid,
	align.Objects: features.Hybrid,
}

// ValidateCropMode returns a usage error for an unknown mode. "" is [CropAuto].
func ValidateCropMode(mode string) error {
	if !slices.Contains([]string{"", CropAuto, CropFace, CropNone}, mode) {
		return usererror.Hint(usererror.Usagef("unknown crop mode %q", mode), "choose from auto, face, none")
	}
	return nil
}

// InferConfig completes requested from the items: the length of vectors, or else the
// framing of the images and, unless requested names one, the kind of features.
func InferConfig(ctx context.Context, items []source.Item, requested FeatureConfig, cropMode string, models features.Models) (FeatureConfig, error) {
	first := slices.IndexFunc(items, func(item source.Item) bool { return item.Err == nil })
	if first >= 0 && items[first].Vector != nil {
		return FeatureConfig{Features: MatrixFeatures, Dims: len(items[first].Vector), Headings: items[first].Headings}, nil
	}
	config := requested
	config.Framing = align.Photos
	if cropMode != CropFace {
		images, err := loadPreviews(ctx, items)
		if err == nil && cropMode == CropNone {
			config.Framing = align.InferWholeFraming(images)
		} else if err == nil {
			config.Framing, err = align.InferFraming(ctx, images, newDetector(cmp.Or(config.Features, defaultFeatures[align.Photos]), models))
		}
		if err != nil {
			return FeatureConfig{}, err
		}
	}
	config.Features = cmp.Or(config.Features, defaultFeatures[config.Framing])
	return config, nil
}

// newDetector returns the built-in detector for a kind of features that downloads nothing.
func newDetector(kind string, models features.Models) detect.Detector {
	if features.UsesNetwork(kind) {
		return detect.NewYuNet(models)
	}
	return detect.NewCascade()
}

// loadPreviews divides the items into equal ranges, and returns a reduced copy of the
// first readable image of each.
func loadPreviews(ctx context.Context, items []source.Item) ([]image.Image, error) {
	const maxSide = 1024
	images := make([]image.Image, min(len(items), align.SampleSize))
	err := parallel.For(ctx, len(images), func(_, i int) error {
		for _, item := range items[i*len(items)/len(images) : (i+1)*len(items)/len(images)] {
			err := item.WithImage(ctx, func(img image.Image) error {
				if size := img.Bounds().Size(); max(size.X, size.Y) > maxSide {
					img = imaging.Fit(img, maxSide, maxSide, imaging.Box)
				}
				images[i] = img
				return nil
			})
			if err == nil || ctx.Err() != nil {
				break
			}
		}
		return ctx.Err()
	})
	return sliceutil.Filter(images, func(img image.Image) bool { return img != nil }), err
}
