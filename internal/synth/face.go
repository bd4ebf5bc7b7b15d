package synth

// A face is what stays the same from shot to shot. Lengths are pixels of a
// crop, measured from between the eyes; widths and heights are halves.
type face struct {
	skin, hair, iris, lips, shirt rgb
	texture                       *texture

	width, chin, jaw                     float32
	hairline, parting, sweep, hairLength float32
	eyeX, eyeWidth, eyeHeight, eyeSlope  float32
	browY                                float32
	brow                                 arc
	noseY, noseWidth                     float32
	mouthY, mouthWidth, lip              float32
	beard                                float32
	freckles                             [][3]float32 // x, y and radius
}

func newFace(person int) face {
	rng := newSampler(personStream, person, 0)
	f := face{
		skin:    rng.drawColour(rgb{0.98, 0.83, 0.73}, rgb{0.92, 0.72, 0.57}, rgb{0.78, 0.56, 0.40}, rgb{0.56, 0.38, 0.27}),
		hair:    rng.drawColour(rgb{0.11, 0.10, 0.12}, rgb{0.20, 0.13, 0.10}, rgb{0.36, 0.22, 0.13}, rgb{0.56, 0.27, 0.13}, rgb{0.68, 0.52, 0.28}),
		iris:    rng.drawColour(rgb{0.16, 0.10, 0.06}, rgb{0.33, 0.20, 0.10}, rgb{0.20, 0.33, 0.22}, rgb{0.18, 0.30, 0.45}),
		shirt:   rgb{rng.drawUniform(0.4, 0.25), rng.drawUniform(0.45, 0.2), rng.drawUniform(0.5, 0.25)},
		texture: newTexture(rng),

		width:      rng.drawUniform(51, 4),
		chin:       rng.drawUniform(76, 5),
		jaw:        rng.drawUniform(0.12, 0.16),
		hairline:   rng.drawUniform(-44, 9),
		parting:    rng.drawUniform(0, 28),
		sweep:      rng.drawUniform(0.2, 0.25),
		hairLength: rng.drawUniform(0, 6),
		eyeX:       rng.drawUniform(23, 2),
		eyeWidth:   rng.drawUniform(10.5, 1.5),
		eyeHeight:  rng.drawUniform(4.6, 0.9),
		eyeSlope:   rng.drawUniform(-0.04, 0.12),
		browY:      rng.drawUniform(-12, 2.5),
		brow: arc{
			halfWidth: rng.drawUniform(13, 2.5), sag: rng.drawUniform(-2.8, 1.8),
			slope: rng.drawUniform(0.02, 0.14), weight: rng.drawUniform(2.1, 0.9),
		},
		noseY:      rng.drawUniform(26, 4),
		noseWidth:  rng.drawUniform(9.5, 2.2),
		mouthWidth: rng.drawUniform(17, 3.5),
		lip:        rng.drawUniform(2.7, 0.9),
	}
	f.mouthY = f.noseY + rng.drawUniform(19, 3)
	f.lips = f.skin.mix(rgb{0.66, 0.20, 0.24}, rng.drawUniform(0.5, 0.15))
	if rng.drawBernoulli(0.45) {
		f.hairLength = rng.drawUniform(65, 30)
	} else if rng.drawBernoulli(0.35) {
		f.beard = rng.drawUniform(0.55, 0.3)
	}
	for range rng.IntN(12) {
		f.freckles = append(f.freckles, [3]float32{rng.drawUniform(0, 38), rng.drawUniform(22, 13), rng.drawUniform(1.7, 0.6)})
	}
	return f
}

// computeShade returns the colour of skin in shadow.
func (f *face) computeShade() rgb { return rgb{f.skin.r * 0.50, f.skin.g * 0.38, f.skin.b * 0.36} }

