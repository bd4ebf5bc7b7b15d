package hub

import (
	"context"
	"sync"
)

// A Loader returns a network. It is safe for concurrent use.
type Loader[T any] func(context.Context) (*T, error)

// NewLoader returns a Loader that fetches m and passes its path to load at the first call.
// A failure is not cached, since it may be a cancelled or interrupted download.
func NewLoader[T any](s Store, m Model, load func(ctx context.Context, path string) (*T, error)) Loader[T] {
	var mutex sync.Mutex
	var network *T
	return func(ctx context.Context) (*T, error) {
		mutex.Lock()
		defer mutex.Unlock()
		if network != nil {
			return network, nil
		}
		path, err := s.Fetch(ctx, m)
		if err != nil {
			return nil, err
		}
		network, err = load(ctx, path)
		return network, err
	}
}
