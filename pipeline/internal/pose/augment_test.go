package pose

import (
	"image"
	"math"
	"math/rand/v2"
	"slices"
)

// This file augments the aligner's training faces with cluttered backgrounds, uneven
// lighting, dark glasses, scarves and masks.

// labelledFace is an image of one face, and its pose.
type labelledFace struct {
	*Pyramid
	groundTruth Pose
}

// canvasFrame is the part of a face's coordinates that is painted.
var canvasFrame = Frame{Left: -1, Top: -1, Width: 2, Height: 2}

type augmenter struct{ *rand.Rand }

func (p augmenter) uniform(low, high float64) float64 { return low + (high-low)*p.Float64() }

func (p augmenter) bernoulli(probability float64) bool { return p.Float64() < probability }

// drawClutter draws overlapping shapes whose sizes follow a power law. Such "dead
// leaves" have much the same edge statistics as photos.
func (p augmenter) drawClutter(side int) *image.Gray {
	img := image.NewGray(image.Rect(0, 0, side, side))
	level, contrast := p.uniform(40, 215), p.uniform(10, 120)
	for i := range 1 + p.IntN(120) {
		long := float64(side) * 2 / math.Pow(float64(1+i), 0.7)
		short := long * p.uniform(0.05, 1)
		sin, cos := math.Sincos(p.uniform(0, math.Pi))
		if p.bernoulli(0.4) {
			sin, cos = math.Sincos(math.Pi / 2 * float64(p.IntN(2)))
		}
		cx, cy, round := p.IntN(side), p.IntN(side), p.bernoulli(0.5)
		value, shading := level+contrast*p.uniform(-1, 1), contrast*p.uniform(-0.4, 0.4)
		reach := int(1.5 * long)
		area := image.Rect(cx-reach, cy-reach, cx+reach, cy+reach).Intersect(img.Rect)
		for y := area.Min.Y; y < area.Max.Y; y++ {
			for x := area.Min.X; x < area.Max.X; x++ {
				u := (float64(x-cx)*cos + float64(y-cy)*sin) / long
				v := (float64(y-cy)*cos - float64(x-cx)*sin) / short
				if i == 0 || u*u+v*v < 1 || !round && u*u < 1 && v*v < 1 {
					img.Pix[y*side+x] = clampLevel(value + shading*u)
				}
			}
		}
	}
	return img
}

// drawNegative draws clutter, sometimes as a hard negative: symmetric, or isolated
// on a plain background.
func (p augmenter) drawNegative() *image.Gray {
	const side = 256
	img := p.drawClutter(side)
	symmetric, isolated := p.bernoulli(0.4), p.bernoulli(0.3)
	background, width, height, square := clampLevel(p.uniform(-200, 300)), p.uniform(0.25, 0.5), p.uniform(0.25, 0.5), p.bernoulli(0.5)
	for i := range img.Pix {
		x, y := i%side, i/side
		if symmetric && x >= side/2 {
			img.Pix[i] = img.Pix[y*side+side-1-x]
		}
		a, b := (float64(x)/side-0.5)/width, (float64(y)/side-0.5)/height
		if isolated && (max(a*a, b*b) > 1 || !square && a*a+b*b > 1) {
			img.Pix[i] = background
		}
	}
	return img
}

func clampLevel(v float64) byte { return byte(min(max(v, 0), 255)) }

// layer changes the value at a point of the face.
type layer func(u, v, value float64) float64

// augment returns a random variation of a face, with the occlusion o.
func (p augmenter) augment(from labelledFace, o occlusion) labelledFace {
	side := 120 + p.IntN(120)
	img := image.NewGray(image.Rect(0, 0, side, side))
	// Faces differ in length more than forty people show, and some are mirrored.
	long := math.Exp(p.uniform(-0.1, 0.1))
	frame := Frame{canvasFrame.Left, eyeY + (canvasFrame.Top-eyeY)*long, canvasFrame.Width, canvasFrame.Height * long}
	if p.bernoulli(0.5) {
		frame.Left, frame.Width = -frame.Left, -frame.Width
	}
	from.Sample(img, from.groundTruth, frame)

	p.simulateYaw(img)

	var layers []layer
	if p.bernoulli(0.35) {
		layers = append(layers, p.newFringeLayer())
	}
	if o != eyesOccluded && p.bernoulli(0.15) {
		layers = append(layers, p.newLensesLayer(p.uniform(0.8, 1.2), p.uniform(0.008, 0.02)))
	}
	layers = append(layers, p.newLightingLayer(), p.newSurroundingsLayer())
	switch o {
	case eyesOccluded:
		layers = append(layers, p.newLensesLayer(p.uniform(0, 0.15), p.uniform(0, 0.03)))
	case mouthOccluded:
		layers = append(layers, p.newScarfLayer())
	}
	gain, noise := p.uniform(0.35, 1.2), p.uniform(0, 8)
	for i, value := range img.Pix {
		u := canvasFrame.Left + canvasFrame.Width*(float64(i%side)+0.5)/float64(side)
		v := canvasFrame.Top + canvasFrame.Height*(float64(i/side)+0.5)/float64(side)
		painted := float64(value)
		for _, paint := range layers {
			painted = paint(u, v, painted)
		}
		img.Pix[i] = clampLevel(gain*painted + noise*p.uniform(-1, 1))
	}
	groundTruth := Pose{X: float64(side) / 2, Y: float64(side) / 2, Size: float64(side) / canvasFrame.Width}
	if p.bernoulli(0.1) { // a tight crop, or a face at the photo's edge
		left, top := p.uniform(0.28, 0.45), p.uniform(0.2, 0.5)
		cut := groundTruth.Box(Frame{-left, -top, left + p.uniform(0.28, 0.45), top + p.uniform(0.4, 0.6)})
		img = img.SubImage(cut).(*image.Gray)
		groundTruth.X, groundTruth.Y = groundTruth.X-float64(cut.Min.X), groundTruth.Y-float64(cut.Min.Y)
	}
	return labelledFace{NewPyramid(img), groundTruth}
}

