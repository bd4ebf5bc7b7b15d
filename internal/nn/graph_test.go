package nn

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/internal/nn/onnxtest"
)

func init() { // before the command line is parsed, so that it can override the seed
	_ = flag.Set("rapid.seed", "1")
}

func drawWindow(t *rapid.T, x referenceImage) geometry {
	if common := rapid.SampledFrom([][3]int{{1, 1, 0}, {3, 1, 1}, {3, 2, 1}, {2, 2, 0}, {}, {}}).Draw(t, "window"); common[0] > 0 && min(x.height, x.width) > 1 {
		return newSquareWindow(common[0], common[1], common[2])
	}
	drawAxis := func(inputCount int) windowAxis {
		size := rapid.IntRange(1, 4).Draw(t, "size")
		padBefore := rapid.IntRange(0, size-1).Draw(t, "padBefore")
		return windowAxis{size, rapid.IntRange(1, 3).Draw(t, "stride"), padBefore, rapid.IntRange(max(0, size-inputCount-padBefore), size-1).Draw(t, "padAfter"), 1}
	}
	return geometry{rows: drawAxis(x.height), columns: drawAxis(x.width)}
}

// drawNode adds an operator on the last of images, which may also read an earlier one.
func drawNode(t *rapid.T, g *referenceGraph, images []referenceImage) referenceImage {
	x := images[len(images)-1]
	switch rapid.SampledFrom([]string{"dense", "depthwise", "grouped", "pool", "pooled depthwise", "residual", "sum", "resize", "elementwise", "elementwise"}).Draw(t, "node") {
	case "dense":
		return g.addConv(x, rapid.SampledFrom([]int{1, 6, 20, 32}).Draw(t, "channels"), 1, drawWindow(t, x))
	case "depthwise":
		return g.addConv(x, x.channels, x.channels, drawWindow(t, x))
	case "grouped":
		return g.addConv(x, 6, 2-x.channels%2, drawWindow(t, x))
	case "pool":
		return g.addMaxPool(x, drawWindow(t, x))
	case "pooled depthwise":
		if min(x.height, x.width) > 1 {
			x = g.addElementwise(g.addConv(x, x.channels, x.channels, newSquareWindow(3, 1, 1)), rapid.SampledFrom(elementwiseOperators).Draw(t, "operator"))
			return g.addMaxPool(x, newSquareWindow(2, 2, 0))
		}
	case "residual":
		size := rapid.SampledFrom([]int{1, 3}).Draw(t, "size")
		return g.addSum(x, g.addConv(x, x.channels, 1, newSquareWindow(size, 1, size/2)))
	case "sum":
		sameShape := slices.DeleteFunc(slices.Clone(images), func(y referenceImage) bool { return !slices.Equal(x.getTensor().Shape, y.getTensor().Shape) })
		return g.addSum(x, sameShape[rapid.IntRange(0, len(sameShape)-1).Draw(t, "addend")])
	case "resize":
		if x.height*x.width < 50 && rapid.Bool().Draw(t, "hasResidual") {
			return g.addSum(g.addResize(x), g.addResize(x))
		} else if x.height*x.width < 50 {
			return g.addResize(x)
		}
	}
	return g.addElementwise(x, rapid.SampledFrom(elementwiseOperators).Draw(t, "operator"))
}

func TestRandomGraphsMatchTheirDefinition(t *testing.T) {
	setForTest(t, &minTaskCost, 1)
	setForTest(t, &minStreamedSize, 0)
	setForTest(t, &minBandPixels, 0)
	setForTest(t, &maxBandSize, 0)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	rapid.Check(t, func(t *rapid.T) {
		minStreamedSize, minBandPixels = rapid.SampledFrom([]int{0, 1000}).Draw(t, "minStreamedSize"), rapid.IntRange(1, 48).Draw(t, "minBandPixels")
		g := newReferenceGraph(rapid.SampledFrom([]int{1, 3, 32}).Draw(t, "channels"), rapid.IntRange(1, 20).Draw(t, "height"), rapid.IntRange(1, 12).Draw(t, "width"))
		images := []referenceImage{g.input}
		for range rapid.IntRange(1, 8).Draw(t, "nodeCount") {
			images = append(images, drawNode(t, g, images))
		}
		expected := map[string]referenceImage{"last": images[len(images)-1], "other": images[rapid.IntRange(0, len(images)-1).Draw(t, "other")]}
		headWindow := drawWindow(t, expected["other"])
		for i, channelCount := range rapid.SliceOfN(rapid.IntRange(1, 10), 0, 4).Draw(t, "heads") {
			expected[fmt.Sprint("head", i)] = g.addConv(expected["other"], channelCount, 1, headWindow)
		}
		for _, name := range slices.Sorted(maps.Keys(expected)) {
			g.AddOutput(name, expected[name].name)
		}

		graph, input := mustParse(t, g.Builder), g.input.getTensor()
		var serial map[string]Tensor
		for _, threadCount := range []int{1, 3} {
			runtime.GOMAXPROCS(threadCount)
			outputs, err := graph.Run(t.Context(), Tensor{input.Shape, slices.Clone(input.Data)})
			if err != nil {
				t.Fatal(err)
			}
			for name, image := range expected {
				checkTensor(t, outputs[name], image.getTensor())
				if serial != nil && !slices.Equal(outputs[name].Data, serial[name].Data) {
					t.Fatalf("output %s depends on the thread count", name)
				}
			}
			serial = outputs
		}
	})
}

