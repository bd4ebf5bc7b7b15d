package main

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sparsight/sparsight/internal/nn"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
)

// An inference runs a network on its input, and returns all its outputs, concatenated.
type inference func() ([]float32, error)

// timeNetwork reads an image as its three planes, one below the other, and writes the outputs as one row.
func timeNetwork(args []string) (time.Duration, error) {
	if len(args) != 3 {
		return 0, errors.New("usage: timer network MODEL IMAGE.npy OUTPUT.npy")
	}
	image, err := matrixfile.Read(args[1], matrixfile.Options{})
	if err != nil {
		return 0, err
	}
	load := loadGraph
	if strings.HasSuffix(args[0], ".safetensors") {
		load = loadTransformer
	}
	infer, err := load(context.Background(), args[0], image.Samples)
	if err != nil {
		return 0, err
	}
	var outputs []float32
	elapsed := measureMinimum(func() { outputs, err = infer() })
	return elapsed, errors.Join(err, writeNPY(args[2], matrix.From(1, len(outputs), outputs)))
}

func loadGraph(ctx context.Context, path string, image matrix.Matrix) (inference, error) {
	graph, err := nn.LoadONNX(path)
	input, values := nn.Tensor{Shape: []int{1, 3, image.Rows / 3, image.Cols}, Data: image.Data}, []float32(nil)
	return func() ([]float32, error) {
		outputs, err := graph.Run(ctx, input)
		values = values[:0]
		for _, name := range graph.OutputNames() {
			values = append(values, outputs[name].Data...)
		}
		return values, err
	}, err
}

func loadTransformer(ctx context.Context, path string, image matrix.Matrix) (inference, error) {
	config, height := nn.DINOv2Small, image.Rows/3
	network, err := nn.LoadTransformer(ctx, path, config)
	planes := [3]matrix.Matrix{image.RowRange(0, height), image.RowRange(height, 2*height), image.RowRange(2*height, 3*height)}
	tokens := matrix.New(1+height*image.Cols/(config.PatchSize*config.PatchSize), config.Dims)
	return func() ([]float32, error) { return tokens.Data, network.Encode(ctx, tokens, nil, planes) }, err
}
