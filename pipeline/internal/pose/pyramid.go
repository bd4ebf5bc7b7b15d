package pose

import (
	"image"
	"math"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
)

// Pyramid is one plane of an image with its successive halvings, which are computed
// on demand. Poses count pixels from the image's top left corner, whatever its
// bounds. A Pyramid is not safe for concurrent use.
type Pyramid struct {
	levels                     []*image.Gray
	subsamplingX, subsamplingY float64 // image pixels per pixel of levels[0]
}

// NewPyramid returns the pyramid of the luma of img, which must not be empty.
func NewPyramid(img image.Image) *Pyramid { return &Pyramid{[]*image.Gray{raster.Luma(img)}, 1, 1} }

// NewPyramids returns a pyramid for each of the [raster.Planes] of img.
func NewPyramids(img image.Image) (pyramids []*Pyramid) {
	size := img.Bounds().Size()
	for _, plane := range raster.Planes(img) {
		x, y := float64(size.X)/float64(plane.Rect.Dx()), float64(size.Y)/float64(plane.Rect.Dy())
		pyramids = append(pyramids, &Pyramid{[]*image.Gray{plane}, math.Round(x), math.Round(y)})
	}
	return pyramids
}

func (p *Pyramid) size() image.Point { return p.levels[0].Rect.Max }

// selectLevel returns the coarsest level that is reduced by at most maxScale, and its scale.
func (p *Pyramid) selectLevel(maxScale float64) (level *image.Gray, scale float64) {
	n := 0
	for scale = 1; 2*scale <= maxScale && min(p.levels[n].Rect.Max.X, p.levels[n].Rect.Max.Y) > 1; scale *= 2 {
		if n++; n == len(p.levels) {
			p.levels = append(p.levels, raster.HalveGray(p.levels[n-1]))
		}
	}
	return p.levels[n], scale
}

// Sample fills dst with the given frame of the face at pose, repeating the image's
// edge beyond its bounds.
func (p *Pyramid) Sample(dst *image.Gray, pose Pose, frame Frame) {
	// Bilinear interpolation spans two pixels, so steps of up to 1.5 hardly alias.
	p.sample(dst, pose, frame, 1.5)
}

// sample reads the finest level in which the sampling step is under maxStep pixels.
func (p *Pyramid) sample(dst *image.Gray, pose Pose, frame Frame, maxStep float64) {
	size := dst.Rect.Size()
	du, dv := frame.Width/float64(size.X), frame.Height/float64(size.Y)
	src, scale := p.selectLevel(pose.Size * max(du, dv) * 2 / maxStep / max(p.subsamplingX, p.subsamplingY))
	scaleX, scaleY := scale*p.subsamplingX, scale*p.subsamplingY
	sin, cos := math.Sincos(pose.Roll)
	sin, cos = sin*pose.Size, cos*pose.Size
	x, y := pose.toPixels(frame.Left+du/2, frame.Top+dv/2)
	start := kernel.ToFixedPoint(x/scaleX-0.5, y/scaleY-0.5)
	columnStep, rowStep := kernel.ToFixedPoint(cos*du/scaleX, sin*du/scaleY), kernel.ToFixedPoint(-sin*dv/scaleX, cos*dv/scaleY)
	kernel.SampleGrid(dst, src, start, columnStep, rowStep)
}
