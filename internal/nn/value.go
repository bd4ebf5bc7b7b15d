package nn

import (
	"math"

	"github.com/sparsight/sparsight/internal/kernel"
)

const maxRank = 8

// A value is a tensor during a run. It is in row-major order, or, if
// channelsLast, a 1xCxHxW feature map whose pixels are [kernel.PadChannels] apart.
type value struct {
	shape        []int
	data         []float32
	channelsLast bool
	isLastUse    bool // of an operator's input: the operator may return data as its output
}

// countElements returns the product of shape, saturated at MaxInt32, or -1 if a dimension is negative.
func countElements(shape []int) int {
	count := int64(1)
	for _, size := range shape {
		if size < 0 {
			return -1
		}
		count = min(count*int64(min(size, math.MaxInt32)), math.MaxInt32)
	}
	return int(count)
}

// computeSize returns the length of data that the shape and layout require.
func (v value) computeSize() int {
	if v.channelsLast {
		return countElements([]int{kernel.PadChannels(v.shape[1]), v.shape[2], v.shape[3]})
	}
	return countElements(v.shape)
}

// computeStrides returns the distance in data between neighbours along each axis.
func (v value) computeStrides() []int {
	if v.channelsLast {
		pixelStride := kernel.PadChannels(v.shape[1])
		return []int{len(v.data), 1, v.shape[3] * pixelStride, pixelStride}
	}
	strides, stride := make([]int, len(v.shape)), 1
	for axis := len(strides) - 1; axis >= 0; axis-- {
		strides[axis] = stride
		stride *= v.shape[axis]
	}
	return strides
}

// isImage reports whether v is one non-empty NCHW image.
func (v value) isImage() bool { return len(v.shape) == 4 && v.shape[0] == 1 && len(v.data) > 0 }

// copyTo writes v to dst in row-major order.
func (v value) copyTo(dst []float32) {
	if v.channelsLast {
		gatherStrided(dst, v.data, v.shape, v.computeStrides())
	} else {
		copy(dst, v.data)
	}
}

// gatherStrided fills dst, in row-major order, from the array of that shape
// whose neighbours are strides apart in src.
func gatherStrided(dst, src []float32, shape, strides []int) {
	switch {
	case len(dst) == 0:
	case len(dst) == 1:
		dst[0] = src[0]
	case len(dst) == shape[0]:
		for i := range dst {
			dst[i] = src[i*strides[0]]
		}
	case len(shape) == 2 && strides[1] == 1:
		for i, size := 0, shape[1]; i < shape[0]; i++ {
			copy(dst[i*size:][:size], src[i*strides[0]:])
		}
	default:
		size := len(dst) / shape[0]
		forEachRange(shape[0], float64(len(dst))*storeCost, func(start, end int) {
			for i := start; i < end; i++ {
				gatherStrided(dst[i*size:][:size], src[i*strides[0]:], shape[1:], strides[1:])
			}
		})
	}
}
