package features

import (
	"bytes"
	"image"
	"image/color"
	"math"
	"math/cmplx"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/raster"
)

// faceSide is the width and height in pixels of an ArcFace-style network's input.
const faceSide = 112

var faceBounds = image.Rect(0, 0, faceSide, faceSide)

// faceTemplate is where such a network expects the landmarks.
var faceTemplate = Landmarks{{38.2946, 51.6963}, {73.5318, 51.5014}, {56.0252, 71.7366}, {41.5493, 92.3655}, {70.7299, 92.2041}}

// alignFace warps crop by the least-squares similarity from its landmarks to
// faceTemplate. Pixels outside the crop are black.
func alignFace(crop Crop) *image.RGBA {
	face := image.NewRGBA(faceBounds)
	draw.Draw(face, faceBounds, image.Black, image.Point{}, draw.Src)
	scale, offset := linalg.FitSimilarity(crop.Landmarks.ToComplex(), faceTemplate.ToComplex())
	const minScale, maxScale = 1e-3, 1e2
	if !(cmplx.Abs(scale) > minScale && cmplx.Abs(scale) < maxScale) {
		return face // degenerate landmarks
	}
	// Interpolation reads four pixels, and so would alias in a large reduction.
	if cmplx.Abs(scale) < 2.0/3 {
		sourceToFace := f64.Aff3{real(scale), -imag(scale), real(offset), imag(scale), real(scale), imag(offset)}
		draw.BiLinear.Transform(face, sourceToFace, crop.Image, crop.Image.Bounds(), draw.Src, nil)
	} else {
		interpolateFace(face, crop.Image, 1/scale, -offset/scale)
	}
	return face
}

// interpolateFace sets each pixel p of face to src at scale*p + offset, if that is inside src.
func interpolateFace(face *image.RGBA, src image.Image, scale, offset complex128) {
	bounds := src.Bounds()
	width, height := float64(bounds.Dx()), float64(bounds.Dy())
	origin := offset + scale*(0.5+0.5i) - complex(float64(bounds.Min.X), float64(bounds.Min.Y))
	neutral := bytes.Repeat([]byte{128}, faceSide*faceSide)
	levels := [3][]byte{1: neutral, 2: neutral} // luma, Cb and Cr
	for i, plane := range raster.Planes(src) {
		subsamplingX, subsamplingY := math.Round(width/float64(plane.Rect.Dx())), math.Round(height/float64(plane.Rect.Dy()))
		toFixedPoint := func(p complex128) image.Point {
			return kernel.ToFixedPoint(real(p)/subsamplingX, imag(p)/subsamplingY)
		}
		warped := image.NewGray(faceBounds)
		kernel.SampleGrid(warped, plane, toFixedPoint(origin).Sub(image.Pt(1<<15, 1<<15)), toFixedPoint(scale), toFixedPoint(scale*1i))
		levels[i] = warped.Pix
	}
	for y := range faceSide {
		for x := range faceSide {
			if p := origin + scale*complex(float64(x), float64(y)); real(p) >= 0 && real(p) < width && imag(p) >= 0 && imag(p) < height {
				i := y*faceSide + x
				face.Pix[4*i], face.Pix[4*i+1], face.Pix[4*i+2] = color.YCbCrToRGB(levels[0][i], levels[1][i], levels[2][i])
			}
		}
	}
}

// correctExposure brightens an underexposed aligned face in place, until the 98th
// percentile of its central pixels' brightest channel is minHighlight.
func correctExposure(face *image.RGBA) {
	const minHighlight = 180
	centre := image.Rect(25, 20, 87, 100)
	var histogram [256]int
	for y := centre.Min.Y; y < centre.Max.Y; y++ {
		for x := centre.Min.X; x < centre.Max.X; x++ {
			pixel := face.RGBAAt(x, y)
			histogram[max(pixel.R, pixel.G, pixel.B)]++
		}
	}
	highlight := 255
	for brighterCount := histogram[255]; highlight > 1 && brighterCount < centre.Dx()*centre.Dy()/50; {
		highlight--
		brighterCount += histogram[highlight]
	}
	if highlight >= minHighlight {
		return
	}
	var brightened [256]uint8
	for level := range brightened {
		brightened[level] = uint8(min(255, level*minHighlight/highlight))
	}
	for i, level := range face.Pix { // alpha is 255 and stays so
		face.Pix[i] = brightened[level]
	}
}
