package main

import (
	"context"
	"os"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline"
)

// writeMeanEmbedding writes the mean unwhitened embedding of the answers' faces, as little-endian float32.
func writeMeanEmbedding(ctx context.Context, path string, answers [][]pipeline.Answer) error {
	embedder, err := features.NewFaceEmbedder(features.Models{}, "")
	if err != nil {
		return err
	}
	faces := slices.Concat(answers...)
	embedding, mean := matrix.New(1, embedder.Group().Width()), make([]float32, embedder.Group().Width())
	for _, face := range faces {
		if err := embedder.ExtractUnwhitened(ctx, embedding, []features.Crop{face.Crop.Crop}); err != nil {
			return err
		}
		kernel.Axpy(1/float32(len(faces)), embedding.Data, mean)
	}
	return os.WriteFile(path, binenc.AppendFloats(nil, mean), 0o644)
}
