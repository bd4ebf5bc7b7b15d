package synth

import (
	"image"
	"math"
)

// A Figure is one person in a [Scene].
type Figure struct {
	Person, Shot int
	Disguise     Disguise
	X, Y         int     // the centre of the face
	Height       int     // of the part that [Face] shows, in pixels
	Tilt         float64 // clockwise, in degrees
}

// Scene draws a photo of people in a room, whose furniture the seed selects. With no
// figures it is the empty room.
func Scene(width, height, seed int, figures ...Figure) image.Image {
	rng := newSampler(sceneStream, seed, 0)
	muted := func() rgb {
		return rgb{rng.drawUniform(0.62, 0.17), rng.drawUniform(0.64, 0.14), rng.drawUniform(0.62, 0.17)}
	}
	w, h := float32(width), float32(height)
	c := newCanvas(width, height, muted().mix(white, 0.3))
	c.fillRectangle(w/2, h, w/2, h*rng.drawUniform(0.2, 0.1), muted().multiply(0.7))
	for range 6 {
		x, y, rx, ry := w*rng.Float32(), h*rng.drawUniform(0.4, 0.35), w*rng.drawUniform(0.08, 0.05), h*rng.drawUniform(0.12, 0.08)
		c.fillRectangle(x, y, rx, ry, muted().multiply(0.6))
		c.fillRectangle(x, y, rx-w/100, ry-w/100, muted())
	}
	for _, f := range figures {
		c.setTransform(float32(f.X), float32(f.Y), float32(f.Height)/Height, float32(f.Tilt*math.Pi/180))
		drawPerson(c, f.Person, f.Shot, f.Disguise)
	}
	return c.render(rng)
}

// Object draws a 96-pixel square picture of a vase on a dark background. The shape
// fixes its outline and bands. Hues 0 to 5 are distinct and equally bright, so
// that two objects of one shape are alike in grey.
func Object(shape, hue, shot int) image.Image {
	hues := [...]rgb{{0.90, 0.33, 0.30}, {0.25, 0.66, 0.30}, {0.30, 0.52, 0.92}, {0.62, 0.52, 0.08}, {0.78, 0.30, 0.80}, {0.15, 0.64, 0.68}}
	colour := hues[uint(hue)%uint(len(hues))]
	shapeSampler, rng := newSampler(objectStream, shape, 0), newSampler(shotStream, shape*len(hues)+hue, shot)
	profile, tall, wide := newTexture(shapeSampler), shapeSampler.drawUniform(34, 8), shapeSampler.drawUniform(24, 6)
	c := newCanvas(96, 96, rgb{0.08, 0.08, 0.08})
	c.setTransform(rng.drawUniform(48, 1.5), rng.drawUniform(48, 1.5), rng.drawUniform(1, 0.02), rng.drawUniform(0, 0.04))
	c.paint(46, tall+1, func(x, y float32) (rgb, float32) {
		radius := wide * (1 + 0.5*profile.interpolate(0, y/20))
		light := 1.1 - 0.45*sq(x/radius+0.25) - 0.3*clampToUnit(4*profile.interpolate(8+x/16, y/7))
		return colour.multiply(light), computeCoverage(radius-abs(x)) * computeCoverage(tall-abs(y))
	})
	return c.render(rng)
}
