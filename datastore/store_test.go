package datastore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
)

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func createStore(t testing.TB) *Store {
	t.Helper()
	s, err := Create(t.Context(), filepath.Join(t.TempDir(), "gallery.db"))
	requireNoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func openStore(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path)
	requireNoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func expectNoFaults(t *testing.T, s *Store) {
	t.Helper()
	if faults, err := s.CheckIntegrity(t.Context()); err != nil || len(faults) > 0 {
		t.Errorf("the gallery has faults %q, %v", faults, err)
	}
}

var testKey = FeatureKey{"patches", "1"}

func newSample(label, content string) NewSample {
	return NewSample{Label: label, Name: label + ".png", Hash: sha256.Sum256([]byte(content)), Content: []byte(content), Features: map[string][]byte{testKey.Group: []byte("of " + content)}}
}

func addSamples(t testing.TB, s *Store, samples ...NewSample) []Entry {
	t.Helper()
	entries, err := s.Add(t.Context(), Batch{FeatureConfig: "{}", Keys: []FeatureKey{testKey}, Samples: samples})
	requireNoError(t, err)
	return entries
}

func getCatalog(t testing.TB, s *Store) Catalog {
	t.Helper()
	c, err := s.Catalog(t.Context())
	requireNoError(t, err)
	return c
}

func getCounts(t testing.TB, s *Store) Counts {
	t.Helper()
	c, err := s.Counts(t.Context())
	requireNoError(t, err)
	return c
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	return data
}

func TestFindSampleDoesNotWaitForAWrite(t *testing.T) {
	s := createStore(t)
	addSamples(t, s, newSample("ann", "1"))
	find := func(content string) Entry {
		entry, err := s.FindSample(t.Context(), newSample("", content).Hash)
		requireNoError(t, err)
		return entry
	}
	if present, absent := find("1"), find("2"); present != (Entry{ID: 1, Label: "ann"}) || absent != (Entry{}) {
		t.Errorf("the entries are %v and %v", present, absent)
	}
	requireNoError(t, s.write(t.Context(), func(*tx) {
		if entry := find("1"); entry != (Entry{}) {
			t.Errorf("during a write, the entry is %v", entry)
		}
	}))
}

func TestContentIsStoredOnce(t *testing.T) {
	s := createStore(t)
	entries := addSamples(t, s, newSample("ann", "1"), newSample("ann", "1"), newSample("bob", "1"), newSample("bob", "2"))
	if expected := []Entry{{1, "ann", true}, {1, "ann", false}, {1, "ann", false}, {2, "bob", true}}; !slices.Equal(entries, expected) {
		t.Errorf("entries are %v, expected %v", entries, expected)
	}
	before := getCatalog(t, s)
	addSamples(t, s, newSample("cat", "2"))
	if after := getCounts(t, s); after != (Counts{before.State, 2, 2}) {
		t.Errorf("known content changed %+v to %+v", before, after)
	}
	_, err := s.Add(t.Context(), Batch{FeatureConfig: "other", Samples: []NewSample{newSample("cat", "3")}})
	if !errors.Is(err, ErrFeatureConfigChanged) {
		t.Errorf("a sample of another feature configuration: %v", err)
	}
}

func TestFeaturesAreKeyedByGroupAndVersion(t *testing.T) {
	s, ctx := createStore(t), t.Context()
	addSamples(t, s, newSample("ann", "1"), newSample("ann", "2"))
	otherGroup, newVersion := FeatureKey{"embedding", testKey.Version}, FeatureKey{testKey.Group, "2"}
	requireNoError(t, s.SetFeatures(ctx, otherGroup, []int64{1, 2}, [][]byte{nil, []byte("embedded")}))
	requireNoError(t, s.SetFeatures(ctx, newVersion, []int64{2, 99}, [][]byte{[]byte("new"), []byte("removed")}))
	for key, expected := range map[FeatureKey]string{testKey: `["of 1" "" ""]`, newVersion: `["" "new" ""]`, otherGroup: `["" "embedded" ""]`} {
		features, err := s.Features(ctx, key, 1, 2, 99)
		if got := fmt.Sprintf("%q", features); err != nil || got != expected {
			t.Errorf("features of %v are %s, %v; expected %s", key, got, err, expected)
		}
	}
	requireNoError(t, s.SetFeatureConfig(ctx, "other", otherGroup))
	for key, expected := range map[FeatureKey]string{newVersion: "", otherGroup: "embedded"} {
		if features, err := s.Features(ctx, key, 2); err != nil || string(features[0]) != expected {
			t.Errorf("with one group in use, features of %v are %q, %v", key, features, err)
		}
	}
}

func TestOtherFilesAreRefusedUntouched(t *testing.T) {
	database := func(statements string) func(string) {
		return func(path string) {
			db := openDatabase(path, "")
			_, err := db.Exec(statements)
			requireNoError(t, errors.Join(err, db.Close()))
		}
	}
	file := func(data []byte) func(string) {
		return func(path string) { requireNoError(t, os.WriteFile(path, data, 0o600)) }
	}
	for name, c := range map[string]struct {
		make     func(path string)
		expected error
	}{
		"one byte":       {file([]byte("x")), ErrNotGallery},
		"text":           {file(bytes.Repeat([]byte("notes\n"), 2000)), ErrNotGallery},
		"other database": {database("PRAGMA journal_mode = wal; CREATE TABLE gallery (x)"), ErrNotGallery},
		"empty database": {database("PRAGMA user_version = 1"), ErrNotGallery},
		"newer":          {database(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, Format+1)), ErrNewer},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "file")
		c.make(path)
		before := readFile(t, path)
		_, opening := Open(t.Context(), path)
		_, creating := Create(t.Context(), path)
		if !errors.Is(opening, c.expected) || !errors.Is(creating, c.expected) {
			t.Errorf("%s: Open says %v, and Create %v", name, opening, creating)
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 1 || !bytes.Equal(readFile(t, path), before) {
			t.Errorf("%s was touched", name)
		}
	}
}

