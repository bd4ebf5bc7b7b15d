package nn

import (
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// maxMergedChannels is the most output channels of a merged convolution: a vector of the widest level.
const maxMergedChannels = kernel.Line

// mergeSiblings replaces narrow convolutions of one tensor, such as a detector's
// heads, by one convolution and a slice of its channels for each. Alone, each
// would read the whole tensor and fill only part of a vector.
func (g *Graph) mergeSiblings() {
	for i := 0; i < len(g.steps); i++ {
		siblings := findSiblings(g.steps[i:])
		if len(siblings) < 2 {
			continue
		}
		first, input := siblings[0].operation.(*convolution), siblings[0].inputs[0]
		conv := &convolution{geometry: first.geometry, inputChannels: first.inputChannels, groupCount: 1}
		conv.activation = first.activation
		merged := &step{label: siblings[0].label, operation: conv, inputs: []valueID{input}, output: valueID(len(g.values))}
		var weights []float32
		for _, s := range siblings {
			part := s.operation.(*convolution)
			s.operation, s.inputs = &channelSlice{pointwiseGeometry, len(conv.scales), len(part.scales)}, []valueID{merged.output}
			weights = append(weights, part.weights.Data...)
			conv.scales, conv.shifts = append(conv.scales, part.scales...), append(conv.shifts, part.shifts...)
		}
		conv.weights = matrix.From(len(conv.scales), first.weights.Cols, weights)
		g.values[input].useCount -= len(siblings) - 1
		g.values = append(g.values, valueSlot{useCount: len(siblings)})
		g.steps = slices.Insert(g.steps, i, merged)
	}
}

// findSiblings returns the first of steps, if it can be merged, and the others that can be merged with it.
func findSiblings(steps []*step) (siblings []*step) {
	first, channelCount := getMergeable(steps[0]), 0
	if first == nil {
		return nil
	}
	for _, s := range steps {
		conv := getMergeable(s)
		if conv != nil && s.inputs[0] == steps[0].inputs[0] && conv.geometry == first.geometry &&
			conv.activation.Low == first.activation.Low && conv.activation.High == first.activation.High &&
			channelCount+conv.weights.Rows <= maxMergedChannels {
			siblings, channelCount = append(siblings, s), channelCount+conv.weights.Rows
		}
	}
	return siblings
}

// getMergeable returns s's convolution if that is narrow and dense, with no residual and no PReLU, or else nil.
func getMergeable(s *step) *convolution {
	conv, ok := s.operation.(*convolution)
	if !ok || conv.weights.Rows >= maxMergedChannels || conv.groupCount > 1 || conv.isDepthwise() || len(s.inputs) > 1 || conv.activation.Slopes != nil {
		return nil
	}
	return conv
}

// channelSlice copies channelCount channels of a channels-last map, from firstChannel on.
type channelSlice struct {
	geometry
	firstChannel, channelCount int
}

var _ layer = (*channelSlice)(nil)

func (c *channelSlice) countOutputChannels(int) (int, error) { return c.channelCount, nil }

func (c *channelSlice) computeRows(s *stage, start, end int, _ *scratch) {
	srcStride, dstStride := s.src.pixelStride, s.dst.pixelStride
	for y := start; y < end; y++ {
		src, dst := s.src.getRow(y)[c.firstChannel:], s.dst.getRow(y)
		for x := range s.dst.width {
			pixel := dst[x*dstStride:][:c.channelCount]
			for i, v := range src[x*srcStride:][:len(pixel)] { // too few for copy to pay
				pixel[i] = v
			}
		}
	}
}
