package features

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"io"
	"math"
	"os"
	"slices"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/nn"
	"github.com/sparsight/sparsight/matrix"
)

var (
	// ErrNotFaceEmbedder means that a network does not map a 112x112 RGB face to an embedding.
	ErrNotFaceEmbedder = errors.New("not a face embedder")
	// ErrFaceModelUnreadable means that the file of a face embedder cannot be opened or read.
	ErrFaceModelUnreadable = errors.New("the face model cannot be read")
)

const (
	mobileFaceNetDims = 128
	minEmbeddingDims  = 2
	maxEmbeddingDims  = 4096
)

// faceNetwork is a loaded ArcFace-style embedder.
type faceNetwork struct {
	graph         *nn.Graph
	path, sha256  string
	normalization pixelNormalization
}

// pixelNormalization maps a level of each RGB channel, from 0 to 255, to (level-mean)/deviation.
type pixelNormalization struct{ mean, deviation [3]float32 }

var (
	noNormalization          = pixelNormalization{deviation: [3]float32{1, 1, 1}}
	insightFaceNormalization = pixelNormalization{[3]float32{127.5, 127.5, 127.5}, [3]float32{127.5, 127.5, 127.5}}
	imageNetNormalization    = pixelNormalization{[3]float32{123.675, 116.28, 103.53}, [3]float32{58.395, 57.12, 57.375}}
)

// loadFaceNetwork reads the ONNX file at path. ONNX does not record the expected input
// range, so it is inferred from the file's hash and the graph's first operators.
func loadFaceNetwork(path string) (*faceNetwork, error) {
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, nn.MaxFileSize+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrFaceModelUnreadable, err)
	}
	graph, err := nn.ParseONNX(path, data)
	if err != nil {
		return nil, err
	}
	expected := func(size, required int) bool { return size == 0 || size == required }
	if shape := graph.InputShape(); !slices.EqualFunc(shape[1:], []int{3, faceSide, faceSide}, expected) {
		return nil, fmt.Errorf("%s: %w: its input has shape %v, expected [N 3 %d %d]", path, ErrNotFaceEmbedder, shape, faceSide, faceSide)
	}
	if outputCount := len(graph.OutputNames()); outputCount != 1 {
		return nil, fmt.Errorf("%s: %w: it has %d outputs, expected 1", path, ErrNotFaceEmbedder, outputCount)
	}
	network := &faceNetwork{graph, path, fmt.Sprintf("%x", sha256.Sum256(data)), insightFaceNormalization}
	switch {
	case network.sha256 == hub.MobileFaceNet.SHA256:
		network.normalization = imageNetNormalization
	case graph.NormalizesInput():
		network.normalization = noNormalization
	}
	return network, nil
}

// embedFaces returns the network's output for each aligned face, as a row.
func (n *faceNetwork) embedFaces(ctx context.Context, faces ...*image.RGBA) (matrix.Matrix, error) {
	const pixelCount = faceSide * faceSide
	input := nn.Tensor{Shape: []int{len(faces), 3, faceSide, faceSide}, Data: make([]float32, len(faces)*3*pixelCount)}
	for i, face := range faces {
		for channel := range 3 {
			mean, scale := n.normalization.mean[channel], 1/n.normalization.deviation[channel]
			plane := input.Data[(3*i+channel)*pixelCount:][:pixelCount]
			for p := range plane {
				plane[p] = (float32(face.Pix[4*p+channel]) - mean) * scale
			}
		}
	}
	outputs, err := n.graph.Run(ctx, input)
	if err != nil {
		return matrix.Matrix{}, err
	}
	values := outputs[n.graph.OutputNames()[0]].Data
	dims := len(values) / len(faces)
	if dims < minEmbeddingDims || dims > maxEmbeddingDims {
		return matrix.Matrix{}, fmt.Errorf("%s: %w: its output has %d values, expected %d to %d",
			n.path, ErrNotFaceEmbedder, dims, minEmbeddingDims, maxEmbeddingDims)
	}
	if slices.ContainsFunc(values, func(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) }) {
		return matrix.Matrix{}, fmt.Errorf("%s: %w: its output is not finite", n.path, ErrNotFaceEmbedder)
	}
	return matrix.From(len(faces), dims, values), nil
}
