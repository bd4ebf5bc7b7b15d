// Package parallel spreads work over GOMAXPROCS goroutines, which is the one
// cap on threads that the whole program obeys.
package parallel

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
)

// Workers is the most goroutines that work at once.
func Workers() int { return runtime.GOMAXPROCS(0) }

// activeCount counts the loops and streams that are being shared.
var activeCount atomic.Int64

// Idle reports whether no work is being shared, so that the other cores are free.
func Idle() bool { return activeCount.Load() == 0 }

// For calls work for each i below n, in no fixed order. The worker number is
// below [Workers] and no two calls hold the same one at once, so it can index
// workspaces. For stops at the first error, or when ctx ends.
func For(ctx context.Context, n int, work func(worker, i int) error) error {
	l := &loop{ctx: ctx, n: n, work: work}
	if workers := min(n, Workers()); workers > 1 {
		l.runWithHelpers(workers - 1)
	} else {
		l.drain(0)
	}
	return l.err
}

// Each is [For] for short work that cannot fail.
func Each(n int, work func(worker, i int)) {
	_ = For(context.Background(), n, func(worker, i int) error {
		work(worker, i)
		return nil
	})
}

// A loop is one call of [For]. Its caller works too, and waits only for helpers
// that have begun: one that comes late finds nothing left.
type loop struct {
	ctx  context.Context
	n    int
	work func(worker, i int) error

	next, helpers atomic.Int64
	helperLock    sync.RWMutex // read-locked by each helper at work
	errOnce       sync.Once
	err           error
}

func (l *loop) runWithHelpers(helpers int) {
	activeCount.Add(1)
	defer func() { // no helper goes on working, even after a panic
		l.next.Store(int64(l.n))
		if !spinUntil(l.helperLock.TryLock) {
			l.helperLock.Lock()
		}
		defer l.helperLock.Unlock()
		activeCount.Add(-1)
	}()
	for range helpers {
		addHelper(l)
	}
	l.drain(0)
}

func (l *loop) runAsHelper() {
	l.helperLock.RLock()
	defer l.helperLock.RUnlock()
	l.drain(int(l.helpers.Add(1)))
}

func (l *loop) drain(worker int) {
	for i := int(l.next.Add(1)) - 1; i < l.n; i = int(l.next.Add(1)) - 1 {
		err := l.ctx.Err()
		if err == nil {
			err = l.work(worker, i)
		}
		if err != nil {
			l.next.Store(int64(l.n))
			l.errOnce.Do(func() { l.err = err })
		}
	}
}