func TestResidualBlockIsFusedIntoItsConvolutions(t *testing.T) {
	g := newReferenceGraph(3, 5, 5)
	x := g.addElementwise(g.addElementwise(g.addConv(g.input, 8, 1, newSquareWindow(3, 1, 1)), "BatchNormalization"), "PRelu")
	y := g.addElementwise(g.addSum(g.addElementwise(g.addConv(x, 8, 1, newSquareWindow(1, 1, 0)), "BatchNormalization"), x), "Relu")
	g.AddOutput("y", y.name)
	if steps := mustParse(t, g.Builder).steps; len(steps) != 2 {
		t.Errorf("graph has %d steps, expected 2", len(steps))
	}
}

func TestNarrowHeadsShareOneConvolution(t *testing.T) {
	g := newReferenceGraph(8, 5, 5)
	for _, channelCount := range []int{1, 4, 10} {
		g.AddOutput(fmt.Sprint("head", channelCount), g.addConv(g.input, channelCount, 1, newSquareWindow(1, 1, 0)).name)
	}
	layers := slices.DeleteFunc(mustParse(t, g.Builder).steps, func(s *step) bool { _, ok := s.operation.(*convolution); return !ok })
	if len(layers) != 1 {
		t.Errorf("graph has %d convolutions, expected 1", len(layers))
	}
}

func TestShapeOperators(t *testing.T) {
	type attributes = onnxtest.Attributes
	x, values := onnxtest.Input, []float32{1, 2, 3, 4, 5, 6} // of shape [1 2 1 3]
	for name, c := range map[string]struct {
		build    func(b *onnxtest.Builder, x string) string
		expected Tensor
	}{
		"Flatten": {func(b *onnxtest.Builder, x string) string { return b.AddNode("Flatten", nil, x) }, Tensor{[]int{1, 6}, values}},
		"Reshape": {func(b *onnxtest.Builder, x string) string { return b.AddNode("Reshape", nil, x, b.AddInts(0, -1, 2)) }, Tensor{[]int{1, 3, 2}, values}},
		"Squeeze": {func(b *onnxtest.Builder, x string) string {
			return b.AddNode("Squeeze", attributes{"axes": []int{-2}}, x)
		}, Tensor{[]int{1, 2, 3}, values}},
		"Unsqueeze": {func(b *onnxtest.Builder, x string) string { return b.AddNode("Unsqueeze", nil, x, b.AddInts(-1)) }, Tensor{[]int{1, 2, 1, 3, 1}, values}},
		"Transpose": {func(b *onnxtest.Builder, x string) string {
			return b.AddNode("Transpose", attributes{"perm": []int{0, 2, 3, 1}}, x)
		}, Tensor{[]int{1, 1, 3, 2}, []float32{1, 4, 2, 5, 3, 6}}},
		"GlobalAveragePool": {func(b *onnxtest.Builder, x string) string { return b.AddNode("GlobalAveragePool", nil, x) }, Tensor{[]int{1, 2, 1, 1}, []float32{2, 5}}},
		"dynamic Reshape": {func(b *onnxtest.Builder, x string) string {
			width := b.AddNode("Gather", nil, b.AddNode("Shape", nil, x), b.AddInts(-1))
			return b.AddNode("Reshape", nil, x, b.AddNode("Concat", attributes{"axis": 0}, b.AddInts(1), width, b.AddInts(-1)))
		}, Tensor{[]int{1, 3, 2}, values}},
		"Gemm": {func(b *onnxtest.Builder, x string) string {
			weights := b.AddFloats([]float32{1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0}, 2, 6)
			return b.AddNode("Gemm", attributes{"transB": 1, "alpha": float32(2), "beta": float32(10)}, b.AddNode("Flatten", nil, x), weights, b.AddFloats([]float32{1, 2}, 2))
		}, Tensor{[]int{1, 2}, []float32{24, 24}}},
		"MatMul and Add": {func(b *onnxtest.Builder, x string) string {
			product := b.AddNode("MatMul", nil, b.AddNode("Flatten", nil, x), b.AddFloats([]float32{1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1, 0}, 6, 2))
			return b.AddNode("Add", nil, b.AddFloats([]float32{10, 20}, 2), product)
		}, Tensor{[]int{1, 2}, []float32{17, 22}}},
	} {
		for _, channelsLast := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/channelsLast=", channelsLast), func(t *testing.T) {
				b, operand := onnxtest.NewBuilder(1, 2, 1, 3), x
				if channelsLast {
					operand = b.AddNode("MaxPool", attributes{"kernel_shape": []int{1, 1}}, x)
				}
				b.AddOutput("y", c.build(b, operand))
				outputs, err := mustParse(t, b).Run(t.Context(), Tensor{[]int{1, 2, 1, 3}, values})
				if err != nil {
					t.Fatal(err)
				}
				checkTensor(t, outputs["y"], c.expected)
			})
		}
	}
}

