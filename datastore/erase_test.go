package datastore

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Everything about a person repeats their label, so that any fragment of it shows.
// Sizes vary, and classes are added and removed, so that SQLite moves rows between pages.
func TestRemovalLeavesNoByte(t *testing.T) {
	s, ctx, random := createStore(t), t.Context(), rand.New(rand.NewPCG(1, 2))
	repeatLabel := func(label string, maxCount int) []byte { return bytes.Repeat([]byte(label), 1+random.IntN(maxCount)) }
	present, serial := map[string]bool{}, 0
	for round := range 12 {
		var batch []NewSample
		for range 80 {
			label := fmt.Sprintf("<~%06d>", random.IntN(1e6))
			present[label], serial = true, serial+1
			sample := NewSample{Label: label, Name: string(repeatLabel(label, 20)), Content: repeatLabel(label, 100), Features: map[string][]byte{testKey.Group: repeatLabel(label, 600)}}
			copy(sample.Hash[:], fmt.Sprint(label, serial))
			batch = append(batch, sample)
		}
		addSamples(t, s, batch...)
		basis := getCatalog(t, s)
		model := Model{Shared: []byte("shared"), Separable: true, ClassRecords: map[ClassVersion][]byte{}}
		var removed []string
		for _, class := range basis.Classes {
			model.ClassRecords[class.ClassVersion] = repeatLabel(class.Label, 100)
			if random.IntN(3) == 0 {
				removed = append(removed, class.Label)
				delete(present, class.Label)
			}
		}
		requireNoError(t, s.SaveModel(ctx, basis, model))
		_, err := s.Remove(ctx, removed...)
		requireNoError(t, err)

		found := map[string]bool{}
		for _, rest := range bytes.Split(readFile(t, s.path), []byte("<~"))[1:] {
			if len(rest) >= 7 && rest[6] == '>' {
				found[string(rest[:7])] = true
			}
		}
		for digits := range found {
			if !present["<~"+digits] {
				t.Fatalf("round %d: <~%s was removed, and is still in the file", round, digits)
			}
		}
		if len(found) != len(present) {
			t.Fatalf("round %d: the search finds %d of the %d people left", round, len(found), len(present))
		}
	}
	if entries, _ := os.ReadDir(filepath.Dir(s.path)); len(entries) != 1 {
		t.Errorf("the gallery is not one file: %v", entries)
	}
	expectNoFaults(t, s)
}

func TestRemovalIsAllOrNothing(t *testing.T) {
	s, ctx := createStore(t), t.Context()
	addSamples(t, s, newSample("ann", "1"), newSample("ann", "2"), newSample("bob", "3"))
	_, err := s.Remove(ctx, "ann", "nobody")
	if other := s.RemoveSamples(ctx, 1, 99); !errors.Is(err, ErrNotFound) || !errors.Is(other, ErrNotFound) || getCounts(t, s).SampleCount != 3 {
		t.Errorf("removing what is partly there: %v; %v", err, other)
	}
	if n, err := s.Remove(ctx, "ann", "ann"); n != 2 || err != nil {
		t.Errorf("removed %d, %v", n, err)
	}
	requireNoError(t, s.RemoveSamples(ctx, 3, 3))
	if err := s.Rename(ctx, "bob", "cat", false); !errors.Is(err, ErrNotFound) {
		t.Errorf("a class outlived its last sample: %v", err)
	}
}

func TestStaleVersionChangesNothing(t *testing.T) {
	ctx := t.Context()
	for name, c := range map[string]struct {
		change   func(*Store) error
		expected error
	}{
		"a sample added":   {func(s *Store) error { addSamples(t, s, newSample("ann", "4")); return nil }, ErrStale},
		"a sample removed": {func(s *Store) error { return s.RemoveSamples(ctx, 1) }, ErrStale},
		"merged into":      {func(s *Store) error { return s.Rename(ctx, "bob", "ann", true) }, ErrStale},
		"label reused": {func(s *Store) error {
			return errors.Join(s.Rename(ctx, "ann", "cat", false), s.Rename(ctx, "bob", "ann", false))
		}, ErrStale},
		"enrolled again": {func(s *Store) error {
			_, err := s.Remove(ctx, "ann", "bob")
			addSamples(t, s, newSample("ann", "1"))
			return err
		}, ErrNotFound},
	} {
		s := createStore(t)
		addSamples(t, s, newSample("ann", "1"), newSample("ann", "2"), newSample("bob", "3"))
		listed := getCatalog(t, s).Classes[0].ClassVersion
		requireNoError(t, c.change(s))
		before := getCounts(t, s)
		_, removeErr := s.RemoveClass(ctx, listed)
		renameErr := s.RenameClass(ctx, listed, "dan", false)
		if !errors.Is(removeErr, c.expected) || !errors.Is(renameErr, c.expected) || getCounts(t, s) != before {
			t.Errorf("%s: RemoveClass gave %v, and RenameClass %v", name, removeErr, renameErr)
		}
		requireNoError(t, s.RenameClass(ctx, getCatalog(t, s).Classes[0].ClassVersion, "dan", false))
		if count, err := s.RemoveClass(ctx, getCatalog(t, s).Classes[0].ClassVersion); count == 0 || err != nil {
			t.Errorf("%s: removing the current version gave %d, %v", name, count, err)
		}
	}
}

func FuzzParseBTreePage(f *testing.F) {
	for page := range slices.Chunk(readFile(f, "../testdata/format1.db")[pageSize:8*pageSize], pageSize) {
		f.Add(page)
	}
	f.Fuzz(func(t *testing.T, page []byte) {
		page = slices.Clone(page)
		unallocated, children, ok := parseBTreePage(page)
		clear(unallocated)
		if _, after, stillOK := parseBTreePage(page); ok != stillOK || !slices.Equal(children, after) {
			t.Errorf("zeroing changed children %v to %v", children, after)
		}
	})
}
