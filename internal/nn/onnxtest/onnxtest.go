// Package onnxtest builds small ONNX files for tests.
//
//	b := onnxtest.NewBuilder(1, 3, 112, 112)
//	x := b.AddNode("Conv", onnxtest.Attributes{"strides": []int{4, 4}}, onnxtest.Input, b.AddRandom(8, 3, 4, 4))
//	b.AddOutput("embedding", b.AddNode("Flatten", nil, x))
//	path := b.WriteFile(t)
package onnxtest

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
)

// Input is the name of the graph's input.
const Input = "input"

// Attributes are a node's attributes. Each is an int, []int, float32 or string.
type Attributes map[string]any

// Builder accumulates a graph of opset 13. Its Add methods return the name of the new tensor.
type Builder struct {
	graph       message
	tensorCount int
	random      *rand.Rand
}

// NewBuilder starts a graph whose input has inputShape, where 0 is a dynamic dimension.
func NewBuilder(inputShape ...int) *Builder {
	b := &Builder{random: rand.New(rand.NewPCG(1, 2))}
	b.graph = b.graph.appendString(2, "test")
	b.AddInput(Input, inputShape...)
	return b
}

// AddInput declares another float32 input, which may be the name of a constant.
func (b *Builder) AddInput(name string, shape ...int) {
	var dimensions message
	for _, size := range shape {
		dimension := message{}.appendInt(1, size)
		if size == 0 {
			dimension = message{}.appendString(2, "dynamic")
		}
		dimensions = dimensions.appendBytes(1, dimension)
	}
	b.graph = b.graph.appendBytes(11, encodeValueInfo(name, message{}.appendBytes(2, dimensions)))
}

// AddOutput makes tensor an output of the graph, under name.
func (b *Builder) AddOutput(name, tensor string) {
	b.graph = b.graph.appendBytes(1, encodeNode("Identity", nil, []string{tensor}, name))
	b.graph = b.graph.appendBytes(12, encodeValueInfo(name, nil))
}

// AddNode adds an operator with one output.
func (b *Builder) AddNode(opType string, attributes Attributes, inputs ...string) string {
	name := b.newName()
	b.graph = b.graph.appendBytes(1, encodeNode(opType, attributes, inputs, name))
	return name
}

// AddFloats adds a float32 constant. With no shape it is a scalar.
func (b *Builder) AddFloats(values []float32, shape ...int) string {
	return b.addInitializer(float32Type, values, shape)
}

// AddInts adds an int64 vector.
func (b *Builder) AddInts(values ...int64) string {
	return b.addInitializer(int64Type, values, []int{len(values)})
}

// AddRandom adds a constant of seeded normal values, scaled so that each slice
// along the first axis has an expected squared norm of 1.
func (b *Builder) AddRandom(shape ...int) string {
	fanIn := 1
	for _, size := range shape[1:] {
		fanIn *= size
	}
	values := make([]float32, shape[0]*fanIn)
	for i := range values {
		values[i] = float32(b.random.NormFloat64() / math.Sqrt(float64(fanIn)))
	}
	return b.AddFloats(values, shape...)
}

// Encode returns the ONNX file.
func (b *Builder) Encode() []byte {
	const irVersion, opset = 8, 13
	return message{}.appendInt(1, irVersion).appendBytes(7, b.graph).appendBytes(8, message{}.appendInt(2, opset))
}

// WriteFile writes the ONNX file to a temporary directory, and returns its path.
func (b *Builder) WriteFile(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := os.WriteFile(path, b.Encode(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const float32Type, int64Type = 1, 7

func (b *Builder) newName() string {
	b.tensorCount++
	return fmt.Sprint("t", b.tensorCount)
}

func (b *Builder) addInitializer(dataType int, values any, shape []int) string {
	var tensor message
	for _, size := range shape {
		tensor = tensor.appendInt(1, size)
	}
	name := b.newName()
	raw, _ := binary.Append(nil, binary.LittleEndian, values) // values is a slice of numbers
	b.graph = b.graph.appendBytes(5, tensor.appendInt(2, dataType).appendString(8, name).appendBytes(9, raw))
	return name
}

func encodeValueInfo(name string, tensorType message) message {
	return message{}.appendString(1, name).appendBytes(2, message{}.appendBytes(1, tensorType.appendInt(1, float32Type)))
}

func encodeNode(opType string, attributes Attributes, inputs []string, output string) (node message) {
	for _, input := range inputs {
		node = node.appendString(1, input)
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		node = node.appendBytes(5, encodeAttribute(attributes[name]).appendString(1, name))
	}
	return node.appendString(2, output).appendString(4, opType)
}

// encodeAttribute returns an AttributeProto's value and, in field 20, its type.
func encodeAttribute(value any) (attribute message) {
	switch v := value.(type) {
	case float32:
		attribute = protowire.AppendFixed32(protowire.AppendTag(nil, 2, protowire.Fixed32Type), math.Float32bits(v))
		return attribute.appendInt(20, 1)
	case int:
		return attribute.appendInt(3, v).appendInt(20, 2)
	case string:
		return attribute.appendString(4, v).appendInt(20, 3)
	case []int:
		for _, element := range v {
			attribute = attribute.appendInt(8, element)
		}
		return attribute.appendInt(20, 7)
	default:
		panic(fmt.Sprintf("onnxtest: attribute of type %T", value))
	}
}

// A message is an encoded protobuf message. The field numbers are those of onnx.proto.
type message []byte

func (m message) appendInt(number protowire.Number, v int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(v))
}

func (m message) appendBytes(number protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), v)
}

func (m message) appendString(number protowire.Number, v string) message {
	return m.appendBytes(number, []byte(v))
}