// buildEmbedder returns a graph in the style of SFace, which normalises its input
// and lists an initializer among its inputs.
func buildEmbedder() *onnxtest.Builder {
	b := onnxtest.NewBuilder(0, 3, 8, 8)
	weights := b.AddRandom(4, 3, 3, 3)
	b.AddInput(weights, 4, 3, 3, 3)
	x := b.AddNode("Mul", nil, b.AddNode("Sub", nil, onnxtest.Input, b.AddFloats([]float32{127.5})), b.AddFloats([]float32{1.0 / 128}))
	x = b.AddNode("Conv", onnxtest.Attributes{"strides": []int{2, 2}, "pads": []int{1, 1, 1, 1}}, x, weights)
	x = b.AddNode("Flatten", nil, b.AddNode("Dropout", nil, b.AddNode("PRelu", nil, x, b.AddRandom(4, 1, 1))))
	b.AddOutput("embedding", b.AddNode("Gemm", onnxtest.Attributes{"transB": 1}, x, b.AddRandom(5, 64)))
	return b
}

func TestGraphDescribesItsInput(t *testing.T) {
	g, err := LoadONNX(buildEmbedder().WriteFile(t))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(g.InputShape(), []int{0, 3, 8, 8}) || !g.NormalizesInput() || !slices.Equal(g.OutputNames(), []string{"embedding"}) {
		t.Errorf("input shape %v, normalises %v, outputs %v", g.InputShape(), g.NormalizesInput(), g.OutputNames())
	}
	b := onnxtest.NewBuilder(1, 3, 8, 8)
	b.AddOutput("y", b.AddNode("Mul", nil, b.AddNode("Conv", nil, onnxtest.Input, b.AddRandom(4, 3, 1, 1)), b.AddFloats([]float32{2})))
	if mustParse(t, b).NormalizesInput() {
		t.Error("a Mul after a Conv counts as input normalisation")
	}
}

func TestBatchEqualsItsImages(t *testing.T) {
	g, batch := mustParse(t, buildEmbedder()), newReferenceGraph(9, 8, 8).input.data
	var expected []float32
	for image := range slices.Chunk(batch, 3*8*8) {
		outputs, err := g.Run(t.Context(), Tensor{[]int{1, 3, 8, 8}, image})
		if err != nil {
			t.Fatal(err)
		}
		expected = append(expected, outputs["embedding"].Data...)
	}
	outputs, err := g.Run(t.Context(), Tensor{[]int{3, 3, 8, 8}, batch})
	if actual := outputs["embedding"]; err != nil || !slices.Equal(actual.Shape, []int{3, 5}) || !slices.Equal(actual.Data, expected) {
		t.Errorf("batch gives %v, %v, expected %v", actual, err, expected)
	}
}

func TestRunErrors(t *testing.T) {
	g := mustParse(t, buildEmbedder())
	for _, shape := range [][]int{{3, 8, 8}, {0, 3, 8, 8}, {1, 1, 8, 8}, {1, 3, 16, 16}} {
		if _, err := g.Run(t.Context(), Tensor{shape, make([]float32, countElements(shape))}); !errors.Is(err, ErrShape) {
			t.Errorf("shape %v: error is %v, expected ErrShape", shape, err)
		}
	}
	input := Tensor{[]int{1, 3, 8, 8}, make([]float32, 3*8*8)}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := g.Run(ctx, input); !errors.Is(err, context.Canceled) {
		t.Errorf("error is %v, expected context.Canceled", err)
	}

	b := onnxtest.NewBuilder(input.Shape...)
	scales := b.AddFloats([]float32{1, 1, 64, 64}, 4)
	b.AddOutput("y", b.AddNode("Resize", nil, b.AddNode("Resize", nil, onnxtest.Input, "", scales), "", scales))
	if _, err := mustParse(t, b).Run(t.Context(), input); !errors.Is(err, ErrTooLarge) {
		t.Errorf("error is %v, expected ErrTooLarge", err)
	}
}
