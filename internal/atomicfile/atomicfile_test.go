package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expectOnlyFile checks that path has this content, and is alone in its directory.
func expectOnlyFile(t *testing.T, path, expected string) {
	t.Helper()
	if data, err := os.ReadFile(path); err != nil || string(data) != expected {
		t.Errorf("content is %q, %v; expected %q", data, err, expected)
	}
	if names := listNames(t, filepath.Dir(path)); len(names) != 1 {
		t.Errorf("the directory has %q", names)
	}
}

func listNames(t *testing.T, directory string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(directory)
	requireNoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestDestinationChangesOnlyOnSuccess(t *testing.T) {
	for _, name := range []string{"out.bin", "x" + strings.Repeat("é", 127)} {
		path := filepath.Join(t.TempDir(), name)
		requireNoError(t, WriteBytes(path, Options{}, []byte("old")))
		errWriter := errors.New("the writer failed")
		err := Write(path, Options{}, func(w io.Writer) error {
			_, err := w.Write(make([]byte, 1<<20))
			requireNoError(t, err)
			return errWriter
		})
		if !errors.Is(err, errWriter) {
			t.Errorf("got %v, expected the writer's error", err)
		}
		expectOnlyFile(t, path, "old")
		requireNoError(t, WriteBytes(path, Options{}, []byte("new")))
		expectOnlyFile(t, path, "new")
	}
}

func TestNoReplaceKeepsAFileCreatedMeanwhile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.bin")
	for _, when := range []string{"during", "before"} {
		err := Write(path, Options{NoReplace: true}, func(io.Writer) error { return os.WriteFile(path, []byte(when), 0o600) })
		if !errors.Is(err, fs.ErrExist) {
			t.Errorf("with a file created %s the write: %v", when, err)
		}
		expectOnlyFile(t, path, "during")
	}
}

func TestOnlyAbandonedPartialFilesAreRemoved(t *testing.T) {
	directory := t.TempDir()
	path, other := filepath.Join(directory, "a"), filepath.Join(directory, "b")
	for _, abandoned := range []string{path, other} {
		requireNoError(t, os.WriteFile(PartialPath(abandoned), []byte("abandoned"), 0o600))
	}
	requireNoError(t, Write(path, Options{}, func(w io.Writer) error {
		if err := WriteBytes(path, Options{}, []byte("second")); !errors.Is(err, ErrInUse) {
			t.Errorf("a second writer got %v", err)
		}
		RemoveAbandoned(directory)
		if names := listNames(t, directory); !slices.Equal(names, []string{"a.sparsight-partial"}) {
			t.Errorf("during the write, the directory has %q", names)
		}
		_, err := io.WriteString(w, "first")
		return err
	}))
	expectOnlyFile(t, path, "first")
}

func TestErrorNamesTheDestination(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "out.bin")
	if err := WriteBytes(path, Options{}, nil); !errors.Is(err, fs.ErrNotExist) || !strings.HasPrefix(err.Error(), "write "+path+": ") {
		t.Errorf("got %v", err)
	}
}