func TestPathsAreNotParsedAsURIs(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these names nor file modes")
	}
	for _, name := range []string{"a?mode=ro#b%41 é.db", ":memory:", "file:x"} {
		t.Chdir(t.TempDir())
		if _, err := Open(t.Context(), name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("opening a missing %s: %v", name, err)
		}
		s, err := Create(t.Context(), name)
		requireNoError(t, err)
		requireNoError(t, errors.Join(s.Backup(t.Context(), name+"2"), s.Close()))
		entries, _ := os.ReadDir(".")
		if len(entries) != 2 || entries[0].Name() != name || entries[1].Name() != name+"2" {
			t.Fatalf("creating and backing up %s made %v", name, entries)
		}
		for _, entry := range entries {
			if info, _ := entry.Info(); info.Mode().Perm() != 0o600 {
				t.Errorf("%s has mode %v", entry.Name(), info.Mode())
			}
		}
	}
}

func TestReplacedFileIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be replaced")
	}
	s, other := createStore(t), createStore(t)
	addSamples(t, s, newSample("ann", "a"))
	requireNoError(t, os.Rename(other.path, s.path))
	if _, err := s.Catalog(t.Context()); !errors.Is(err, ErrReplaced) {
		t.Errorf("reading: %v", err)
	}
	if err := s.Backup(t.Context(), other.path); !errors.Is(err, ErrReplaced) {
		t.Errorf("backing up: %v", err)
	}
}

func TestBackup(t *testing.T) {
	s, ctx := createStore(t), t.Context()
	addSamples(t, s, newSample("ann", "1"), newSample("bob", "2"))
	requireNoError(t, s.RemoveSamples(ctx, 2))
	path := filepath.Join(t.TempDir(), "copy.db")
	requireNoError(t, s.Backup(ctx, path))
	if err := s.Backup(ctx, path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("backing up over a file: %v", err)
	}
	backup, err := Open(ctx, path)
	requireNoError(t, err)
	defer backup.Close()
	addSamples(t, backup, newSample("cat", "3"))
	contents, err := backup.Contents(ctx, 1, 2, 3)
	if got := fmt.Sprintf("%q", contents); err != nil || got != `["1" "" "3"]` {
		t.Errorf("the backup holds %s, %v", got, err)
	}
}

func TestCheckIntegrityFindsDamage(t *testing.T) {
	s := createStore(t)
	addSamples(t, s, newSample("ann", "1"))
	expectNoFaults(t, s)
	data := readFile(t, s.path)
	clear(data[5*pageSize : 7*pageSize])
	path := filepath.Join(t.TempDir(), "damaged.db")
	requireNoError(t, os.WriteFile(path, data, 0o600))
	damaged, err := Open(t.Context(), path)
	requireNoError(t, err)
	defer damaged.Close()
	if faults, err := damaged.CheckIntegrity(t.Context()); err != nil || len(faults) == 0 {
		t.Errorf("a damaged gallery has faults %q, %v", faults, err)
	}
}

// BenchmarkAdd stores batches of samples as large as a face's.
func BenchmarkAdd(b *testing.B) {
	s, n := createStore(b), 0
	batch, content, features := make([]NewSample, 256), make([]byte, 120*165), make([]byte, 9220)
	b.SetBytes(int64(len(batch) * (len(content) + len(features))))
	for b.Loop() {
		for i := range batch {
			batch[i] = newSample(fmt.Sprint(n/8), fmt.Sprint(n))
			batch[i].Content, batch[i].Features[testKey.Group], n = content, features, n+1
		}
		addSamples(b, s, batch...)
	}
}
