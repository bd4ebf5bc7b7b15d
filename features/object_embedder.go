package features

import (
	"context"
	"fmt"
	"image"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/nn"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/internal/tokenmatch"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// objectRevision changes whenever the network's input does.
	objectRevision = 1
	// detailLayerCount is the number of layers after which [tokenmatch.View.Details] are taken.
	detailLayerCount = 8
)

// ObjectEmbedder is the [Extractor] of DINOv2-small's class token.
type ObjectEmbedder struct {
	loadNetwork hub.Loader[nn.Transformer]
}

// NewObjectEmbedder returns an embedder whose network is loaded on first use.
func NewObjectEmbedder(models Models) ObjectEmbedder {
	return ObjectEmbedder{hub.NewLoader(models, hub.DINOv2Small, func(ctx context.Context, path string) (*nn.Transformer, error) {
		return nn.LoadTransformer(ctx, path, nn.DINOv2Small)
	})}
}

// Group implements [Extractor].
func (ObjectEmbedder) Group() Group {
	version := fmt.Sprintf("v%d sha256=%s", objectRevision, hub.DINOv2Small.SHA256)
	return Group{Name: "embedding", Version: version, BlockCount: 1, BlockDims: nn.DINOv2Small.Dims, Weight: 1}
}

// Extract implements [Extractor].
func (e ObjectEmbedder) Extract(ctx context.Context, dst matrix.Matrix, crops []Crop) error {
	for i, crop := range crops {
		if err := e.encodeImage(ctx, dst.RowRange(i, i+1), nil, crop.Subject()); err != nil {
			return err
		}
	}
	return nil
}

// EncodeLayers returns an image's unit tokens after the last layer and after a middle one, with
// the class token first. saliency is as for [nn.Transformer.Encode].
func (e ObjectEmbedder) EncodeLayers(ctx context.Context, saliency []float32, img image.Image) (last, middle matrix.Matrix, err error) {
	last, middle = matrix.New(1+tokenmatch.CellCount, nn.DINOv2Small.Dims), matrix.New(1+tokenmatch.CellCount, nn.DINOv2Small.Dims)
	err = e.encodeImage(ctx, last, saliency, img, nn.Tap{LayerCount: detailLayerCount, Tokens: middle})
	kernel.NormalizeRows(middle)
	return last, middle, err
}

// encodeImage is [nn.Transformer.Encode] for an image of any size, with tokens of unit length.
func (e ObjectEmbedder) encodeImage(ctx context.Context, tokens matrix.Matrix, saliency []float32, img image.Image, taps ...nn.Tap) error {
	network, err := e.loadNetwork(ctx)
	if err != nil {
		return err
	}
	defer kernel.NormalizeRows(tokens)
	return network.Encode(ctx, tokens, saliency, convertToInput(img, tokenmatch.GridSize*nn.DINOv2Small.PatchSize), taps...)
}

// resizeToPlanes stretches the red, green and blue of img to side x side levels from 0 to 1.
func resizeToPlanes(img image.Image, side int) (planes [3]matrix.Matrix) {
	var levels matrix.Matrix
	for channel := range planes {
		raster.Channel(&levels, img, channel)
		planes[channel] = matrix.New(side, side)
		raster.Resize(planes[channel], levels)
	}
	return planes
}

// convertToInput is resizeToPlanes, normalised by ImageNet's means and deviations.
func convertToInput(img image.Image, side int) [3]matrix.Matrix {
	means, deviations := [3]float32{0.485, 0.456, 0.406}, [3]float32{0.229, 0.224, 0.225}
	planes := resizeToPlanes(img, side)
	for channel, plane := range planes {
		for i, level := range plane.Data {
			plane.Data[i] = (level - means[channel]) / deviations[channel]
		}
	}
	return planes
}
