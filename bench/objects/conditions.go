package main

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"

	"github.com/disintegration/imaging"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

// scene is what a condition makes a probe from.
type scene struct {
	object     *image.NRGBA
	isGrey     bool
	background image.Image
	cutOut     func(*image.NRGBA) *image.NRGBA
	random     *rand.Rand
}

var conditions = []struct {
	name  string
	apply func(scene) image.Image
}{
	{"plain", func(s scene) image.Image { return s.object }},
	{"shifted", func(s scene) image.Image { // by 20% of the width, the height or both
		directions := []complex128{1, -1, 1i, -1i, 1 + 1i, -1 - 1i}
		return s.moveObject(1, 0.2*directions[s.random.IntN(len(directions))])
	}},
	{"scaled", func(s scene) image.Image { return s.moveObject(0.7, 0) }},
	{"distant", func(s scene) image.Image { // at 40% of its size, off centre
		return s.moveObject(0.4, complex(0.5*s.random.Float64()-0.25, 0.5*s.random.Float64()-0.25))
	}},
	{"turned", func(s scene) image.Image { // by 30 degrees
		return s.moveObject(complex(math.Sqrt(3)/2, 0.5-float64(s.random.IntN(2))), 0)
	}},
	{"clutter", func(s scene) image.Image {
		return imaging.Overlay(s.resizeBackground(s.object.Rect.Size()), s.cutOut(s.object), image.Point{}, 1)
	}},
	{"covered", func(s scene) image.Image { // by a quarter-area rectangle: another picture, or one grey level
		size := s.object.Rect.Size().Div(2)
		occluder := s.resizeBackground(size)
		if s.random.IntN(2) == 0 {
			occluder = imaging.New(size.X, size.Y, color.Gray{uint8(s.random.IntN(256))})
		}
		return imaging.Paste(s.object, occluder, image.Pt(s.random.IntN(size.X+1), s.random.IntN(size.Y+1)))
	}},
	{"relit", scene.changeLighting},
}

// changeLighting changes exposure and gamma by up to 30%, and a colour image's white balance by up to 10%.
func (s scene) changeLighting() image.Image {
	drawFactor := func(limit float64) float64 { return math.Pow(limit, 2*s.random.Float64()-1) }
	exposure, gamma, gains := drawFactor(1.3), drawFactor(1.3), [3]float64{1, 1, 1}
	if !s.isGrey {
		gains = [3]float64{drawFactor(1.1), drawFactor(1.1), drawFactor(1.1)}
	}
	return imaging.AdjustFunc(s.object, func(c color.NRGBA) color.NRGBA {
		for channel, level := range []*uint8{&c.R, &c.G, &c.B} {
			*level = uint8(255 * min(exposure*gains[channel]*math.Pow(float64(*level)/255, gamma), 1))
		}
		return c
	})
}

func (s scene) resizeBackground(size image.Point) *image.NRGBA {
	return imaging.Fill(s.background, size.X, size.Y, imaging.Center, imaging.Linear)
}

// moveObject multiplies positions about the centre by factor, shifts them by a fraction of
// the size, and fills the rest with the colour of a corner.
func (s scene) moveObject(factor, shift complex128) image.Image {
	return transformImage(s.object, s.object.At(0, 0), f64.Aff3{real(factor), -imag(factor), real(shift), imag(factor), real(factor), imag(shift)})
}

// transformImage applies m about the centre of img. m's translation is in fractions of the size.
func transformImage(img image.Image, fill color.Color, m f64.Aff3) *image.NRGBA {
	size := img.Bounds().Size()
	x, y := float64(size.X)/2, float64(size.Y)/2
	m[2], m[5] = (1+2*m[2])*x-m[0]*x-m[1]*y, (1+2*m[5])*y-m[3]*x-m[4]*y
	transformed := imaging.New(size.X, size.Y, fill)
	draw.ApproxBiLinear.Transform(transformed, m, img, img.Bounds(), draw.Src, nil)
	return transformed
}

// simulateViewpoint stretches, shears, blurs and darkens a picture.
func simulateViewpoint(img image.Image) image.Image {
	return imaging.AdjustGamma(imaging.Blur(transformImage(img, color.Black, f64.Aff3{1, 0.08, 0, 0.12, 1.18, 0}), 0.8), 0.8)
}

// removeBlackBackground makes the dark pixels at both ends of each row transparent.
func removeBlackBackground(object *image.NRGBA) *image.NRGBA {
	const maxBackgroundLevel = 24
	object = imaging.Clone(object)
	for y := range object.Rect.Dy() {
		for _, scan := range []struct{ start, step int }{{0, 1}, {object.Rect.Dx() - 1, -1}} {
			for x := scan.start; image.Pt(x, y).In(object.Rect) && object.NRGBAAt(x, y).R <= maxBackgroundLevel; x += scan.step {
				object.SetNRGBA(x, y, color.NRGBA{})
			}
		}
	}
	return object
}

// applyMask makes an object transparent where mask is black.
func applyMask(object *image.NRGBA, mask image.Image) *image.NRGBA {
	object, levels := imaging.Clone(object), imaging.Clone(mask)
	for i := 0; i < len(object.Pix); i += 4 {
		object.Pix[i+3] = levels.Pix[i]
	}
	return object
}

// findSquare returns a square around the white pixels of mask, with a margin.
func findSquare(mask image.Image) image.Rectangle {
	var box image.Rectangle
	levels := imaging.Clone(mask)
	for y := range levels.Rect.Dy() {
		for x := range levels.Rect.Dx() {
			if levels.NRGBAAt(x, y).R > 127 {
				box = box.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	centre := box.Min.Add(box.Max).Div(2)
	return image.Rectangle{centre, centre}.Inset(-max(box.Dx(), box.Dy()) * 55 / 100)
}

// shrinkToEllipse keeps the ellipse that is inscribed in a picture, at 85% of its size.
func shrinkToEllipse(object *image.NRGBA) *image.NRGBA {
	const scale = 0.85
	object = transformImage(object, color.Transparent, f64.Aff3{scale, 0, 0, 0, scale, 0})
	size := object.Rect.Size()
	for y := range size.Y {
		for x := range size.X {
			if math.Hypot(2*float64(x)/float64(size.X)-1, 2*float64(y)/float64(size.Y)-1) > scale {
				object.SetNRGBA(x, y, color.NRGBA{})
			}
		}
	}
	return object
}
