package classify

import (
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
)

const (
	// indexReduction is the ratio of all classes to those that pass a [directionIndex].
	indexReduction = 16
	// minIndexedClasses lets at least fusionDepth classes pass.
	minIndexedClasses = indexReduction * fusionDepth
)

// directionIndex is a contiguous copy of every class's direction. The records are scattered
// in memory, so that scoring them all costs several cache misses for each class.
type directionIndex struct {
	dims         int
	directions   []byte
	inverseNorms []float32
}

func (e *embedding) newDirectionIndex() *directionIndex {
	index := &directionIndex{e.dims, make([]byte, len(e.records)*e.dims), make([]float32, len(e.records))}
	for class := range e.records {
		copy(index.directions[class*e.dims:], e.getClass(class).direction)
	}
	offsets := slices.Repeat([]float32{directionOffset}, e.dims)
	index.visitDirections(func(class int, direction []float32) {
		kernel.Axpy(-1, offsets, direction)
		index.inverseNorms[class] = float32(1 / math.Sqrt(float64(max(kernel.Dot(direction, direction), 1))))
	})
	return index
}

// visitDirections calls visit concurrently with a copy of each direction, which includes directionOffset.
func (x *directionIndex) visitDirections(visit func(class int, direction []float32)) {
	const classesPerTask = 4096
	classCount := len(x.inverseNorms)
	parallel.Each((classCount+classesPerTask-1)/classesPerTask, func(_, task int) {
		direction := make([]float32, x.dims)
		for class := task * classesPerTask; class < min(classCount, (task+1)*classesPerTask); class++ {
			kernel.Widen(direction, x.directions[class*x.dims:][:x.dims], 1)
			visit(class, direction)
		}
	})
}

// newFilter returns a function that rules out all classes but about the nearest
// 1/indexReduction, by the cosine between their direction and the probe.
func (x *directionIndex) newFilter(probe *embeddingProbe) (isRuledOut func(class int) bool) {
	const quantileSampleSize = 2048
	cosines := make([]float32, len(x.inverseNorms))
	x.visitDirections(func(class int, direction []float32) {
		cosines[class] = (kernel.Dot(direction, probe.vector) - probe.offset) * x.inverseNorms[class]
	})
	sample := sliceutil.SampleEvenly(cosines, quantileSampleSize)
	slices.Sort(sample)
	minCosine := sample[len(sample)-1-len(sample)/indexReduction]
	return func(class int) bool { return cosines[class] < minCosine }
}
