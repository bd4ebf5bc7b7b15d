package datastore

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// newModel has a record for each class, which is its label.
func newModel(c Catalog, separable bool) Model {
	m := Model{Header: []byte("header"), Shared: []byte("shared"), Separable: separable, ClassRecords: map[ClassVersion][]byte{}}
	for _, class := range c.Classes {
		m.ClassRecords[class.ClassVersion] = []byte(class.Label)
	}
	return m
}

// listStoredRecords lists the records of the stored model.
func listStoredRecords(t *testing.T, s *Store) (records []string) {
	t.Helper()
	_, m, err := s.LoadModel(t.Context(), Catalog{}, nil)
	requireNoError(t, err)
	if m != nil {
		for _, record := range m.ClassRecords {
			records = append(records, string(record))
		}
	}
	slices.Sort(records)
	return records
}

func TestChangesInvalidateModelRecords(t *testing.T) {
	ctx := t.Context()
	for name, c := range map[string]struct {
		change func(*Store) error
		left   []string
	}{
		"add":    {func(s *Store) error { addSamples(t, s, newSample("ann", "5")); return nil }, []string{"bob", "cat"}},
		"remove": {func(s *Store) error { _, err := s.Remove(ctx, "bob"); return err }, []string{"ann", "cat"}},
		"sample": {func(s *Store) error { return s.RemoveSamples(ctx, 1) }, []string{"bob", "cat"}},
		"merge":  {func(s *Store) error { return s.Rename(ctx, "ann", "bob", true) }, []string{"cat"}},
		"config": {func(s *Store) error { return s.SetFeatureConfig(ctx, "other") }, nil},
	} {
		for _, separable := range []bool{true, false} {
			s := createStore(t)
			addSamples(t, s, newSample("ann", "1"), newSample("ann", "2"), newSample("bob", "3"), newSample("cat", "4"))
			basis := getCatalog(t, s)
			requireNoError(t, s.SaveModel(ctx, basis, newModel(basis, separable)))
			requireNoError(t, c.change(s))
			expected := c.left
			if !separable {
				expected = nil
			}
			if got := listStoredRecords(t, s); !slices.Equal(got, expected) {
				t.Errorf("%s, separable %t: records are %q, expected %q", name, separable, got, expected)
			}
			// The same holds when the change comes while the model is being fitted.
			_, err := s.SaveTraining(ctx, basis, "{}", newModel(basis, separable))
			requireNoError(t, err)
			if got := listStoredRecords(t, s); !slices.Equal(got, expected) {
				t.Errorf("%s during a fit, separable %t: records are %q, expected %q", name, separable, got, expected)
			}
		}
	}
}

func TestRefitDoesNotReplaceNewerTraining(t *testing.T) {
	s, ctx := createStore(t), t.Context()
	addSamples(t, s, newSample("ann", "1"))
	basis := getCatalog(t, s)
	_, err := s.SaveTraining(ctx, basis, `{"method":"new"}`, newModel(basis, true))
	requireNoError(t, err)
	late := Model{Header: []byte("old"), Shared: []byte("old"), Separable: true, ClassRecords: map[ClassVersion][]byte{basis.Classes[0].ClassVersion: []byte("old")}}
	requireNoError(t, s.SaveModel(ctx, basis, late))
	requireNoError(t, s.CompleteModel(ctx, basis, late))
	if got := listStoredRecords(t, s); !slices.Equal(got, []string{"ann"}) {
		t.Errorf("records are %q", got)
	}
}

