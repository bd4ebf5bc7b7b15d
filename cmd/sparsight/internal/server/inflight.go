package server

import (
	"context"
	"sync"
)

// A requestGroup can cancel all the requests that are in flight. The zero value is empty.
type requestGroup struct {
	cancels sync.Map // each member's context to its context.CancelCauseFunc
}

// join returns a context that cancelAll cancels, until leave is called.
func (g *requestGroup) join(parent context.Context) (ctx context.Context, leave func()) {
	ctx, cancel := context.WithCancelCause(parent)
	g.cancels.Store(ctx, cancel)
	return ctx, func() {
		g.cancels.Delete(ctx)
		cancel(nil)
	}
}

func (g *requestGroup) cancelAll(cause error) {
	for _, cancel := range g.cancels.Range {
		cancel.(context.CancelCauseFunc)(cause)
	}
}
