package datastore

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestBackupKeepsAFileCreatedMeanwhile(t *testing.T) {
	s, dir := createStore(t), t.TempDir()
	path := filepath.Join(dir, "copy.db")
	entries := func() int {
		found, err := os.ReadDir(dir)
		requireNoError(t, err)
		return len(found)
	}
	done := make(chan error, 1)
	// A write in progress blocks the backup, once it has begun its partial file.
	requireNoError(t, s.write(t.Context(), func(*tx) {
		go func() { done <- s.Backup(t.Context(), path) }()
		for entries() == 0 && len(done) == 0 {
			time.Sleep(time.Millisecond)
		}
		requireNoError(t, os.WriteFile(path, []byte("theirs"), 0o600))
	}))
	if err := <-done; !errors.Is(err, fs.ErrExist) || string(readFile(t, path)) != "theirs" || entries() != 1 {
		t.Errorf("got %v, and %d files; theirs has %d bytes", err, entries(), len(readFile(t, path)))
	}
}
