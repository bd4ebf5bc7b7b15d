package nn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/internal/parallel"
)

const maxNodeCount = 1 << 13

// A compileFunc translates one node into steps.
type compileFunc func(c *compiler, n *node) error

// compileFuncs has an entry for each supported ONNX operator.
var compileFuncs = map[string]compileFunc{
	"Add":                compileArithmetic,
	"BatchNormalization": compileBatchNormalization,
	"Clip":               compileActivation,
	"Concat":             compileConcat,
	"Constant":           compileConstant,
	"Conv":               compileConv,
	"Div":                compileArithmetic,
	"Dropout":            compileIdentity,
	"Flatten":            compileReshape(inferFlatten),
	"Gather":             compileOperator(runGather, 2),
	"Gemm":               compileGemm,
	"GlobalAveragePool":  compileOperator(runGlobalAveragePool, 1),
	"Identity":           compileIdentity,
	"LeakyRelu":          compileActivation,
	"MatMul":             compileGemm,
	"MaxPool":            compileMaxPool,
	"Mul":                compileArithmetic,
	"PRelu":              compilePRelu,
	"Relu":               compileActivation,
	"Reshape":            compileReshape(inferReshape),
	"Resize":             compileResize,
	"Shape":              compileShape,
	"Sigmoid":            compileOperator(runSigmoid, 1),
	"Squeeze":            compileReshape(inferSqueeze),
	"Sub":                compileArithmetic,
	"Transpose":          compileTranspose,
	"Unsqueeze":          compileReshape(inferUnsqueeze),
}

// A compiler turns ONNX nodes into a graph's steps, and fuses them as it goes.
type compiler struct {
	budget
	graph      *Graph
	constants  map[string]Tensor
	valueIDs   map[string]valueID
	readCounts map[string]int   // by nodes and graph outputs
	producers  map[string]*step // absent for an alias, which prevents fusion across it
}

// compileGraph lets the packed weights take 64 MiB plus twice fileSize.
func compileGraph(model *onnxGraph, fileSize int) (*Graph, error) {
	if len(model.inputs) != 1 || len(model.inputs[0].shape) != 4 {
		return nil, fmt.Errorf("%w: the graph must have exactly one input, of shape NCHW", ErrUnsupported)
	}
	if len(model.nodes) > maxNodeCount {
		return nil, fmt.Errorf("%w: %d nodes, and the limit is %d", ErrTooLarge, len(model.nodes), maxNodeCount)
	}
	g := &Graph{inputShape: model.inputs[0].shape, values: []valueSlot{{isConstant: true}}}
	c := &compiler{
		budget: budget(16<<20 + fileSize/2), graph: g, constants: model.initializers,
		valueIDs: map[string]valueID{model.inputs[0].name: 0}, readCounts: countReads(model), producers: map[string]*step{},
	}
	for _, n := range model.nodes {
		if err := c.compileNode(n); err != nil {
			return nil, err
		}
	}
	for _, output := range model.outputs {
		id, err := c.useValue(output.name)
		if err != nil {
			return nil, err
		}
		g.outputNames, g.outputIDs = append(g.outputNames, output.name), append(g.outputIDs, id)
	}
	g.mergeSiblings()
	parallel.Each(len(g.steps), func(_, i int) {
		if conv, ok := g.steps[i].operation.(interface{ pack() }); ok {
			conv.pack()
		}
	})
	return g, nil
}

func countReads(model *onnxGraph) map[string]int {
	counts := map[string]int{}
	for _, n := range model.nodes {
		for _, name := range n.inputs {
			counts[name]++
		}
	}
	for _, output := range model.outputs {
		counts[output.name]++
	}
	return counts
}

func (c *compiler) compileNode(n *node) error {
	compile := compileFuncs[n.opType]
	switch {
	case n.domain != "" && n.domain != "ai.onnx":
		return fmt.Errorf("%w: operator %.80q of domain %.80q", ErrUnsupported, n.opType, n.domain)
	case compile == nil:
		return fmt.Errorf("%w: operator %.80q", ErrUnsupported, n.opType)
	case len(n.outputs) == 0 || n.outputs[0] == "":
		return fmt.Errorf("%w: a %s node has no output", ErrMalformed, n.opType)
	}
	if _, isDefined := c.valueIDs[n.outputs[0]]; isDefined || c.isConstant(n.outputs[0]) {
		return fmt.Errorf("%w: tensor %.80q is defined twice", ErrMalformed, n.outputs[0])
	}
	if err := compile(c, n); err != nil {
		return fmt.Errorf("%s: %w", n.formatLabel(), err)
	}
	return nil
}

func (n *node) formatLabel() string {
	return fmt.Sprintf("%s node %.80q", n.opType, cmp.Or(n.name, n.outputs[0]))
}

func (c *compiler) isConstant(name string) bool {
	_, ok := c.constants[name]
	return ok
}

func (c *compiler) getConstant(name string) (Tensor, error) {
	if !c.isConstant(name) {
		return Tensor{}, fmt.Errorf("%w: input %.80q is not a constant", ErrUnsupported, name)
	}
	return c.constants[name], nil
}

// getVector returns the values of a constant, which must number size.
func (c *compiler) getVector(name string, size int) ([]float32, error) {
	t, err := c.getConstant(name)
	if err == nil && len(t.Data) != size {
		err = fmt.Errorf("%w: input %.80q has %d values, expected %d", ErrMalformed, name, len(t.Data), size)
	}
	return t.Data, err
}

