package align

import (
	"cmp"
	"image"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

// Geometry is the median size and face frame of the crops in a gallery of [Faces].
// The zero value is valid, and frames a face from forehead to chin.
type Geometry struct {
	size  image.Point
	frame pose.Frame
}

// MeasureGeometry measures at most [SampleSize] samples. It returns the zero Geometry
// unless framing is [Faces].
func MeasureGeometry(framing Framing, samples []Crop) (g Geometry) {
	if framing != Faces || len(samples) == 0 {
		return g
	}
	const minScore = -0.4 // low, because the samples are known to be faces
	samples = sliceutil.SampleEvenly(samples, SampleSize)
	g.size.X = computeMedian(samples, func(c Crop) int { return c.Window.Dx() })
	g.size.Y = computeMedian(samples, func(c Crop) int { return c.Window.Dy() })
	frames := make([]pose.Frame, len(samples))
	parallel.Each(len(samples), func(_, i int) {
		if face := pose.NewPyramid(samples[i].Subject()).FindPortrait(); face.Score >= minScore {
			frames[i] = face.Frame(samples[i].Window.Size())
		}
	})
	if frames = sliceutil.Filter(frames, isValidFrame); len(frames) > 0 {
		// Rounding to float32, as storage does, makes a loaded Geometry crop identically.
		g.frame = pose.Frame{
			Left:   float64(computeMedian(frames, func(f pose.Frame) float32 { return float32(f.Left) })),
			Top:    float64(computeMedian(frames, func(f pose.Frame) float32 { return float32(f.Top) })),
			Width:  float64(computeMedian(frames, func(f pose.Frame) float32 { return float32(f.Width) })),
			Height: float64(computeMedian(frames, func(f pose.Frame) float32 { return float32(f.Height) })),
		}
	}
	return g
}

func (g Geometry) getFrame() pose.Frame { return cmp.Or(g.frame, pose.Head) }

// MarshalBinary stores g.
func (g Geometry) MarshalBinary() ([]byte, error) {
	var w binenc.Writer
	w.Int(g.size.X)
	w.Int(g.size.Y)
	for _, v := range [...]float64{g.frame.Left, g.frame.Top, g.frame.Width, g.frame.Height} {
		w.Float(float32(v))
	}
	return w, nil
}

// UnmarshalBinary is the inverse of [Geometry.MarshalBinary].
func (g *Geometry) UnmarshalBinary(data []byte) error {
	r := binenc.NewReader(data)
	g.size = image.Pt(r.Int(), r.Int())
	g.frame = pose.Frame{Left: float64(r.Float()), Top: float64(r.Float()), Width: float64(r.Float()), Height: float64(r.Float())}
	r.Require(isValidFrame(g.getFrame()))
	return r.Close()
}

// isValidFrame reports whether a face crop could have the frame f.
func isValidFrame(f pose.Frame) bool {
	const minSide, maxExtent = 0.2, 4
	return min(f.Width, f.Height) >= minSide && max(f.Width, f.Height, math.Abs(f.Left), math.Abs(f.Top)) <= maxExtent
}

func computeMedian[T any, N int | float32 | float64](items []T, getValue func(T) N) N {
	values := sliceutil.Map(items, getValue)
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
