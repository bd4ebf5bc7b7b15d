// Package align produces the crops from which features are extracted: each face of a
// photo, upright and at a standard size, or the whole of an aligned face crop or of a
// picture of an object.
package align

import (
	"image"
	"math"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

// Crop is the part of an image that is recognised, and all that a gallery stores of it.
type Crop struct {
	features.Crop
	Box       image.Rectangle  // of Window in the photo; empty for a whole image
	Detection detect.Detection // zero for a whole image; not stored
	// Alternative is the whole image, if that is itself a face crop, which enrolment would
	// have used whole. It is not stored.
	Alternative *Crop
}

// A stored crop starts with its pixel format, optionally preceded by landmarksTag and
// the landmarks. Storage format 1 has neither the tag nor formatYCbCr420.
const (
	formatGray     = 1
	formatGray16   = 2
	formatYCbCr420 = 3
	formatRGBA     = 4
	landmarksTag   = 16
)

// MarshalBinary stores the pixels uncompressed, so that features recomputed from a
// stored crop equal the original ones.
func (c Crop) MarshalBinary() ([]byte, error) {
	var w binenc.Writer
	bounds := c.Image.Bounds()
	if c.Landmarks != (features.Landmarks{}) {
		w.Int(landmarksTag)
		for _, point := range c.Landmarks {
			w.Float(point.X - float32(bounds.Min.X))
			w.Float(point.Y - float32(bounds.Min.Y))
		}
	}
	format, pix := encodePixels(c.Image)
	window := c.Window.Sub(bounds.Min)
	for _, v := range [...]int{
		format, bounds.Dx(), bounds.Dy(),
		window.Min.X, window.Min.Y, window.Max.X, window.Max.Y,
		c.Box.Min.X, c.Box.Min.Y, c.Box.Max.X, c.Box.Max.Y,
	} {
		w.Int(max(v, 0))
	}
	w.Bytes(pix)
	return w, nil
}

// UnmarshalBinary is the inverse of [Crop.MarshalBinary]. A face that format 1 cut from
// a photo gets the landmarks of an average face in its window.
func (c *Crop) UnmarshalBinary(data []byte) error {
	r := binenc.NewReader(data)
	var landmarks features.Landmarks
	format := r.Int()
	if format == landmarksTag {
		for i := range landmarks {
			landmarks[i] = features.Point{X: r.Float(), Y: r.Float()}
			r.Require(math.Hypot(float64(landmarks[i].X), float64(landmarks[i].Y)) < 1e6)
		}
		format = r.Int()
	}
	readRectangle := func() image.Rectangle { return image.Rect(r.Int(), r.Int(), r.Int(), r.Int()) }
	bounds, window, box := image.Rect(0, 0, r.Int(), r.Int()), readRectangle(), readRectangle()
	img := decodePixels(format, bounds, append([]byte(nil), r.Bytes()...))
	r.Require(img != nil && !window.Empty() && window.In(bounds))
	if err := r.Close(); err != nil {
		return err
	}
	if landmarks == (features.Landmarks{}) && window != bounds {
		landmarks = computeWindowPose(window, pose.Head).Landmarks()
	}
	*c = Crop{Crop: features.Crop{Image: img, Window: window, Landmarks: landmarks}, Box: box}
	return nil
}

// encodePixels returns img's format and its rows without padding.
func encodePixels(img image.Image) (format int, pix []byte) {
	appendRows := func(src []byte, stride, rowBytes, rowCount int) {
		for y := range rowCount {
			pix = append(pix, src[y*stride:][:rowBytes]...)
		}
	}
	size := img.Bounds().Size()
	switch m := img.(type) {
	case *image.Gray:
		appendRows(m.Pix, m.Stride, size.X, size.Y)
		return formatGray, pix
	case *image.Gray16:
		appendRows(m.Pix, m.Stride, 2*size.X, size.Y)
		return formatGray16, pix
	case *image.YCbCr:
		if m.SubsampleRatio == image.YCbCrSubsampleRatio420 && (m.Rect.Min.X|m.Rect.Min.Y|size.X|size.Y)%2 == 0 {
			for _, plane := range raster.Planes(m) {
				appendRows(plane.Pix, plane.Stride, plane.Rect.Dx(), plane.Rect.Dy())
			}
			return formatYCbCr420, pix
		}
	}
	rgba := toRGBA(img)
	appendRows(rgba.Pix, rgba.Stride, 4*size.X, size.Y)
	return formatRGBA, pix
}

// decodePixels is the inverse of [encodePixels]. It returns nil if its arguments disagree.
func decodePixels(format int, bounds image.Rectangle, pix []byte) image.Image {
	w, h := bounds.Dx(), bounds.Dy()
	switch n := w * h; {
	case max(w, h) > len(pix):
		return nil
	case format == formatGray && len(pix) == n:
		return &image.Gray{Pix: pix, Stride: w, Rect: bounds}
	case format == formatGray16 && len(pix) == 2*n:
		return &image.Gray16{Pix: pix, Stride: 2 * w, Rect: bounds}
	case format == formatRGBA && len(pix) == 4*n:
		return &image.RGBA{Pix: pix, Stride: 4 * w, Rect: bounds}
	case format == formatYCbCr420 && (w|h)%2 == 0 && len(pix) == n+n/2:
		return &image.YCbCr{
			Y: pix[:n], Cb: pix[n : n+n/4], Cr: pix[n+n/4:], YStride: w, CStride: w / 2,
			SubsampleRatio: image.YCbCrSubsampleRatio420, Rect: bounds,
		}
	}
	return nil
}
