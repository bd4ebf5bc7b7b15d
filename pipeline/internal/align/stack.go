package align

import (
	"image"
	"math"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// minStackCorrelation separates a change of pose or expression from noise.
	minStackCorrelation = 0.96
	// maxStackCount bounds the blur from a slow change, since more frames remove little more noise.
	maxStackCount = 12
	// maxSharpening is the unsharp mask's amount for a mean without noise.
	maxSharpening = 4
)

// A Stack is the mean of consecutive crops of one small face, registered to the first.
// The zero value is empty.
type Stack struct {
	first     Crop
	planes    []matrix.Matrix // as of [raster.Planes]
	landmarks [len(features.Landmarks{})]complex128
	count     int
}

// Count returns the number of crops in the stack.
func (s *Stack) Count() int { return s.count }

// Add adds crop and returns true, unless the stack is full or shows the face differently. It
// also refuses a crop that was not magnified from its frame, which averaging cannot improve.
func (s *Stack) Add(crop Crop) bool {
	if crop.Box.Empty() || crop.Box.Dy() >= crop.Window.Dy() || s.count == maxStackCount {
		return false
	}
	planes, warp := raster.Planes(crop.Image), identityWarp
	if s.count == 0 {
		s.first = crop
		for _, plane := range planes {
			s.planes = append(s.planes, matrix.New(plane.Rect.Dy(), plane.Rect.Dx()))
		}
	} else {
		var correlation float64
		warp, correlation = registerImage(planes[0], s.planes[0], s.first.Window)
		if !(correlation >= minStackCorrelation) || len(planes) != len(s.planes) {
			return false
		}
	}
	s.count++
	fraction := 1 / float32(s.count)
	for i, mean := range s.planes {
		kernel.Scale(1-fraction, mean.Data)
		kernel.Axpy(fraction, warp.subsample(s.planes[0].Cols/mean.Cols).sampleGrid(planes[i], image.Point{}, image.Pt(mean.Cols, mean.Rows), 1), mean.Data)
	}
	for i, p := range crop.Landmarks {
		registered := (complex(float64(p.X), float64(p.Y)) - warp.offset) / warp.scale
		s.landmarks[i] += (registered - s.landmarks[i]) / complex(float64(s.count), 0)
	}
	return true
}

// ComputeMean returns the mean crop of a stack that is not empty. Its luma is sharpened at the
// scale of a frame's pixel, to the extent that averaging has removed the noise which that amplifies.
func (s *Stack) ComputeMean() Crop {
	luma := s.planes[0].Clone()
	sigma, amount := float64(s.first.Window.Dy())/float64(s.first.Box.Dy()), float32(maxSharpening*(1-1/math.Sqrt(float64(s.count))))
	raster.Apply(luma, luma, raster.NewFilter(raster.Gaussian(luma.Rows, sigma)), raster.NewFilter(raster.Gaussian(luma.Cols, sigma)))
	kernel.Scale(-amount, luma.Data)
	kernel.Axpy(1+amount, s.planes[0].Data, luma.Data)

	crop := s.first
	crop.Image, crop.Alternative = newPlanarImage(crop.Image.Bounds(), len(s.planes)), nil
	means := append([]matrix.Matrix{luma}, s.planes[1:]...)
	for i, plane := range raster.Planes(crop.Image) {
		copy(plane.Pix, raster.Image(means[i]).Pix)
	}
	for i, z := range s.landmarks {
		crop.Landmarks[i] = features.Point{X: float32(real(z)), Y: float32(imag(z))}
	}
	return crop
}
