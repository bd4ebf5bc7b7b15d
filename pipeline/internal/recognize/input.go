package recognize

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/source"
)

// Input is an image or a feature vector.
type Input struct {
	Image    image.Image
	Vector   []float32
	Headings source.Headings // of Vector's columns, if known
}

// A Loader passes an input to use, and returns its own error or use's. An image is
// held only during that call, which bounds the memory of a pool of workers.
type Loader func(use func(Input) error) error

// Load is the [Loader] of an input that is already in memory.
func (in Input) Load(use func(Input) error) error { return use(in) }

// NewLoader returns the loader of a source's item.
func NewLoader(ctx context.Context, item source.Item) Loader {
	if item.Vector != nil && item.Err == nil {
		return Input{Vector: item.Vector, Headings: item.Headings}.Load
	}
	return func(use func(Input) error) error {
		return item.WithImage(ctx, func(img image.Image) error { return use(Input{Image: img}) })
	}
}

// ErrBlank reports a sample that holds nothing to learn from.
var ErrBlank = errors.New("blank: all its values are the same")

// LengthError reports a vector whose length is not the gallery's.
type LengthError struct{ Length, Expected int }

func (e LengthError) Error() string {
	return fmt.Sprintf("it has %d values, and the enrolled vectors have %d", e.Length, e.Expected)
}

// fatalError is a failure of a detector or an extractor, which every input would meet.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

// markFatal marks a stage's error as fatal, unless it is nil or about the image.
func markFatal(err error) error {
	if err == nil || errors.Is(err, align.ErrUnusable) {
		return err
	}
	return fatalError{err}
}

// IsFatal reports whether err ends a whole run, as a missing network does. Any other
// error from this package's work on one input is about that input.
func IsFatal(err error) bool { return errors.As(err, new(fatalError)) }

// validate returns an error unless the input has the type and size that config requires.
func (in Input) validate(config FeatureConfig) error {
	switch isMatrix := config.Features == MatrixFeatures; {
	case !isMatrix && in.Vector != nil:
		return errors.New("a feature vector cannot be compared with images")
	case !isMatrix && (in.Image == nil || in.Image.Bounds().Empty()):
		return errors.New("the image has no pixels")
	case !isMatrix:
		return nil
	case in.Image != nil:
		return errors.New("an image cannot be compared with feature vectors")
	case len(in.Vector) != config.Dims:
		return LengthError{len(in.Vector), config.Dims}
	case in.Headings.IsPermutationOf(config.Headings):
		return errors.New("its columns have the headings of the enrolled table in another order: reorder them")
	}
	// The comparison is false for NaN too.
	if i := slices.IndexFunc(in.Vector, func(v float32) bool { return !(max(v, -v) <= math.MaxFloat32) }); i >= 0 {
		return fmt.Errorf("value %d is not a finite number", i+1)
	}
	if kernel.Dot(in.Vector, in.Vector) > math.MaxFloat32 {
		return errors.New("its values are so large that their squares overflow: scale them down")
	}
	return nil
}

// isBlank reports whether a crop is uniform. It scans diagonally, along which a real
// image differs from its corner within a few pixels.
func isBlank(c align.Crop) bool {
	w := c.Window
	corner := c.Image.At(w.Min.X, w.Min.Y)
	for x := range w.Dx() {
		for y := range w.Dy() {
			if c.Image.At(w.Min.X+(x+y)%w.Dx(), w.Min.Y+y) != corner {
				return false
			}
		}
	}
	return true
}
