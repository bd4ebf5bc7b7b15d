// Package synth draws faces, scenes and objects, so that the demo and the tests
// need no photo of a real person. The same arguments give the same picture.
package synth

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
)

// A Disguise covers part of a face. Everyone wears the same one.
type Disguise int

// The disguises.
const (
	None Disguise = iota
	Sunglasses
	Scarf
)

// The size of a [Face].
const (
	Width  = 120
	Height = 160
)

// Face draws an aligned crop. The person fixes the shape and texture of the
// face; the shot changes its light, expression, position and noise.
func Face(person, shot int, disguise Disguise) image.Image {
	rng := newSampler(shotStream, person, shot)
	c := newCanvas(Width, Height, rgb{0.80, 0.85, 0.88})
	c.setTransform(Width/2+rng.drawUniform(0, 1.2), Height/2+rng.drawUniform(0, 1.2), rng.drawUniform(1, 0.01), rng.drawUniform(0, 0.015))
	drawPerson(c, person, shot, disguise)
	return c.render(rng)
}

// PNG encodes a picture as a file.
func PNG(img image.Image) []byte {
	var file bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.NoCompression}
	if err := encoder.Encode(&file, img); err != nil {
		panic(err) // only an empty image cannot be encoded
	}
	return file.Bytes()
}

// Each kind of choice has its own stream, so that person 3 and scene 3 are
// unrelated.
const (
	personStream = iota + 1
	shotStream
	expressionStream
	sceneStream
	objectStream
)

type sampler struct{ *rand.Rand }

func newSampler(stream uint64, a, b int) sampler {
	const goldenRatio = 0x9e3779b97f4a7c15 // spreads neighbouring seeds apart
	return sampler{rand.New(rand.NewPCG((uint64(a)<<4|stream)*goldenRatio, uint64(b)*goldenRatio))}
}

// drawUniform returns a value within spread of mid.
func (s sampler) drawUniform(mid, spread float32) float32 {
	return mid + spread*(2*s.Float32()-1)
}

func (s sampler) drawBernoulli(p float32) bool { return s.Float32() < p }

// drawColour picks a colour anywhere along a ramp.
func (s sampler) drawColour(ramp ...rgb) rgb {
	i := s.IntN(len(ramp) - 1)
	return ramp[i].mix(ramp[i+1], s.Float32())
}
