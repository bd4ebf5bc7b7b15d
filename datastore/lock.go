package datastore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	defaultLockTimeout = 2 * time.Minute
	// SQLite's own wait for a lock cannot be cancelled, so it is short and repeated.
	lockAttemptTimeout = 200 * time.Millisecond
	lockRetryDelay     = 5 * time.Millisecond
)

// read runs work on a snapshot of the file.
func (s *Store) read(ctx context.Context, work func(*tx)) error {
	start := time.Now()
	if err := s.acquire(ctx, s.access, 1); err != nil {
		return err
	}
	defer s.access.Release(1)
	return s.transact(ctx, start, true, work)
}

// write migrates the file and makes work's changes: all of them, or none.
func (s *Store) write(ctx context.Context, work func(*tx)) error {
	return s.writeUnmigrated(ctx, func(t *tx) {
		t.migrate()
		work(t)
	})
}

func (s *Store) writeUnmigrated(ctx context.Context, work func(*tx)) error {
	start := time.Now()
	if err := s.acquire(ctx, s.writeQueue, 1); err != nil {
		return err
	}
	defer s.writeQueue.Release(1)
	if err := s.acquire(ctx, s.access, maxReaders); err != nil {
		return err
	}
	defer s.access.Release(maxReaders)
	return s.transact(ctx, start, false, work)
}

// acquire waits in this process's queue. Its error also wraps [ErrBusy] if the
// queue is held up by another process.
func (s *Store) acquire(ctx context.Context, queue *semaphore.Weighted, weight int64) error {
	err := queue.Acquire(ctx, weight)
	if err != nil && s.blockedCount.Load() > 0 {
		return wrapWithPath(s.path, fmt.Errorf("%w: %w", errBusy, err))
	}
	return err
}

func (s *Store) transact(ctx context.Context, start time.Time, readOnly bool, work func(*tx)) error {
	var t *tx
	err := s.retryWhileLocked(ctx, start, func() (err error) {
		t, err = s.begin(ctx, readOnly)
		return err
	})
	if err == nil {
		err = t.run(work)
	}
	return wrapWithPath(s.path, err)
}

// begin makes one attempt to start a transaction. No write goes to a write-ahead
// log, where removed data would stay; another program can switch one on at any time.
func (s *Store) begin(ctx context.Context, readOnly bool) (*tx, error) {
	for {
		t, err := beginTx(ctx, s.db, readOnly)
		if err != nil || readOnly || !t.hasWAL() {
			return t, err
		}
		t.rollback()
		if err := s.disableWAL(ctx); err != nil {
			return nil, err
		}
	}
}

func (t *tx) hasWAL() bool {
	var mode string
	t.queryRow("PRAGMA journal_mode", nil, &mode)
	return mode == "wal"
}

// disableWAL checkpoints and deletes the write-ahead log. It fails with [ErrBusy]
// while any other connection has the log open, so it closes this store's first.
func (s *Store) disableWAL(ctx context.Context) error {
	s.db.SetMaxIdleConns(0)
	defer s.db.SetMaxIdleConns(maxReaders)
	var mode string
	err := s.db.QueryRowContext(ctx, "PRAGMA journal_mode = delete").Scan(&mode)
	if err == nil && mode != "delete" {
		return errBusy
	}
	return translateError(err)
}

// retryWhileLocked repeats attempt while it fails with [ErrBusy], until lockTimeout
// after start. If ctx ends meanwhile, the error wraps both ErrBusy and ctx.Err().
func (s *Store) retryWhileLocked(ctx context.Context, start time.Time, attempt func() error) error {
	checkedAttempt := func() error {
		if err := s.checkReplaced(); err != nil {
			return err
		}
		return attempt()
	}
	err := checkedAttempt()
	if !errors.Is(err, ErrBusy) {
		return err
	}
	s.blockedCount.Add(1)
	defer s.blockedCount.Add(-1)
	for errors.Is(err, ErrBusy) && ctx.Err() == nil && time.Since(start) < s.lockTimeout {
		time.Sleep(lockRetryDelay)
		err = checkedAttempt()
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", errBusy, ctx.Err())
	}
	return err
}
