package sliceutil

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestSelectTopIsAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scores := Map(rapid.SliceOf(rapid.IntRange(-5, 5)).Draw(t, "scores"), func(v int) float32 { return float32(v) })
		count, expected := rapid.IntRange(0, 6).Draw(t, "count"), SampleIndices(len(scores), len(scores))
		slices.SortStableFunc(expected, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
		if got := SelectTop(scores, count); !slices.Equal(got, expected[:min(count, len(scores))]) {
			t.Fatalf("got %v, expected the start of %v", got, expected)
		}
	})
}
