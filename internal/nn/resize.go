package nn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
)

// upsampling is the Resize operator, with the residual addition that was folded into it.
type upsampling struct{ geometry }

// compileResize accepts nearest-neighbour upsampling by integer factors, in the
// modes where that repeats each pixel.
func compileResize(c *compiler, n *node) error {
	getText := func(name, defaultValue string) string { return cmp.Or(n.attributes[name].text, defaultValue) }
	mode := getText("mode", "nearest") + ", " + getText("coordinate_transformation_mode", "half_pixel") + ", " + getText("nearest_mode", "round_prefer_floor")
	if mode != "nearest, asymmetric, floor" && mode != "nearest, half_pixel, round_prefer_floor" {
		return fmt.Errorf("%w: mode %.80q", ErrUnsupported, mode)
	}
	scales, err := c.getConstant(n.getInput(2))
	if err != nil {
		return err
	}
	isInvalid := func(v float32) bool { return !(v >= 1 && v <= maxKernelSize) || v != float32(int(v)) }
	if len(scales.Data) != 4 || scales.Data[0] != 1 || scales.Data[1] != 1 || slices.ContainsFunc(scales.Data, isInvalid) {
		return fmt.Errorf("%w: scales must be 1, 1 and two integers up to %d", ErrUnsupported, maxKernelSize)
	}
	g := pointwiseGeometry
	g.rows.repeatCount, g.columns.repeatCount = int(scales.Data[2]), int(scales.Data[3])
	return c.appendStep(n, &upsampling{g}, n.getInput(0))
}

func (u *upsampling) countOutputChannels(inputChannels int) (int, error) { return inputChannels, nil }

func (u *upsampling) computeRows(s *stage, start, end int, _ *scratch) {
	pixelStride, runSize := s.dst.pixelStride, s.dst.pixelStride*u.columns.repeatCount
	for y := start; y < end; y++ {
		row := s.dst.getRow(y)
		s.src.copyRow(row, y/u.rows.repeatCount, 0, s.src.width, 1, runSize)
		for run := range slices.Chunk(row, runSize) {
			for i := pixelStride; i < runSize; i += pixelStride {
				copy(run[i:], run[:pixelStride])
			}
		}
		if residual := s.getResidual(y, y+1); residual != nil {
			kernel.Axpy(1, residual, row)
		}
	}
}
