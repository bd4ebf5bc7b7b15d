package kernel

import (
	"unsafe"

	"github.com/sparsight/sparsight/internal/parallel"
)

// hugePageSize is the floats in a transparent huge page of 2 MiB.
const hugePageSize = 2 << 20 / word

// Allocate returns size zeros that the caller will soon write. Where it can, it
// maps their pages in bulk, which takes half the time of a fault for each, and
// maps huge pages for a buffer that fills most of them.
func Allocate(size int) []float32 {
	const minSize = 8 << 10
	if size < minSize {
		return make([]float32, size)
	}
	var buffer []float32
	chunkSize := hugePageSize / 2
	if size < hugePageSize*3/4 {
		buffer = make([]float32, size)
	} else {
		mappedSize := max(size, (size+hugePageSize/4)/hugePageSize*hugePageSize)
		buffer, chunkSize = make([]float32, mappedSize+hugePageSize), hugePageSize
		buffer = buffer[-uintptr(unsafe.Pointer(&buffer[0]))/word%hugePageSize:][:mappedSize]
		adviseHugePages(wordBytes(buffer))
	}
	parallel.Each(ceilDiv(size, chunkSize), func(_, i int) {
		populatePages(wordBytes(buffer[i*chunkSize : min((i+1)*chunkSize, size)]))
	})
	return buffer[:size:size]
}
