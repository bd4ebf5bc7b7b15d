package kernel

import (
	"bytes"
	"image"
	"image/color"
	"math"
	"testing"
)

func drawBytes(f *guardedAllocator, count int) []byte {
	values := make([]byte, count)
	for i := range values {
		values[i] = byte(f.Uint32())
	}
	return values
}

func TestSampleGridInterpolatesAndRepeatsTheEdge(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for trial := range 300 {
			width, height := 1+f.IntN(30), 1+f.IntN(30)
			src := &image.Gray{Pix: drawBytes(f, (height-1)*(width+2)+width), Stride: width + 2, Rect: image.Rect(0, 0, width, height)}
			drawPoint := func(limit int) image.Point { return image.Pt(f.IntN(2*limit)-limit, f.IntN(2*limit)-limit) }
			origin, columnStep, rowStep := drawPoint(20<<16).Add(image.Pt(10<<16, 10<<16)), drawPoint(1<<(10+f.IntN(8))), drawPoint(4<<16)
			if trial%3 == 0 { // whole pixels
				origin, columnStep, rowStep = drawPoint(6).Mul(1<<16), image.Pt(1<<16, 0), image.Pt(0, 1<<16)
			}
			actual := image.NewGray(image.Rect(0, 0, f.IntN(40), 2))
			if trial%20 == 1 {
				actual = image.NewGray(image.Rect(0, 0, maxLineLength+trial-1, 2))
			}
			SampleGrid(actual, src, origin, columnStep, rowStep)
			for i, level := range actual.Pix {
				p := origin.Add(columnStep.Mul(i % actual.Stride)).Add(rowStep.Mul(i / actual.Stride))
				x, y := min(max(float64(p.X>>8)/256, 0), float64(width-1)), min(max(float64(p.Y>>8)/256, 0), float64(height-1))
				var expected float64
				for corner := range 4 {
					column, row := int(x)+corner%2, int(y)+corner/2
					expected += (1 - math.Abs(x-float64(column))) * (1 - math.Abs(y-float64(row))) * float64(src.GrayAt(column, row).Y)
				}
				if float64(level) != math.Round(expected) {
					t.Fatalf("the level at %v is %d, expected %v rounded", p, level, expected)
				}
			}
		}
	})
}

func TestHalveRowsRoundsTheMeanOfEachSquare(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		const guard = 77
		above, below, dst := drawBytes(f, 2*n), drawBytes(f, 2*n), bytes.Repeat([]byte{guard}, n+1)
		HalveRows(dst[:n], above, below)
		for x := range n {
			requireClose(t, float32(dst[x]), math.Round((float64(above[2*x])+float64(above[2*x+1])+float64(below[2*x])+float64(below[2*x+1]))/4), 0, n, x)
		}
		requireClose(t, float32(dst[n]), guard, 0, n)
	})
}

func TestConvertYCbCrMatchesTheStandardLibrary(t *testing.T) {
	forEachLength(t, func(t *testing.T, f *guardedAllocator, n int) {
		planes, luma, cb, cr := [3][]float32{f.vector(n), f.vector(n), f.vector(n)}, drawBytes(f, n), drawBytes(f, n), drawBytes(f, n)
		ConvertYCbCr(planes[0], planes[1], planes[2], luma, cb, cr, 2)
		for i := range n {
			red, green, blue := color.YCbCrToRGB(luma[i], cb[i], cr[i])
			for channel, level := range [...]uint8{red, green, blue} {
				requireClose(t, planes[channel][i], min(2*float64(level), 255), 2, n, i, channel)
			}
		}
	})
}
