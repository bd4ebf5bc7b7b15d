package pose

import (
	"image"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// The aligner's descriptor is a grid of gradient orientation histograms. It is many
// times cheaper than the features that are used for recognition.
const (
	cellSide         = kernel.TallySide // pixels
	cellsX, cellsY   = 10, 12
	directions       = kernel.Directions
	descriptorLength = cellsX*cellsY*directions + 1 // the last value is 1, for an intercept
)

var descriptorFrame = Frame{Left: -0.45, Top: -0.48, Width: 0.9, Height: 1.08}

// computeDescriptor fills dst with the descriptor of the image region at pose.
func (p *Pyramid) computeDescriptor(dst []float32, pose Pose) {
	const w, h = cellsX*cellSide + 2, cellsY*cellSide + 2
	var pix [w * h]byte
	// A sharp sample aligns more accurately than one free of aliasing.
	p.sample(&image.Gray{Pix: pix[:], Stride: w, Rect: image.Rect(0, 0, w, h)}, pose, descriptorFrame, 2)

	var levels [w * h]float32
	kernel.Widen(levels[:], pix[:], 1)
	var cells [cellsX * cellsY][directions]float32
	var votes [directions * (w - 2)]float32
	for y := range cellsY {
		kernel.Tally(matrix.From(directions, w-2, votes[:]), matrix.From(cellSide+2, w, levels[y*cellSide*w:]))
		for d, length := range [directions]float32{5, 5, 5, 5, 7, 7, 7, 7} { // of an axis and a diagonal
			for x := range cellsX {
				cells[y*cellsX+x][d] = length * votes[d*(w-2)+x*cellSide]
			}
		}
	}
	levelSum := 0
	for y := 1; y < h-1; y++ {
		for _, v := range pix[y*w+1:][:w-2] {
			levelSum += int(v)
		}
	}
	normalizeCells(dst, &cells, float32(levelSum)/((w-2)*(h-2)))
}

// normalizeCells divides each histogram by the gradient magnitude in and around
// its cell, for invariance to illumination, and takes square roots.
func normalizeCells(dst []float32, cells *[cellsX * cellsY][directions]float32, meanLevel float32) {
	var magnitudes [cellsY][cellsX]float32
	for i := range cells {
		var sum float32
		for _, v := range &cells[i] {
			sum += v
		}
		magnitudes[i/cellsX][i%cellsX] = sum
	}
	// Gradients under 1% of the mean level per pixel count as noise.
	noise := 40 * cellSide * cellSide * (meanLevel + 10) / 128
	for y := range cellsY {
		for x := range cellsX {
			neighbours := magnitudes[max(y-1, 0)][x] + magnitudes[min(y+1, cellsY-1)][x] + magnitudes[y][max(x-1, 0)] + magnitudes[y][min(x+1, cellsX-1)]
			gain := 1 / (magnitudes[y][x]/2 + neighbours/8 + noise)
			out := dst[(y*cellsX+x)*directions:][:directions]
			for d, v := range &cells[y*cellsX+x] {
				out[d] = v * gain
			}
		}
	}
	dst[descriptorLength-1] = 1
	kernel.Sqrt(dst)
}
