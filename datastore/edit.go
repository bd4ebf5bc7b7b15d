package datastore

import (
	"context"
	"fmt"
)

// Remove erases whole classes, and returns how many samples they had. It
// removes nothing unless it finds them all.
func (s *Store) Remove(ctx context.Context, labels ...string) (sampleCount int, err error) {
	err = s.erase(ctx, func(t *tx) {
		var ids []int64
		for _, label := range labels {
			ids = append(ids, t.listSampleIDs(t.requireLabel(label))...)
		}
		sampleCount = t.removeSamples(ids)
	})
	return sampleCount, err
}

// RemoveClass is [Store.Remove] for one version of a class. It fails with
// [ErrStale] if the class has changed, and with [ErrNotFound] if it is gone.
func (s *Store) RemoveClass(ctx context.Context, class ClassVersion) (sampleCount int, err error) {
	err = s.erase(ctx, func(t *tx) { sampleCount = t.removeSamples(t.listSampleIDs(t.requireVersion(class))) })
	return sampleCount, err
}

// RemoveSamples erases samples, and any class that they leave empty. It removes
// nothing unless it finds them all.
func (s *Store) RemoveSamples(ctx context.Context, ids ...int64) error {
	return s.erase(ctx, func(t *tx) { t.removeSamples(ids) })
}

func (t *tx) listSampleIDs(classID int64) []int64 {
	return t.queryIDs("SELECT id FROM samples WHERE class = ?", classID)
}

// removeSamples returns the number of distinct ids.
func (t *tx) removeSamples(ids []int64) int {
	var classIDs []int64
	removed := map[int64]bool{}
	for _, id := range ids {
		if removed[id] {
			continue
		}
		t.dropContribution(id)
		t.exec("DELETE FROM contents WHERE sample = ?", id)
		t.exec("DELETE FROM features WHERE sample = ?", id)
		var classID int64
		if !t.queryRow("DELETE FROM samples WHERE id = ? RETURNING class", []any{id}, &classID) {
			t.fail(fmt.Errorf("sample %d is %w", id, ErrNotFound))
		}
		removed[id] = true
		classIDs = append(classIDs, classID)
	}
	t.recordChanges(classIDs...)
	return len(removed)
}

// Rename gives a class another label, and keeps the model. If the label is taken,
// the classes become one when merge is set, and otherwise the error is [ErrExists].
func (s *Store) Rename(ctx context.Context, from, to string, merge bool) error {
	return s.erase(ctx, func(t *tx) { t.renameClass(t.requireLabel(from), to, merge) })
}

// RenameClass is [Store.Rename] for one version of a class, with the errors of
// [Store.RemoveClass].
func (s *Store) RenameClass(ctx context.Context, class ClassVersion, to string, merge bool) error {
	return s.erase(ctx, func(t *tx) { t.renameClass(t.requireVersion(class), to, merge) })
}

func (t *tx) renameClass(classID int64, to string, merge bool) {
	switch targetID, taken := t.findClass(to); {
	case !taken:
		t.exec("UPDATE gallery SET revision = revision + 1")
		t.exec("UPDATE classes SET label = ?, revision = (SELECT revision FROM gallery) WHERE id = ?", to, classID)
	case targetID == classID:
	case merge:
		t.exec("UPDATE samples SET class = ? WHERE class = ?", targetID, classID)
		t.recordChanges(classID, targetID)
	default:
		t.fail(fmt.Errorf("%q is %w", to, ErrExists))
	}
}

// requireLabel returns the ID of the class that has label, or fails the transaction.
func (t *tx) requireLabel(label string) int64 {
	id, found := t.findClass(label)
	if !found {
		t.fail(fmt.Errorf("%q is %w", label, ErrNotFound))
	}
	return id
}

// requireVersion returns class.ID, and fails the transaction unless class is current.
func (t *tx) requireVersion(class ClassVersion) int64 {
	var label string
	var revision int64
	if !t.queryRow("SELECT label, revision FROM classes WHERE id = ?", []any{class.ID}, &label, &revision) {
		t.fail(fmt.Errorf("class %d is %w", class.ID, ErrNotFound))
	} else if revision != class.Revision {
		t.fail(fmt.Errorf("%q has %w", label, ErrStale))
	}
	return class.ID
}
