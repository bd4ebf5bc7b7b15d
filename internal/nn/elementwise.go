package nn

import (
	"fmt"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
)

var infinity = float32(math.Inf(1))

// A channelTransform is activation(scale*x + shift). Its slices have equal
// lengths: one value for each channel, or one for all.
type channelTransform struct {
	scales, shifts []float32
	activation     kernel.Activation
	rank           int // the input rank at which the constants broadcast along axis 1; 0 for any
}

func newIdentityTransform(channelCount int) channelTransform {
	return channelTransform{
		scales: slices.Repeat([]float32{1}, channelCount), shifts: make([]float32, channelCount),
		activation: kernel.NoActivation,
	}
}

func (t *channelTransform) hasActivation() bool {
	return t.activation.Slopes != nil || t.activation.Low != -infinity || t.activation.High != infinity
}

// compose makes t, which has no activation, apply next as well. next has as many channels as t, or one.
func (t *channelTransform) compose(next channelTransform) {
	for c := range t.scales {
		scale, shift := next.scales[c%len(next.scales)], next.shifts[c%len(next.shifts)]
		t.scales[c], t.shifts[c] = scale*t.scales[c], scale*t.shifts[c]+shift
	}
	if t.activation = next.activation; next.activation.Slopes != nil {
		t.activation.Slopes = slices.Repeat(next.activation.Slopes, len(t.scales)/len(next.scales))
	}
}

func (t *channelTransform) run(w *workspace, inputs []value) (value, error) {
	x, channelCount := inputs[0], len(t.scales)
	runLength, period := 1, 1 // element i is in channel i / runLength % period
	if channelCount > 1 {
		if len(x.shape) < 2 || x.shape[1] != channelCount || t.rank != 0 && t.rank != len(x.shape) {
			return value{}, fmt.Errorf("%w: input has shape %v, and the constant has %d channels", ErrShape, x.shape, channelCount)
		}
		if runLength, period = x.computeStrides()[1], channelCount; x.channelsLast {
			period = kernel.PadChannels(channelCount)
		}
	}
	output, err := w.newValue(x.shape, x.channelsLast)
	for i, c := 0, 0; i < len(output.data); c++ {
		if c == period {
			c = 0
		}
		for end := i + runLength; i < end; i++ {
			output.data[i] = t.apply(x.data[i], min(c, channelCount-1))
		}
	}
	return output, err
}

func (t *channelTransform) apply(v float32, channel int) float32 {
	switch v = t.scales[channel]*v + t.shifts[channel]; {
	case t.activation.Slopes != nil && v < 0:
		return v * t.activation.Slopes[channel]
	case v < t.activation.Low:
		return t.activation.Low
	case v > t.activation.High:
		return t.activation.High
	}
	return v
}

// newBroadcastTransform returns the identity transform with the channels of a
// constant, and the constant's values. At most one of its dimensions may exceed 1.
func (c *compiler) newBroadcastTransform(name string) (channelTransform, []float32, error) {
	constant, err := c.getConstant(name)
	if err != nil {
		return channelTransform{}, nil, err
	}
	axis := slices.Index(constant.Shape, len(constant.Data))
	if len(constant.Data) == 0 || len(constant.Data) > 1 && (axis < 0 || axis > 1) {
		return channelTransform{}, nil, fmt.Errorf("%w: a constant of shape %v, expected a scalar or one value per channel", ErrUnsupported, constant.Shape)
	}
	t := newIdentityTransform(len(constant.Data))
	if len(constant.Data) > 1 {
		t.rank = len(constant.Shape) - axis + 1
	}
	return t, constant.Data, nil
}

// compileArithmetic handles Add, Sub, Mul and Div by a constant, and Add of two tensors.
func compileArithmetic(c *compiler, n *node) error {
	operand, constant := n.getInput(0), n.getInput(1)
	if c.isConstant(operand) && (n.opType == "Add" || n.opType == "Mul") {
		operand, constant = constant, operand
	}
	if n.opType == "Add" && !c.isConstant(constant) {
		return c.appendAdd(n)
	}
	t, values, err := c.newBroadcastTransform(constant)
	if err != nil {
		return err
	}
	for i, v := range values {
		switch n.opType {
		case "Add":
			t.shifts[i] = v
		case "Sub":
			t.shifts[i] = -v
		case "Mul":
			t.scales[i] = v
		case "Div":
			t.scales[i] = 1 / v
		}
	}
	if id, ok := c.valueIDs[operand]; ok && id == 0 {
		c.graph.normalizesInput = true
	}
	return c.appendTransform(n, t, operand)
}

func compileBatchNormalization(c *compiler, n *node) error {
	scales, err := c.getConstant(n.getInput(1))
	if err != nil {
		return err
	}
	var vectors [3][]float32
	for i := range vectors {
		if vectors[i], err = c.getVector(n.getInput(2+i), max(1, len(scales.Data))); err != nil {
			return err
		}
	}
	biases, means, variances := vectors[0], vectors[1], vectors[2]
	t, epsilon := newIdentityTransform(len(biases)), float64(n.getFloat("epsilon", 1e-5))
	for i, scale := range scales.Data {
		t.scales[i] = scale / float32(math.Sqrt(float64(variances[i])+epsilon))
		t.shifts[i] = biases[i] - means[i]*t.scales[i]
	}
	return c.appendTransform(n, t, n.getInput(0))
}

// compileActivation handles Relu, LeakyRelu and Clip.
func compileActivation(c *compiler, n *node) error {
	t := newIdentityTransform(1)
	switch n.opType {
	case "Relu":
		t.activation.Low = 0
	case "LeakyRelu":
		t.activation.Slopes = []float32{n.getFloat("alpha", 0.01)}
	case "Clip":
		bounds := [2]float32{n.getFloat("min", -infinity), n.getFloat("max", infinity)} // attributes before opset 11
		for i := range bounds {
			if name := n.getInput(1 + i); name != "" {
				values, err := c.getVector(name, 1)
				if err != nil {
					return err
				}
				bounds[i] = values[0]
			}
		}
		t.activation.Low, t.activation.High = min(bounds[0], bounds[1]), bounds[1]
	}
	return c.appendTransform(n, t, n.getInput(0))
}

func compilePRelu(c *compiler, n *node) error {
	t, slopes, err := c.newBroadcastTransform(n.getInput(1))
	if err != nil {
		return err
	}
	t.activation.Slopes = slices.Clone(slopes)
	return c.appendTransform(n, t, n.getInput(0))
}

func runAdd(w *workspace, inputs []value) (value, error) {
	a, b := inputs[0], inputs[1]
	if !slices.Equal(a.shape, b.shape) {
		return value{}, fmt.Errorf("%w: cannot add %v to %v", ErrShape, b.shape, a.shape)
	}
	// a becomes the sum, in b's layout.
	if b.channelsLast && !a.channelsLast || a.channelsLast == b.channelsLast && b.isLastUse {
		a, b = b, a
	}
	sum, err := w.makeWritable(a, b.channelsLast)
	if err == nil {
		kernel.Axpy(1, b.data, sum.data)
	}
	return sum, err
}

func runSigmoid(w *workspace, inputs []value) (value, error) {
	output, err := w.makeWritable(inputs[0], inputs[0].channelsLast)
	kernel.Sigmoid(output.data)
	return output, err
}
