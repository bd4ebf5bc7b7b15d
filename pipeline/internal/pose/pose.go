// Package pose estimates the position, size and roll of faces in a grey image,
// without a network, and resamples an image in a face's coordinates.
//
// The cascade of github.com/esimov/pigo proposes faces. It is evaluated here, so
// that it can be truncated, rotated and run on many windows at once. Cascaded
// linear regression then aligns each proposal, whether the face is bare or its eyes
// or mouth are occluded, and scores it. The results are deterministic.
package pose

import (
	"image"
	"math"
	"math/cmplx"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/linalg"
)

// Pose is the similarity transform from face coordinates to pixels. In face
// coordinates the face is upright and one unit wide from ear to ear, with its
// pupils at (±eyeX, eyeY). That unit square is the cascade's window.
type Pose struct {
	X, Y float64 // the centre; the top left pixel spans 0 to 1
	Size float64 // pixels per unit
	Roll float64 // radians, clockwise
}

const eyeX, eyeY = 0.18, -0.08

// meanLandmarks are an average face's [features.Landmarks], in face coordinates.
var meanLandmarks = [...]complex128{complex(-eyeX, eyeY), complex(eyeX, eyeY), 0.126i, -0.152 + 0.294i, 0.152 + 0.294i}

// Frame is a rectangle in face coordinates.
type Frame struct{ Left, Top, Width, Height float64 }

// Head is the frame from forehead to chin.
var Head = Frame{Left: -0.39, Top: -0.52, Width: 0.78, Height: 1.04}

// FitLandmarks returns the pose whose [Pose.Landmarks] are nearest to landmarks,
// by least squares.
func FitLandmarks(landmarks features.Landmarks) Pose {
	scale, centre := linalg.FitSimilarity(meanLandmarks[:], landmarks.ToComplex())
	return Pose{real(centre), imag(centre), cmplx.Abs(scale), cmplx.Phase(scale)}
}

// Landmarks returns the landmarks of an average face at p.
func (p Pose) Landmarks() (landmarks features.Landmarks) {
	for i, point := range meanLandmarks {
		landmarks[i] = p.ToPoint(real(point), imag(point))
	}
	return landmarks
}

// ToPoint maps face coordinates to a point in the image.
func (p Pose) ToPoint(u, v float64) features.Point {
	x, y := p.toPixels(u, v)
	return features.Point{X: float32(x - 0.5), Y: float32(y - 0.5)}
}

// FromPoint is the inverse of [Pose.ToPoint].
func (p Pose) FromPoint(point features.Point) (u, v float64) {
	s := p.stepTo(Pose{X: float64(point.X) + 0.5, Y: float64(point.Y) + 0.5})
	return s[0], s[1]
}

func (p Pose) toPixels(u, v float64) (x, y float64) {
	sin, cos := math.Sincos(p.Roll)
	return p.X + p.Size*(u*cos-v*sin), p.Y + p.Size*(u*sin+v*cos)
}

// Translate returns p moved by offset pixels.
func (p Pose) Translate(offset image.Point) Pose {
	p.X, p.Y = p.X+float64(offset.X), p.Y+float64(offset.Y)
	return p
}

// Box returns the rectangle that f covers, with the roll about f's centre rounded
// to a multiple of 90 degrees.
func (p Pose) Box(f Frame) image.Rectangle {
	x, y := p.toPixels(f.Left+f.Width/2, f.Top+f.Height/2)
	w, h := p.Size*f.Width/2, p.Size*f.Height/2
	if math.Cos(2*p.Roll) < 0 {
		w, h = h, w
	}
	return image.Rect(int(math.Round(x-w)), int(math.Round(y-h)), int(math.Round(x+w)), int(math.Round(y+h)))
}

// Frame returns the frame whose [Pose.Box] is a whole image of the given size.
func (p Pose) Frame(size image.Point) Frame {
	w, h := float64(size.X), float64(size.Y)
	s := p.stepTo(Pose{X: w / 2, Y: h / 2})
	return Frame{s[0] - w/p.Size/2, s[1] - h/p.Size/2, w / p.Size, h / p.Size}
}

// step is a change of pose: a horizontal and a vertical shift in face coordinates,
// the logarithm of a scale factor, and a rotation.
type step [4]float64

func (p Pose) apply(s step) Pose {
	x, y := p.toPixels(s[0], s[1])
	return Pose{x, y, p.Size * math.Exp(s[2]), p.Roll + s[3]}
}

// stepTo returns the step that [Pose.apply] needs to turn p into q.
func (p Pose) stepTo(q Pose) step {
	sin, cos := math.Sincos(p.Roll)
	x, y := (q.X-p.X)/p.Size, (q.Y-p.Y)/p.Size
	return step{x*cos + y*sin, y*cos - x*sin, math.Log(q.Size / p.Size), q.Roll - p.Roll}
}

// intersectionArea returns the area common to the unit squares of p and q, ignoring roll.
func (p Pose) intersectionArea(q Pose) float64 {
	if distance := (p.Size + q.Size) / 2; math.Abs(p.X-q.X) >= distance || math.Abs(p.Y-q.Y) >= distance {
		return 0
	}
	overlap := func(a, b float64) float64 { return min(a+p.Size/2, b+q.Size/2) - max(a-p.Size/2, b-q.Size/2) }
	return overlap(p.X, q.X) * overlap(p.Y, q.Y)
}

// iou returns the intersection over union of the unit squares of p and q.
func (p Pose) iou(q Pose) float64 {
	area := p.intersectionArea(q)
	return area / (p.Size*p.Size + q.Size*q.Size - area)
}

// Overlaps reports whether p and q are too close to be two faces.
func (p Pose) Overlaps(q Pose) bool {
	smaller := min(p.Size, q.Size)
	return p.intersectionArea(q) > 0.4*smaller*smaller
}
