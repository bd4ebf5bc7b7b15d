package align

import (
	"image"
	"math"
	"math/cmplx"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

// similarityWarp is the map z -> scale*z + offset of pixel centres in the complex plane.
type similarityWarp struct{ scale, offset complex128 }

var identityWarp = similarityWarp{scale: 1}

// subsample returns the same warp for planes that have 1/factor of the resolution.
func (w similarityWarp) subsample(factor int) similarityWarp {
	f := complex(float64(factor), 0)
	firstCentre := (f - 1) * (0.5 + 0.5i)
	return similarityWarp{w.scale, ((w.scale-1)*firstCentre + w.offset) / f}
}

// sampleGrid returns src's levels, from 0 to 1, at the images of a grid of size points that
// starts at origin and has stride pixels between them.
func (w similarityWarp) sampleGrid(src *image.Gray, origin, size image.Point, stride int) []float32 {
	toFixedPoint := func(z complex128) image.Point { return kernel.ToFixedPoint(real(z), imag(z)) }
	start, step := w.scale*complex(float64(origin.X), float64(origin.Y))+w.offset, w.scale*complex(float64(stride), 0)
	grid, levels := image.NewGray(image.Rectangle{Max: size}), make([]float32, size.X*size.Y)
	kernel.SampleGrid(grid, src, toFixedPoint(start), toFixedPoint(step), toFixedPoint(step*1i))
	kernel.Widen(levels, grid.Pix, 1.0/255)
	return levels
}

// registerImage returns the warp from template to src that best aligns them in window, up to
// gain and bias, and their correlation under it, which is NaN on failure. It is the inverse
// compositional Lucas-Kanade algorithm. window must have a margin of 3 pixels in template.
func registerImage(src *image.Gray, template matrix.Matrix, window image.Rectangle) (warp similarityWarp, correlation float64) {
	const stride, iterationCount, maxScaleError = 3, 3, 0.5
	grid := window.Size().Div(stride)
	basis := mat.NewDense(grid.X*grid.Y, 6, nil) // the derivatives by scale and by offset, then gain and bias
	for i := range grid.X * grid.Y {
		x, y := window.Min.X+i%grid.X*stride, window.Min.Y+i/grid.X*stride
		gradient := complex(float64(template.At(y, x+stride)-template.At(y, x-stride)), float64(template.At(y+stride, x)-template.At(y-stride, x))) / (2 * stride)
		moment := gradient * complex(float64(x), -float64(y))
		basis.SetRow(i, []float64{real(moment), imag(moment), real(gradient), imag(gradient), float64(template.At(y, x)), 1})
	}
	var factors mat.QR
	factors.Factorize(basis)

	warp = identityWarp
	for iteration := 0; ; iteration++ {
		observed := sliceutil.Map(warp.sampleGrid(src, window.Min, grid, stride), func(level float32) float64 { return float64(level) })
		if iteration == iterationCount {
			return warp, stat.Correlation(observed, mat.Col(nil, 4, basis), nil)
		}
		var p mat.VecDense
		if factors.SolveVecTo(&p, false, mat.NewVecDense(len(observed), observed)) != nil {
			return warp, math.NaN()
		}
		gain := complex(p.AtVec(4), 0)
		step := similarityWarp{1 + complex(p.AtVec(0), p.AtVec(1))/gain, complex(p.AtVec(2), p.AtVec(3)) / gain}
		if !(cmplx.Abs(step.scale-1) < maxScaleError) {
			return warp, math.NaN()
		}
		warp = similarityWarp{warp.scale / step.scale, warp.offset - warp.scale*step.offset/step.scale}
	}
}
