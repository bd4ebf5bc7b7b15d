package nn

import (
	"encoding/binary"
	"slices"
)

// onnxGraph is the part of an ONNX GraphProto that inference needs. The field
// numbers in this file are those of onnx.proto.
type onnxGraph struct {
	nodes        []*node
	initializers map[string]Tensor
	inputs       []valueInfo
	outputs      []valueInfo
}

type valueInfo struct {
	name  string
	shape []int // 0 for a dynamic dimension
}

type node struct {
	name, opType, domain string
	inputs, outputs      []string
	attributes           map[string]attribute
}

// An attribute holds a scalar as a list of one value.
type attribute struct {
	ints   []int
	floats []float32
	text   string
	tensor Tensor
}

func (n *node) getInts(name string, defaults ...int) []int {
	if values := n.attributes[name].ints; len(values) > 0 {
		return values
	}
	return defaults
}

func (n *node) getInt(name string, defaultValue int) int { return n.getInts(name, defaultValue)[0] }

func (n *node) getFloat(name string, defaultValue float32) float32 {
	if values := n.attributes[name].floats; len(values) > 0 {
		return values[0]
	}
	return defaultValue
}

// getInput returns the name of input index, or "" if the node omits it.
func (n *node) getInput(index int) string {
	if index < len(n.inputs) {
		return n.inputs[index]
	}
	return ""
}

// decodeModel reads a ModelProto.
func decodeModel(data []byte) (*onnxGraph, error) {
	var d decoder
	graph := &onnxGraph{initializers: map[string]Tensor{}}
	for f := range d.iterateFields(d.findField(data, 7)) {
		switch f.number {
		case 1:
			graph.nodes = append(graph.nodes, d.decodeNode(f.bytes))
		case 5:
			name, tensor := d.decodeTensor(f.bytes)
			graph.initializers[name] = tensor
		case 11:
			graph.inputs = append(graph.inputs, d.decodeValueInfo(f.bytes))
		case 12:
			graph.outputs = append(graph.outputs, d.decodeValueInfo(f.bytes))
		}
	}
	if len(graph.outputs) == 0 {
		d.failf("%w: no graph with an output", ErrMalformed)
	}
	// Files before IR version 4 list every initializer as an input.
	graph.inputs = slices.DeleteFunc(graph.inputs, func(input valueInfo) bool {
		_, isInitializer := graph.initializers[input.name]
		return isInitializer
	})
	return graph, d.err
}

func (d *decoder) decodeValueInfo(message []byte) valueInfo {
	info := valueInfo{name: string(d.findField(message, 1))}
	for dimension := range d.iterateFields(d.findField(message, 2, 1, 2)) { // type.tensor_type.shape
		info.shape = append(info.shape, max(0, d.decodeInt(d.findField(dimension.bytes, 1))))
	}
	return info
}

func (d *decoder) decodeNode(message []byte) *node {
	n := &node{attributes: map[string]attribute{}}
	for f := range d.iterateFields(message) {
		switch f.number {
		case 1:
			n.inputs = append(n.inputs, string(f.bytes))
		case 2:
			n.outputs = append(n.outputs, string(f.bytes))
		case 3:
			n.name = string(f.bytes)
		case 4:
			n.opType = string(f.bytes)
		case 5:
			name, value := d.decodeAttribute(f.bytes)
			n.attributes[name] = value
		case 7:
			n.domain = string(f.bytes)
		}
	}
	return n
}

func (d *decoder) decodeAttribute(message []byte) (name string, a attribute) {
	for f := range d.iterateFields(message) {
		switch f.number {
		case 1:
			name = string(f.bytes)
		case 2, 7:
			a.floats = append(a.floats, decodeFloats(f.bytes)...)
		case 3, 8:
			a.ints = d.appendInts(a.ints, f.bytes)
		case 4:
			a.text = string(f.bytes)
		case 5:
			_, a.tensor = d.decodeTensor(f.bytes)
		}
	}
	return name, a
}

// decodeTensor reads a TensorProto. Integer tensors hold shapes and axes, and
// are converted to float32.
func (d *decoder) decodeTensor(message []byte) (name string, t Tensor) {
	const float32Type, int64Type = 1, 7
	var dataType int
	var raw []byte
	for f := range d.iterateFields(message) {
		switch f.number {
		case 1:
			t.Shape = d.appendInts(t.Shape, f.bytes)
		case 2:
			dataType = d.decodeInt(f.bytes)
		case 4:
			t.Data = append(t.Data, decodeFloats(f.bytes)...)
		case 7:
			for _, v := range d.appendInts(nil, f.bytes) {
				t.Data = append(t.Data, float32(v))
			}
		case 8:
			name = string(f.bytes)
		case 9:
			raw = f.bytes
		case 13:
			d.failf("%w: tensor data in an external file", ErrUnsupported)
		}
	}
	switch {
	case dataType == float32Type && raw != nil && len(t.Shape) == 4:
		t.Data = viewFloats(raw) // convolution weights, which are only read to be packed
	case dataType == float32Type && raw != nil:
		t.Data = decodeFloats(raw)
	case dataType == int64Type:
		for ; len(raw) >= 8; raw = raw[8:] {
			t.Data = append(t.Data, float32(saturateInt(int64(binary.LittleEndian.Uint64(raw)))))
		}
	case dataType != float32Type:
		d.failf("%w: tensor %.80q has data type %d, expected float32 or int64", ErrUnsupported, name, dataType)
	}
	if len(t.Shape) > maxRank {
		d.failf("%w: tensor %.80q has rank %d", ErrUnsupported, name, len(t.Shape))
	} else if countElements(t.Shape) != len(t.Data) {
		d.failf("%w: tensor %.80q has shape %v but %d values", ErrMalformed, name, t.Shape, len(t.Data))
	}
	return name, t
}
