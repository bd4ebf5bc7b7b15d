package datastore

import (
	"bytes"
	"context"
	"errors"
	"os"
	"testing"
	"time"
)

func TestWaitForALockEnds(t *testing.T) {
	owner := createStore(t)
	waiter := openStore(t, owner.path)
	requireNoError(t, owner.write(t.Context(), func(*tx) {
		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan error)
		go func() { results <- waiter.SetFeatureConfig(ctx, "other") }()
		for waiter.blockedCount.Load() == 0 {
			time.Sleep(time.Millisecond)
		}
		expired, release := context.WithTimeout(t.Context(), 0)
		defer release()
		if _, err := waiter.State(expired); !errors.Is(err, ErrBusy) || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a read that is queued behind the write: %v", err)
		}
		cancel()
		if err := <-results; !errors.Is(err, ErrBusy) || !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled write: %v", err)
		}
		if _, err := (Options{LockTimeout: time.Millisecond}).Open(t.Context(), owner.path); !errors.Is(err, ErrBusy) {
			t.Errorf("opening past the timeout: %v", err)
		}
	}))
	requireNoError(t, waiter.SetFeatureConfig(t.Context(), "other"))
}

func TestWriteAheadLogIsDisabled(t *testing.T) {
	const label = "name-to-erase"
	s, ctx := createStore(t), t.Context()
	addSamples(t, s, newSample(label, "1"), newSample("bob", "2"))
	enableWAL := func() (closeConnection func() error) {
		db := openDatabase(s.absolutePath, "")
		_, err := db.Exec("PRAGMA journal_mode = wal; UPDATE classes SET revision = revision + 1")
		requireNoError(t, err)
		return db.Close
	}
	expectRollbackJournal := func(when string) {
		const writeVersionOffset = 18 // 2 in WAL mode
		if _, err := os.Stat(s.path + "-wal"); err == nil || readFile(t, s.path)[writeVersionOffset] != 1 {
			t.Errorf("%s, the gallery is still in WAL mode", when)
		}
	}
	requireNoError(t, enableWAL()())
	openStore(t, s.path)
	expectRollbackJournal("after opening")

	closeOtherProgram := enableWAL()
	if count := getCounts(t, s).SampleCount; count != 2 {
		t.Errorf("a read in WAL mode counts %d samples", count)
	}
	s.lockTimeout = time.Millisecond
	if _, err := s.Remove(ctx, label); !errors.Is(err, ErrBusy) {
		t.Errorf("a removal while another program has the log open: %v", err)
	}
	requireNoError(t, closeOtherProgram())
	_, err := s.Remove(ctx, label)
	requireNoError(t, err)
	expectRollbackJournal("after a removal")
	if bytes.Contains(readFile(t, s.path), []byte(label)) {
		t.Error("the removed label is still in the file")
	}
}
