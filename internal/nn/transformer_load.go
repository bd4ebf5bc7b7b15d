package nn

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// TransformerConfig holds the hyperparameters of a DINOv2 vision transformer.
type TransformerConfig struct {
	LayerCount, HeadCount int
	Dims, HiddenDims      int // of a token, and of the MLP's hidden layer; multiples of 16
	PatchSize             int // in pixels
	GridSize              int // patches on a side of the learned position embeddings
}

// DINOv2Small is the configuration of facebook/dinov2-small.
var DINOv2Small = TransformerConfig{LayerCount: 12, HeadCount: 6, Dims: 384, HiddenDims: 1536, PatchSize: 14, GridSize: 37}

// LoadTransformer reads a safetensors file with the tensor names of the
// transformers library's Dinov2Model. Errors name the file.
func LoadTransformer(ctx context.Context, path string, config TransformerConfig) (*Transformer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	tensors, err := openSafetensors(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s is not a safetensors file: %w", path, err)
	}
	t := &Transformer{config: config, layers: make([]transformerLayer, config.LayerCount)}
	err = parallel.For(ctx, config.LayerCount, func(_, i int) error {
		loader := weightLoader{file: tensors, prefix: fmt.Sprintf("encoder.layer.%d.", i)}
		t.layers[i] = loader.readLayer(config)
		return loader.err
	})
	if err == nil {
		err = t.readEmbeddings(&weightLoader{file: tensors})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func (t *Transformer) readEmbeddings(l *weightLoader) error {
	c := t.config
	const projection = "embeddings.patch_embeddings.projection"
	t.patchProjection = l.readAffine(projection, c.Dims, channelCount, c.PatchSize, c.PatchSize).pack()
	positions := matrix.From(1+c.GridSize*c.GridSize, c.Dims, l.read("embeddings.position_embeddings", 1, 1+c.GridSize*c.GridSize, c.Dims))
	t.classToken, t.positions = l.read("embeddings.cls_token", 1, 1, c.Dims), positions.RowRange(1, positions.Rows)
	kernel.Axpy(1, positions.Row(0), t.classToken)
	t.outputGain, t.outputBias = l.read("layernorm.weight", c.Dims), l.read("layernorm.bias", c.Dims)
	return l.err
}

// weightLoader reads tensors whose names share a prefix. After an error, which
// it keeps in err, it returns zeros of the requested shape.
type weightLoader struct {
	file   *safetensorsFile
	prefix string
	err    error
}

func (l *weightLoader) read(name string, shape ...int) []float32 {
	if l.err == nil {
		var values []float32
		if values, l.err = l.file.readTensor(l.prefix+name, shape...); l.err == nil {
			return values
		}
	}
	count := 1
	for _, n := range shape {
		count *= n
	}
	return make([]float32, count)
}

// affineMap has a row of weights and a bias for each output.
type affineMap struct {
	weights matrix.Matrix
	biases  []float32
}

func (a affineMap) pack() *kernel.Linear {
	return kernel.NewLinear(a.weights, a.biases, kernel.NoActivation)
}

func (l *weightLoader) readAffine(name string, shape ...int) affineMap {
	weights, biases := l.read(name+".weight", shape...), l.read(name+".bias", shape[0])
	return affineMap{matrix.From(len(biases), len(weights)/len(biases), weights), biases}
}

// readLayer folds each layer normalisation's gain and bias into the affine map
// after it, and each layer scale into the affine map before it.
func (l *weightLoader) readLayer(c TransformerConfig) transformerLayer {
	foldNorm := func(norm string, a affineMap) affineMap {
		gain, bias := l.read(norm+".weight", c.Dims), l.read(norm+".bias", c.Dims)
		for i := range a.biases {
			a.biases[i] += kernel.Dot(a.weights.Row(i), bias)
			kernel.Multiply(a.weights.Row(i), gain)
		}
		return a
	}
	foldScale := func(factors []float32, a affineMap) affineMap {
		for i, factor := range factors {
			kernel.Scale(factor, a.weights.Row(i))
			a.biases[i] *= factor
		}
		return a
	}
	readProjection := func(name string) affineMap { return l.readAffine("attention.attention."+name, c.Dims, c.Dims) }
	queryScale := slices.Repeat([]float32{float32(1 / math.Sqrt(float64(c.Dims/c.HeadCount)))}, c.Dims)
	query, key, value := foldScale(queryScale, readProjection("query")), readProjection("key"), readProjection("value")
	queryKeyValue := affineMap{
		weights: matrix.From(3*c.Dims, c.Dims, slices.Concat(query.weights.Data, key.weights.Data, value.weights.Data)),
		biases:  slices.Concat(query.biases, key.biases, value.biases),
	}
	return transformerLayer{
		queryKeyValue: foldNorm("norm1", queryKeyValue).pack(),
		output:        foldScale(l.read("layer_scale1.lambda1", c.Dims), l.readAffine("attention.output.dense", c.Dims, c.Dims)).pack(),
		expand:        foldNorm("norm2", l.readAffine("mlp.fc1", c.HiddenDims, c.Dims)).pack(),
		contract:      foldScale(l.read("layer_scale2.lambda1", c.Dims), l.readAffine("mlp.fc2", c.Dims, c.HiddenDims)).pack(),
	}
}
