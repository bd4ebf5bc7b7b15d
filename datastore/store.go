// Package datastore keeps a gallery in one SQLite file. It computes nothing:
// crops, features, settings and models are opaque to it.
//
// The file has a rollback journal and no write-ahead log. So it is a single
// file at rest, it can be read in a read-only directory, new data is written once,
// and nothing that was deleted waits for a checkpoint. In return a writer blocks
// readers, so each method is one short transaction, over data that its caller has
// prepared.
package datastore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const maxReaders = 4

// Store is an open gallery file. It is safe for concurrent use, and any number
// of processes may have the file open.
type Store struct {
	path, absolutePath string
	file               fs.FileInfo // what was at the path when it was opened
	db                 *sql.DB
	lockTimeout        time.Duration

	// SQLite waits for a lock by sleeping, so this process queues for itself. A
	// writer takes writeQueue before all of access, which admits readers between writers.
	access, writeQueue *semaphore.Weighted
	blockedCount       atomic.Int32 // calls that are waiting for another process's lock
}

// Options configure a [Store]. The zero value is valid.
type Options struct {
	// LockTimeout is how long a call waits for another process's lock before it
	// fails with [ErrBusy]. The default is two minutes.
	LockTimeout time.Duration
}

// Open is [Options.Open] with the default options.
func Open(ctx context.Context, path string) (*Store, error) { return Options{}.Open(ctx, path) }

// Create is [Options.Create] with the default options.
func Create(ctx context.Context, path string) (*Store, error) { return Options{}.Create(ctx, path) }

// Open opens an existing gallery. A missing or empty file is [fs.ErrNotExist].
func (o Options) Open(ctx context.Context, path string) (*Store, error) {
	return o.open(ctx, path, func(s *Store) error {
		hasWAL := false
		err := s.read(ctx, func(t *tx) {
			t.fail(t.checkFormat())
			hasWAL = t.hasWAL()
		})
		if err == nil && hasWAL {
			_ = s.disableWAL(ctx) // reads work in either mode, and each write tries again
		}
		return err
	})
}

// Create opens a gallery, and makes it first if the file is missing or empty.
func (o Options) Create(ctx context.Context, path string) (*Store, error) {
	// SQLite would let everyone read the file, and its journal takes the same mode.
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		f.Close()
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return o.open(ctx, path, func(s *Store) error {
		return s.writeUnmigrated(ctx, func(t *tx) {
			if err := t.checkFormat(); !errors.Is(err, fs.ErrNotExist) {
				t.fail(err)
				return
			}
			t.fail(os.Chmod(path, 0o600))
			t.createSchema()
		})
	})
}

func (o Options) open(ctx context.Context, path string, initialize func(*Store) error) (*Store, error) {
	absolutePath, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Stat(absolutePath)
	if err == nil {
		err = checkHeader(ctx, absolutePath, file)
	}
	if err != nil {
		return nil, wrapWithPath(path, err)
	}
	s := &Store{
		path:         path,
		absolutePath: absolutePath,
		file:         file,
		db:           openDatabase(absolutePath, connectionParameters),
		lockTimeout:  cmp.Or(o.LockTimeout, defaultLockTimeout),
		access:       semaphore.NewWeighted(maxReaders),
		writeQueue:   semaphore.NewWeighted(1),
	}
	if err := initialize(s); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// connectionParameters apply to every connection. Mode rw never creates a file, and
// falls back to reading where it cannot write. Blobs are read once, so the cache is
// small: filling a large one is a fifth of a cold start. A write may outgrow it
// before spilling, because a spill may sync the journal; but not by so much that
// the driver's allocator returns the pages after each transaction.
var connectionParameters = fmt.Sprintf("mode=rw&_txlock=exclusive&_busy_timeout=%d&_pragma=page_size(%d)", lockAttemptTimeout.Milliseconds(), pageSize) +
	"&_pragma=secure_delete(1)&_pragma=temp_store(memory)&_pragma=trusted_schema(0)&_pragma=synchronous(extra)" +
	"&_pragma=cache_size(64)&_pragma=cache_spill(400)&_pragma=foreign_keys(1)"

func openDatabase(absolutePath, parameters string) *sql.DB {
	db, _ := sql.Open("sqlite", formatURI(absolutePath, parameters)) // fails only for an unknown driver
	db.SetMaxIdleConns(maxReaders)
	return db
}

func formatURI(absolutePath, parameters string) string {
	// A Windows path begins with its drive, and a URI's path with a slash.
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolutePath), "/"), RawQuery: parameters}
	return uri.String()
}

// Close releases the file.
func (s *Store) Close() error { return s.db.Close() }

// Orphaned reports whether the gallery's path no longer leads to its file.
func (s *Store) Orphaned() bool {
	current, _ := os.Stat(s.absolutePath)
	return !os.SameFile(current, s.file)
}

// checkReplaced fails once another file has taken the gallery's name: old
// connections would read one file, and new ones the other.
func (s *Store) checkReplaced() error {
	if current, err := os.Stat(s.absolutePath); err == nil && !os.SameFile(current, s.file) {
		return errReplaced
	}
	return nil
}

// CheckWritable returns the error that would prevent a change, so that long work
// can fail before it starts.
func (s *Store) CheckWritable(ctx context.Context) error {
	errRollback := errors.New("rolled back on purpose")
	err := s.writeUnmigrated(ctx, func(t *tx) {
		t.exec("UPDATE gallery SET revision = revision + 1")
		t.fail(errRollback)
	})
	if errors.Is(err, errRollback) {
		return nil
	}
	return err
}

// CheckIntegrity reads the whole file, and describes each fault of its structure.
func (s *Store) CheckIntegrity(ctx context.Context) (faults []string, err error) {
	err = s.read(ctx, func(t *tx) {
		var fault string
		for _, query := range []string{
			"SELECT * FROM pragma_integrity_check WHERE integrity_check <> 'ok'",
			`SELECT format('row %d of %s refers to a missing row of %s', rowid, "table", parent) FROM pragma_foreign_key_check`,
		} {
			t.queryRows(query, nil, []any{&fault}, func() { faults = append(faults, fault) })
		}
	})
	if errors.Is(err, ErrDamaged) {
		return append(faults, "part of the file cannot be read"), nil
	}
	return faults, err
}
