// Package pipeline is the main API of sparsight: a [Gallery] of people or
// objects, kept in one file, that enrols examples and names what it is shown.
//
// A gallery is safe for concurrent use, and several processes may share its
// file. Every query is answered by a model that reflects all the changes made
// before it was asked, whoever made them.
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// The errors that callers can test for.
var (
	ErrEmpty    = errors.New("nothing is enrolled")
	ErrNotFound = datastore.ErrNotFound // a label or a sample
	ErrExists   = datastore.ErrExists   // a label to rename to, or content under another label
	ErrStale    = datastore.ErrStale    // a class, whose label or samples have changed
	ErrReadOnly = datastore.ErrReadOnly
	ErrBusy     = datastore.ErrBusy
	ErrReplaced = datastore.ErrReplaced // the file, by another; open it again
)

// Options say how [Gallery.Enroll] extracts features. A zero field keeps what
// the gallery has, or takes the default in a new one.
type Options struct {
	Features string // one of features.Kinds
	Dims     int
	Crop     string // "auto", "face" or "none"; a gallery keeps its first choice
	Seed     uint64 // of the features' random projection
	// InitialFeatures is Features for the first enrolment of images only, so that it
	// never converts a gallery.
	InitialFeatures string
	// FaceModel is the path of an ONNX face embedder that replaces the default.
	FaceModel string

	Models Models

	// LockTimeout is how long a call waits for another process's lock before it
	// fails with [ErrBusy]. The default is two minutes.
	LockTimeout time.Duration

	// Progress receives the progress of long work, from one goroutine for each call.
	Progress func(Progress)
	// Skipped receives the number of files in a query's source that are hidden,
	// excluded or not images, unless it is 0.
	Skipped func(files int)
	// VideoDone receives the frame counts of each video in a query's source.
	VideoDone func(VideoSummary)
}

// Progress is how far a stage of the work has come.
type Progress struct {
	Stage       string
	Done, Total int
}

// Gallery is an open gallery file.
type Gallery struct {
	path    string
	options Options

	storeLock sync.Mutex
	file      *datastore.Store // nil until the file exists

	initLock     *semaphore.Weighted // held by an enrolment that chooses the FeatureConfig
	fitLock      *semaphore.Weighted // one model is fitted at a time
	refits       singleflight.Group
	current      atomic.Pointer[fittedModel]
	preprocessor atomic.Pointer[recognize.Preprocessor] // the last one used

	// A refit serves every query that waits for it, so it runs until the
	// gallery is closed, not until the first of them is cancelled.
	lifetime       context.Context
	cancelLifetime context.CancelFunc
}

// Create opens the gallery at path, or begins a new one. A new gallery's file is
// made along with its first sample, so a failed enrolment leaves nothing behind.
func Create(ctx context.Context, path string, options Options) (*Gallery, error) {
	g, err := newGallery(path, options)
	if err != nil {
		return nil, err
	}
	if _, err = g.getStore(ctx); errors.Is(err, ErrEmpty) {
		if _, err = os.Stat(filepath.Dir(path)); err != nil {
			err = usererror.Hint(fmt.Errorf("cannot make %s: %w", path, usererror.Cause(err)), "create its directory first")
		}
	}
	if err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

// Open opens an existing gallery. One that is read-only can still be queried.
func Open(ctx context.Context, path string, options Options) (*Gallery, error) {
	g, err := newGallery(path, options)
	if err != nil {
		return nil, err
	}
	if g.file, err = g.getStoreOptions().Open(ctx, path); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func newGallery(path string, options Options) (*Gallery, error) {
	if path == "" {
		return nil, usererror.Usagef("the gallery's file has no name")
	}
	if err := recognize.ValidateCropMode(options.Crop); err != nil {
		return nil, err
	}
	if options.FaceModel != "" {
		var err error
		if options.FaceModel, err = filepath.Abs(options.FaceModel); err != nil {
			return nil, err
		}
	}
	g := &Gallery{path: path, options: options, initLock: semaphore.NewWeighted(1), fitLock: semaphore.NewWeighted(1)}
	g.lifetime, g.cancelLifetime = context.WithCancel(context.Background())
	return g, nil
}

// Close stops any refit, and releases the file.
func (g *Gallery) Close() error {
	g.cancelLifetime()
	if err := g.fitLock.Acquire(context.Background(), 1); err != nil {
		return err
	}
	defer g.fitLock.Release(1)
	g.storeLock.Lock()
	defer g.storeLock.Unlock()
	if g.file == nil {
		return nil
	}
	return g.file.Close()
}

// Orphaned reports whether the gallery's file has been deleted, moved or replaced
// since it was opened.
func (g *Gallery) Orphaned() bool {
	g.storeLock.Lock()
	defer g.storeLock.Unlock()
	return g.file != nil && g.file.Orphaned()
}

// getStore returns the file, or [ErrEmpty] until it has been created.
func (g *Gallery) getStore(ctx context.Context) (*datastore.Store, error) {
	store, err := g.attachStore(ctx, g.getStoreOptions().Open)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, g.newEmptyError()
	}
	return store, err
}

func (g *Gallery) getStoreOptions() datastore.Options {
	return datastore.Options{LockTimeout: g.options.LockTimeout}
}

func (g *Gallery) attachStore(ctx context.Context, open func(context.Context, string) (*datastore.Store, error)) (_ *datastore.Store, err error) {
	g.storeLock.Lock()
	defer g.storeLock.Unlock()
	switch {
	case g.lifetime.Err() != nil:
		return nil, fmt.Errorf("%s: %w", g.path, fs.ErrClosed)
	case g.file == nil:
		g.file, err = open(ctx, g.path)
	}
	return g.file, err
}

func (g *Gallery) newEmptyError() error {
	return fmt.Errorf("%w in %s", ErrEmpty, g.path)
}

// loadCounts counts the gallery, which is empty while it has no file.
func (g *Gallery) loadCounts(ctx context.Context) (datastore.Counts, error) {
	store, err := g.getStore(ctx)
	switch {
	case errors.Is(err, ErrEmpty):
		return datastore.Counts{State: datastore.State{FeatureConfig: "{}", Settings: "{}"}}, nil
	case err != nil:
		return datastore.Counts{}, err
	}
	return store.Counts(ctx)
}

// loadCatalog lists the gallery. It fails with [ErrEmpty] while that has no file.
func (g *Gallery) loadCatalog(ctx context.Context) (datastore.Catalog, error) {
	store, err := g.getStore(ctx)
	if err != nil {
		return datastore.Catalog{}, err
	}
	return store.Catalog(ctx)
}

func (g *Gallery) reportProgress(stage string, done, total int) {
	if g.options.Progress != nil {
		g.options.Progress(Progress{stage, done, total})
	}
}
