// Package tokenmatch decides whether two images show the same object, from the patch tokens of
// a vision transformer. docs/objects.md describes the method.
package tokenmatch

import (
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// GridSize is the number of cells on a side of a view.
	GridSize = 12
	// CellCount is the number of cells in a view.
	CellCount = GridSize * GridSize
	// TokenDims is the length of a row of [View.Tokens].
	TokenDims = 128
	// DetailDims is the length of a row of [View.Details].
	DetailDims = 64
	// GridWidth is the number of values that follow the class token in an encoded view.
	GridWidth = windowDims + CellCount*(TokenDims+DetailDims+colourDims+1)

	windowDims, colourDims = 4, 3
	// gridScale multiplies those values, so that methods that take an encoded view as one
	// vector compare mainly the class token.
	gridScale = 1.0 / 128
)

// View describes a window of an image. Its matrices have a row for each cell, in row-major order.
type View struct {
	ClassToken []float32     // of unit length
	Window     []float32     // left, top, right and bottom, in fractions of the image
	Tokens     matrix.Matrix // unit tokens of the last layer, which tell the parts of an object apart
	Details    matrix.Matrix // unit tokens of a middle layer, which tell lookalikes apart
	Colours    matrix.Matrix // mean red, green and blue, from 0 to 1
	Saliency   []float32     // the class token's attention to each cell, with a mean of 1

	grid []float32 // the storage of all but ClassToken
}

// NewView returns a view of zeros.
func NewView(classTokenDims int) View { return DecodeView(make([]float32, classTokenDims+GridWidth)) }

// DecodeView is the inverse of [View.Encode]. Only the class token shares memory with row.
func DecodeView(row []float32) View {
	classToken := GetClassToken(row)
	v := View{ClassToken: classToken, grid: slices.Clone(row[len(classToken):])}
	kernel.Scale(1/gridScale, v.grid)
	remaining := v.grid
	take := func(count int) (values []float32) {
		values, remaining = remaining[:count], remaining[count:]
		return values
	}
	takeCells := func(dims int) matrix.Matrix { return matrix.From(CellCount, dims, take(CellCount*dims)) }
	v.Window, v.Saliency = take(windowDims), take(CellCount)
	v.Tokens, v.Details, v.Colours = takeCells(TokenDims), takeCells(DetailDims), takeCells(colourDims)
	return v
}

// GetClassToken returns the class token of an encoded view.
func GetClassToken(row []float32) []float32 { return row[:len(row)-GridWidth] }

// Encode writes the view as one row of features.
func (v View) Encode(row []float32) {
	grid := row[copy(row, v.ClassToken):]
	copy(grid, v.grid)
	kernel.Scale(gridScale, grid)
}

// MapToImage resamples a value for each of the view's cells on the same grid over the whole
// image. Cells outside the window get the zero value.
func MapToImage[T any](v View, values []T) []T {
	mapped := make([]T, CellCount)
	left, top, right, bottom := float64(v.Window[0]), float64(v.Window[1]), float64(v.Window[2]), float64(v.Window[3])
	for i := range mapped {
		centre := locateCell(i) + complex(0.5, 0.5)
		position := complex((real(centre)-GridSize*left)/(right-left), (imag(centre)-GridSize*top)/(bottom-top))
		if cell, isInside := findCell(position - complex(0.5, 0.5)); isInside {
			mapped[i] = values[cell]
		}
	}
	return mapped
}

// locateCell returns a cell's position in the grid, as column + row i.
func locateCell(cell int) complex128 { return complex(float64(cell%GridSize), float64(cell/GridSize)) }

// findCell returns the cell that is nearest to a position, and whether it contains it.
func findCell(position complex128) (cell int, isInside bool) {
	x, y := int(math.Round(real(position))), int(math.Round(imag(position)))
	column, row := min(max(x, 0), GridSize-1), min(max(y, 0), GridSize-1)
	return row*GridSize + column, column == x && row == y
}
