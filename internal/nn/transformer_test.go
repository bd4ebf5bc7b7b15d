package nn

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

var tinyTransformer = TransformerConfig{LayerCount: 2, HeadCount: 2, Dims: 32, HiddenDims: 48, PatchSize: 2, GridSize: 7}

// tinyWeights are random tensors of tinyTransformer, by name.
type tinyWeights map[string][]float32

func writeTinyTransformer(t *testing.T) (path string, weights tinyWeights) {
	c, random := tinyTransformer, rand.New(rand.NewPCG(1, 2))
	weights = tinyWeights{}
	var data []float32
	entries := map[string]safetensorsEntry{}
	add := func(name string, shape ...int) {
		start, count := len(data), 1
		for _, n := range shape {
			count *= n
		}
		for range count {
			data = append(data, random.Float32()-0.5)
		}
		weights[name], entries[name] = data[start:], safetensorsEntry{"F32", shape, [2]int64{int64(4 * start), int64(4 * len(data))}}
	}
	addAffine := func(name string, shape ...int) {
		add(name+".weight", shape...)
		add(name+".bias", shape[0])
	}
	add("embeddings.cls_token", 1, 1, c.Dims)
	add("embeddings.position_embeddings", 1, 1+c.GridSize*c.GridSize, c.Dims)
	addAffine("embeddings.patch_embeddings.projection", c.Dims, channelCount, c.PatchSize, c.PatchSize)
	addAffine("layernorm", c.Dims)
	for i := range c.LayerCount {
		prefix := fmt.Sprintf("encoder.layer.%d.", i)
		for _, name := range []string{"attention.query", "attention.key", "attention.value", "output.dense"} {
			addAffine(prefix+"attention."+name, c.Dims, c.Dims)
		}
		addAffine(prefix+"mlp.fc1", c.HiddenDims, c.Dims)
		addAffine(prefix+"mlp.fc2", c.Dims, c.HiddenDims)
		for _, n := range []string{"1", "2"} {
			addAffine(prefix+"norm"+n, c.Dims)
			add(prefix+"layer_scale"+n+".lambda1", c.Dims)
		}
	}
	header, err := json.Marshal(entries)
	path = filepath.Join(t.TempDir(), "tiny.safetensors")
	if err := errors.Join(err, os.WriteFile(path, encodeSafetensors(string(header), data...), 0o600)); err != nil {
		t.Fatal(err)
	}
	return path, weights
}

func (w tinyWeights) applyAffine(name string, x []float64) (y []float64) {
	for i, bias := range w[name+".bias"] {
		y = append(y, float64(bias))
		for j, v := range x {
			y[i] += v * float64(w[name+".weight"][i*len(x)+j])
		}
	}
	return y
}

func (w tinyWeights) applyNorm(name string, x []float64) (y []float64) {
	var mean, meanSquare float64
	for _, v := range x {
		mean, meanSquare = mean+v/float64(len(x)), meanSquare+v*v/float64(len(x))
	}
	for i, v := range x {
		y = append(y, (v-mean)/math.Sqrt(meanSquare-mean*mean+1e-6)*float64(w[name+".weight"][i])+float64(w[name+".bias"][i]))
	}
	return y
}

// applyLayer evaluates a layer by its definition, with nothing folded.
func (w tinyWeights) applyLayer(prefix string, tokens [][]float64) (saliency []float64) {
	project := func(name string) (rows [][]float64) {
		for _, token := range tokens {
			rows = append(rows, w.applyAffine(prefix+"attention.attention."+name, w.applyNorm(prefix+"norm1", token)))
		}
		return rows
	}
	queries, keys, values := project("query"), project("key"), project("value")
	headDims := tinyTransformer.Dims / tinyTransformer.HeadCount
	saliency = make([]float64, len(tokens))
	for i, token := range tokens {
		mixed := make([]float64, len(token))
		for start := 0; start < len(token); start += headDims {
			attention, sum := make([]float64, len(tokens)), 0.0
			for j := range tokens {
				for d := start; d < start+headDims; d++ {
					attention[j] += queries[i][d] * keys[j][d]
				}
				attention[j] = math.Exp(attention[j] / math.Sqrt(float64(headDims)))
				sum += attention[j]
			}
			for j := range tokens {
				for d := start; d < start+headDims; d++ {
					mixed[d] += attention[j] / sum * values[j][d]
				}
				if i == 0 {
					saliency[j] += attention[j] / sum
				}
			}
		}
		addScaled := func(scale string, update []float64) {
			for d, v := range update {
				token[d] += v * float64(w[prefix+scale+".lambda1"][d])
			}
		}
		addScaled("layer_scale1", w.applyAffine(prefix+"attention.output.dense", mixed))
		hidden := w.applyAffine(prefix+"mlp.fc1", w.applyNorm(prefix+"norm2", token))
		for d, v := range hidden {
			hidden[d] = v * math.Erfc(-v/math.Sqrt2) / 2
		}
		addScaled("layer_scale2", w.applyAffine(prefix+"mlp.fc2", hidden))
	}
	return saliency
}

