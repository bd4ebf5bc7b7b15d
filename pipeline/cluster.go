package pipeline

import (
	"context"
	"image"
	"math"

	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/cluster"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

// computeMergeThreshold returns the centroid cosine at which two clusters merge. It rises
// with faceCount, because a face then has more impostors to resemble.
func computeMergeThreshold(faceCount int) float32 {
	return float32(0.35 + 0.03*math.Log10(float64(max(faceCount, 30))))
}

// Cluster is [Analyzer.Cluster] on a new analyzer.
func Cluster(ctx context.Context, src source.Source, q Query, options FaceOptions) ([]Face, error) {
	return NewAnalyzer(options).Cluster(ctx, src, q)
}

// Cluster returns what [Analyzer.Detect] yields, with the faces grouped by person in
// [Face.Cluster]. Two faces of one input are never in the same cluster.
func (a *Analyzer) Cluster(ctx context.Context, src source.Source, q Query) ([]Face, error) {
	preprocessor, err := a.getPreprocessor()
	if err != nil {
		return nil, err
	}
	dims := preprocessor.Schema().Groups[0].Width()
	embed := func(img image.Image, d detect.Detection) ([]float32, error) {
		probe, err := preprocessor.NewProbe(ctx, recognize.Content{Crop: align.CropFace(img, d)})
		if err != nil || probe.Views == nil { // a blank crop resembles nothing
			return make([]float32, dims), err
		}
		return probe.Views[0].Row(0), nil
	}
	var faces []Face
	var embeddings []float32
	var inputIndices []int
	for face, err := range a.streamFaces(ctx, src, q, a.yunet, embed) {
		if err != nil {
			return nil, err
		}
		if faces = append(faces, face); face.Status == "" {
			embeddings, inputIndices = append(embeddings, face.embedding...), append(inputIndices, face.Index)
		}
	}
	clusters, err := cluster.Assign(ctx, matrix.From(len(inputIndices), dims, embeddings), inputIndices, computeMergeThreshold(len(inputIndices)))
	if err != nil {
		return nil, err
	}
	for i := range faces {
		if faces[i].Status == "" {
			faces[i].Cluster, clusters = clusters[0], clusters[1:]
		}
	}
	return faces, nil
}
