package parallel

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Waking a thread takes as long as a short loop, and loops are often consecutive.
// So a helper goroutine spins briefly after one, in case another follows.
var (
	spinningCount atomic.Int64 // helpers that no loop has claimed
	handoff       = make(chan *loop, 256)
)

// addHelper gets one more helper for l.
func addHelper(l *loop) {
	if claimSpinningHelper() {
		handoff <- l
		return
	}
	go func() {
		for ; l != nil; l = waitForLoop() {
			l.runAsHelper()
		}
	}()
}

// waitForLoop returns nil if no loop starts while it spins.
func waitForLoop() (l *loop) {
	spinningCount.Add(1)
	tryReceive := func() bool {
		select {
		case l = <-handoff:
		default:
		}
		return l != nil
	}
	for !spinUntil(tryReceive) {
		if claimSpinningHelper() { // otherwise a loop has claimed this helper, and is about to be sent
			break
		}
	}
	return l
}

func claimSpinningHelper() bool {
	for n := spinningCount.Load(); n > 0; n = spinningCount.Load() {
		if spinningCount.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

// spinUntil polls condition without sleeping, and reports whether it held before spinTimeout.
func spinUntil(condition func() bool) bool {
	const spinTimeout, maxSpinCount = 500 * time.Microsecond, 20000 // testing/synctest stops the clock
	for spinCount, start := 0, time.Now(); !condition(); spinCount++ {
		if spinCount > maxSpinCount || time.Since(start) > spinTimeout {
			return false
		}
		runtime.Gosched()
	}
	return true
}
