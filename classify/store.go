package classify

import (
	"encoding/json"
	"errors"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
)

// FormatVersion changes with the stored form of a model, or with its meaning. A model
// of another version is not converted: it is refitted from its samples.
const FormatVersion = 10

// ErrVersion reports a model that was stored in another format.
var ErrVersion = errors.New("the model was stored by another version")

// StoredClass is one class of a model. Data does not include the label, so renaming a
// class needs no refit.
type StoredClass struct {
	Label string
	Data  []byte
}

// Classes returns the model's classes. The caller must not change them.
func (m *Model) Classes() []StoredClass { return m.classes }

// HasClass reports whether the model has a class with this label.
func (m *Model) HasClass(label string) bool {
	_, ok := m.indices[label]
	return ok
}

// MarshalShared returns the stored form of everything but [Model.Classes].
func (m *Model) MarshalShared() []byte {
	settings, _ := json.Marshal(m.settings) // valid settings hold no NaN
	var w binenc.Writer
	w.Int(FormatVersion)
	w.Bytes(settings)
	w.Int(len(m.calibrator))
	for _, knot := range m.calibrator {
		w.Float(knot.Score)
		w.Float(knot.LogHazard)
	}
	for _, record := range m.listSharedRecords() {
		w.Bytes(*record)
	}
	return w
}

// listSharedRecords returns the shared record of each group, and then the verifier's.
func (m *Model) listSharedRecords() (records []*[]byte) {
	for i := range m.shared {
		records = append(records, &m.shared[i])
	}
	if m.HasVerifier() {
		records = append(records, m.verifier.listSharedRecords()...)
	}
	return records
}

// Load restores a model. It keeps shared and the classes' data without copying them.
// Unless the model is class-wise, the classes must be in the order of [Model.Classes].
func Load(schema Schema, shared []byte, classes []StoredClass) (*Model, error) {
	r := binenc.NewReader(shared)
	if r.Int() != FormatVersion {
		return nil, ErrVersion
	}
	var settings Settings
	if json.Unmarshal(r.Bytes(), &settings) != nil {
		return nil, binenc.ErrCorrupt
	}
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	var estimated Calibrator
	for knotCount := r.Int(); r.Require(knotCount != 1) && len(estimated) < knotCount; {
		estimated = append(estimated, features.Knot{Score: r.Float(), LogHazard: r.Float()})
	}
	m := newModel(schema, settings)
	if m.calibrator == nil || m.schema.ImpostorPriorWeight > 0 && estimated != nil {
		m.calibrator = estimated
	}
	for _, record := range m.listSharedRecords() {
		*record = r.Bytes()
	}
	if err := r.Close(); err != nil {
		return nil, err
	}
	return m.WithClasses(classes)
}

// WithClasses returns a model with the same shared statistics and the given classes,
// which come from [Model.Classes] or [Model.FitClasses].
func (m *Model) WithClasses(classes []StoredClass) (_ *Model, err error) {
	next := *m
	next.classes, next.indices, next.scorers = classes, make(map[string]int, len(classes)), make([]Scorer, len(m.kinds))
	records := make([][][]byte, len(m.kinds))
	for i := range records {
		records[i] = make([][]byte, len(classes))
	}
	var verifierClasses []StoredClass
	for index, class := range classes {
		next.indices[class.Label] = index
		r := binenc.NewReader(class.Data)
		for i := range records {
			records[i][index] = r.Bytes()
		}
		if m.HasVerifier() {
			verifierClasses = append(verifierClasses, StoredClass{class.Label, r.Bytes()})
		}
		if err := r.Close(); err != nil {
			return nil, err
		}
	}
	for i, kind := range m.kinds {
		if next.scorers[i], err = kind.load(m.schema.Groups[i], m.settings, m.shared[i], records[i]); err != nil {
			return nil, err
		}
	}
	if m.HasVerifier() {
		if next.verifier, err = m.verifier.WithClasses(verifierClasses); err != nil {
			return nil, err
		}
	}
	next.calibrator = next.adaptToPopulation()
	return &next, nil
}
