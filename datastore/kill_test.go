package datastore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sparsight/sparsight/internal/atomicfile"
)

// These tests run this binary again as a child process, which exits in the middle
// of an operation with no cleanup, as if it were killed.
const (
	childVariable = "SPARSIGHT_TEST_CHILD" // holds the gallery's path
	exitKilled    = 137
)

var childOperations = map[string]func(ctx context.Context, s *Store, args []string) error{
	"migrate": func(ctx context.Context, s *Store, _ []string) error {
		return s.write(ctx, func(t *tx) {
			t.putFeatures(testKey, 1, make([]byte, 4<<20)) // spills the migrated pages to the file
			os.Exit(exitKilled)
		})
	},
	"backup": func(ctx context.Context, s *Store, args []string) error {
		go func() {
			for {
				if info, err := os.Stat(atomicfile.PartialPath(args[0])); err == nil && info.Size() > 0 {
					os.Exit(exitKilled)
				}
			}
		}()
		return s.Backup(ctx, args[0])
	},
}

func TestMain(m *testing.M) {
	path := os.Getenv(childVariable)
	if path == "" {
		m.Run()
		return
	}
	s, err := Open(context.Background(), path)
	if err == nil {
		err = childOperations[os.Args[1]](context.Background(), s, os.Args[2:])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func runChild(t *testing.T, path string, args ...string) (killed bool) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), childVariable+"="+path, "GOMAXPROCS=2", "GORACE=atexit_sleep_ms=0")
	output, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != exitKilled) {
		t.Fatalf("%v: %s", err, output)
	}
	return err != nil
}

func TestKilledMigrationIsRolledBack(t *testing.T) {
	path := copyFormat1(t)
	before := readFile(t, path)
	if !runChild(t, path, "migrate") || bytes.Equal(readFile(t, path), before) {
		t.Fatal("the child was not killed in the middle of a write")
	}
	s := openStore(t, path)
	if format, count := getFormat(t, s), getCounts(t, s).SampleCount; format != 1 || count != 6 {
		t.Errorf("the file has format %d and %d samples", format, count)
	}
	expectNoFaults(t, s)
	requireNoError(t, s.RemoveSamples(t.Context(), 1))
	if format := getFormat(t, s); format != Format {
		t.Errorf("after a change, the format is %d", format)
	}
}

func TestNextBackupRemovesAKilledOne(t *testing.T) {
	s := createStore(t)
	for i := range 8 {
		sample := newSample("ann", fmt.Sprint(i))
		sample.Content = make([]byte, 1<<20)
		addSamples(t, s, sample)
	}
	for range 20 {
		directory := t.TempDir()
		monday, tuesday := filepath.Join(directory, "monday.db"), filepath.Join(directory, "tuesday.db")
		runChild(t, s.path, "backup", monday)
		if _, err := os.Stat(monday); err == nil {
			continue // it was complete
		}
		if entries, _ := os.ReadDir(directory); len(entries) == 0 || entries[0].Name() != "monday.db.sparsight-partial" {
			t.Errorf("a killed backup left %v", entries)
		}
		requireNoError(t, s.Backup(t.Context(), tuesday))
		if entries, _ := os.ReadDir(directory); len(entries) != 1 || entries[0].Name() != "tuesday.db" {
			t.Errorf("the next backup left %v", entries)
		}
		return
	}
	t.Skip("every backup finished before the kill")
}