// simulateYaw widens one cheek and narrows the other, as when a head looks aside. The
// eyes stay where they are.
func (p augmenter) simulateYaw(img *image.Gray) {
	side, yaw := img.Rect.Dx(), 0.45*p.NormFloat64()
	for row := range slices.Chunk(img.Pix, side) {
		straight := slices.Clone(row)
		for x := range row {
			u := canvasFrame.Left + canvasFrame.Width*(float64(x)+0.5)/float64(side)
			u += yaw * (min(u*u, 0.25) - eyeX*eyeX)
			row[x] = straight[clamp(int((u-canvasFrame.Left)/canvasFrame.Width*float64(side)), side-1)]
		}
	}
}

// newFringeLayer draws hair over the forehead, and sometimes over the brows.
func (p augmenter) newFringeLayer() layer {
	bottom, slope, arch, sweep := p.uniform(-0.35, -0.12), p.uniform(-0.3, 0.3), p.uniform(0, 1.2), p.uniform(-0.6, 0.6)
	level, ragged, sheen := p.uniform(10, 110), p.uniform(0, 0.1), p.uniform(0, 50)
	var strands [64]float64
	for i := range strands {
		strands[i] = p.Float64()
	}
	return func(u, v, value float64) float64 {
		strand := strands[int(50*(u+sweep*v+2))%len(strands)]
		if v > bottom+slope*u+arch*u*u-ragged*strand {
			return value
		}
		return level + sheen*(1-strand)
	}
}

// newTexture returns clutter as a function of a face's coordinates.
func (p augmenter) newTexture() func(u, v float64) float64 {
	const side = 128
	img := p.drawClutter(side)
	return func(u, v float64) float64 {
		return float64(img.Pix[int((v-canvasFrame.Top)/canvasFrame.Height*side)*side+int((u-canvasFrame.Left)/canvasFrame.Width*side)])
	}
}

// newLightingLayer brightens one side of the face, sometimes to saturation.
func (p augmenter) newLightingLayer() layer {
	gain, sideways, upward, sharpness := p.uniform(0.8, 1.6), 0.3*p.NormFloat64(), 0.3*p.NormFloat64(), p.uniform(2, 12)
	return func(u, v, value float64) float64 {
		across := sharpness * u / (1 + math.Abs(sharpness*u))
		return min(255, value*gain*max(0.1, 1+sideways*across+upward*v))
	}
}

// newSurroundingsLayer replaces the background, and sometimes the head's outline.
func (p augmenter) newSurroundingsLayer() layer {
	texture, square := p.newTexture(), p.bernoulli(0.4)
	width, height := p.uniform(0.33, 0.48), p.uniform(0.45, 0.75)
	return func(u, v, value float64) float64 {
		a, b := u/width, (v-0.02)/height
		if a*a+b*b < 1.1 || square && a*a < 1 && b*b < 0.9 {
			return value
		}
		return texture(u, v)
	}
}

// newLensesLayer draws glasses that transmit a fraction of the light. They are slightly
// misaligned, so that the regression uses the face as well.
func (p augmenter) newLensesLayer(transmitted, rim float64) layer {
	width, height, squareness := p.uniform(0.12, 0.185), p.uniform(0.07, 0.145), p.uniform(0, 1)
	x, y := p.uniform(0.165, 0.215), eyeY+p.uniform(-0.01, 0.08)
	slip, askew, droop := p.uniform(-0.015, 0.015), 0.025*p.NormFloat64(), p.uniform(-0.25, 0.1)
	dark, texture, mirror := p.uniform(3, 40), p.newTexture(), p.uniform(-0.2, 0.3)
	glint, glintU, glintV := p.uniform(-0.03, 0.05), p.uniform(0.08, 0.22), y+p.uniform(-0.05, 0.06)
	bridge := p.uniform(0.008, 0.04)
	return func(u, v, value float64) float64 {
		side, down := math.Abs(u-slip), v-askew*u
		a, b := math.Abs(side-x)/width, math.Abs(down-y-droop*(side-x))/height
		reach := a*a*(1+squareness*(a-1)) + b*b*(1+squareness*(b-1)) // 1 at the lens's edge
		switch {
		case reach >= 1 && (side > 0.42 || math.Abs(down-y+height/2) > bridge):
			return value
		case reach > 1-2*rim/height:
			return dark
		case max(math.Abs(side-glintU), math.Abs(down-glintV)) < glint:
			return 240
		}
		return dark + transmitted*value + max(mirror, 0)*texture(u, v)
	}
}

// newScarfLayer covers the lower face with cloth that may be striped or pleated, and
// whose edge may rise over the nose, as a mask's does.
func (p augmenter) newScarfLayer() layer {
	top, slope, arch := p.uniform(0.02, 0.24), p.uniform(-0.1, 0.1), p.uniform(-0.3, 0.8)
	level, pattern, texture, width := p.uniform(0, 230), p.uniform(0, 0.7), p.newTexture(), p.uniform(0.33, 0.7)
	folds, depth := p.uniform(20, 110), max(0, p.uniform(-60, 60))
	return func(u, v, value float64) float64 {
		below := v - (top + slope*u + arch*u*u)
		if below < 0 || math.Abs(u) > width {
			return value
		}
		return level + pattern*(texture(u, v)-level) + depth*math.Sin(folds*below)
	}
}
