package features

import (
	"context"
	"fmt"
	"hash/crc32"
	"image"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// faceEmbeddingRevision changes whenever the alignment or the views do.
const faceEmbeddingRevision = 1

// FaceEmbedder is the [Extractor] of a face's embedding. Crops must have landmarks.
type FaceEmbedder struct {
	group       Group
	isDefault   bool // the network is MobileFaceNet, whose statistics are shipped
	loadNetwork hub.Loader[faceNetwork]
}

// NewFaceEmbedder returns the embedder of the ONNX file at path, which is loaded at once
// to learn its hash and width. If path is empty, MobileFaceNet is loaded on first use.
func NewFaceEmbedder(models Models, path string) (*FaceEmbedder, error) {
	e := &FaceEmbedder{loadNetwork: hub.NewLoader(models, hub.MobileFaceNet, func(_ context.Context, path string) (*faceNetwork, error) {
		return loadFaceNetwork(path)
	})}
	sha256, dims := hub.MobileFaceNet.SHA256, mobileFaceNetDims
	if path != "" {
		network, err := loadFaceNetwork(path)
		if err != nil {
			return nil, err
		}
		embedding, err := network.embedFaces(context.Background(), image.NewRGBA(faceBounds))
		if err != nil {
			return nil, err
		}
		sha256, dims = network.sha256, embedding.Cols
		e.loadNetwork = func(context.Context) (*faceNetwork, error) { return network, nil }
	}
	version := fmt.Sprintf("v%d sha256=%s", faceEmbeddingRevision, sha256)
	if e.isDefault = sha256 == hub.MobileFaceNet.SHA256; e.isDefault {
		version += fmt.Sprintf(" whitening=%08x", crc32.ChecksumIEEE(faceWhiteningData))
	}
	e.group = Group{Name: EmbeddingOnly, Version: version, BlockCount: 1, BlockDims: dims, Weight: 1, Kind: Embedding}
	if e.isDefault {
		e.group.DegradedDirection = computeFaceDegradedDirection()
	}
	for _, view := range faceViews {
		e.group.SampleViews = append(e.group.SampleViews, view.name)
	}
	return e, nil
}

// Group implements [Extractor].
func (e *FaceEmbedder) Group() Group { return e.group }

// Extract implements [Extractor]. The default network's embeddings are whitened.
func (e *FaceEmbedder) Extract(ctx context.Context, dst matrix.Matrix, crops []Crop) error {
	if err := e.ExtractUnwhitened(ctx, dst, crops); err != nil {
		return err
	}
	if e.isDefault {
		whitenFaceEmbeddings(dst)
	}
	return nil
}

// ExtractUnwhitened is [FaceEmbedder.Extract] for the network's own output, scaled to unit length.
func (e *FaceEmbedder) ExtractUnwhitened(ctx context.Context, dst matrix.Matrix, crops []Crop) error {
	network, err := e.loadNetwork(ctx)
	if err != nil {
		return err
	}
	for i, crop := range crops {
		face := alignFace(crop)
		correctExposure(face)
		views := make([]*image.RGBA, dst.Rows/len(crops))
		for j := range views {
			views[j] = faceViews[j].render(face)
		}
		embeddings, err := network.embedFaces(ctx, views...)
		if err != nil {
			return err
		}
		kernel.NormalizeRows(embeddings)
		dst.RowRange(i*len(views), (i+1)*len(views)).Copy(embeddings)
	}
	return nil
}
