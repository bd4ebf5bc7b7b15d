package datastore

import (
	"cmp"
	"context"
	"slices"
)

// State is what a gallery records about itself.
type State struct {
	Revision      int64  // increases with each change that affects answers
	Epoch         int64  // increases when the feature configuration or the model's shared record is replaced
	FeatureConfig string // how features are computed, as JSON
	Settings      string // of the last training, as JSON
}

// State is cheap enough to call before every query.
func (s *Store) State(ctx context.Context) (state State, err error) {
	err = s.read(ctx, func(t *tx) { state = t.readState() })
	return state, err
}

func (t *tx) readState() (s State) {
	t.queryRow("SELECT revision, epoch, recipe, settings FROM gallery", nil,
		&s.Revision, &s.Epoch, &s.FeatureConfig, &s.Settings)
	return s
}

// Counts is a gallery's state and size, which are far cheaper than its [Catalog].
type Counts struct {
	State
	ClassCount, SampleCount int
}

// Counts counts the gallery's classes and samples.
func (s *Store) Counts(ctx context.Context) (c Counts, err error) {
	err = s.read(ctx, func(t *tx) {
		c.State = t.readState()
		t.queryRow("SELECT (SELECT count(*) FROM classes), (SELECT count(*) FROM samples)", nil, &c.ClassCount, &c.SampleCount)
	})
	return c, err
}

// ClassVersion identifies a class as it is between two changes. An ID is never
// reused, and Revision increases when the class's label or samples change.
type ClassVersion struct{ ID, Revision int64 }

// ClassSummary is a class without its list of samples.
type ClassSummary struct {
	ClassVersion
	Label         string
	SampleCount   int
	FirstSampleID int64
}

// ListClasses returns a summary of each class.
func (s *Store) ListClasses(ctx context.Context) (summaries []ClassSummary, err error) {
	err = s.read(ctx, func(t *tx) {
		var c ClassSummary
		t.queryRows(`SELECT id, revision, label, sample_count, first_sample FROM classes
			JOIN (SELECT class, count(*) AS sample_count, min(id) AS first_sample FROM samples GROUP BY class) ON id = class`,
			nil, []any{&c.ID, &c.Revision, &c.Label, &c.SampleCount, &c.FirstSampleID}, func() { summaries = append(summaries, c) })
	})
	return summaries, err
}

// Class is a label and its samples, oldest first. It has at least one.
type Class struct {
	ClassVersion
	Label   string
	Samples []Sample
}

// Sample names a stored sample. An ID is never reused.
type Sample struct {
	ID   int64
	Name string
}

// Catalog is all of a gallery but its blobs, as of one moment.
type Catalog struct {
	State
	Classes []Class // oldest first
	format  int     // of the file when it was read
}

// Catalog lists the gallery.
func (s *Store) Catalog(ctx context.Context) (c Catalog, err error) {
	err = s.read(ctx, func(t *tx) { c = t.updateCatalog(Catalog{}) })
	return c, err
}

// ListChangedClasses returns the classes that have changed since the gallery had
// this revision, oldest first.
func (s *Store) ListChangedClasses(ctx context.Context, revision int64) (classes []Class, err error) {
	err = s.read(ctx, func(t *tx) { classes = t.readChangedClasses(revision) })
	return classes, err
}

// FindClass returns the class that has this label, or [ErrNotFound].
func (s *Store) FindClass(ctx context.Context, label string) (class Class, err error) {
	err = s.read(ctx, func(t *tx) {
		if classes := t.readClasses("classes.id = ?", t.requireLabel(label)); len(classes) > 0 {
			class = classes[0]
		}
	})
	return class, err
}

// updateCatalog returns the current catalogue, and reads only the classes that have
// changed since earlier. That needs format 2, where a changed class takes the
// gallery's revision.
func (t *tx) updateCatalog(earlier Catalog) Catalog {
	c := Catalog{State: t.readState(), format: t.format}
	if earlier.format != Format || earlier.Revision > c.Revision {
		c.Classes = t.readClasses("true")
		return c
	}
	c.Classes = slices.Clone(earlier.Classes)
	for _, class := range t.readChangedClasses(earlier.Revision) {
		if i, found := slices.BinarySearchFunc(c.Classes, class.ID, compareClassID); found {
			c.Classes[i] = class
		} else {
			c.Classes = append(c.Classes, class) // IDs ascend
		}
	}
	var classCount int
	if t.queryRow("SELECT count(*) FROM classes", nil, &classCount); classCount != len(c.Classes) {
		remaining := t.queryIDs("SELECT id FROM classes ORDER BY id")
		c.Classes = slices.DeleteFunc(c.Classes, func(class Class) bool {
			_, found := slices.BinarySearch(remaining, class.ID)
			return !found
		})
	}
	return c
}

func compareClassID(class Class, id int64) int { return cmp.Compare(class.ID, id) }

func (t *tx) readChangedClasses(revision int64) []Class {
	return t.readClasses("classes.id IN (SELECT id FROM classes WHERE revision > ?)", revision)
}

// readClasses returns the classes that satisfy an SQL condition, oldest first.
func (t *tx) readClasses(condition string, args ...any) (classes []Class) {
	var class Class
	var sample Sample
	t.queryRows(`SELECT classes.id, revision, label, samples.id, name FROM classes JOIN samples ON classes.id = class
		WHERE `+condition+` ORDER BY classes.id, samples.id`,
		args, []any{&class.ID, &class.Revision, &class.Label, &sample.ID, &sample.Name}, func() {
			if n := len(classes); n == 0 || classes[n-1].ID != class.ID {
				classes = append(classes, class)
			}
			last := &classes[len(classes)-1]
			last.Samples = append(last.Samples, sample)
		})
	return classes
}
