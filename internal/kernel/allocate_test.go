package kernel

import (
	"slices"
	"testing"
)

func TestAllocateReturnsZerosOfTheRequestedSize(t *testing.T) {
	for _, size := range []int{0, 100, hugePageSize/2 + 1, hugePageSize - 1, 2*hugePageSize + 1} {
		buffer := Allocate(size)
		if len(buffer) != size || cap(buffer) != size || slices.ContainsFunc(buffer, func(v float32) bool { return v != 0 }) {
			t.Errorf("Allocate(%d) has length %d and capacity %d, or is not zero", size, len(buffer), cap(buffer))
		}
	}
}
