package sliceutil

import (
	"cmp"
	"slices"
)

// SelectTop returns the indices of the count highest scores, best first and lowest index
// first among equals. Its time is linear in len(scores) for a fixed count.
func SelectTop(scores []float32, count int) []int {
	count = min(count, len(scores))
	indices, isTruncated := make([]int, 0, min(2*count, len(scores))), false
	truncate := func() {
		slices.SortFunc(indices, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) })
		indices, isTruncated = indices[:count], count > 0
	}
	for i, score := range scores {
		if isTruncated && score <= scores[indices[count-1]] {
			continue
		}
		if indices = append(indices, i); len(indices) > 2*count {
			truncate()
		}
	}
	truncate()
	return indices
}
