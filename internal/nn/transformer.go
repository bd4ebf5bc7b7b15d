package nn

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

const (
	channelCount     = 3
	layerNormEpsilon = 1e-6
)

// Transformer is a DINOv2 vision transformer. It is safe for concurrent use.
type Transformer struct {
	config                 TransformerConfig
	patchProjection        *kernel.Linear
	classToken             []float32     // with its position embedding added
	positions              matrix.Matrix // a row for each patch of the learned grid
	layers                 []transformerLayer
	outputGain, outputBias []float32
	workspaces             sync.Pool
}

type transformerLayer struct{ queryKeyValue, output, expand, contract *kernel.Linear }

// transformerWorkspace holds the activations for one grid of patches. Its
// matrices have a row for each token.
type transformerWorkspace struct {
	gridRows, gridCols                   int
	positions, patches                   matrix.Matrix // without a row for the class token
	tokens, input, queryKeyValue, hidden matrix.Matrix
	attention                            []matrix.Matrix // for each head
}

// Tap receives the tokens after the first LayerCount layers, normalised as the output is.
type Tap struct {
	LayerCount int
	Tokens     matrix.Matrix
}

// Encode runs the network on the normalised red, green and blue planes of an
// image, whose sides are multiples of the patch size. Row 0 of dst receives the
// class token, and later rows the patch tokens in row-major order. With fewer
// rows than tokens, the last layer computes only those rows.
//
// If saliency is not nil, it receives the class token's attention to each patch
// in the last layer, averaged over the heads and scaled to a sum of 1.
func (t *Transformer) Encode(ctx context.Context, dst matrix.Matrix, saliency []float32, planes [channelCount]matrix.Matrix, taps ...Tap) error {
	size, height, width := t.config.PatchSize, planes[0].Rows, planes[0].Cols
	if height == 0 || width == 0 || height%size != 0 || width%size != 0 {
		return fmt.Errorf("input of %dx%d pixels is not a grid of %d-pixel patches", width, height, size)
	}
	w, _ := t.workspaces.Get().(*transformerWorkspace)
	if w == nil || w.gridRows != height/size || w.gridCols != width/size {
		w = t.newWorkspace(height/size, width/size)
	}
	defer t.workspaces.Put(w)

	t.embedPatches(w, planes)
	for i, layer := range t.layers {
		if err := ctx.Err(); err != nil {
			return err
		}
		outputCount := w.tokens.Rows
		if i == len(t.layers)-1 {
			outputCount = dst.Rows
		}
		layer.apply(w, outputCount)
		for _, tap := range taps {
			if tap.LayerCount == i+1 {
				t.normalizeOutput(tap.Tokens, w.tokens)
			}
		}
	}
	t.normalizeOutput(dst, w.tokens)
	if saliency != nil {
		clear(saliency)
		for _, head := range w.attention {
			kernel.Axpy(1, head.Row(0)[1:], saliency)
		}
		var sum float32
		for _, v := range saliency {
			sum += v
		}
		kernel.Scale(1/sum, saliency)
	}
	return nil
}

func (t *Transformer) normalizeOutput(dst, tokens matrix.Matrix) {
	for i := range dst.Rows {
		kernel.Standardize(dst.Row(i), tokens.Row(i), layerNormEpsilon)
		kernel.Multiply(dst.Row(i), t.outputGain)
		kernel.Axpy(1, t.outputBias, dst.Row(i))
	}
}

func (t *Transformer) newWorkspace(gridRows, gridCols int) *transformerWorkspace {
	c, tokenCount := t.config, 1+gridRows*gridCols
	w := &transformerWorkspace{
		gridRows: gridRows, gridCols: gridCols,
		positions:     t.interpolatePositions(gridRows, gridCols),
		patches:       matrix.New(tokenCount-1, channelCount*c.PatchSize*c.PatchSize),
		tokens:        matrix.New(tokenCount, c.Dims),
		queryKeyValue: newAlignedRows(tokenCount, 3*c.Dims),
		input:         matrix.New(tokenCount, c.Dims),
		hidden:        newAlignedRows(tokenCount, c.HiddenDims),
	}
	for range c.HeadCount {
		w.attention = append(w.attention, newAlignedRows(tokenCount, tokenCount))
	}
	return w
}

// newAlignedRows returns a matrix whose stride is an odd number of cache lines,
// so that its rows map to different cache sets.
func newAlignedRows(rows, cols int) matrix.Matrix {
	const lineFloats = 16
	return matrix.New(rows, ((cols+lineFloats-1)/lineFloats|1)*lineFloats).ColRange(0, cols)
}

