package features

import (
	"image"
	"image/color"
	"math"
	"slices"
	"sync"

	"golang.org/x/image/draw"
	"golang.org/x/image/vector"
)

// faceView is one way to embed an aligned face. A class gets an atom for each, which
// makes its dictionary an occlusion dictionary in embedding space.
type faceView struct {
	name     string
	mirrored bool // the face is mirrored first, so that the view's error is less correlated with the others'
	modify   func(face *image.RGBA)
}

var faceViews = []faceView{
	{"plain", false, func(*image.RGBA) {}},
	{"light mask", false, newOverlay(func() *image.RGBA { return drawMask(highMaskOutline, color.RGBA{150, 195, 225, 255}) })},
	{"dark mask", true, newOverlay(func() *image.RGBA { return drawMask(lowMaskOutline, color.RGBA{40, 40, 45, 255}) })},
	{"sunglasses", false, newOverlay(drawSunglasses)},
	{"low resolution", true, reduceResolution},
}

// The outlines are in the coordinates of faceTemplate.
var (
	highMaskOutline = []Point{{14, 58}, {36, 62}, {50, 56}, {62, 56}, {76, 62}, {98, 58}, {98, 92}, {80, 112}, {32, 112}, {14, 92}}
	lowMaskOutline  = []Point{{10, 65}, {40, 67}, {56, 61}, {72, 67}, {102, 65}, {98, 98}, {81, 112}, {31, 112}, {14, 98}}
)

// render returns the view of an aligned face, which it does not modify.
func (v faceView) render(face *image.RGBA) *image.RGBA {
	view := &image.RGBA{Pix: slices.Clone(face.Pix), Stride: face.Stride, Rect: face.Rect}
	if v.mirrored {
		for y := range faceSide {
			for x := range faceSide {
				view.SetRGBA(x, y, face.RGBAAt(faceSide-1-x, y))
			}
		}
	}
	v.modify(view)
	return view
}

// newOverlay returns a function that composites an occluder over a face. The occluder
// is drawn once.
func newOverlay(drawOccluder func() *image.RGBA) func(face *image.RGBA) {
	getOccluder := sync.OnceValue(drawOccluder)
	return func(face *image.RGBA) { draw.Draw(face, faceBounds, getOccluder(), image.Point{}, draw.Over) }
}

// drawMask returns a pleated mask, shaded as a convex surface, on a transparent background.
func drawMask(outline []Point, base color.RGBA) *image.RGBA {
	fabric := image.NewRGBA(faceBounds)
	for y := range faceSide {
		for x := range faceSide {
			across, down := float64(x)-faceSide/2, max(float64(y)-80, 0)
			curvature := 1 - 0.35*across*across/(46*46) - 0.2*down*down/(32*32)
			pleats := 1 + 0.05*math.Sin(0.6*(float64(y)-across*across/(14*14)))
			shade := func(level uint8) uint8 { return uint8(min(255, float64(level)*curvature*pleats)) }
			fabric.SetRGBA(x, y, color.RGBA{shade(base.R), shade(base.G), shade(base.B), 255})
		}
	}
	mask := image.NewRGBA(faceBounds)
	fillPolygon(mask, outline, fabric)
	return mask
}

// drawSunglasses returns two elliptical lenses and their frame on a transparent background.
func drawSunglasses() *image.RGBA {
	glasses, tint := image.NewRGBA(faceBounds), image.NewUniform(color.Gray{18})
	fillPolygon(glasses, []Point{{11, 45.5}, {101, 45.5}, {101, 49.5}, {11, 49.5}}, tint)
	for _, centreX := range []float64{37.5, 75.5} {
		lens := make([]Point, 32)
		for i := range lens {
			sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(len(lens)))
			lens[i] = Point{float32(centreX + 17.5*cos), float32(53.5 + 12.5*sin)}
		}
		fillPolygon(glasses, lens, tint)
	}
	return glasses
}

func fillPolygon(dst *image.RGBA, vertices []Point, fill image.Image) {
	rasterizer := vector.NewRasterizer(faceSide, faceSide)
	rasterizer.MoveTo(vertices[0].X, vertices[0].Y)
	for _, vertex := range vertices[1:] {
		rasterizer.LineTo(vertex.X, vertex.Y)
	}
	rasterizer.ClosePath()
	rasterizer.Draw(dst, faceBounds, fill, image.Point{})
}

// reduceResolution resamples face as a slightly defocused camera would see it from far
// away, at about 14 pixels between the eyes.
func reduceResolution(face *image.RGBA) {
	const side, sigma = 44, 0.85
	gaussian := draw.Kernel{Support: 2.5, At: func(t float64) float64 { return math.Exp(-t * t / (2 * sigma * sigma)) }}
	reduced := image.NewRGBA(image.Rect(0, 0, side, side))
	gaussian.Scale(reduced, reduced.Rect, face, faceBounds, draw.Src, nil)
	draw.ApproxBiLinear.Scale(face, faceBounds, reduced, reduced.Rect, draw.Src, nil)
}