// drawPerson paints a head and shoulders about the centre of their crop.
func drawPerson(c *canvas, person, shot int, disguise Disguise) {
	const eyeLevel = -12
	c = c.translate(0, eyeLevel)
	f, expression := newFace(person), newSampler(expressionStream, person, shot)
	f.drawBody(c)
	f.drawHead(c)
	f.drawNose(c)
	f.drawMouth(c, expression.drawUniform(2.2, 1.8))
	raise, open, gaze := expression.drawUniform(0, 0.8), expression.drawUniform(1, 0.1), expression.drawUniform(0, 0.8)
	for _, side := range []float32{-1, 1} {
		brow := f.brow
		brow.slope *= side
		c.strokeArc(side*(f.eyeX+1), f.browY+raise, brow, f.hair.multiply(0.6), 0.92)
		f.drawEye(c.translate(side*f.eyeX, 0), side, open, gaze)
	}
	f.drawFringe(c)
	switch disguise {
	case Sunglasses:
		drawSunglasses(c.translate(0, expression.drawUniform(1, 1)))
	case Scarf:
		drawScarf(c.translate(0, expression.drawUniform(33, 2)), expression.drawUniform(0, 6))
	}
}

// drawBody paints all that lies behind the head.
func (f *face) drawBody(c *canvas) {
	halfWidth := f.width + 10
	c.paint(halfWidth, max(f.hairLength+30, 80), func(x, y float32) (rgb, float32) {
		beyond := min(y+15, 0)/62 + max(y-f.hairLength+10, 0)/36
		opacity := computeCoverage((1 - sq(x/halfWidth) - sq(beyond)) * 28)
		if opacity == 0 || y > -40 && y < 30 && abs(x) < f.width-14 {
			return rgb{}, 0
		}
		return f.computeHairColour(x, y).multiply(0.85), opacity
	})
	c.fillEllipse(0, 150, 92, 62, f.shirt)
	c.fillEllipse(0, 70, 29, 36, f.skin.mix(f.computeShade(), 0.45))
	if f.hairLength < 20 {
		c.fillEllipse(-f.width, 10, 6, 13, f.skin.mix(f.computeShade(), 0.25))
		c.fillEllipse(f.width, 10, 6, 13, f.skin.mix(f.computeShade(), 0.25))
	}
}

// computeHairColour returns the colour of hair that falls away from the parting.
func (f *face) computeHairColour(x, y float32) rgb {
	along := (x - f.parting) / (abs(y+85) + 12)
	return f.hair.multiply(1 + 0.22*f.texture.interpolate(along*14, y/30))
}

func (f *face) drawHead(c *canvas) {
	shade := f.computeShade()
	c.paint(f.width+1, f.chin+1, func(x, y float32) (rgb, float32) {
		down := sq(y / 66)
		if y > 0 {
			down = sq(y / f.chin)
			down *= 1 - 2*f.jaw*(1-clampToUnit(down)) // a squarer jaw stays wide for longer
		}
		r := sq(x/f.width) + down
		if r > 1.05 {
			return rgb{}, 0
		}
		relief := 0.075 * f.texture.interpolate((x+0.4*y)/8, (y-0.4*x)/8)
		colour := f.skin.mix(shade, 0.06+0.36*r*r+relief)
		if f.beard > 0 {
			grown := clampToUnit((y - f.noseY - 5 + sq(x)/110) / 7)
			colour = colour.mix(f.hair.multiply(0.65), grown*f.beard*(1+relief))
		}
		return colour, computeCoverage((1 - r) * 26)
	})
	for _, side := range []float32{-1, 1} {
		c.fillSoftEllipse(side*(f.eyeX-2), -2, 21, 15, shade, 0.62)
		c.fillSoftEllipse(side*(f.eyeX+6), 23, 17, 14, f.lips, 0.2)
		c.fillSoftEllipse(side*(f.eyeX+2), 15, 14, 8, white, 0.13)
	}
	for _, spot := range f.freckles {
		c.fillSoftEllipse(spot[0], spot[1], spot[2], spot[2], shade, 0.55)
	}
}

func (f *face) drawNose(c *canvas) {
	shade := f.computeShade()
	c.fillSoftEllipse(0, f.noseY+3, f.noseWidth+5, 6, shade, 0.7)
	for _, side := range []float32{-1, 1} {
		c.fillSoftEllipse(side*f.noseWidth*0.8, f.noseY*0.6, 4.5, f.noseY*0.65, shade, 0.3)
		c.fillSoftEllipse(side*f.noseWidth, f.noseY-1, 2.6, 5, shade, 0.5)
		c.fillSoftEllipse(side*f.noseWidth*0.55, f.noseY+1.5, 4.2, 2.6, shade.multiply(0.5), 0.9)
	}
	c.fillSoftEllipse(0, f.noseY*0.4, 4.5, f.noseY*0.75, white, 0.2)
	c.fillSoftEllipse(0, f.noseY-3, 6, 5, f.skin.mix(white, 0.25), 0.8)
}

