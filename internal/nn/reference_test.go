package nn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/internal/nn/onnxtest"
)

// A referenceGraph builds an ONNX graph, and evaluates each node by its definition as it is added.
type referenceGraph struct {
	*onnxtest.Builder
	random *rand.Rand
	input  referenceImage
}

// A referenceImage is a named 1xCxHxW tensor with its expected values.
type referenceImage struct {
	name                    string
	channels, height, width int
	data                    []float32
}

func newReferenceGraph(channels, height, width int) *referenceGraph {
	g := &referenceGraph{Builder: onnxtest.NewBuilder(0, channels, 0, 0), random: rand.New(rand.NewPCG(3, 4))}
	g.input = referenceImage{onnxtest.Input, channels, height, width, g.drawValues(channels*height*width, 1)}
	return g
}

func (g *referenceGraph) drawValues(count int, scale float64) []float32 {
	values := make([]float32, count)
	for i := range values {
		values[i] = float32(scale * g.random.NormFloat64())
	}
	return values
}

func (x referenceImage) getTensor() Tensor {
	return Tensor{[]int{1, x.channels, x.height, x.width}, x.data}
}

func newReferenceImage(name string, channels, height, width int, compute func(c, y, x int) float32) referenceImage {
	image := referenceImage{name, channels, height, width, make([]float32, channels*height*width)}
	for i := range image.data {
		image.data[i] = compute(i/width/height, i/width%height, i%width)
	}
	return image
}

// getPixel returns padValue outside the image.
func (x referenceImage) getPixel(c, row, column int, padValue float32) float32 {
	if row < 0 || row >= x.height || column < 0 || column >= x.width {
		return padValue
	}
	return x.data[(c*x.height+row)*x.width+column]
}

func (g *geometry) getAttributes() onnxtest.Attributes {
	return onnxtest.Attributes{
		"kernel_shape": []int{g.rows.size, g.columns.size}, "strides": []int{g.rows.stride, g.columns.stride},
		"pads": []int{g.rows.padBefore, g.columns.padBefore, g.rows.padAfter, g.columns.padAfter},
	}
}

func newSquareWindow(size, stride, padding int) geometry {
	return geometry{rows: windowAxis{size, stride, padding, padding, 1}, columns: windowAxis{size, stride, padding, padding, 1}}
}

// slideWindow passes reduce a function that reads tap i of the output pixel's window in a channel.
func (x referenceImage) slideWindow(name string, channels int, w geometry, padValue float32, reduce func(c int, read func(channel, i int) float32) float32) referenceImage {
	height := (x.height+w.rows.padBefore+w.rows.padAfter-w.rows.size)/w.rows.stride + 1
	width := (x.width+w.columns.padBefore+w.columns.padAfter-w.columns.size)/w.columns.stride + 1
	return newReferenceImage(name, channels, height, width, func(c, row, column int) float32 {
		return reduce(c, func(channel, i int) float32 {
			return x.getPixel(channel, row*w.rows.stride-w.rows.padBefore+i/w.columns.size, column*w.columns.stride-w.columns.padBefore+i%w.columns.size, padValue)
		})
	})
}

func (g *referenceGraph) addConv(x referenceImage, channels, groupCount int, w geometry) referenceImage {
	groupSize, area := x.channels/groupCount, w.rows.size*w.columns.size
	weights, biases := g.drawValues(channels*groupSize*area, 1/math.Sqrt(float64(groupSize*area))), g.drawValues(channels, 0.5)
	attributes := w.getAttributes()
	attributes["group"] = groupCount
	name := g.AddNode("Conv", attributes, x.name, g.AddFloats(weights, channels, groupSize, w.rows.size, w.columns.size), g.AddFloats(biases, channels))
	return x.slideWindow(name, channels, w, 0, func(c int, read func(channel, i int) float32) float32 {
		sum := biases[c]
		for i, weight := range weights[c*groupSize*area:][:groupSize*area] {
			sum += weight * read(c/(channels/groupCount)*groupSize+i/area, i%area)
		}
		return sum
	})
}

func (g *referenceGraph) addMaxPool(x referenceImage, w geometry) referenceImage {
	return x.slideWindow(g.AddNode("MaxPool", w.getAttributes(), x.name), x.channels, w, -infinity, func(c int, read func(channel, i int) float32) float32 {
		maximum := -infinity
		for i := range w.rows.size * w.columns.size {
			maximum = max(maximum, read(c, i))
		}
		return maximum
	})
}

