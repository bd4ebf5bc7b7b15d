// Package gcpacing sets the garbage collector's target for a whole program. A library must not call it.
package gcpacing

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Start takes over from GOGC, unless that is set. It holds the collector back for as long as one
// query takes, because that keeps nearly all that it allocates and then ends. From then on it
// bounds the headroom of a large heap, which is a model: long-lived, and cheap to mark.
func Start() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(800)
		time.AfterFunc(50*time.Millisecond, updateTarget)
	}
}

// updateTarget runs again after the next collection.
func updateTarget() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(computePercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { updateTarget() }, struct{}{})
}

// computePercent returns the GOGC value that leaves 256 MiB of headroom, between 20 and Go's default of 100.
func computePercent(liveBytes uint64) int {
	const headroom = 256 << 20
	return int(max(100*headroom/max(liveBytes, headroom), 20))
}
