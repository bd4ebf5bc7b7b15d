package pipeline

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// maxDrift is the fraction of a gallery's samples or classes that may differ from
// those of the last whole fit before the whole model is fitted again.
const maxDrift = 0.1

// modelHeader describes a whole fit. It holds nothing that is derived from a sample.
type modelHeader struct {
	Nonce                   string // tells this fit from any other
	Version                 string // of the features and of the records' format
	ClassCount, SampleCount int
	LastSampleID            int64
	ClassOrder              []int64 // IDs in the model's order, if it is not class-wise
}

// completeModel fits what the stored model lacks. Saving the result only spares the
// next process the work, so a read-only file or a full disk is no failure.
func (g *Gallery) completeModel(ctx context.Context, s *snapshot, stored *datastore.Model) (m *fittedModel, err error) {
	// Up to ClassBatchSize classes, estimating the shared record is a whole fit.
	_, isUsable := s.parseHeader(stored)
	needsShared := isUsable && stored.Shared == nil && len(s.Classes) > recognize.ClassBatchSize
	if needsShared {
		if _, err := g.fitShared(ctx, s, stored); err != nil {
			return nil, err
		}
	}
	r := s.restoreRecognizer(stored)
	if r == nil {
		if m, err = g.fitModel(ctx, s); err == nil {
			_ = s.store.SaveModel(ctx, s.Catalog, *m.stored)
		}
		return m, err
	}
	missing := sliceutil.Filter(s.Classes, func(c datastore.Class) bool { return stored.ClassRecords[c.ClassVersion] == nil })
	if len(missing) > 0 || needsShared {
		if r, err = r.Extend(ctx, g.newTrainingWithProgress(s, listSamples(missing))); err != nil {
			return nil, err
		}
		added := *stored
		added.ClassRecords = collectRecords(r.Model(), missing)
		_ = s.store.CompleteModel(ctx, s.Catalog, added)
		maps.Copy(stored.ClassRecords, added.ClassRecords)
	}
	return &fittedModel{r, s, stored}, nil
}

// fitModel fits a whole model.
func (g *Gallery) fitModel(ctx context.Context, s *snapshot) (*fittedModel, error) {
	if method := s.settings.Method; method != "" && !slices.Contains(classify.Methods(), method) {
		return nil, fmt.Errorf("%s needs the method %q, %w", g.path, method, ErrUnregistered)
	}
	g.reportProgress("training", 0, len(s.Classes))
	stored := &datastore.Model{Separable: s.preprocessor.Schema().IsClasswise(s.settings)}
	r, err := g.fitShared(ctx, s, stored)
	if err == nil {
		r, err = r.Extend(ctx, g.newTrainingWithProgress(s, s.samples))
	}
	if err != nil {
		return nil, err
	}
	g.reportProgress("training", len(s.Classes), len(s.Classes))
	stored.ClassRecords = collectRecords(r.Model(), s.Classes)
	stored.Header, err = json.Marshal(s.newHeader(r.Model()))
	return &fittedModel{r, s, stored}, err
}

// fitShared sets stored.Shared and stored.Contributors, and returns a recognizer of
// the classes that contributed.
func (g *Gallery) fitShared(ctx context.Context, s *snapshot, stored *datastore.Model) (*recognize.Recognizer, error) {
	samples := s.samples
	if stored.Separable {
		samples = listSamples(selectContributors(s.Classes, stored.Contributors))
		stored.Contributors = listIDs(samples)
	}
	r, err := recognize.Fit(ctx, s.preprocessor, s.newTraining(samples), s.settings)
	if err == nil {
		stored.Shared, err = r.MarshalShared()
	}
	return r, err
}

