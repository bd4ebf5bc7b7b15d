// Package decode turns an image file's bytes into an upright, opaque image.
//
// The format is judged by content. JPEG, PNG, BMP, GIF, TIFF, WebP, Netpbm,
// HEIC and AVIF are supported.
//
// An image is an [image.YCbCr], [image.Gray], [image.Gray16], [image.RGBA] or
// [image.RGBA64] whose bounds start at the origin. A JPEG keeps its planes, so
// that a large photo is never converted at full size.
package decode

import (
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"io"
	"runtime"

	"golang.org/x/sync/semaphore"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/jpeg"
)

// Limits on one image, above what cameras write.
const (
	MaxPixels = 128_000_000
	MaxSide   = 65535 // as in JPEG; downscaling takes memory in proportion to a side, however thin the image
	MaxBytes  = 512 << 20
)

// Errors that a caller may need to distinguish from a damaged file.
var (
	ErrNotImage    = errors.New("not an image")
	ErrUnsupported = errors.New("not supported")
	ErrTooLarge    = errors.New("too large")

	ErrVideo        = fmt.Errorf("video is %w here: a still image is required", ErrUnsupported)
	ErrFileTooLarge = fmt.Errorf("%w: an image file may have up to %d MiB", ErrTooLarge, MaxBytes>>20)
)

// memoryBudget is the most that the images held by [With] may take together,
// unless there is only one.
const memoryBudget = 256 << 20

var memorySemaphore = semaphore.NewWeighted(memoryBudget)

// Image decodes data.
func Image(data []byte) (img image.Image, err error) {
	err = With(context.Background(), data, func(decoded image.Image) error {
		img = decoded
		return nil
	})
	return img, err
}

// With decodes data and passes the image to use. It waits while other calls
// hold too many pixels, so workers that drop the image when use returns take
// bounded memory, however many they are. For the same reason, use must not
// decode another image.
func With(ctx context.Context, data []byte, use func(image.Image) error) error {
	f, err := readHeader(data)
	if err != nil {
		return err
	}
	cost := min(f.estimateMemory(), memoryBudget)
	if err := memorySemaphore.Acquire(ctx, cost); err != nil {
		return err
	}
	defer memorySemaphore.Release(cost)
	if cost == memoryBudget { // an earlier image of this size would otherwise still be resident
		runtime.GC()
	}
	img, err := f.decode()
	if err != nil {
		return err
	}
	return use(img)
}

// A file is an image whose header has been read, and whose size is acceptable.
type file struct {
	image.Config
	format string
	data   []byte
}

func readHeader(data []byte) (f file, err error) {
	f = file{format: sniffFormat(data), data: data}
	defer f.wrapError(&err)
	switch {
	case len(data) == 0:
		return f, fmt.Errorf("%w: the file is empty", ErrNotImage)
	case len(data) > MaxBytes:
		return f, ErrFileTooLarge
	case f.format == "":
		return f, ErrNotImage
	case codecs[f.format].config == nil:
		return f, newUnsupportedError(f.format)
	}
	if f.Config, err = codecs[f.format].config(data); err != nil {
		return f, err
	}
	if f.Width <= 0 || f.Height <= 0 {
		return f, errors.New("it has no pixels")
	}
	if f.Width > MaxPixels/f.Height {
		return f, usererror.Hint(fmt.Errorf("%w: %dx%d is over the limit of %d megapixels", ErrTooLarge, f.Width, f.Height, MaxPixels/1_000_000), "scale it down")
	}
	if max(f.Width, f.Height) > MaxSide {
		return f, usererror.Hint(fmt.Errorf("%w: %dx%d is over the limit of %d pixels a side", ErrTooLarge, f.Width, f.Height, MaxSide), "scale it down")
	}
	return f, nil
}

// estimateMemory returns the bytes that decoding takes, with a copy for the orientation.
func (f file) estimateMemory() int64 {
	perPixel := 8
	switch {
	case f.format == "JPEG":
		if config, _ := jpeg.DecodeConfig(f.data); !config.Progressive { // which keeps every coefficient
			perPixel = 3
		}
	case f.format == "HEIC", f.format == "AVIF": // planes, RGBA and a rotated copy
		perPixel = 12
	case f.ColorModel == color.RGBA64Model, f.ColorModel == color.NRGBA64Model:
		perPixel = 16
	}
	return int64(f.Width)*int64(f.Height)*int64(perPixel) + int64(len(f.data))
}

func (f file) decode() (img image.Image, err error) {
	defer f.wrapError(&err)
	if img, err = codecs[f.format].decode(f.data, f.Config); err != nil {
		return nil, err
	}
	return f.readOrientation().apply(normalize(img)), nil
}

// wrapError, when deferred, converts a codec's error or panic to one that names the format.
func (f file) wrapError(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("%v", p)
	}
	switch e := *err; {
	case e == nil, errors.Is(e, ErrNotImage), errors.Is(e, ErrUnsupported), errors.Is(e, ErrTooLarge):
	case errors.Is(e, io.EOF), errors.Is(e, io.ErrUnexpectedEOF):
		*err = fmt.Errorf("the %s file is truncated", f.format)
	default:
		*err = fmt.Errorf("cannot read the %s file: %w", f.format, e)
	}
}

func newUnsupportedError(variant string) error {
	return usererror.Hint(fmt.Errorf("%s is %w", variant, ErrUnsupported), "convert it to JPEG or PNG")
}