// encode is the float64 reference for an image of the learned grid's size.
func (w tinyWeights) encode(planes [channelCount]matrix.Matrix) (tokens [][]float64, saliency []float64) {
	c := tinyTransformer
	tokens = [][]float64{make([]float64, c.Dims)}
	for d := range c.Dims {
		tokens[0][d] = float64(w["embeddings.cls_token"][d])
	}
	for i := range c.GridSize * c.GridSize {
		var patch []float64
		for _, plane := range planes {
			for p := range c.PatchSize * c.PatchSize {
				patch = append(patch, float64(plane.At(i/c.GridSize*c.PatchSize+p/c.PatchSize, i%c.GridSize*c.PatchSize+p%c.PatchSize)))
			}
		}
		tokens = append(tokens, w.applyAffine("embeddings.patch_embeddings.projection", patch))
	}
	for i := range len(tokens) * c.Dims {
		tokens[i/c.Dims][i%c.Dims] += float64(w["embeddings.position_embeddings"][i])
	}
	for i := range c.LayerCount {
		saliency = w.applyLayer(fmt.Sprintf("encoder.layer.%d.", i), tokens)
	}
	for i, token := range tokens {
		tokens[i] = w.applyNorm("layernorm", token)
	}
	classAttention := saliency[0]
	for i := range saliency {
		saliency[i] /= float64(c.HeadCount) - classAttention
	}
	return tokens, saliency[1:]
}

func loadTinyTransformer(t *testing.T) (*Transformer, tinyWeights) {
	path, weights := writeTinyTransformer(t)
	transformer, err := LoadTransformer(t.Context(), path, tinyTransformer)
	if err != nil {
		t.Fatal(err)
	}
	return transformer, weights
}

func newRandomPlanes(height, width int) (planes [channelCount]matrix.Matrix) {
	random := rand.New(rand.NewPCG(3, 4))
	for i := range planes {
		planes[i] = matrix.New(height, width)
		for j := range planes[i].Data {
			planes[i].Data[j] = float32(random.NormFloat64())
		}
	}
	return planes
}

func TestTransformerMatchesItsDefinition(t *testing.T) {
	transformer, weights := loadTinyTransformer(t)
	planes := newRandomPlanes(14, 14)
	expectedTokens, expectedSaliency := weights.encode(planes)
	for _, rowCount := range []int{len(expectedTokens), 1} {
		tokens, saliency := matrix.New(rowCount, tinyTransformer.Dims), make([]float32, len(expectedSaliency))
		if err := transformer.Encode(t.Context(), tokens, saliency, planes); err != nil {
			t.Fatal(err)
		}
		expected := slices.Concat(append(expectedTokens[:rowCount:rowCount], expectedSaliency)...)
		for i, actual := range slices.Concat(tokens.Data, saliency) {
			if !(math.Abs(float64(actual)-expected[i]) < 3e-4) {
				t.Fatalf("%d rows: value %d is %v, expected %v", rowCount, i, actual, expected[i])
			}
		}
	}
}

func TestATapGivesTheOutputOfTheFirstLayers(t *testing.T) {
	transformer, _ := loadTinyTransformer(t)
	planes, expected, actual := newRandomPlanes(4, 4), matrix.New(5, tinyTransformer.Dims), matrix.New(5, tinyTransformer.Dims)
	tapErr := transformer.Encode(t.Context(), matrix.New(1, tinyTransformer.Dims), nil, planes, Tap{1, actual})
	transformer.layers = transformer.layers[:1]
	if err := errors.Join(tapErr, transformer.Encode(t.Context(), expected, nil, planes)); err != nil || !slices.Equal(actual.Data, expected.Data) {
		t.Errorf("tapped %v, %v; expected %v", actual.Data, err, expected.Data)
	}
}