func (g *referenceGraph) addSum(a, b referenceImage) referenceImage {
	return newReferenceImage(g.AddNode("Add", nil, a.name, b.name), a.channels, a.height, a.width, func(c, y, x int) float32 {
		return a.getPixel(c, y, x, 0) + b.getPixel(c, y, x, 0)
	})
}

func (g *referenceGraph) addResize(a referenceImage) referenceImage {
	name := g.AddNode("Resize", nil, a.name, "", g.AddFloats([]float32{1, 1, 2, 3}, 4))
	return newReferenceImage(name, a.channels, 2*a.height, 3*a.width, func(c, y, x int) float32 { return a.getPixel(c, y/2, x/3, 0) })
}

var elementwiseOperators = []string{"Relu", "LeakyRelu", "Clip", "PRelu", "Sigmoid", "BatchNormalization", "Add", "Sub", "Mul", "Div", "Dropout"}

func (g *referenceGraph) addElementwise(a referenceImage, opType string) referenceImage {
	p := g.drawValues(a.channels, 1)
	var inputs []string
	var apply func(v, p float32) float32
	perChannel := []string{g.AddFloats(p, a.channels, 1, 1)}
	switch opType {
	case "Relu":
		apply = func(v, _ float32) float32 { return max(v, 0) }
	case "LeakyRelu":
		apply = func(v, _ float32) float32 { return max(v, 0.01*v) }
	case "Clip":
		inputs, apply = []string{g.AddFloats([]float32{0.25}), g.AddFloats([]float32{1})}, func(v, _ float32) float32 { return min(max(v, 0.25), 1) }
	case "PRelu":
		inputs, apply = perChannel, func(v, p float32) float32 { return max(v, 0) + p*min(v, 0) }
	case "Sigmoid":
		apply = func(v, _ float32) float32 { return float32(1 / (1 + math.Exp(-float64(v)))) }
	case "BatchNormalization":
		vector := g.AddFloats(p, a.channels)
		inputs = []string{vector, vector, vector, g.AddFloats(slices.Repeat([]float32{4}, a.channels), a.channels)}
		apply = func(v, p float32) float32 { return p*(v-p)/float32(math.Sqrt(4+1e-5)) + p }
	case "Add":
		inputs, apply = perChannel, func(v, p float32) float32 { return v + p }
	case "Sub":
		inputs, apply = []string{g.AddFloats(p, 1, a.channels, 1, 1)}, func(v, p float32) float32 { return v - p }
	case "Mul":
		inputs, apply = perChannel, func(v, p float32) float32 { return v * p }
	case "Div":
		inputs, apply = []string{g.AddFloats([]float32{-4}, 1)}, func(v, _ float32) float32 { return v / -4 }
	default:
		apply = func(v, _ float32) float32 { return v }
	}
	name := g.AddNode(opType, nil, append([]string{a.name}, inputs...)...)
	return newReferenceImage(name, a.channels, a.height, a.width, func(c, y, x int) float32 { return apply(a.getPixel(c, y, x, 0), p[c]) })
}

// fatalReporter is the part of testing.T that rapid.T shares.
type fatalReporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

func mustParse(t fatalReporter, b *onnxtest.Builder) *Graph {
	t.Helper()
	g, err := ParseONNX("test.onnx", b.Encode())
	if err != nil {
		t.Fatalf("%v", err)
	}
	return g
}

// checkTensor allows each value an error of 0.1% of the largest magnitude, or of 1.
func checkTensor(t fatalReporter, actual, expected Tensor) {
	t.Helper()
	if !slices.Equal(actual.Shape, expected.Shape) || len(actual.Data) != len(expected.Data) {
		t.Fatalf("shape is %v, expected %v", actual.Shape, expected.Shape)
	}
	tolerance := 1e-3 * max(1, slices.Max(expected.Data), -slices.Min(expected.Data))
	for i, v := range actual.Data {
		if difference := v - expected.Data[i]; !(max(difference, -difference) <= tolerance) {
			t.Fatalf("element %d of %v is %v, expected %v", i, actual.Shape, v, expected.Data[i])
		}
	}
}

// setForTest assigns a package variable until the test ends.
func setForTest(t *testing.T, variable *int, value int) {
	previous := *variable
	*variable = value
	t.Cleanup(func() { *variable = previous })
}
