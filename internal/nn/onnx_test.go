package nn

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sparsight/sparsight/internal/nn/onnxtest"
)

// encodeOneNode returns a file whose node reads the input, and then constants of the given shapes.
func encodeOneNode(opType string, attributes onnxtest.Attributes, shapes ...[]int) []byte {
	b, inputs := onnxtest.NewBuilder(1, 3, 8, 8), []string{onnxtest.Input}
	for _, shape := range shapes {
		inputs = append(inputs, b.AddRandom(shape...))
	}
	b.AddOutput("y", b.AddNode(opType, attributes, inputs...))
	return b.Encode()
}

func TestLoadNamesTheFileAndTheCause(t *testing.T) {
	valid, weights := buildEmbedder().Encode(), []int{4, 3, 3, 3}
	shortTensor, twoInputs, undefined := buildEmbedder(), buildEmbedder(), buildEmbedder()
	shortTensor.AddFloats([]float32{1}, 1<<29, 1<<29)
	twoInputs.AddInput("second", 1, 3, 8, 8)
	undefined.AddOutput("z", "absent")
	emptyNodes := protowire.AppendBytes([]byte{7<<3 | 2}, bytes.Repeat([]byte{2<<3 | 2, 0}, maxFieldCount))
	for _, c := range []struct {
		data     []byte
		expected error
		cause    string
	}{
		{nil, ErrMalformed, "no graph"},
		{[]byte("<html>Proxy error</html>"), ErrMalformed, "protobuf"},
		{valid[:len(valid)/2], ErrMalformed, "truncated"},
		{shortTensor.Encode(), ErrMalformed, "but 1 values"},
		{undefined.Encode(), ErrMalformed, `"absent" is not defined`},
		{encodeOneNode("Conv", nil, weights, []int{5}), ErrMalformed, "5 values, expected 4"},
		{encodeOneNode("Conv", onnxtest.Attributes{"group": 3}, weights), ErrMalformed, "group 3"},
		{encodeOneNode("Transpose", onnxtest.Attributes{"perm": []int{0, 0, 1, 2}}), ErrMalformed, "perm"},
		{twoInputs.Encode(), ErrUnsupported, "exactly one input"},
		{encodeOneNode("LSTM", nil), ErrUnsupported, `operator "LSTM"`},
		{encodeOneNode("Conv", onnxtest.Attributes{"dilations": []int{2, 2}}, weights), ErrUnsupported, "dilations"},
		{encodeOneNode("Conv", onnxtest.Attributes{"strides": []int{0, 1}}, weights), ErrUnsupported, "strides [0 1]"},
		{encodeOneNode("Resize", onnxtest.Attributes{"mode": "linear"}), ErrUnsupported, "linear"},
		{encodeOneNode("Mul", nil, []int{8, 8}), ErrUnsupported, "shape [8 8]"},
		{encodeOneNode("Conv", onnxtest.Attributes{"group": 1 << 13}, []int{1 << 13, 2, 1, 1}), ErrTooLarge, "memory limit"},
		{emptyNodes, ErrTooLarge, "fields"},
	} {
		path := filepath.Join(t.TempDir(), "model.onnx")
		if err := os.WriteFile(path, c.data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadONNX(path); !errors.Is(err, c.expected) || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("error is %v, expected %v with the path and %q", err, c.expected, c.cause)
		}
	}
}

func TestLoadChecksThePathBeforeReading(t *testing.T) {
	directory := t.TempDir()
	oversized := filepath.Join(directory, "oversized.onnx")
	if err := errors.Join(os.WriteFile(oversized, nil, 0o600), os.Truncate(oversized, MaxFileSize+1)); err != nil {
		t.Fatal(err)
	}
	for path, expected := range map[string]error{directory: ErrMalformed, oversized: ErrTooLarge, filepath.Join(directory, "absent"): fs.ErrNotExist} {
		if _, err := LoadONNX(path); !errors.Is(err, expected) || !strings.HasPrefix(err.Error(), path) {
			t.Errorf("error is %v, expected %v with the path", err, expected)
		}
	}
}

// FuzzONNX requires that loading and running end in a result or a documented error.
func FuzzONNX(f *testing.F) {
	g := newReferenceGraph(3, 8, 8)
	x := g.addConv(g.addElementwise(g.addConv(g.input, 2, 1, newSquareWindow(1, 1, 0)), "BatchNormalization"), 2, 2, newSquareWindow(3, 1, 1))
	x = g.addResize(g.addMaxPool(g.addSum(x, g.addElementwise(g.addConv(x, 2, 1, newSquareWindow(1, 1, 0)), "Clip")), newSquareWindow(2, 2, 0)))
	target := g.AddNode("Concat", nil, g.AddNode("Gather", nil, g.AddNode("Shape", nil, x.name), g.AddInts(0)), g.AddInts(-1))
	g.AddOutput("y", g.AddNode("Reshape", nil, g.AddNode("Transpose", onnxtest.Attributes{"perm": []int{0, 2, 3, 1}}, x.name), target))
	f.Add(g.Encode())
	f.Add(buildEmbedder().Encode())
	f.Add(encodeOneNode("Unsqueeze", onnxtest.Attributes{"axes": []int{1, -1}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		graph, err := ParseONNX("fuzz.onnx", data)
		if err == nil {
			_, err = graph.Run(t.Context(), g.input.getTensor())
		}
		isDocumented := errors.Is(err, ErrMalformed) || errors.Is(err, ErrUnsupported) || errors.Is(err, ErrTooLarge) || errors.Is(err, ErrShape)
		if err != nil && (!isDocumented || !strings.HasPrefix(err.Error(), "fuzz.onnx: ")) {
			t.Errorf("undocumented error: %v", err)
		}
	})
}
