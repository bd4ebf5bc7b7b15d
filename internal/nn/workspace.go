package nn

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/sparsight/sparsight/internal/kernel"
)

// A valueID indexes the values of a graph. The input is 0.
type valueID int

// A valueSlot holds a value and the number of reads of it that are still to come.
type valueSlot struct {
	value
	useCount   int
	isConstant bool // or the input: its data is not the workspace's to reuse
}

// A step computes one value. Its operation is an [operator] or a [layer].
type step struct {
	label     string
	operation any
	inputs    []valueID
	output    valueID
}

// An operator computes a whole tensor, which it allocates from w.
type operator func(w *workspace, inputs []value) (value, error)

// A budget is the number of floats that may still be allocated.
type budget int

// charge takes size floats from the budget.
func (b *budget) charge(size int) error {
	if size < 0 || size > int(*b) {
		return fmt.Errorf("%w: a tensor of %d values exceeds the memory limit", ErrTooLarge, size)
	}
	*b -= budget(size)
	return nil
}

// A workspace is the memory of one run. It recycles each value's buffer after its last use.
type workspace struct {
	budget
	slots       []valueSlot
	freeBuffers [][]float32 // the most recently used is last
}

var workspacePool = sync.Pool{New: func() any { return new(workspace) }}

// acquireWorkspace returns a workspace whose live values may take 128 MiB plus 8
// times the size of input, and at most 2 GiB.
func acquireWorkspace(slots []valueSlot, input value) *workspace {
	w := workspacePool.Get().(*workspace)
	w.budget = budget(min(32<<20+8*int64(len(input.data)), 1<<29-1))
	w.slots = append(w.slots[:0], slots...)
	w.slots[0].value = input
	return w
}

// reset recycles the remaining buffers, and drops the references to the graph and the input.
func (w *workspace) reset() {
	for _, slot := range w.slots {
		if !slot.isConstant {
			w.free(slot.data)
		}
	}
	clear(w.slots)
}

// allocate returns a buffer of size floats with arbitrary contents.
func (w *workspace) allocate(size int) ([]float32, error) {
	if err := w.charge(size); err != nil {
		return nil, err
	}
	retainedSize := 0
	for i, buffer := range slices.Backward(w.freeBuffers) {
		if retainedSize += cap(buffer); retainedSize > maxRetainedSize+size {
			w.freeBuffers = slices.Delete(w.freeBuffers, 0, i+1)
			break
		}
		if cap(buffer) >= size && cap(buffer) <= 4*size {
			w.freeBuffers = slices.Delete(w.freeBuffers, i, i+1)
			return buffer[:size], nil
		}
	}
	return kernel.Allocate(size), nil
}

// maxRetainedSize bounds the floats in free buffers, which accumulate over inputs of many sizes.
const maxRetainedSize = 4 << 20

func (w *workspace) free(buffer []float32) {
	if len(buffer) > 0 {
		w.budget += budget(len(buffer))
		w.freeBuffers = append(w.freeBuffers, buffer)
	}
}

// newValue allocates a value with arbitrary contents.
func (w *workspace) newValue(shape []int, channelsLast bool) (v value, err error) {
	v = value{shape: shape, channelsLast: channelsLast}
	v.data, err = w.allocate(v.computeSize())
	return v, err
}

// makeWritable returns v itself, if this is its last use, or else a copy.
// channelsLast selects the layout, and may be true only if v's is.
func (w *workspace) makeWritable(v value, channelsLast bool) (value, error) {
	if v.isLastUse && v.channelsLast == channelsLast {
		return v, nil
	}
	clone, err := w.newValue(v.shape, channelsLast)
	if channelsLast {
		copy(clone.data, v.data)
	} else if err == nil {
		v.copyTo(clone.data)
	}
	return clone, err
}

// runSteps executes the first of steps, and any that are fused with it. It
// returns the number executed or, with an error, the index of the step that failed.
func (w *workspace) runSteps(steps []*step) (stepCount int, err error) {
	var output value
	if run, ok := steps[0].operation.(operator); ok {
		inputs := make([]value, len(steps[0].inputs))
		for i, id := range steps[0].inputs {
			inputs[i] = w.slots[id].value
			inputs[i].isLastUse = w.slots[id].useCount == 1 && !w.slots[id].isConstant
		}
		if output, err = run(w, inputs); err != nil {
			return 0, err
		}
		stepCount = 1
	} else if output, stepCount, err = w.runChain(steps); err != nil {
		return stepCount, err
	}
	for _, s := range steps[:stepCount] {
		for _, id := range s.inputs {
			slot := &w.slots[id]
			if slot.useCount--; slot.useCount == 0 && !slot.isConstant {
				if unsafe.SliceData(slot.data) != unsafe.SliceData(output.data) {
					w.free(slot.data)
				}
				slot.data = nil
			}
		}
	}
	w.slots[steps[stepCount-1].output].value = output
	return stepCount, nil
}
