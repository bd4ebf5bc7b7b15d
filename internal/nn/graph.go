// Package nn runs pretrained neural networks on the kernels of package kernel.
//
// A [Graph] is a convolutional network from an ONNX file. Loading folds batch
// normalisation, activations and residual additions into the convolutions, and
// packs their weights. Feature maps are stored channels-last, and consecutive
// layers exchange a few rows at a time so that these stay in cache.
package nn

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/usererror"
)

// The errors of [LoadONNX], [ParseONNX] and [Graph.Run] wrap these.
var (
	ErrMalformed   = errors.New("malformed model file")
	ErrUnsupported = errors.New("unsupported model")
	ErrTooLarge    = errors.New("model is too large")
	ErrShape       = errors.New("tensor shape mismatch")
)

// MaxFileSize is the size in bytes of the largest ONNX file that is accepted.
const MaxFileSize = 512 << 20

// Tensor is a dense array in row-major order, so an image batch is NCHW.
type Tensor struct {
	Shape []int
	Data  []float32
}

// Graph is a network with one image input. It is safe for concurrent use.
type Graph struct {
	name            string
	inputShape      []int
	normalizesInput bool
	steps           []*step
	outputNames     []string
	outputIDs       []valueID
	values          []valueSlot // by valueID
}

// LoadONNX reads the ONNX file at path. Errors name the file.
func LoadONNX(path string) (*Graph, error) {
	data, err := readModelFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, usererror.Cause(err))
	}
	return ParseONNX(path, data)
}

func readModelFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%w: not a regular file", ErrMalformed)
	case info.Size() > MaxFileSize:
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrTooLarge, info.Size(), MaxFileSize)
	}
	return os.ReadFile(path)
}

// ParseONNX is [LoadONNX] for a file's contents. Errors start with name. The
// graph may retain data, which must not change.
func ParseONNX(name string, data []byte) (*Graph, error) {
	model, err := decodeModel(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	g, err := compileGraph(model, len(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	g.name = name
	return g, nil
}

// InputShape returns the input's declared NCHW shape, with 0 for a dynamic dimension.
func (g *Graph) InputShape() []int { return slices.Clone(g.inputShape) }

// NormalizesInput reports whether the graph starts by shifting or scaling its
// input by constants, and so expects raw pixel values.
func (g *Graph) NormalizesInput() bool { return g.normalizesInput }

// OutputNames returns the keys of [Graph.Run]'s result, in the file's order.
func (g *Graph) OutputNames() []string { return slices.Clone(g.outputNames) }

// Run evaluates the graph on an NCHW input, whose batch size, height and width
// may differ from the declared ones. Each image is evaluated separately, and the
// outputs are concatenated along their first axis. Results do not depend on the
// batch size or on the number of threads.
func (g *Graph) Run(ctx context.Context, input Tensor) (map[string]Tensor, error) {
	if len(input.Shape) != 4 || len(input.Data) == 0 || countElements(input.Shape) != len(input.Data) {
		return nil, fmt.Errorf("%s: %w: input has shape %v and %d values, expected NCHW", g.name, ErrShape, input.Shape, len(input.Data))
	}
	batchSize, imageShape := input.Shape[0], append([]int{1}, input.Shape[1:]...)
	imageSize, results := len(input.Data)/batchSize, make([][]Tensor, batchSize)
	err := parallel.For(ctx, batchSize, func(_, i int) (err error) {
		results[i], err = g.runImage(ctx, value{shape: imageShape, data: input.Data[i*imageSize:][:imageSize]})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", g.name, err)
	}
	outputs := make(map[string]Tensor, len(g.outputNames))
	for i, name := range g.outputNames {
		output := results[0][i]
		if len(output.Shape) == 0 {
			output.Shape = []int{1}
		}
		output.Shape[0] *= batchSize
		for _, result := range results[1:] {
			output.Data = append(output.Data, result[i].Data...)
		}
		outputs[name] = output
	}
	return outputs, nil
}

// runImage returns the outputs for one image, in the order of outputIDs.
func (g *Graph) runImage(ctx context.Context, image value) ([]Tensor, error) {
	w := acquireWorkspace(g.values, image)
	defer workspacePool.Put(w)
	defer w.reset()
	for steps := g.steps; len(steps) > 0; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		stepCount, err := w.runSteps(steps)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", steps[stepCount].label, err)
		}
		steps = steps[stepCount:]
	}
	outputs := make([]Tensor, len(g.outputIDs))
	for i, id := range g.outputIDs {
		v := w.slots[id].value
		if err := w.charge(countElements(v.shape)); err != nil {
			return nil, err
		}
		outputs[i] = Tensor{slices.Clone(v.shape), make([]float32, countElements(v.shape))}
		v.copyTo(outputs[i].Data)
	}
	return outputs, nil
}
