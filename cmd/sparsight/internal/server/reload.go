package server

import (
	"context"
	"fmt"
	"math"

	"golang.org/x/sync/semaphore"

	"github.com/sparsight/sparsight/pipeline"
)

// A Reloader keeps the gallery at a path open, and reopens it when the file is
// replaced or deleted.
type Reloader struct {
	path    string
	options pipeline.Options

	lock    *semaphore.Weighted // a cancellable read-write lock on gallery
	gallery *pipeline.Gallery   // nil while none is open
}

// The weights of Reloader.lock.
const (
	sharedWeight    = 1
	exclusiveWeight = math.MaxInt64
)

// NewReloader opens nothing until the first call of [Reloader.Use].
func NewReloader(path string, options pipeline.Options) *Reloader {
	return &Reloader{path: path, options: options, lock: semaphore.NewWeighted(exclusiveWeight)}
}

// Use calls use with the gallery that is at the path now, which is empty if there is
// no file. It fails with [pipeline.ErrReplaced] if the file is replaced before use returns.
func (r *Reloader) Use(ctx context.Context, use func(*pipeline.Gallery) error) error {
	if err := r.acquireShared(ctx); err != nil {
		return err
	}
	defer r.lock.Release(sharedWeight)
	err := use(r.gallery)
	if r.isStale() {
		return fmt.Errorf("%s: %w", r.path, pipeline.ErrReplaced)
	}
	return err
}

// acquireShared takes the shared lock, after reopening a stale gallery.
func (r *Reloader) acquireShared(ctx context.Context) error {
	if err := r.lock.Acquire(ctx, sharedWeight); err != nil || !r.isStale() {
		return err
	}
	r.lock.Release(sharedWeight)
	if err := r.lock.Acquire(ctx, exclusiveWeight); err != nil {
		return err
	}
	if err := r.reopen(ctx); err != nil {
		r.lock.Release(exclusiveWeight)
		return err
	}
	r.lock.Release(exclusiveWeight - sharedWeight)
	return nil
}

func (r *Reloader) isStale() bool { return r.gallery == nil || r.gallery.Orphaned() }

// reopen closes the old file first, since both would use the same journal name.
func (r *Reloader) reopen(ctx context.Context) (err error) {
	if !r.isStale() { // another request has reopened it
		return nil
	}
	if err := r.Close(); err != nil {
		return err
	}
	r.gallery, err = pipeline.Create(ctx, r.path, r.options)
	return err
}

// Close releases the gallery, which must not be in use.
func (r *Reloader) Close() error {
	gallery := r.gallery
	if r.gallery = nil; gallery == nil {
		return nil
	}
	return gallery.Close()
}
