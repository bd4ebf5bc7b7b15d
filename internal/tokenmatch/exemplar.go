package tokenmatch

import (
	"slices"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

// exemplarSize is the number of a view's cells that an exemplar keeps.
const exemplarSize = 40

// Exemplar holds the most salient cells of one view of a training sample.
type Exemplar struct {
	classToken      []float32
	cells           []byte // the index of each in the grid
	tokens, details []byte // see quantizeRows
	colours         matrix.Matrix
	interiorWeights []float32 // of each cell; see computeInteriorWeights

	// A token that resembles the rest of its object, or that no rotation changes, finds a
	// close match in a lookalike too. These have a value for each cell.
	uniformity []float32 // its mean cosine with the exemplar's tokens
	stability  []float32 // its highest cosine in each other view of the sample, averaged
}

// NewExemplars returns an exemplar for each view of one sample.
func NewExemplars(views []View) []Exemplar {
	exemplars, tokens := make([]Exemplar, len(views)), make([]matrix.Matrix, len(views))
	for i, view := range views {
		cells := sliceutil.SelectTop(view.Saliency, exemplarSize)
		tokens[i] = view.Tokens.Pick(cells)
		exemplars[i] = Exemplar{
			classToken: view.ClassToken, cells: sliceutil.Map(cells, func(cell int) byte { return byte(cell) }),
			tokens: quantizeRows(tokens[i]), details: quantizeRows(view.Details.Pick(cells)), colours: view.Colours.Pick(cells),
			interiorWeights: sliceutil.Gather(view.computeInteriorWeights(), cells),
			uniformity:      make([]float32, exemplarSize), stability: make([]float32, exemplarSize),
		}
	}
	cosines := matrix.New(exemplarSize, exemplarSize)
	for i, e := range exemplars {
		for j := range exemplars {
			kernel.MulT(cosines, tokens[i], tokens[j])
			for k := range exemplarSize {
				if i == j {
					kernel.Axpy(1.0/exemplarSize, cosines.Row(k), e.uniformity)
				} else {
					e.stability[k] += slices.Max(cosines.Row(k)) / float32(len(views)-1)
				}
			}
		}
	}
	return exemplars
}

// quantizeRows stores an exemplar's rows as the blocks of one atom.
func quantizeRows(rows matrix.Matrix) []byte {
	return kernel.QuantizeAtoms(matrix.From(1, len(rows.Data), rows.Data), exemplarSize)
}

func dequantizeRows(data []byte, dims int) matrix.Matrix {
	return matrix.From(exemplarSize, dims, kernel.DequantizeAtoms(data, exemplarSize, dims).Data)
}

// Write appends the exemplar to a record.
func (e Exemplar) Write(w *binenc.Writer) {
	w.Floats(e.classToken)
	w.Bytes(e.cells)
	w.Bytes(e.tokens)
	w.Bytes(e.details)
	w.Matrix(e.colours)
	w.Floats(e.interiorWeights)
	w.Floats(e.uniformity)
	w.Floats(e.stability)
}

// ReadExemplar is the inverse of [Exemplar.Write]. It reports an invalid exemplar through r.
func ReadExemplar(r *binenc.Reader, classTokenDims int) Exemplar {
	e := Exemplar{r.Floats(), r.Bytes(), r.Bytes(), r.Bytes(), r.Matrix(), r.Floats(), r.Floats(), r.Floats()}
	r.Require(len(e.classToken) == classTokenDims && e.colours.Cols == colourDims)
	r.Require(len(e.tokens) == kernel.AtomSize(exemplarSize, TokenDims) && len(e.details) == kernel.AtomSize(exemplarSize, DetailDims))
	for _, length := range []int{len(e.cells), e.colours.Rows, len(e.interiorWeights), len(e.uniformity), len(e.stability)} {
		r.Require(length == exemplarSize)
	}
	return e
}