func TestUnchangedRecordsAreNotReadAgain(t *testing.T) {
	s, ctx := createStore(t), t.Context()
	addSamples(t, s, newSample("ann", "1"), newSample("bob", "2"))
	then := getCatalog(t, s)
	addSamples(t, s, newSample("bob", "3"))
	now := getCatalog(t, s)
	requireNoError(t, s.SaveModel(ctx, now, newModel(now, true)))
	held := map[ClassVersion][]byte{then.Classes[0].ClassVersion: []byte("held"), then.Classes[1].ClassVersion: []byte("held")}
	for header, expected := range map[string]string{"header": "held bob", "another fit": "ann bob"} {
		_, m, err := s.LoadModel(ctx, then, &Model{Header: []byte(header), ClassRecords: held})
		requireNoError(t, err)
		if got := fmt.Sprintf("%s %s", m.ClassRecords[now.Classes[0].ClassVersion], m.ClassRecords[now.Classes[1].ClassVersion]); got != expected {
			t.Errorf("with the records of %q in memory: %s, expected %s", header, got, expected)
		}
	}
}

func TestRenameKeepsTheModel(t *testing.T) {
	s := createStore(t)
	addSamples(t, s, newSample("ann", "1"), newSample("bob", "2"))
	basis := getCatalog(t, s)
	requireNoError(t, s.SaveModel(t.Context(), basis, newModel(basis, false)))
	requireNoError(t, s.Rename(t.Context(), "ann", "cat", false))
	if got := listStoredRecords(t, s); !slices.Equal(got, []string{"ann", "bob"}) || getCatalog(t, s).Revision == basis.Revision {
		t.Errorf("records are %q, or the revision is unchanged", got)
	}
}

func TestSharedRecordIsErasedWithAContributor(t *testing.T) {
	s, ctx := createStore(t), t.Context()
	addSamples(t, s, newSample("ann", "1"), newSample("bob", "2"), newSample("cat", "3"))
	basis := getCatalog(t, s)
	m := newModel(basis, true)
	m.Shared, m.Contributors = []byte("mean of 1 and 2"), []int64{1, 2}
	expectStored := func(when string, expected bool) {
		t.Helper()
		_, loaded, err := s.LoadModel(ctx, Catalog{}, nil)
		requireNoError(t, err)
		if inFile := bytes.Contains(readFile(t, s.path), m.Shared); inFile != expected || (loaded.Shared != nil) != expected || !slices.Contains(loaded.Contributors, 2) {
			t.Errorf("%s: in the file %t, loaded as %+v", when, inFile, loaded)
		}
	}
	requireNoError(t, s.SaveModel(ctx, basis, m))
	requireNoError(t, s.RemoveSamples(ctx, 3))
	expectStored("after removing another sample", true)
	requireNoError(t, s.RemoveSamples(ctx, 1))
	expectStored("after removing a contributor", false)
	_, err := s.SaveTraining(ctx, basis, "{}", m)
	requireNoError(t, errors.Join(err, s.CompleteModel(ctx, basis, m)))
	expectStored("after a fit that began before the removal", false)
	m.Shared, m.Contributors = []byte("mean of 2"), []int64{2}
	requireNoError(t, s.CompleteModel(ctx, basis, m))
	expectStored("after a new estimate", true)
}

func TestUpdatedCatalogEqualsAFullRead(t *testing.T) {
	s, ctx, random := createStore(t), t.Context(), rand.New(rand.NewPCG(1, 2))
	pickLabel := func() string { return fmt.Sprint(random.IntN(6)) }
	var updated Catalog
	for step := range 80 {
		var err error
		switch random.IntN(5) {
		case 0:
			_, err = s.Remove(ctx, pickLabel())
		case 1:
			err = s.RemoveSamples(ctx, int64(random.IntN(step+1)))
		case 2:
			err = s.Rename(ctx, pickLabel(), pickLabel(), true)
		default:
			addSamples(t, s, newSample(pickLabel(), fmt.Sprint(step)), newSample(pickLabel(), fmt.Sprint(-step)))
		}
		if !errors.Is(err, ErrNotFound) {
			requireNoError(t, err)
		}
		if random.IntN(2) == 0 {
			updated, _, err = s.LoadModel(ctx, updated, nil)
			if expected := getCatalog(t, s); err != nil || !reflect.DeepEqual(updated, expected) && len(updated.Classes)+len(expected.Classes) > 0 {
				t.Fatalf("step %d: got %v, %v; expected %v", step, updated, err, expected)
			}
		}
	}
}
