package evaluate

import (
	"image"
	"image/color"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"

	"github.com/disintegration/imaging"
	"golang.org/x/image/draw"

	"github.com/sparsight/sparsight/internal/usererror"
)

// Occlusion covers a fraction of the area of each test image. As text it is
// KIND:FRACTION.
type Occlusion struct {
	// Kind is "block" (a square picture, placed at random), "noise" (such a
	// square of uniform noise), "pixels" (noise in pixels chosen at random), or
	// "eyes" or "mouth" (a black band across them).
	Kind     string
	Fraction float64
}

// occlusionTarget says to paint over a fraction of area, which is a part of dst.
type occlusionTarget struct {
	dst      draw.Image
	area     image.Rectangle
	fraction float64
	picture  image.Image
	random   *rand.Rand
}

// Where the eyes and the mouth lie in an aligned face, as fractions of its height.
const eyeLine, mouthLine = 0.35, 0.8

// occluderSide bounds the user's picture, which is resized for every query.
const occluderSide = 512

var occluders = map[string]func(occlusionTarget){
	"block":  occlusionTarget.drawBlock,
	"noise":  occlusionTarget.drawNoise,
	"pixels": occlusionTarget.corruptPixels,
	"eyes":   func(c occlusionTarget) { c.drawBand(eyeLine) },
	"mouth":  func(c occlusionTarget) { c.drawBand(mouthLine) },
}

// ParseOcclusions reads a list such as "block:0.2,0.4,eyes:0.2", in which a bare
// fraction is of the kind before it.
func ParseOcclusions(text string) (series []Occlusion, err error) {
	var o Occlusion
	for word := range strings.SplitSeq(text, ",") {
		if o.Kind != "" && !strings.Contains(word, ":") {
			word = o.Kind + ":" + word
		}
		if err := o.UnmarshalText([]byte(word)); err != nil {
			return nil, err
		}
		series = append(series, o)
	}
	return series, nil
}

func (o Occlusion) String() string {
	return o.Kind + ":" + strconv.FormatFloat(o.Fraction, 'g', -1, 64)
}

// MarshalText writes KIND:FRACTION.
func (o Occlusion) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText reads KIND:FRACTION.
func (o *Occlusion) UnmarshalText(text []byte) (err error) {
	kind, fraction, _ := strings.Cut(string(text), ":")
	o.Kind = kind
	if o.Fraction, err = strconv.ParseFloat(fraction, 64); err != nil {
		return newOcclusionError(string(text))
	}
	return o.validate()
}

func (o Occlusion) validate() error {
	if occluders[o.Kind] == nil || !(o.Fraction >= 0 && o.Fraction <= 1) {
		return newOcclusionError(o.String())
	}
	return nil
}

func (o Occlusion) usesOccluder() bool { return o.Kind == "block" }

func newOcclusionError(text string) error {
	return usererror.Hint(usererror.Usagef("%q is not an occlusion", text),
		"give block, noise, pixels, eyes or mouth and a fraction from 0 to 1, such as block:0.3")
}

// apply returns a copy of img with a fraction of area covered. A nil picture
// stands for the drawn texture.
func (o Occlusion) apply(img image.Image, area image.Rectangle, picture image.Image, random *rand.Rand) image.Image {
	dst := newImageLike(img, img.Bounds())
	draw.Draw(dst, dst.Bounds(), img, dst.Bounds().Min, draw.Src)
	occluders[o.Kind](occlusionTarget{dst, area.Intersect(dst.Bounds()), o.Fraction, picture, random})
	return dst
}

// newImageLike returns an image that can hold the pixels of img without loss of
// grey depth.
func newImageLike(img image.Image, bounds image.Rectangle) draw.Image {
	switch img.(type) {
	case *image.Gray:
		return image.NewGray(bounds)
	case *image.Gray16:
		return image.NewGray16(bounds)
	}
	return image.NewRGBA(bounds)
}

// placeSquare places a square at random. One too wide for the area is made longer
// instead, so that it still covers its fraction.
func (c occlusionTarget) placeSquare() image.Rectangle {
	w, h := float64(c.area.Dx()), float64(c.area.Dy())
	covered := c.fraction * w * h
	size := image.Pt(round(min(w, max(math.Sqrt(covered), covered/h))), 0)
	if size.X > 0 {
		size.Y = round(min(h, covered/float64(size.X)))
	}
	margin := c.area.Size().Sub(size)
	corner := c.area.Min.Add(image.Pt(c.random.IntN(margin.X+1), c.random.IntN(margin.Y+1)))
	return image.Rectangle{corner, corner.Add(size)}
}

func round(x float64) int { return int(math.Round(x)) }

func (c occlusionTarget) drawBlock() {
	square, picture := c.placeSquare(), c.picture
	if picture == nil {
		picture = getTexture()
	}
	draw.Draw(c.dst, square, imaging.Resize(picture, square.Dx(), square.Dy(), imaging.Linear), image.Point{}, draw.Src)
}

func (c occlusionTarget) drawNoise() {
	c.area, c.fraction = c.placeSquare(), 1
	c.corruptPixels()
}

// corruptPixels picks by selection sampling (Knuth's algorithm S), which corrupts the
// exact number in one pass.
func (c occlusionTarget) corruptPixels() {
	left := c.area.Dx() * c.area.Dy()
	remainingCount := round(c.fraction * float64(left))
	for y := c.area.Min.Y; y < c.area.Max.Y; y++ {
		for x := c.area.Min.X; x < c.area.Max.X; x++ {
			if c.random.IntN(left) < remainingCount {
				c.dst.Set(x, y, color.Gray{Y: uint8(c.random.Uint32())})
				remainingCount--
			}
			left--
		}
	}
}

// drawBand is centred on line as nearly as the edges allow.
func (c occlusionTarget) drawBand(line float64) {
	h := float64(c.area.Dy())
	height := round(c.fraction * h)
	top := c.area.Min.Y + max(0, min(round(line*h)-height/2, c.area.Dy()-height))
	draw.Draw(c.dst, image.Rect(c.area.Min.X, top, c.area.Max.X, top+height), image.Black, image.Point{}, draw.Src)
}

// getTexture draws dead leaves: overlapping discs whose radii follow an inverse
// cube law. That model has the edges and the detail at every scale of a natural
// picture, which white noise, being easy to filter out, has not.
var getTexture = sync.OnceValue(func() image.Image {
	const side, discs, minRadius, maxRadius = 256, 20000, 2.0, 60.0
	img, random := image.NewGray(image.Rect(0, 0, side, side)), newRandom(0, 0, "texture")
	for range discs {
		radius := 1 / math.Sqrt(1/(maxRadius*maxRadius)+random.Float64()*(1/(minRadius*minRadius)-1/(maxRadius*maxRadius)))
		cx, cy, grey := random.IntN(side), random.IntN(side), color.Gray{Y: uint8(32 + random.IntN(192))}
		for r, y := int(radius), -int(radius); y <= r; y++ {
			for x := -r; x <= r; x++ {
				if float64(x*x+y*y) <= radius*radius {
					img.SetGray(cx+x, cy+y, grey)
				}
			}
		}
	}
	return img
})