// interpolatePositions resizes the grid of position embeddings bicubically.
func (t *Transformer) interpolatePositions(gridRows, gridCols int) matrix.Matrix {
	side, dims := t.config.GridSize, t.config.Dims
	resizedRows, positions := matrix.New(gridRows, side*dims), matrix.New(gridRows*gridCols, dims)
	kernel.Mul(resizedRows, computeBicubicWeights(gridRows, side), matrix.From(side, side*dims, t.positions.Data))
	weights := computeBicubicWeights(gridCols, side)
	for y := range gridRows {
		kernel.Mul(positions.RowRange(y*gridCols, (y+1)*gridCols), weights, matrix.From(side, dims, resizedRows.Row(y)))
	}
	return positions
}

// computeBicubicWeights returns the matrix that resamples inputCount values by
// Keys's cubic convolution with a = -0.75 and replicated edges, as PyTorch does.
func computeBicubicWeights(outputCount, inputCount int) matrix.Matrix {
	const a = -0.75
	weights := matrix.New(outputCount, inputCount)
	for i := range outputCount {
		centre := (float64(i)+0.5)*float64(inputCount)/float64(outputCount) - 0.5
		for tap := range 4 {
			j := int(math.Floor(centre)) - 1 + tap
			d := math.Abs(float64(j) - centre)
			weight := ((a+2)*d-(a+3))*d*d + 1
			if d > 1 {
				weight = a * (((d-5)*d+8)*d - 4)
			}
			weights.Row(i)[min(max(j, 0), inputCount-1)] += float32(weight)
		}
	}
	return weights
}

func (t *Transformer) embedPatches(w *transformerWorkspace, planes [channelCount]matrix.Matrix) {
	size := t.config.PatchSize
	for i := range w.patches.Rows {
		patch, top, left := w.patches.Row(i), i/w.gridCols*size, i%w.gridCols*size
		for _, plane := range planes {
			for y := top; y < top+size; y++ {
				patch = patch[copy(patch, plane.Row(y)[left:left+size]):]
			}
		}
	}
	copy(w.tokens.Row(0), t.classToken)
	forEachRowRange(w.patches.Rows, func(start, end int) {
		t.patchProjection.Apply(w.tokens.RowRange(1+start, 1+end), w.positions.RowRange(start, end).Data, w.patches.RowRange(start, end))
	})
}

// apply updates the first outputCount tokens.
func (l transformerLayer) apply(w *transformerWorkspace, outputCount int) {
	forEachRowRange(w.tokens.Rows, func(start, end int) {
		l.queryKeyValue.Apply(w.queryKeyValue.RowRange(start, end), nil, w.standardizeTokens(start, end))
	})
	parallel.Each(len(w.attention), func(_, head int) { w.attend(head, outputCount) })
	forEachRowRange(outputCount, func(start, end int) {
		tokens, hidden := w.tokens.RowRange(start, end), w.hidden.RowRange(start, end)
		l.output.Apply(tokens, tokens.Data, w.input.RowRange(start, end))
		l.expand.Apply(hidden, nil, w.standardizeTokens(start, end))
		for i := range hidden.Rows {
			kernel.GELU(hidden.Row(i))
		}
		l.contract.Apply(tokens, tokens.Data, hidden)
	})
}

// forEachRowRange divides rowCount rows among the idle workers.
func forEachRowRange(rowCount int, work func(start, end int)) {
	const minRows = 24 // each range reads all of a layer's weights
	count := 1
	if parallel.Idle() {
		count = max(1, min(parallel.Workers(), rowCount/minRows))
	}
	parallel.Each(count, func(_, i int) { work(i*rowCount/count, (i+1)*rowCount/count) })
}

// standardizeTokens writes a range of tokens to w.input, and returns that range.
func (w *transformerWorkspace) standardizeTokens(start, end int) matrix.Matrix {
	for i := start; i < end; i++ {
		kernel.Standardize(w.input.Row(i), w.tokens.Row(i), layerNormEpsilon)
	}
	return w.input.RowRange(start, end)
}

// attend writes one head's output for the first queryCount tokens to w.input.
func (w *transformerWorkspace) attend(head, queryCount int) {
	dims, headDims := w.tokens.Cols, w.tokens.Cols/len(w.attention)
	selectHead := func(m matrix.Matrix, offset int) matrix.Matrix {
		return m.ColRange(offset+head*headDims, offset+(head+1)*headDims)
	}
	attention := w.attention[head].RowRange(0, queryCount)
	kernel.MulT(attention, selectHead(w.queryKeyValue.RowRange(0, queryCount), 0), selectHead(w.queryKeyValue, dims))
	for i := range queryCount {
		kernel.Softmax(attention.Row(i))
	}
	kernel.Mul(selectHead(w.input.RowRange(0, queryCount), 0), attention, selectHead(w.queryKeyValue, 2*dims))
}
