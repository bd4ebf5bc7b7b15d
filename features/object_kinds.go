package features

import (
	_ "embed" // for tokenAxesData
	"sync"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// tokenAxesData holds a tokenProjection for the last layer of DINOv2-small, and one for the middle
// layer. They are an aggregate of pictures from Caltech-101 (Fei-Fei, Fergus and Perona 2004), made by:
//
//	go run ./bench/objects axes -caltech DIR -out features/object_axes.bin
//
//go:embed object_axes.bin
var tokenAxesData []byte

// tokenProjection reduces a layer's unit patch tokens to their leading principal components.
type tokenProjection struct {
	mean []float32
	axes matrix.Matrix
}

var getTokenProjections = sync.OnceValue(func() [2]tokenProjection {
	r := binenc.NewReader(tokenAxesData)
	return [2]tokenProjection{{r.Floats(), r.Matrix()}, {r.Floats(), r.Matrix()}}
})

// apply writes a unit row to dst for each token. It modifies tokens.
func (p tokenProjection) apply(dst, tokens matrix.Matrix) {
	for i := range tokens.Rows {
		kernel.Axpy(-1, p.mean, tokens.Row(i))
	}
	kernel.MulT(dst, tokens, p.axes)
	kernel.NormalizeRows(dst)
}

// objectImpostors is the distribution of an impostor's score for one class on hybrid features:
//
//	go run ./bench/objects calibrate -coil DIR -caltech DIR
var objectImpostors = Distribution{{0.0146, -0.367}, {0.0884, -2.250}, {0.2746, -4.600}, {0.4467, -6.907}}

// buildObjectSet returns the hybrid or embedding features of objects.
func buildObjectSet(o Options) Set {
	embedder := NewObjectEmbedder(o.Models)
	if o.Kind == EmbeddingOnly {
		return Set{Extractors: []Extractor{embedder}}
	}
	return Set{[]Extractor{tokenExtractor{embedder}}, Calibration{Impostors: objectImpostors}}
}
