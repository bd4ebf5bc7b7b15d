package pipeline

import (
	"context"
	"encoding/json"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// fittedModel is a recognizer and the gallery that it reflects. It is immutable.
type fittedModel struct {
	*recognize.Recognizer
	*snapshot
	stored *datastore.Model // shares the classes' records with the recognizer
}

// ModelInfo describes a model.
type ModelInfo struct {
	Settings  classify.Settings `json:"settings"`
	Classes   int               `json:"classes"`
	Samples   int               `json:"samples"`
	Threshold float32           `json:"threshold"` // no lower score is a match
	// Calibrated is false if there are too few classes to estimate impostor scores. Only
	// near copies of the samples then reach the threshold.
	Calibrated bool `json:"calibrated"`
}

func (m *fittedModel) getInfo() ModelInfo {
	model := m.Model()
	return ModelInfo{model.Settings(), len(m.Classes), len(m.samples), model.Threshold(m.GetRate(Query{})), model.IsCalibrated()}
}

// Train fits the whole model afresh, and remembers the settings for the refits
// that later changes call for. If it fails, the gallery is as it was.
func (g *Gallery) Train(ctx context.Context, settings classify.Settings) (ModelInfo, error) {
	if err := settings.Validate(); err != nil {
		return ModelInfo{}, err
	}
	text, err := json.Marshal(settings)
	if err != nil {
		return ModelInfo{}, err
	}
	if err := g.fitLock.Acquire(ctx, 1); err != nil {
		return ModelInfo{}, err
	}
	defer g.fitLock.Release(1)
	s, err := g.takeSnapshot(ctx)
	if err != nil {
		return ModelInfo{}, err
	}
	if err := s.store.CheckWritable(ctx); err != nil {
		return ModelInfo{}, err
	}
	s.settings = settings
	m, err := g.fitModel(ctx, s)
	if err != nil {
		return ModelInfo{}, err
	}
	revision, err := s.store.SaveTraining(ctx, s.Catalog, string(text), *m.stored)
	if err != nil {
		return ModelInfo{}, err
	}
	if revision == s.Revision+1 { // nothing else happened meanwhile
		s.Revision = revision
		g.current.Store(m)
	}
	return m.getInfo(), nil
}

// Model brings the model up to date, as a query would, and returns it.
func (g *Gallery) Model(ctx context.Context) (*classify.Model, error) {
	m, err := g.refreshModel(ctx)
	if err != nil {
		return nil, err
	}
	return m.Model(), nil
}

// refreshModel returns a model that reflects every change made before the call.
func (g *Gallery) refreshModel(ctx context.Context) (*fittedModel, error) {
	store, err := g.getStore(ctx)
	if err != nil {
		return nil, err
	}
	state, err := store.State(ctx)
	if err != nil {
		return nil, err
	}
	if m := g.current.Load(); m != nil && m.Revision == state.Revision {
		return m, nil
	}
	// A refit in progress may have begun too early. The next one cannot have.
	if m, err := g.awaitRefit(ctx); err == nil && m.Revision >= state.Revision {
		return m, nil
	}
	return g.awaitRefit(ctx)
}

// awaitRefit joins the refit in progress, or starts one.
func (g *Gallery) awaitRefit(ctx context.Context) (*fittedModel, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case result := <-g.refits.DoChan("", func() (any, error) { return g.refit(g.lifetime) }):
		return result.Val.(*fittedModel), result.Err
	}
}

func (g *Gallery) refit(ctx context.Context) (*fittedModel, error) {
	if err := g.fitLock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer g.fitLock.Release(1)
	s, stored, err := g.loadStored(ctx)
	if err != nil {
		return nil, err
	}
	m := g.current.Load()
	if m == nil || m.Revision != s.Revision {
		if m, err = g.completeModel(ctx, s, stored); err != nil {
			return nil, err
		}
	}
	g.current.Store(m)
	return m, nil
}

// loadStored returns the gallery and its stored model, if any, as of one moment.
func (g *Gallery) loadStored(ctx context.Context) (*snapshot, *datastore.Model, error) {
	store, err := g.getStore(ctx)
	if err != nil {
		return nil, nil, err
	}
	var previousCatalog datastore.Catalog
	var previous *datastore.Model
	if m := g.current.Load(); m != nil {
		previousCatalog, previous = m.Catalog, m.stored
	}
	catalog, stored, err := store.LoadModel(ctx, previousCatalog, previous)
	if err != nil {
		return nil, nil, err
	}
	s, err := g.newSnapshot(ctx, catalog)
	return s, stored, err
}
