package pose

import (
	_ "embed"
	"image"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
)

// This file labels the faces that the aligner is fitted to. At run time the
// aligner is more accurate than the pupil cascade, even on bare faces.

// pupilCascade is a header and five stages of regression trees. A tree holds
// tests like the face cascade's, then a step (down, right) for each leaf. Each
// stage moves a window towards the pupil by the sum of its trees' steps, and
// shrinks it.
//
//go:embed testdata/puploc
var pupilCascade []byte

const (
	pupilTrees     = 20 // a stage
	pupilLeaves    = 1 << 10
	pupilTreeBytes = 4*(pupilLeaves-1) + 8*pupilLeaves
	pupilShrink    = 0.8
)

const (
	eyeWindow  = 0.25 // the first window's size, in face units
	eyePixels  = 128  // to one face unit, in the upright band that is searched
	startCount = 12   // starting points for each eye
)

var eyeBand = Frame{Left: -0.5, Top: eyeY - 0.25, Width: 1, Height: 0.5}

// alignByPupils corrects an initial pose by the pupils. It also returns the spread of
// the estimates in face units, which is large when the eyes are occluded.
func (p *Pyramid) alignByPupils(initial Pose) (pose Pose, spread float64) {
	band := image.NewGray(image.Rect(0, 0, eyePixels, eyePixels/2))
	p.Sample(band, initial, eyeBand)
	locate := func(u float64) (x, y float64) {
		x, y, s := locatePupil(band, (u-eyeBand.Left)*eyePixels, (eyeY-eyeBand.Top)*eyePixels)
		spread = max(spread, s/eyePixels)
		return initial.toPixels(eyeBand.Left+x/eyePixels, eyeBand.Top+y/eyePixels)
	}
	x0, y0 := locate(-eyeX)
	x1, y1 := locate(eyeX)
	midpoint := Pose{(x0 + x1) / 2, (y0 + y1) / 2, math.Hypot(x1-x0, y1-y0) / (2 * eyeX), math.Atan2(y1-y0, x1-x0)}
	return midpoint.apply(step{0, -eyeY, 0, 0}), spread
}

// locatePupil runs the cascade from a spiral of points around (x, y), mirrored for
// every other one. It returns the median result and the median distance to it.
func locatePupil(band *image.Gray, x, y float64) (px, py, spread float64) {
	const goldenAngle = 2.39996
	var xs, ys, distances [startCount]float64
	for i := range startCount {
		sin, cos := math.Sincos(goldenAngle * float64(i))
		radius := 0.12 * eyeWindow * eyePixels * math.Sqrt(float64(i)/startCount)
		xs[i], ys[i] = x+radius*cos, y+radius*sin
	}
	size := eyeWindow * eyePixels
	for stageData := range slices.Chunk(pupilCascade[cascadeHeaderBytes:], pupilTrees*pupilTreeBytes) {
		for i := range startCount {
			right, down := predictPupilStep(stageData, band, kernel.ToFixedPoint(xs[i], ys[i]), int(size*256), 1-2*(i%2))
			xs[i], ys[i] = xs[i]+size*right, ys[i]+size*down
		}
		size *= pupilShrink
	}
	px, py = median(xs[:]), median(ys[:])
	for i := range distances {
		distances[i] = math.Hypot(xs[i]-px, ys[i]-py)
	}
	return px, py, median(distances[:])
}

// predictPupilStep sums one stage's steps for a window, as fractions of its size. The
// centre has 16 fractional bits and the size 8; side is -1 to mirror the trees.
func predictPupilStep(stageData []byte, band *image.Gray, centre image.Point, size, side int) (right, down float64) {
	pixel := func(row, col byte) byte {
		x, y := (centre.X+side*int(int8(col))*size)>>16, (centre.Y+int(int8(row))*size)>>16
		return band.Pix[clamp(y, eyePixels/2-1)*eyePixels+clamp(x, eyePixels-1)]
	}
	// The trees descend together, so that their cache misses overlap.
	var nodes [pupilTrees]uint
	for nodes[0] < pupilLeaves-1 {
		for t, node := range nodes {
			test := stageData[uint(t)*pupilTreeBytes+4*node:][:4]
			nodes[t] = 2*node + 1 + toBit(pixel(test[0], test[1]) > pixel(test[2], test[3]))
		}
	}
	for t, node := range nodes {
		step := stageData[uint(t)*pupilTreeBytes+4*(pupilLeaves-1)+8*(node-(pupilLeaves-1)):]
		down, right = down+float64(readFloat(step)), right+float64(side)*float64(readFloat(step[4:]))
	}
	return right, down
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
