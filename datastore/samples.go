package datastore

import (
	"context"
	"crypto/sha256"
	"slices"
	"time"
)

// Hash identifies a sample's content as it arrived.
type Hash [sha256.Size]byte

// NewSample is a sample to be added.
type NewSample struct {
	Label, Name string
	Hash        Hash
	Content     []byte            // what features are computed from
	Features    map[string][]byte // by group name; optional
}

// Batch is samples that were prepared with one feature configuration.
type Batch struct {
	FeatureConfig string       // must be the gallery's, unless that has no samples
	Keys          []FeatureKey // of the groups in the samples' Features
	Samples       []NewSample
}

// Entry is the stored sample that has some content. Its ID is 0 if there is none.
type Entry struct {
	ID    int64
	Label string
	Added bool // by the call that returned it
}

// Add stores the samples whose content is new, and returns an entry for each
// sample of the batch.
func (s *Store) Add(ctx context.Context, batch Batch) (entries []Entry, err error) {
	entries = make([]Entry, len(batch.Samples))
	err = s.write(ctx, func(t *tx) {
		if t.readState().FeatureConfig != batch.FeatureConfig {
			if t.hasRow("SELECT 1 FROM samples") {
				t.fail(ErrFeatureConfigChanged)
			}
			t.setFeatureConfig(batch.FeatureConfig)
		}
		var changedClassIDs []int64
		for i, sample := range batch.Samples {
			if entries[i] = t.findSample(sample.Hash); entries[i].ID == 0 {
				classID := t.findOrAddClass(sample.Label)
				entries[i] = Entry{t.addSample(classID, sample, batch.Keys), sample.Label, true}
				changedClassIDs = append(changedClassIDs, classID)
			}
		}
		t.recordChanges(changedClassIDs...)
	})
	return entries, err
}

func (t *tx) findOrAddClass(label string) (id int64) {
	id, found := t.findClass(label)
	if !found {
		t.queryRow("INSERT INTO classes (label, revision) VALUES (?, 0) RETURNING id", []any{label}, &id)
	}
	return id
}

func (t *tx) findClass(label string) (id int64, found bool) {
	found = t.queryRow("SELECT id FROM classes WHERE label = ?", []any{label}, &id)
	return id, found
}

func (t *tx) addSample(classID int64, sample NewSample, keys []FeatureKey) (id int64) {
	t.queryRow("INSERT INTO samples (class, name, hash) VALUES (?, ?, ?) RETURNING id", []any{classID, sample.Name, sample.Hash[:]}, &id)
	t.exec("INSERT INTO contents VALUES (?, ?, ?)", id, getPadding(sample.Content), sample.Content)
	for _, key := range keys {
		t.putFeatures(key, id, sample.Features[key.Group])
	}
	return id
}

// recordChanges takes the classes whose samples have changed, in any order and with
// repeats. It gives them the gallery's next revision, deletes those that are now
// empty, and drops their records, or all of a model that is not separable.
func (t *tx) recordChanges(classIDs ...int64) {
	if len(classIDs) == 0 {
		return
	}
	slices.Sort(classIDs)
	for _, classID := range slices.Compact(classIDs) {
		t.exec("DELETE FROM class_models WHERE class = ?", classID)
		t.exec("UPDATE classes SET revision = (SELECT revision + 1 FROM gallery) WHERE id = ?", classID)
		t.exec("DELETE FROM classes WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM samples WHERE class = ?1)", classID)
	}
	t.exec("UPDATE gallery SET revision = revision + 1")
	if !t.hasRow("SELECT 1 FROM model WHERE separable AND EXISTS (SELECT 1 FROM class_models)") {
		t.dropModel()
	}
}

// FindSample returns the entry for a content's hash. It is for skipping work that
// [Store.Add] would discard, so it returns the zero entry rather than wait for one
// of this store's writes.
func (s *Store) FindSample(ctx context.Context, hash Hash) (entry Entry, err error) {
	if !s.access.TryAcquire(1) {
		return Entry{}, nil
	}
	defer s.access.Release(1)
	err = s.transact(ctx, time.Now(), true, func(t *tx) { entry = t.findSample(hash) })
	return entry, err
}

func (t *tx) findSample(hash Hash) (entry Entry) {
	t.queryRow("SELECT samples.id, label FROM samples JOIN classes ON classes.id = class WHERE hash = ?", []any{hash[:]}, &entry.ID, &entry.Label)
	return entry
}

// Contents returns each sample's content, or nil for one that has been removed.
func (s *Store) Contents(ctx context.Context, ids ...int64) ([][]byte, error) {
	contents := make([][]byte, len(ids))
	err := s.read(ctx, func(t *tx) {
		for i, id := range ids {
			t.queryRow("SELECT data FROM contents WHERE sample = ?", []any{id}, (*ownedBlob)(&contents[i]))
		}
	})
	return contents, err
}
