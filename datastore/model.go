package datastore

import (
	"bytes"
	"context"
)

// Model is a fitted model: a record that all classes share, and one for each class.
type Model struct {
	// Header identifies the whole fit that the records descend from. It must hold
	// nothing derived from a sample, because it outlasts Shared.
	Header []byte
	// Shared is nil after one of Contributors has been removed.
	Shared []byte
	// Contributors are the IDs of the samples that Shared was estimated from.
	Contributors []int64
	// Separable means that a change to one class invalidates only that class's record.
	// Otherwise any change but a rename drops the whole model.
	Separable    bool
	ClassRecords map[ClassVersion][]byte
}

// LoadModel returns the catalogue and what is left of the model after the changes
// since it was saved: nil, or one that may lack some records. Whatever is unchanged
// since an earlier result is shared with it and not read again; that may be zero and nil.
func (s *Store) LoadModel(ctx context.Context, earlierCatalog Catalog, earlier *Model) (c Catalog, m *Model, err error) {
	err = s.read(ctx, func(t *tx) {
		c = t.updateCatalog(earlierCatalog)
		var stored Model
		if !t.hasCache() || !t.queryRow("SELECT separable, header, data FROM model", nil, &stored.Separable, (*ownedBlob)(&stored.Header), (*ownedBlob)(&stored.Shared)) {
			return
		}
		if len(stored.Shared) == 0 {
			stored.Shared = nil
		}
		if earlier == nil || !bytes.Equal(earlier.Header, stored.Header) {
			earlier = new(Model)
		}
		stored.Contributors = t.queryIDs("SELECT sample FROM contributors")
		stored.ClassRecords = make(map[ClassVersion][]byte, len(c.Classes))
		for _, class := range c.Classes {
			record, found := earlier.ClassRecords[class.ClassVersion]
			if found || t.queryRow("SELECT data FROM class_models WHERE class = ?", []any{class.ID}, (*ownedBlob)(&record)) {
				stored.ClassRecords[class.ClassVersion] = record
			}
		}
		m = &stored
	})
	return c, m, err
}

// The methods below take the state that a model was fitted in. The gallery may have
// changed during the fit, and they store only what is still valid, so nothing of a
// sample that was removed meanwhile comes back.

// SaveTraining stores new settings and the model that they gave, and returns the
// gallery's new revision.
func (s *Store) SaveTraining(ctx context.Context, basis Catalog, settings string, m Model) (revision int64, err error) {
	err = s.write(ctx, func(t *tx) {
		t.replaceModel(basis, m)
		t.queryRow("UPDATE gallery SET settings = ?, revision = revision + 1 RETURNING revision", []any{settings}, &revision)
	})
	return revision, err
}

// SaveModel stores a model that was fitted with the gallery's own settings,
// unless another has been stored meanwhile.
func (s *Store) SaveModel(ctx context.Context, basis Catalog, m Model) error {
	return s.write(ctx, func(t *tx) {
		if current := t.readState(); current.Epoch == basis.Epoch && m.isValidAt(basis.State, current) {
			t.replaceModel(basis, m)
		}
	})
}

// CompleteModel adds the records of m to the stored model, unless that has been
// replaced meanwhile. It uses m.Shared only if the stored model has none.
func (s *Store) CompleteModel(ctx context.Context, basis Catalog, m Model) error {
	return s.write(ctx, func(t *tx) {
		if !t.hasRow("SELECT 1 FROM model WHERE header = ?", m.Header) {
			return
		}
		t.putClassRecords(basis, m.ClassRecords)
		if t.hasRow("SELECT 1 FROM model WHERE length(data) = 0") {
			t.putShared(m)
		}
	})
}

// isValidAt reports whether any of a model that was fitted in one state is valid in a later one.
func (m Model) isValidAt(fitted, current State) bool {
	return fitted.FeatureConfig == current.FeatureConfig && (m.Separable || fitted.Revision == current.Revision)
}

func (t *tx) replaceModel(basis Catalog, m Model) {
	t.dropModel()
	if m.isValidAt(basis.State, t.readState()) && t.putClassRecords(basis, m.ClassRecords) > 0 {
		t.exec("INSERT INTO model VALUES (1, ?, coalesce(?, x''), x'', x'')", m.Separable, m.Header)
		t.putShared(m)
	}
	t.exec("UPDATE gallery SET epoch = epoch + 1")
}

// putShared stores m's remaining contributors, and its shared record if that is all of them.
func (t *tx) putShared(m Model) {
	t.exec("DELETE FROM contributors")
	remainingCount := 0
	for _, id := range m.Contributors {
		remainingCount += t.exec("INSERT INTO contributors SELECT id FROM samples WHERE id = ?", id)
	}
	if remainingCount == len(m.Contributors) {
		t.exec("UPDATE model SET padding = ?, data = coalesce(?, x'')", getPadding(m.Shared), m.Shared)
	}
}

func (t *tx) putClassRecords(basis Catalog, records map[ClassVersion][]byte) (storedCount int) {
	for _, class := range basis.Classes {
		if record, ok := records[class.ClassVersion]; ok {
			storedCount += t.exec("INSERT OR REPLACE INTO class_models SELECT id, ?, coalesce(?, x'') FROM classes WHERE id = ? AND revision = ?",
				getPadding(record), record, class.ID, class.Revision)
		}
	}
	return storedCount
}

// dropContribution erases the shared record if it was estimated from this sample.
func (t *tx) dropContribution(sampleID int64) {
	if t.exec("DELETE FROM contributors WHERE sample = ?", sampleID) > 0 {
		t.exec("UPDATE model SET padding = x'', data = x''")
	}
}

func (t *tx) dropModel() {
	t.execScript("DELETE FROM class_models; DELETE FROM contributors; DELETE FROM model")
}
