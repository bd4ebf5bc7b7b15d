package nn

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
)

var (
	// minStreamedSize is the size in floats from which a feature map between two
	// layers is streamed through a ring buffer instead of being stored whole.
	minStreamedSize = 60 << 10
	// minBandPixels is the fewest pixels that a streamed layer computes at a time.
	minBandPixels = 48
	// maxBandSize is the most floats that a lone layer reads at a time, if that is over one row.
	maxBandSize = 32 << 10
	// minTaskCost is the fewest multiply-adds that are worth a thread.
	minTaskCost = 1 << 17
)

// A layer is a sliding-window operator that computes a band of output rows at a time.
type layer interface {
	getGeometry() *geometry
	// countOutputChannels returns an error if the layer cannot take inputChannels.
	countOutputChannels(inputChannels int) (int, error)
	// computeRows writes rows [start, end) of s.dst, which are contiguous.
	computeRows(s *stage, start, end int, scratch *scratch)
}

// A featureMap holds the last rowCapacity rows of an image, in a ring that starts at firstRow.
type featureMap struct {
	data                    []float32
	channels, height, width int
	pixelStride             int // 0 if the map is planar, and so whole
	firstRow, rowCapacity   int
}

func newFeatureMap(v value) featureMap {
	m := featureMap{data: v.data, channels: v.shape[1], height: v.shape[2], width: v.shape[3], rowCapacity: v.shape[2]}
	if v.channelsLast {
		m.pixelStride = kernel.PadChannels(m.channels)
	}
	return m
}

// getRows returns as many of rows [start, end) as are contiguous.
func (m *featureMap) getRows(start, end int) []float32 {
	index, rowSize := (start-m.firstRow)%m.rowCapacity, m.width*m.pixelStride
	return m.data[index*rowSize : min(index+end-start, m.rowCapacity)*rowSize]
}

func (m *featureMap) getRow(y int) []float32 { return m.getRows(y, y+1) }

// A stage is a layer bound to its feature maps.
type stage struct {
	layer
	src, dst, residual featureMap
	bandHeight         int
	nextRow, endRow    int // the output rows that the current task has yet to compute
}