func (f *face) drawMouth(c *canvas, smile float32) {
	c = c.translate(0, f.mouthY-smile/2)
	halfWidth := f.mouthWidth + smile/2
	c.fillSoftEllipse(0, smile+3*f.lip+2, halfWidth*0.8, 5, f.computeShade(), 0.4)
	c.strokeArc(0, 0, arc{halfWidth: halfWidth, sag: smile + f.lip*1.1, weight: f.lip * 1.2}, f.lips, 1)
	c.strokeArc(0, 0, arc{halfWidth: halfWidth, sag: smile - f.lip*0.8, weight: f.lip * 0.85}, f.lips.multiply(0.82), 1)
	c.strokeArc(0, 0, arc{halfWidth: halfWidth + 2, sag: smile, weight: 0.8}, f.lips.multiply(0.35), 0.95)
	c.fillSoftEllipse(0, smile+f.lip*1.2, halfWidth*0.45, 1.8, white, 0.25)
}

func (f *face) drawEye(c *canvas, side, open, gaze float32) {
	height, slope := f.eyeHeight*open, side*f.eyeSlope
	c.paint(f.eyeWidth, height+3, func(x, y float32) (rgb, float32) {
		t := 1 - sq(x/f.eyeWidth)
		r := sqrt(sq(x-gaze) + sq(y+0.5))
		colour := rgb{0.88, 0.85, 0.83}.mix(f.iris, computeCoverage(5.2-r)).mix(nearBlack, computeCoverage(2.4-r))
		y -= slope * x
		return colour, computeCoverage(y+height*t) * computeCoverage(0.8*height*t-y)
	})
	c.fillSoftEllipse(gaze+1.6, -1.8, 1.6, 1.6, white, 0.95)
	c.strokeArc(0, 0, arc{f.eyeWidth + 1.5, -height, slope, 1.2}, nearBlack, 0.9)
	c.strokeArc(0, -2.5, arc{f.eyeWidth + 1, -height - 0.5, slope, 0.5}, f.computeShade(), 0.6)
}

// drawFringe paints the hair above the forehead, lowest away from the parting.
func (f *face) drawFringe(c *canvas) {
	const middle = -36
	c.translate(0, middle).paint(f.width+6, 40, func(x, y float32) (rgb, float32) {
		y += middle
		line := f.hairline + f.sweep*abs(x-f.parting) + 36*sq(sq(x/f.width))
		opacity := computeCoverage((line-y)/2) * computeCoverage((1-computeSquaredRadius(x, y+6, f.width+5, 68))*28) * clampToUnit(-y/8)
		if opacity == 0 {
			return rgb{}, 0
		}
		return f.computeHairColour(x, y), opacity
	})
}

func drawSunglasses(c *canvas) {
	c.fillRectangle(0, -6, 54, 1.6, nearBlack)
	for _, side := range []float32{-1, 1} {
		c.translate(side*25, 0).paint(23, 17, func(x, y float32) (rgb, float32) {
			r := (computeSquaredRadius(x, y, 22, 16) + sq(sq(x/22)) + sq(sq(y/16))) / 2
			glint := clampToUnit(1 - abs(x+y+8)/5)
			lens := rgb{0.11, 0.13, 0.17}.multiply(1 + y/50 + glint)
			return nearBlack.mix(lens, computeCoverage((0.72-r)*6)), computeCoverage((1 - r) * 6)
		})
	}
}

// drawScarf draws a striped scarf below the origin.
func drawScarf(c *canvas, offset float32) {
	const halfWidth, drop = 62, 42
	c.translate(0, drop-8).paint(halfWidth, drop+8, func(x, y float32) (rgb, float32) {
		y += drop - 8 + sq(x)/420
		fold := (y+40+offset)/15 + x/130
		fold = abs(2*(fold-float32(int(fold))) - 1)
		wool := rgb{0.62, 0.16, 0.19}.mix(rgb{0.88, 0.72, 0.55}, clampToUnit(2-9*fold))
		return wool.multiply(1.05 - 0.35*fold*fold), computeCoverage(y) * computeCoverage((1-sq(sq(x/halfWidth))-sq(sq((y-30)/52)))*14)
	})
}