func TestTransformerIsIndependentOfThreadsAndEarlierCalls(t *testing.T) {
	transformer, _ := loadTinyTransformer(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	encode := func(threadCount, height, width int) []float32 {
		runtime.GOMAXPROCS(threadCount)
		tokens := matrix.New(1+height*width/4, tinyTransformer.Dims)
		if err := transformer.Encode(t.Context(), tokens, nil, newRandomPlanes(height, width)); err != nil {
			t.Fatal(err)
		}
		return tokens.Data
	}
	expected := encode(1, 16, 24)
	encode(1, 24, 16)
	if !slices.Equal(encode(3, 16, 24), expected) {
		t.Error("the tokens differ between 1 and 3 threads")
	}
}

func TestBicubicWeightsHalveWithKeysTaps(t *testing.T) {
	expected := []float32{0.5, 0.59375, -0.09375, 0, 0, 0, 0, -0.09375, 0.59375, 0.59375, -0.09375, 0}
	if actual := computeBicubicWeights(3, 6).RowRange(0, 2).Data; !slices.Equal(actual, expected) {
		t.Errorf("weights are %v, expected %v", actual, expected)
	}
}

func TestTransformerErrors(t *testing.T) {
	path, _ := writeTinyTransformer(t)
	deeper, wider := tinyTransformer, tinyTransformer
	deeper.LayerCount, wider.GridSize = 3, 8
	for expected, config := range map[string]TransformerConfig{"encoder.layer.2.": deeper, "expected [1 65 32]": wider} {
		_, err := LoadTransformer(t.Context(), path, config)
		if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), expected) {
			t.Errorf("error is %v, expected the path and %q", err, expected)
		}
	}
	if _, err := LoadTransformer(t.Context(), "transformer.go", tinyTransformer); !strings.HasPrefix(fmt.Sprint(err), "transformer.go is not a safetensors file") {
		t.Errorf("error for a text file is %v", err)
	}

	transformer, _ := loadTinyTransformer(t)
	dst := matrix.New(1, tinyTransformer.Dims)
	if err := transformer.Encode(t.Context(), dst, nil, newRandomPlanes(4, 5)); !strings.Contains(fmt.Sprint(err), "5x4 pixels") {
		t.Errorf("error for a partial patch is %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := transformer.Encode(ctx, dst, nil, newRandomPlanes(4, 4)); !errors.Is(err, context.Canceled) {
		t.Errorf("error after cancellation is %v", err)
	}
}

// BenchmarkDINOv2 reports the network's rate, and that of a large float32 product.
func BenchmarkDINOv2(b *testing.B) {
	path, err := hub.Store{}.Find(hub.DINOv2Small)
	if err != nil {
		b.Skip(err)
	}
	c := DINOv2Small
	transformer, err := LoadTransformer(b.Context(), path, c)
	if err != nil {
		b.Fatal(err)
	}
	reportRate := func(b *testing.B, productCount int) {
		b.ReportMetric(2*float64(productCount*b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
	}
	for _, side := range []int{112, 168, 224} {
		b.Run(fmt.Sprint(side), func(b *testing.B) {
			planes, tokens := newRandomPlanes(side, side), matrix.New(1+side*side/(c.PatchSize*c.PatchSize), c.Dims)
			for b.Loop() {
				if err := transformer.Encode(b.Context(), tokens, nil, planes); err != nil {
					b.Fatal(err)
				}
			}
			reportRate(b, c.Dims*(channelCount*side*side+c.LayerCount*tokens.Rows*(4*c.Dims+2*c.HiddenDims+2*tokens.Rows)))
		})
	}
	b.Run("gemm", func(b *testing.B) {
		const n = 1024
		for operands := newRandomPlanes(n, n); b.Loop(); {
			kernel.Mul(operands[0], operands[1], operands[2])
		}
		reportRate(b, n*n*n)
	})
}
