package synth

import (
	"image"
	"math"
)

type rgb struct{ r, g, b float32 }

func (c rgb) multiply(k float32) rgb { return rgb{c.r * k, c.g * k, c.b * k} }

func (c rgb) mix(o rgb, t float32) rgb {
	return rgb{c.r + t*(o.r-c.r), c.g + t*(o.g-c.g), c.b + t*(o.b-c.b)}
}

var (
	white     = rgb{1, 1, 1}
	nearBlack = rgb{0.07, 0.05, 0.05}
)

// A canvas paints soft-edged shapes, given in coordinates that can be moved,
// scaled and turned.
type canvas struct {
	width, height int
	pixels        []rgb
	x, y          float32 // the origin, in pixels
	scale         float32
	sin, cos      float32
}

func newCanvas(width, height int, background rgb) *canvas {
	c := &canvas{width: width, height: height, pixels: make([]rgb, width*height), scale: 1, cos: 1}
	for i := range c.pixels {
		c.pixels[i] = background
	}
	return c
}

// setTransform puts the origin at a pixel, and turns the axes clockwise by tilt radians.
func (c *canvas) setTransform(x, y, scale, tilt float32) {
	sin, cos := math.Sincos(float64(tilt))
	c.x, c.y, c.scale, c.sin, c.cos = x, y, scale, float32(sin), float32(cos)
}

// translate returns the same canvas with its origin moved.
func (c canvas) translate(x, y float32) *canvas {
	c.x += c.scale * (c.cos*x - c.sin*y)
	c.y += c.scale * (c.sin*x + c.cos*y)
	return &c
}

// A brush gives the colour and opacity at a point.
type brush func(x, y float32) (rgb, float32)

// paint applies a brush within rx and ry of the origin.
func (c *canvas) paint(rx, ry float32, b brush) {
	extentX := c.scale*(rx*abs(c.cos)+ry*abs(c.sin)) + 1
	extentY := c.scale*(rx*abs(c.sin)+ry*abs(c.cos)) + 1
	left, right := max(int(c.x-extentX), 0), min(int(c.x+extentX)+1, c.width)
	cos, sin := c.cos/c.scale, c.sin/c.scale
	for row := max(int(c.y-extentY), 0); row < min(int(c.y+extentY)+1, c.height); row++ {
		dy := float32(row) + 0.5 - c.y
		for col := left; col < right; col++ {
			dx := float32(col) + 0.5 - c.x
			x, y := cos*dx+sin*dy, cos*dy-sin*dx
			if colour, opacity := b(x, y); opacity > 0 {
				p := &c.pixels[row*c.width+col]
				*p = p.mix(colour, opacity)
			}
		}
	}
}

// fillEllipse paints an ellipse with a crisp edge.
func (c *canvas) fillEllipse(x, y, rx, ry float32, colour rgb) {
	c.translate(x, y).paint(rx+1, ry+1, func(x, y float32) (rgb, float32) {
		return colour, computeCoverage((1 - computeSquaredRadius(x, y, rx, ry)) * min(rx, ry) / 2)
	})
}

// fillSoftEllipse paints an ellipse that fades to nothing at its rim: a shadow or a highlight.
func (c *canvas) fillSoftEllipse(x, y, rx, ry float32, colour rgb, opacity float32) {
	c.translate(x, y).paint(rx, ry, func(x, y float32) (rgb, float32) {
		t := clampToUnit(1 - computeSquaredRadius(x, y, rx, ry))
		return colour, opacity * t * t
	})
}

// fillRectangle paints a rectangle about its centre.
func (c *canvas) fillRectangle(x, y, rx, ry float32, colour rgb) {
	c.translate(x, y).paint(rx+1, ry+1, func(x, y float32) (rgb, float32) {
		return colour, computeCoverage(rx-abs(x)) * computeCoverage(ry-abs(y))
	})
}

// An arc is a piece of parabola that tapers to both ends: a brow, a lid or a lip.
type arc struct {
	halfWidth float32 // half its length
	sag       float32 // how far its middle hangs below its ends
	slope     float32
	weight    float32 // half its thickness
}

func (c *canvas) strokeArc(x, y float32, a arc, colour rgb, opacity float32) {
	c.translate(x, y).paint(a.halfWidth, abs(a.sag)+abs(a.slope)*a.halfWidth+a.weight+1, func(x, y float32) (rgb, float32) {
		t := clampToUnit(1 - sq(x/a.halfWidth))
		return colour, opacity * computeCoverage(a.weight*sqrt(t)-abs(y-a.sag*t-a.slope*x)) * clampToUnit(6*t)
	})
}

// render returns the image under uneven illumination, with sensor noise.
func (c *canvas) render(rng sampler) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, c.width, c.height))
	gain, across, down := rng.drawUniform(0.97, 0.06), rng.drawUniform(0, 0.25), rng.drawUniform(0, 0.1)
	noise := rng.Uint32()
	for row := range c.height {
		light := 255 * (gain - across/2 + down*(float32(row)/float32(c.height)-0.5))
		step := 255 * across / float32(c.width)
		out := img.Pix[row*img.Stride:]
		for col, p := range c.pixels[row*c.width:][:c.width] {
			noise = noise*1664525 + 1013904223
			noiseLevel := float32(noise>>24) / 96
			p = p.multiply(light + step*float32(col))
			out[4*col], out[4*col+1], out[4*col+2], out[4*col+3] = clampToByte(p.r+noiseLevel), clampToByte(p.g+noiseLevel), clampToByte(p.b+noiseLevel), 255
		}
	}
	return img
}

func clampToByte(v float32) uint8 { return uint8(min(max(int32(v), 0), 255)) }

// computeCoverage returns the opacity of a point that lies depth inside an outline.
func computeCoverage(depth float32) float32 { return clampToUnit(0.5 + 0.8*depth) }

// computeSquaredRadius is below 1 inside an ellipse.
func computeSquaredRadius(x, y, rx, ry float32) float32 { return sq(x/rx) + sq(y/ry) }

func clampToUnit(v float32) float32 {
	switch {
	case v < 0:
		return 0
	case v > 1:
		return 1
	}
	return v
}

func sq(v float32) float32   { return v * v }
func abs(v float32) float32  { return math.Float32frombits(math.Float32bits(v) &^ (1 << 31)) }
func sqrt(v float32) float32 { return float32(math.Sqrt(float64(v))) }

// A texture is smooth noise between -1 and 1, with bumps about 1 apart.
type texture [32][32]float32

func newTexture(rng sampler) *texture {
	var t texture
	for i := range t {
		for j := range t[i] {
			t[i][j] = rng.drawUniform(0, 1)
		}
	}
	return &t
}

func (t *texture) interpolate(x, y float32) float32 {
	x, y = x+256, y+256 // conversion rounds down only above zero
	i, j := int(y), int(x)
	u, v := x-float32(j), y-float32(i)
	u, v = u*u*(3-2*u), v*v*(3-2*v)
	above, below := &t[i&31], &t[(i+1)&31]
	a := above[j&31] + u*(above[(j+1)&31]-above[j&31])
	b := below[j&31] + u*(below[(j+1)&31]-below[j&31])
	return a + v*(b-a)
}
