package kernel

import (
	"math"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

func TestOrientSharesEachSizeBetweenTheNearestDirections(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		votes, size, turn := f.matrix(Directions, n), f.vector(n), f.vector(n)
		for i := range turn {
			turn[i] = float32(i%21) / 20
		}
		Orient(votes, size, turn)
		for i, s := range size {
			whole, part := math.Modf(float64(turn[i]) * Directions)
			var expected [Directions]float64
			expected[int(whole)%Directions], expected[int(whole+1)%Directions] = float64(s)*(1-part), float64(s)*part
			for d := range expected {
				requireClose(t, votes.At(d, i), expected[d], 2e-6, n, i, d)
			}
		}
	})
}

func TestTallySplitsASlope(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for _, c := range []struct {
			x, y           float32
			axis, diagonal int
		}{{3, 1, 0, 4}, {-3, 1, 1, 5}, {1, -3, 3, 6}, {-1, 3, 2, 5}, {-3, -1, 1, 7}} {
			for cols := TallySide; cols <= 40; cols += TallySide {
				votes, grey := f.matrix(Directions, cols), f.matrix(TallySide+2, cols+2)
				for i := range grey.Rows * grey.Cols {
					y, x := i/grey.Cols, i%grey.Cols
					grey.Set(y, x, c.x*float32(x)+c.y*float32(y))
				}
				Tally(votes, grey)
				const gain = 8 * TallySide * TallySide // of Sobel's filter, over a cell
				var expected [Directions]float64
				expected[c.axis], expected[c.diagonal] = 2*gain, gain
				for i := range Directions * cols {
					requireClose(t, votes.At(i/cols, i%cols), expected[i/cols], 0, c, cols, i)
				}
			}
		}
	})
}

func TestTallyKeepsItsCellsApart(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		votes, grey, expected := f.matrix(Directions, 36), f.matrix(TallySide+2, 38), matrix.New(Directions, 36)
		Tally(votes, grey)
		for left := 0; left < expected.Cols; left += TallySide {
			tallyGo(expected.Data[left:], TallySide, expected.Stride, grey.Data[left:], grey.Stride)
		}
		for i, v := range expected.Data {
			requireClose(t, votes.At(i/expected.Cols, i%expected.Cols), float64(v), 1e-4, i)
		}
	})
}
