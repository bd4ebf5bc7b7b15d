package nn

import (
	"fmt"

	"github.com/sparsight/sparsight/internal/kernel"
)

// maxPool is the MaxPool operator.
type maxPool struct{ geometry }

func compileMaxPool(c *compiler, n *node) error {
	g, err := parseGeometry(n, n.getInts("kernel_shape"))
	if err != nil {
		return err
	}
	s, conv := c.findSoleConvolution(n.getInput(0))
	if conv == nil || !g.isSquare(2, 2, 0) || !conv.isDepthwise() || !conv.isSquare(3, 1, 1) || !c.isLayerOutput(s.inputs[0]) {
		return c.appendStep(n, &maxPool{g}, n.getInput(0))
	}
	axis := windowAxis{size: 4, stride: 2, padBefore: 1, padAfter: 1, repeatCount: 1}
	s.operation = &pooledDepthwise{conv, geometry{axis, axis, 4 * conv.tapCount}}
	c.valueIDs[n.outputs[0]], c.producers[n.outputs[0]] = s.output, s
	return nil
}

// pooledDepthwise is a 3x3 depthwise convolution of a channels-last map, fused with the 2x2 MaxPool after it.
type pooledDepthwise struct {
	*convolution
	geometry
}

func (p *pooledDepthwise) computeRows(s *stage, start, end int, t *scratch) {
	for y := start; y < end; y++ {
		rows := [...][]float32{t.getPaddedRow(s, 2*y-1), s.src.getRow(2 * y), s.src.getRow(2*y + 1), t.getPaddedRow(s, 2*y+2)}
		p.depthwise.Convolve3x3Pooled(s.dst.getRow(y), rows)
	}
}

func (p *maxPool) countOutputChannels(inputChannels int) (int, error) { return inputChannels, nil }

func (p *maxPool) computeRows(s *stage, start, end int, t *scratch) {
	if p.isSquare(2, 2, 0) && s.src.pixelStride != 0 {
		for y := start; y < end; y++ {
			kernel.MaxPool2x2(s.dst.getRow(y), s.src.getRow(2*y), s.src.getRow(2*y+1), s.src.channels)
		}
		return
	}
	band, dst := t.padBand(s, start, end, -infinity), s.dst.getRows(start, end)
	for i := range band.RowCount * band.ColumnCount {
		pixel := dst[i*s.dst.pixelStride:][:s.dst.pixelStride]
		window := band.Data[i/band.ColumnCount*band.RowStride+i%band.ColumnCount*band.ColumnStride:]
		copy(pixel, window)
		for tap := 1; tap < p.tapCount; tap++ {
			kernel.MaxScaled(pixel, window[tap/p.columns.size*band.strides[1]+tap%p.columns.size*band.strides[2]:][:len(pixel)], 1)
		}
	}
}

func runGlobalAveragePool(w *workspace, inputs []value) (value, error) {
	x := inputs[0]
	if !x.isImage() {
		return value{}, fmt.Errorf("%w: input has shape %v, expected 1xCxHxW", ErrShape, x.shape)
	}
	output, err := w.newValue([]int{1, x.shape[1], 1, 1}, false)
	strides, pixelCount := x.computeStrides(), x.shape[2]*x.shape[3]
	for c := range output.data {
		var sum float64
		for i := range pixelCount {
			sum += float64(x.data[c*strides[1]+i*strides[3]])
		}
		output.data[c] = float32(sum / float64(pixelCount))
	}
	return output, err
}
