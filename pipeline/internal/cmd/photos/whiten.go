package main

import (
	"context"
	"image"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
)

// writeWhitening fits the embedding's mean and noise precision to one photo of each
// development person who is never enrolled as a member.
func writeWhitening(ctx context.Context, sets imageSets, outputPath string) error {
	embedder, err := features.NewFaceEmbedder(features.Models{}, "")
	if err != nil {
		return err
	}
	_, others := sets.split("lfw", development)
	photos, group, detector := selectFirst(others, 1), embedder.Group(), detect.NewYuNet(features.Models{})
	faces := make([]*matrix.Matrix, len(photos))
	err = parallel.For(ctx, len(photos), func(_, i int) (err error) {
		faces[i], err = loadCached(ctx, new(sync.Map), photos[i], func(img image.Image) (*matrix.Matrix, error) {
			crop, err := cropCentralFace(ctx, detector, img)
			if err != nil {
				return nil, err
			}
			views := matrix.New(group.SampleViewCount(), group.Width())
			return &views, embedder.ExtractUnwhitened(ctx, views, []features.Crop{crop.Crop})
		})
		return err
	})
	if err != nil {
		return err
	}
	mean, root := fitWhitening(slices.DeleteFunc(faces, func(m *matrix.Matrix) bool { return m == nil }), group.SampleViews)
	var w binenc.Writer
	w.Floats(mean)
	w.Matrix(root)
	return atomicfile.WriteBytes(outputPath, atomicfile.Options{}, w)
}

// fitWhitening returns the mean plain view, and the inverse square root of the sum of three
// matrices of equal trace: the second moment of the changes that the other views make,
// that of all views about the mean, and the identity. Each face has a row for each view.
func fitWhitening(faces []*matrix.Matrix, viewNames []string) (mean []float32, root matrix.Matrix) {
	dims := faces[0].Cols
	mean = make([]float32, dims)
	for _, face := range faces {
		kernel.Axpy(1/float32(len(faces)), face.Row(0), mean)
	}
	var changes, deviations [][]float32
	for _, face := range faces {
		for view, name := range viewNames {
			change, deviation := slices.Clone(face.Row(view)), slices.Clone(face.Row(view))
			kernel.Axpy(-1, face.Row(0), change)
			kernel.Axpy(-1, mean, deviation)
			changes, deviations = append(changes, change), append(deviations, deviation)
			if strings.HasSuffix(name, "mask") { // masks make impostors most alike, and count twice
				changes, deviations = append(changes, change), append(deviations, deviation)
			}
		}
	}
	covariance, moment := matrix.Identity(dims), matrix.New(dims, dims)
	for _, rows := range []matrix.Matrix{matrix.FromRows(changes), matrix.FromRows(deviations)} {
		kernel.TMul(moment, rows, rows)
		kernel.Axpy(float32(dims)/moment.Trace(), moment.Data, covariance.Data)
	}
	return mean, linalg.Spectral(covariance, func(eigenvalue float64) float64 { return 1 / math.Sqrt(eigenvalue) })
}
