package gcpacing

import "testing"

func TestPercentFallsAsTheHeapGrows(t *testing.T) {
	for liveBytes, expected := range map[uint64]int{0: 100, 256 << 20: 100, 512 << 20: 50, 8 << 30: 20} {
		if percent := computePercent(liveBytes); percent != expected {
			t.Errorf("%d bytes: got %d%%, expected %d%%", liveBytes, percent, expected)
		}
	}
}