// scratch is one thread's memory for a chain.
type scratch struct {
	stages       []stage
	rings, input []float32
	zeros        []float32
	taps         kernel.Taps // of input
	inPlaceTaps  kernel.Taps // of a planar source
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

// resizeBuffer sets the length of *buffer, without preserving its contents.
func resizeBuffer(buffer *[]float32, size int) []float32 {
	if cap(*buffer) < size {
		*buffer = kernel.Allocate(size)
	}
	return (*buffer)[:size]
}

// runChain executes the longest prefix of steps whose layers can stream rows to
// each other. Its results are those of [workspace.runSteps], and the last output.
func (w *workspace) runChain(steps []*step) (output value, stepCount int, err error) {
	input := w.slots[steps[0].inputs[0]].value
	if !input.isImage() {
		return value{}, 0, fmt.Errorf("%w: input has shape %v, expected 1xCxHxW", ErrShape, input.shape)
	}
	var stages []stage
	var scratchSize int
	output = input
	for i, s := range steps {
		next := stage{layer: s.operation.(layer), src: newFeatureMap(output)}
		if output, err = w.bindStage(&next, s); err != nil {
			return value{}, i, err
		}
		stages = append(stages, next)
		if i+1 == len(steps) || !w.canStream(s, output, steps[i+1]) {
			break
		}
	}
	for i := range stages {
		size := stages[i].chooseBandHeight(len(stages) > 1)
		if err := w.charge(size); err != nil {
			return value{}, i, err
		}
		scratchSize += size
	}
	w.budget += budget(scratchSize)
	last := &stages[len(stages)-1]
	if output, err = w.newValue(output.shape, true); err != nil {
		return value{}, len(stages) - 1, err
	}
	last.dst.data = output.data
	forEachRange(last.dst.height, estimateCost(stages), func(start, end int) { runTask(stages, start, end) })
	return output, len(stages), nil
}

// bindStage infers s.dst from s.src, and returns it as a value without data.
func (w *workspace) bindStage(s *stage, source *step) (value, error) {
	channels, err := s.countOutputChannels(s.src.channels)
	if err != nil {
		return value{}, err
	}
	g := s.getGeometry()
	output := value{shape: []int{1, channels, g.rows.countOutputs(s.src.height), g.columns.countOutputs(s.src.width)}, channelsLast: true}
	if size := countElements(output.shape); size < 1 {
		return value{}, fmt.Errorf("%w: input of %dx%d is smaller than the kernel", ErrShape, s.src.width, s.src.height)
	} else if size == math.MaxInt32 {
		return value{}, fmt.Errorf("%w: a feature map of shape %v", ErrTooLarge, output.shape)
	}
	s.dst = newFeatureMap(output)
	if len(source.inputs) > 1 {
		residual := w.slots[source.inputs[1]].value
		if !slices.Equal(residual.shape, output.shape) {
			return value{}, fmt.Errorf("%w: cannot add %v to %v", ErrShape, residual.shape, output.shape)
		}
		s.residual = newFeatureMap(residual)
	}
	return output, nil
}

// canStream reports whether producer's output should go to consumer through a
// ring buffer. A chain ends at a pooling layer, which keeps its rings within the
// L2 cache and limits the rows that two tasks both compute.
func (w *workspace) canStream(producer *step, output value, consumer *step) bool {
	_, isLayer := consumer.operation.(layer)
	switch producer.operation.(type) {
	case *maxPool, *pooledDepthwise:
		return false
	}
	return isLayer && consumer.inputs[0] == producer.output &&
		w.slots[producer.output].useCount == 1 && output.computeSize() >= minStreamedSize
}

// chooseBandHeight sets bandHeight, and returns a bound on the floats of scratch memory that the stage then needs.
func (s *stage) chooseBandHeight(isStreamed bool) (scratchSize int) {
	g := s.getGeometry()
	rowSize := countElements([]int{s.src.width + g.columns.padBefore + g.columns.padAfter, kernel.PadChannels(s.src.channels) + cacheLineFloats})
	windowsSize := countElements([]int{s.dst.width, g.tapCount}) // of an output row
	s.bandHeight = (minBandPixels + s.dst.width - 1) / s.dst.width
	if !isStreamed {
		s.bandHeight = max(s.bandHeight, maxBandSize/max(rowSize, windowsSize))
	}
	s.bandHeight = min(s.bandHeight, s.dst.height)
	rowCount := g.rows.countInputs(s.bandHeight) + minBandPixels/s.src.width + 1
	return max(countElements([]int{4, rowCount, rowSize}), countElements([]int{4, s.bandHeight, windowsSize}))
}

// countIdleWorkers returns 1 inside a parallel loop, whose other iterations occupy the other cores.
func countIdleWorkers() int {
	if parallel.Idle() {
		return parallel.Workers()
	}
	return 1
}

// forEachRange divides [0, count) among the idle threads, or as many as cost multiply-adds are worth.
func forEachRange(count int, cost float64, work func(start, end int)) {
	taskCount := int(max(1, min(cost/float64(minTaskCost), float64(count))))
	if taskCount > 1 {
		taskCount = min(taskCount, countIdleWorkers())
	}
	if taskCount == 1 {
		work(0, count)
		return
	}
	parallel.Each(taskCount, func(_, task int) { work(task*count/taskCount, (task+1)*count/taskCount) })
}

// storeCost is the time that writing a float takes, in multiply-adds.
const storeCost = 16

// estimateCost returns the time that the stages take, in multiply-adds.
func estimateCost(stages []stage) (cost float64) {
	for _, s := range stages {
		cost += float64(s.dst.height*s.dst.width) * float64(s.dst.pixelStride) * float64(s.getGeometry().tapCount+storeCost)
	}
	return cost
}

// runTask computes rows [start, end) of the chain's output.
func runTask(chain []stage, start, end int) {
	t := scratchPool.Get().(*scratch)
	defer scratchPool.Put(t)
	t.stages = append(t.stages[:0], chain...)
	defer clear(t.stages)
	last, ringsSize := len(chain)-1, 0
	t.stages[last].nextRow, t.stages[last].endRow = start, end
	for i := last - 1; i >= 0; i-- {
		s, consumer := &t.stages[i], &t.stages[i+1]
		rows := consumer.getGeometry().rows
		s.nextRow, s.endRow = rows.findInputs(consumer.nextRow, consumer.endRow, s.dst.height)
		// The ring holds the consumer's window and the rest of the producer's last band, in whole bands.
		bandCount := (rows.countInputs(consumer.bandHeight) + 2*(s.bandHeight-1)) / s.bandHeight
		s.dst.firstRow, s.dst.rowCapacity = s.nextRow, bandCount*s.bandHeight
		ringsSize += s.dst.rowCapacity * s.dst.width * s.dst.pixelStride
	}
	rings := resizeBuffer(&t.rings, ringsSize)
	for i := range last {
		ring := &t.stages[i].dst
		size := ring.rowCapacity * ring.width * ring.pixelStride
		ring.data, rings = rings[:size], rings[size:]
		t.stages[i+1].src = *ring
	}
	t.produceRows(last, end)
}

// produceRows advances stage index until it has computed the rows before end.
func (t *scratch) produceRows(index, end int) {
	for s := &t.stages[index]; s.nextRow < end; {
		bandEnd := min(s.nextRow+s.bandHeight, s.endRow)
		if index > 0 {
			_, inputEnd := s.getGeometry().rows.findInputs(s.nextRow, bandEnd, s.src.height)
			t.produceRows(index-1, inputEnd)
		}
		s.computeRows(s, s.nextRow, bandEnd, t)
		s.nextRow = bandEnd
	}
}
