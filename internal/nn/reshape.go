package nn

import (
	"fmt"
	"slices"
)

// compileReshape handles the operators that change only a tensor's shape. Their
// second input, or else the axes attribute, is passed to inferShape.
func compileReshape(inferShape func(n *node, shape, arguments []int) ([]int, bool)) compileFunc {
	return func(c *compiler, n *node) error {
		return c.appendStep(n, operator(func(w *workspace, inputs []value) (value, error) {
			x, arguments := inputs[0], n.getInts("axes")
			if len(inputs) > 1 {
				arguments = convertToInts(inputs[1].data[:min(len(inputs[1].data), maxRank+1)])
			}
			arguments = arguments[:min(len(arguments), maxRank+1)]
			shape, ok := inferShape(n, x.shape, slices.Clone(arguments))
			if !ok || len(shape) > maxRank || countElements(shape) != countElements(x.shape) {
				return value{}, fmt.Errorf("%w: input has shape %v, and the arguments are %v", ErrShape, x.shape, arguments)
			}
			output, err := w.makeWritable(x, false)
			output.shape = shape
			return output, err
		}), append([]string{n.getInput(0)}, n.inputs[min(1, len(n.inputs)):]...)...)
	}
}

func convertToInts(values []float32) []int {
	ints := make([]int, len(values))
	for i, v := range values {
		ints[i] = saturateInt(int64(v))
	}
	return ints
}

// resolveIndex counts a negative index from the end, and reports whether it is below count.
func resolveIndex(index, count int) (int, bool) {
	if index < 0 {
		index += count
	}
	return index, index >= 0 && index < count
}

// inferReshape replaces 0 in target by the input's dimension, and -1 by the remaining size.
func inferReshape(_ *node, shape, target []int) ([]int, bool) {
	for i := range min(len(shape), len(target)) {
		if target[i] == 0 {
			target[i] = shape[i]
		}
	}
	if i := slices.Index(target, -1); i >= 0 {
		target[i] = 1
		target[i] = countElements(shape) / max(1, countElements(target))
	}
	return target, true
}

func inferFlatten(n *node, shape, _ []int) ([]int, bool) {
	axis, ok := resolveIndex(n.getInt("axis", 1), len(shape))
	if !ok && axis != len(shape) {
		return nil, false
	}
	return []int{countElements(shape[:axis]), countElements(shape[axis:])}, true
}

func inferSqueeze(_ *node, shape, axes []int) (squeezed []int, ok bool) {
	for axis, size := range shape {
		isListed := slices.Contains(axes, axis) || slices.Contains(axes, axis-len(shape))
		if !isListed && (len(axes) > 0 || size != 1) {
			squeezed = append(squeezed, size)
		}
	}
	return squeezed, true
}

func inferUnsqueeze(_ *node, shape, axes []int) (expanded []int, ok bool) {
	rank := len(shape) + len(axes)
	for axis := range rank {
		switch {
		case slices.Contains(axes, axis) || slices.Contains(axes, axis-rank):
			expanded = append(expanded, 1)
		case len(shape) == 0:
			return nil, false
		default:
			expanded, shape = append(expanded, shape[0]), shape[1:]
		}
	}
	return expanded, true
}

func compileTranspose(c *compiler, n *node) error {
	permutation := n.getInts("perm")
	for i, axis := range slices.Sorted(slices.Values(permutation)) {
		if axis != i || i >= maxRank {
			return fmt.Errorf("%w: perm is not a permutation of at most %d axes", ErrMalformed, maxRank)
		}
	}
	return c.appendStep(n, operator(func(w *workspace, inputs []value) (value, error) {
		x := inputs[0]
		if len(x.shape) != len(permutation) {
			return value{}, fmt.Errorf("%w: input has shape %v, and perm is %v", ErrShape, x.shape, permutation)
		}
		inputStrides, shape, strides := x.computeStrides(), make([]int, len(x.shape)), make([]int, len(x.shape))
		for i, axis := range permutation {
			shape[i], strides[i] = x.shape[axis], inputStrides[axis]
		}
		output, err := w.newValue(shape, false)
		gatherStrided(output.data, x.data, shape, strides)
		return output, err
	}), n.getInput(0))
}

// Shape, Gather and Concat are supported on vectors, which is how exporters
// compute the target of a Reshape with a dynamic batch size.

func compileShape(c *compiler, n *node) error {
	if len(n.attributes) > 0 {
		return fmt.Errorf("%w: start or end", ErrUnsupported)
	}
	return c.appendStep(n, operator(func(w *workspace, inputs []value) (value, error) {
		output, err := w.newValue([]int{len(inputs[0].shape)}, false)
		for i := range output.data {
			output.data[i] = float32(inputs[0].shape[i])
		}
		return output, err
	}), n.getInput(0))
}

func runGather(w *workspace, inputs []value) (value, error) {
	x, indices := inputs[0], inputs[1]
	if len(x.shape) != 1 || len(indices.shape) > 1 {
		return value{}, fmt.Errorf("%w: inputs have shapes %v and %v, expected vectors", ErrUnsupported, x.shape, indices.shape)
	}
	output, err := w.newValue(indices.shape, false)
	for i := range output.data {
		index, ok := resolveIndex(int(indices.data[i]), len(x.data))
		if !ok {
			return value{}, fmt.Errorf("%w: index %g into %d values", ErrShape, indices.data[i], len(x.data))
		}
		output.data[i] = x.data[index]
	}
	return output, err
}

func compileConcat(c *compiler, n *node) error {
	return c.appendStep(n, operator(func(w *workspace, inputs []value) (value, error) {
		var size int64
		for _, x := range inputs {
			if size += int64(len(x.data)); len(x.shape) != 1 {
				return value{}, fmt.Errorf("%w: an input has shape %v, expected a vector", ErrUnsupported, x.shape)
			}
		}
		output, err := w.newValue([]int{saturateInt(size)}, false)
		dst := output.data
		for _, x := range inputs {
			dst = dst[copy(dst, x.data):]
		}
		return output, err
	}), n.inputs...)
}
