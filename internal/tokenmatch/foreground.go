package tokenmatch

import (
	"image"

	"github.com/sparsight/sparsight/internal/kernel"
)

// estimateForeground returns a value for each cell: about 1 on the view's subject, and -1 on its
// background. It is two-means clustering of the tokens, seeded with the salient cells and the border.
func (v View) estimateForeground() []float32 {
	const roundCount = 4
	subjectWeights, backgroundWeights, foreground := make([]float32, CellCount), make([]float32, CellCount), make([]float32, CellCount)
	copy(subjectWeights, v.Saliency)
	for cell := range backgroundWeights {
		if x, y := cell%GridSize, cell/GridSize; min(x, y) == 0 || max(x, y) == GridSize-1 {
			backgroundWeights[cell] = 1
		}
	}
	for range roundCount {
		subject, background := v.computeMeanToken(subjectWeights), v.computeMeanToken(backgroundWeights)
		separation := max(1-kernel.Dot(subject, background), 1e-3)
		for cell := range foreground {
			token := v.Tokens.Row(cell)
			foreground[cell] = min(max((kernel.Dot(token, subject)-kernel.Dot(token, background))/separation, -1), 1)
			subjectWeights[cell], backgroundWeights[cell] = 0, 1
			if foreground[cell] > 0 {
				subjectWeights[cell], backgroundWeights[cell] = v.Saliency[cell], 0
			}
		}
	}
	return foreground
}

// computeMeanToken returns the weighted mean of the tokens, at unit length.
func (v View) computeMeanToken(weights []float32) []float32 {
	mean := make([]float32, TokenDims)
	for cell, weight := range weights {
		kernel.Axpy(weight, v.Tokens.Row(cell), mean)
	}
	kernel.Normalize(mean)
	return mean
}

// computeInteriorWeights returns a weight for each cell, which falls from 1 with the number of its
// neighbours that are background. A cell on the outline changes with whatever is behind the object.
func (v View) computeInteriorWeights() []float32 {
	foreground, weights := v.estimateForeground(), make([]float32, CellCount)
	for cell := range weights {
		var fraction float32
		for i := range 9 {
			if neighbour, isInside := findCell(locateCell(cell) + complex(float64(i%3-1), float64(i/3-1))); isInside && foreground[neighbour] > 0 {
				fraction += 1.0 / 9
			}
		}
		weights[cell] = fraction*fraction*fraction*fraction + 1e-3
	}
	return weights
}

// FindSubject returns the cells that bound the view's subject, ignoring a few outliers.
func (v View) FindSubject() image.Rectangle {
	var columnSums, rowSums [GridSize]float32
	var total float32
	for cell, foreground := range v.estimateForeground() {
		weight := max(foreground, 1e-9)
		columnSums[cell%GridSize] += weight
		rowSums[cell/GridSize] += weight
		total += weight
	}
	findQuantile := func(sums [GridSize]float32, fraction float32) (index int) {
		for sum := sums[0]; sum < fraction*total && index < GridSize-1; sum += sums[index] {
			index++
		}
		return index
	}
	const tail = 0.02
	return image.Rect(findQuantile(columnSums, tail), findQuantile(rowSums, tail), findQuantile(columnSums, 1-tail)+1, findQuantile(rowSums, 1-tail)+1)
}
