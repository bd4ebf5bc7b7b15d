package features

import (
	"cmp"
	"image"
	"math"
	"slices"
)

const (
	// maxShift is the longest shift along an axis, in half cells: one block.
	maxShift = 2 * blockCells
	// nearShiftCount is the number of shifts of at most one half cell along each axis.
	nearShiftCount = 9
)

// shifts are the displacements of a probe's views, in half cells and nearest first.
// Their density falls with distance: every point, then a checkerboard, then whole cells.
var shifts = func() (points []image.Point) {
	for y := -maxShift; y <= maxShift; y++ {
		for x := -maxShift; x <= maxShift; x++ {
			p := image.Pt(x, y)
			if d := computeSquaredNorm(p); d <= 2 || d <= 10 && (x+y)%2 == 0 || d <= maxShift*maxShift && (x|y)%2 == 0 {
				points = append(points, p)
			}
		}
	}
	slices.SortStableFunc(points, func(a, b image.Point) int { return cmp.Compare(computeSquaredNorm(a), computeSquaredNorm(b)) })
	return points
}()

func computeSquaredNorm(p image.Point) float64 { return float64(p.X*p.X + p.Y*p.Y) }

// computeShiftPriors returns exp(-rate |shift|²) for each shift.
func computeShiftPriors(shifts []image.Point, rate float64) []float32 {
	weights := make([]float32, len(shifts))
	for i, shift := range shifts {
		weights[i] = float32(math.Exp(-rate * computeSquaredNorm(shift)))
	}
	return weights
}
