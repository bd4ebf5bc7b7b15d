package datastore

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func copyFormat1(t *testing.T) (path string) {
	path = filepath.Join(t.TempDir(), "gallery.db")
	requireNoError(t, os.WriteFile(path, readFile(t, "../testdata/format1.db"), 0o600))
	return path
}

func getFormat(t *testing.T, s *Store) (format int) {
	requireNoError(t, s.read(t.Context(), func(t *tx) { format = t.format }))
	return format
}

func listSchema(t *testing.T, s *Store) (statements []string) {
	var statement string
	requireNoError(t, s.read(t.Context(), func(t *tx) {
		t.queryRows("SELECT sql FROM sqlite_schema WHERE sql NOT NULL ORDER BY name", nil, []any{&statement}, func() { statements = append(statements, statement) })
	}))
	return statements
}

func TestFormat1IsUnchangedUntilAWriteSucceeds(t *testing.T) {
	path, ctx := copyFormat1(t), t.Context()
	before, s := readFile(t, path), openStore(t, path)
	catalog, model, err := s.LoadModel(ctx, Catalog{}, nil)
	if err != nil || len(catalog.Classes) != 3 || model != nil {
		t.Errorf("LoadModel gave %d classes, %v, %v", len(catalog.Classes), model, err)
	}
	if features, err := s.Features(ctx, testKey, 1); err != nil || features[0] != nil {
		t.Errorf("Features gave %v, %v", features, err)
	}
	requireNoError(t, s.CheckWritable(ctx))
	if _, err := s.Remove(ctx, "nobody"); !errors.Is(err, ErrNotFound) {
		t.Errorf("Remove gave %v", err)
	}
	if !bytes.Equal(readFile(t, path), before) {
		t.Error("the file has changed")
	}
}

func TestMigrationKeepsEverySample(t *testing.T) {
	path, ctx := copyFormat1(t), t.Context()
	s, otherProcess := openStore(t, path), openStore(t, path)
	catalog := getCatalog(t, s)
	contents, err := s.Contents(ctx, 1, 2, 3, 4, 5, 6)
	requireNoError(t, err)

	requireNoError(t, otherProcess.SetFeatures(ctx, testKey, []int64{1}, [][]byte{[]byte("new")}))
	if got, expected := listSchema(t, s), listSchema(t, createStore(t)); getFormat(t, s) != Format || !reflect.DeepEqual(got, expected) {
		t.Errorf("format %d has schema %q, expected %q", getFormat(t, s), got, expected)
	}
	if features, err := s.Features(ctx, testKey, 1); err != nil || string(features[0]) != "new" {
		t.Errorf("Features gave %q, %v", features, err)
	}
	if migrated, err := s.Contents(ctx, 1, 2, 3, 4, 5, 6); err != nil || !reflect.DeepEqual(migrated, contents) || !reflect.DeepEqual(getCatalog(t, s).Classes, catalog.Classes) {
		t.Errorf("the samples have changed: %v", err)
	}
	expectNoFaults(t, s)
}

func TestRemovalFromFormat1ErasesItsCaches(t *testing.T) {
	path := copyFormat1(t)
	s := openStore(t, path)
	fragments := [][]byte{[]byte("Sánchez")}
	requireNoError(t, s.read(t.Context(), func(t *tx) {
		var fragment []byte
		t.queryRows(`SELECT substr(data, length(data) / 2, 48) FROM (SELECT data FROM contents WHERE sample = 3
			UNION ALL SELECT data FROM features WHERE sample = 3 UNION ALL SELECT data FROM class_models WHERE class = 2)`,
			nil, []any{&fragment}, func() { fragments = append(fragments, fragment) })
	}))
	before := readFile(t, path)
	_, err := s.Remove(t.Context(), "Sánchez")
	requireNoError(t, err)
	for i, fragment := range fragments {
		if !bytes.Contains(before, fragment) || bytes.Contains(readFile(t, path), fragment) || len(fragments) != 4 {
			t.Errorf("fragment %d of %d was not stored, or was not erased", i, len(fragments))
		}
	}
}