// selectContributors returns at most [recognize.ClassBatchSize] classes. It prefers those
// that have one of previousSampleIDs, so that a new estimate stays close to the one that
// the stored class records were fitted under.
func selectContributors(classes []datastore.Class, previousSampleIDs []int64) (selected []datastore.Class) {
	slices.Sort(previousSampleIDs)
	hasContributed := func(sample datastore.Sample) bool {
		_, found := slices.BinarySearch(previousSampleIDs, sample.ID)
		return found
	}
	var others []datastore.Class
	for _, class := range classes {
		if slices.ContainsFunc(class.Samples, hasContributed) {
			selected = append(selected, class)
		} else {
			others = append(others, class)
		}
	}
	return append(selected, sliceutil.SampleEvenly(others, recognize.ClassBatchSize-len(selected))...)
}

func (g *Gallery) newTrainingWithProgress(s *snapshot, samples []Sample) recognize.Training {
	t := s.newTraining(samples)
	t.Progress = func(done, total int) { g.reportProgress("training", done, total) }
	return t
}

func indexVersions(classes []datastore.Class) map[string]datastore.ClassVersion {
	versions := make(map[string]datastore.ClassVersion, len(classes))
	for _, class := range classes {
		versions[class.Label] = class.ClassVersion
	}
	return versions
}

// collectRecords returns the model's record for each of the classes that it has.
func collectRecords(model *classify.Model, classes []datastore.Class) map[datastore.ClassVersion][]byte {
	versions, records := indexVersions(classes), make(map[datastore.ClassVersion][]byte, len(classes))
	for _, class := range model.Classes() {
		if version, ok := versions[class.Label]; ok {
			records[version] = class.Data
		}
	}
	return records
}

func (s *snapshot) newHeader(model *classify.Model) modelHeader {
	h := modelHeader{
		Nonce: rand.Text(), Version: s.preprocessor.ModelVersion(),
		ClassCount: len(s.Classes), SampleCount: len(s.samples), LastSampleID: slices.Max(listIDs(s.samples)),
	}
	if !model.IsClasswise() {
		versions := indexVersions(s.Classes)
		h.ClassOrder = sliceutil.Map(model.Classes(), func(c classify.StoredClass) int64 { return versions[c.Label].ID })
	}
	return h
}

// parseHeader reports false if none of stored can be used: it is nil, or of another
// version, or the gallery has drifted too far since its whole fit. A sample that was
// added and removed again is no drift.
func (s *snapshot) parseHeader(stored *datastore.Model) (h modelHeader, isUsable bool) {
	if stored == nil || json.Unmarshal(stored.Header, &h) != nil || h.Version != s.preprocessor.ModelVersion() {
		return h, false
	}
	if !stored.Separable {
		return h, len(stored.ClassRecords) == len(s.Classes) && len(h.ClassOrder) == len(s.Classes)
	}
	addedCount := 0
	for _, sample := range s.samples {
		if sample.ID > h.LastSampleID {
			addedCount++
		}
	}
	removedCount := h.SampleCount - (len(s.samples) - addedCount)
	classDrift := max(len(s.Classes)-h.ClassCount, h.ClassCount-len(s.Classes))
	return h, float64(addedCount+removedCount) < maxDrift*float64(h.SampleCount) && float64(classDrift) < maxDrift*float64(h.ClassCount)
}

// restoreRecognizer loads the classes that have a stored record. It returns nil if
// the stored model is unusable, or lacks its shared record.
func (s *snapshot) restoreRecognizer(stored *datastore.Model) *recognize.Recognizer {
	header, isUsable := s.parseHeader(stored)
	if !isUsable || stored.Shared == nil {
		return nil
	}
	ordered := s.Classes
	if !stored.Separable {
		positions := make(map[int64]int, len(ordered))
		for position, id := range header.ClassOrder {
			positions[id] = position
		}
		ordered = slices.SortedFunc(slices.Values(ordered), func(a, b datastore.Class) int { return cmp.Compare(positions[a.ID], positions[b.ID]) })
	}
	classes := make([]classify.StoredClass, 0, len(ordered))
	for _, class := range ordered {
		if record := stored.ClassRecords[class.ClassVersion]; record != nil {
			classes = append(classes, classify.StoredClass{Label: class.Label, Data: record})
		}
	}
	r, _ := recognize.Load(s.preprocessor, stored.Shared, classes) // nil on any error
	return r
}