// useValue returns the ID of a tensor that is read at run time, and counts the read.
func (c *compiler) useValue(name string) (valueID, error) {
	id, ok := c.valueIDs[name]
	if !ok {
		t, isConstant := c.constants[name]
		if !isConstant {
			return 0, fmt.Errorf("%w: tensor %.80q is not defined", ErrMalformed, name)
		}
		id = c.defineValue(name, valueSlot{value: value{shape: t.Shape, data: t.Data}, isConstant: true})
	}
	c.graph.values[id].useCount++
	return id, nil
}

func (c *compiler) defineValue(name string, slot valueSlot) valueID {
	c.valueIDs[name] = valueID(len(c.graph.values))
	c.graph.values = append(c.graph.values, slot)
	return c.valueIDs[name]
}

// appendStep adds a step that computes n's output from the named inputs.
func (c *compiler) appendStep(n *node, operation any, inputs ...string) error {
	s := &step{label: n.formatLabel(), operation: operation}
	for _, name := range inputs {
		id, err := c.useValue(name)
		if err != nil {
			return err
		}
		s.inputs = append(s.inputs, id)
	}
	s.output = c.defineValue(n.outputs[0], valueSlot{})
	c.graph.steps, c.producers[n.outputs[0]] = append(c.graph.steps, s), s
	return nil
}

// compileOperator handles an operator that has inputCount inputs and no attributes.
func compileOperator(run operator, inputCount int) compileFunc {
	return func(c *compiler, n *node) error {
		if len(n.inputs) != inputCount {
			return fmt.Errorf("%w: %d inputs, expected %d", ErrMalformed, len(n.inputs), inputCount)
		}
		return c.appendStep(n, run, n.inputs...)
	}
}

func compileConstant(c *compiler, n *node) error {
	t := n.attributes["value"].tensor
	if countElements(t.Shape) != len(t.Data) {
		return fmt.Errorf("%w: no value attribute", ErrUnsupported)
	}
	c.constants[n.outputs[0]] = t
	return nil
}

func compileIdentity(c *compiler, n *node) error {
	if t, ok := c.constants[n.getInput(0)]; ok {
		c.constants[n.outputs[0]] = t
	} else if id, ok := c.valueIDs[n.getInput(0)]; ok {
		c.valueIDs[n.outputs[0]] = id
	} else {
		return fmt.Errorf("%w: tensor %.80q is not defined", ErrMalformed, n.getInput(0))
	}
	return nil
}

// findSoleConvolution returns the convolution that computes the named tensor, if that is read only once.
func (c *compiler) findSoleConvolution(name string) (*step, *convolution) {
	if s := c.producers[name]; s != nil && c.readCounts[name] == 1 {
		if conv, ok := s.operation.(*convolution); ok {
			return s, conv
		}
	}
	return nil, nil
}

// findFusable is findSoleConvolution for a convolution that has no activation yet.
func (c *compiler) findFusable(name string) (*step, *convolution) {
	if s, conv := c.findSoleConvolution(name); conv != nil && !conv.hasActivation() {
		return s, conv
	}
	return nil, nil
}

// isLayerOutput reports whether a layer computes the value, which is then channels-last.
func (c *compiler) isLayerOutput(id valueID) bool {
	return slices.ContainsFunc(c.graph.steps, func(s *step) bool {
		_, isLayer := s.operation.(layer)
		return isLayer && s.output == id
	})
}

// appendTransform folds t into the convolution that computes input, or else adds a step.
func (c *compiler) appendTransform(n *node, t channelTransform, input string) error {
	if err := c.charge(3 * len(t.scales)); err != nil {
		return err
	}
	s, conv := c.findFusable(input)
	// The residual is added after the scale and the shift, so only an activation can follow it.
	if conv == nil || len(s.inputs) > 1 && !t.hasActivation() ||
		len(t.scales) > 1 && (len(t.scales) != len(conv.scales) || t.rank != 0 && t.rank != 4) {
		return c.appendStep(n, operator(t.run), input)
	}
	conv.compose(t)
	c.valueIDs[n.outputs[0]], c.producers[n.outputs[0]] = s.output, s
	return nil
}

// findResidualTaker returns the step that computes the named tensor, if that is read
// only once and the step can add a residual: a dense convolution or an upsampling.
func (c *compiler) findResidualTaker(name string) *step {
	s := c.producers[name]
	if s == nil || c.readCounts[name] > 1 || len(s.inputs) > 1 {
		return nil
	}
	_, isUpsampling := s.operation.(*upsampling)
	if _, conv := c.findFusable(name); isUpsampling || conv != nil && !conv.isDepthwise() {
		return s
	}
	return nil
}

// appendAdd folds the sum of two tensors into the layer that computes one of them,
// if the other is channels-last too. Otherwise it adds a step.
func (c *compiler) appendAdd(n *node) error {
	for i := range 2 {
		s, other := c.findResidualTaker(n.getInput(i)), c.producers[n.getInput(1-i)]
		// The fused step must come after the residual's.
		if s != nil && other != nil && c.isLayerOutput(other.output) && slices.Index(c.graph.steps, other) < slices.Index(c.graph.steps, s) {
			s.inputs = append(s.inputs, other.output)
			c.graph.values[other.output].useCount++
			c.valueIDs[n.outputs[0]], c.producers[n.outputs[0]] = s.output, s
			return nil
		}
	}
	return c.appendStep(n, operator(runAdd), n.getInput(0), n.getInput(1))
}
