package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// batchSize is the maximum number of samples that one transaction reads or writes, so
// that other processes never wait long.
const batchSize = 256

// ErrSampleDamaged reports a sample whose stored content cannot be decoded.
var ErrSampleDamaged = errors.New("its stored content is damaged")

// A snapshot is the list of a gallery's samples at one moment. Their data is read on
// demand, with no lock held meanwhile, so a sample may have been removed by then.
type snapshot struct {
	datastore.Catalog
	store        *datastore.Store
	preprocessor *recognize.Preprocessor
	settings     classify.Settings
	samples      []Sample // class by class
}

// takeSnapshot fails with [ErrEmpty] unless the gallery has samples.
func (g *Gallery) takeSnapshot(ctx context.Context) (*snapshot, error) {
	catalog, err := g.loadCatalog(ctx)
	if err != nil {
		return nil, err
	}
	return g.newSnapshot(ctx, catalog)
}

func (g *Gallery) newSnapshot(ctx context.Context, catalog datastore.Catalog) (*snapshot, error) {
	if len(catalog.Classes) == 0 {
		return nil, g.newEmptyError()
	}
	config, settings, err := g.parseState(catalog.State)
	if err != nil {
		return nil, err
	}
	s := &snapshot{Catalog: catalog, settings: settings, samples: listSamples(catalog.Classes)}
	if s.store, err = g.getStore(ctx); err != nil {
		return nil, err
	}
	if config.Features != MatrixFeatures && !slices.Contains(features.Kinds(), config.Features) {
		return nil, fmt.Errorf("%s needs the features %q, %w", g.path, config.Features, ErrUnregistered)
	}
	s.preprocessor, err = g.getPreprocessor(config)
	return s, err
}

func listSamples(classes []datastore.Class) []Sample {
	sampleCount := 0
	for _, class := range classes {
		sampleCount += len(class.Samples)
	}
	samples := make([]Sample, 0, sampleCount)
	for _, class := range classes {
		for _, s := range class.Samples {
			samples = append(samples, Sample{ID: s.ID, Label: class.Label, Name: s.Name})
		}
	}
	return samples
}

func listIDs(samples []Sample) []int64 {
	return sliceutil.Map(samples, func(s Sample) int64 { return s.ID })
}

func getFeatureKey(group features.Group) datastore.FeatureKey {
	return datastore.FeatureKey{Group: group.Name, Version: group.Version}
}

// newTraining returns some of the snapshot's samples as a training set.
func (s *snapshot) newTraining(samples []Sample) recognize.Training {
	return recognize.Training{
		Labels: sliceutil.Map(samples, func(sample Sample) string { return sample.Label }),
		LoadFeatures: func(ctx context.Context, dst matrix.Matrix, indices []int) ([]int, error) {
			found, err := s.loadFeatures(ctx, dst, sliceutil.Gather(samples, indices))
			return sliceutil.Gather(indices, found), err
		},
		LoadCrop: func(ctx context.Context, i int) (Crop, error) { return s.loadCrop(ctx, samples[i]) },
	}
}

// loadCrop returns the zero Crop for a vector, and for a sample that has been removed.
func (s *snapshot) loadCrop(ctx context.Context, sample Sample) (Crop, error) {
	data, err := s.store.Contents(ctx, sample.ID)
	if err != nil || data[0] == nil {
		return Crop{}, err
	}
	content, err := s.unmarshalContent(sample, data[0])
	return content.Crop, err
}

func (s *snapshot) unmarshalContent(sample Sample, data []byte) (recognize.Content, error) {
	content, err := s.preprocessor.UnmarshalContent(data)
	if err != nil {
		err = fmt.Errorf("sample %d (%s): %w", sample.ID, sample.Name, ErrSampleDamaged)
	}
	return content, err
}

// loadFirstViews returns each group's first view of the samples that still exist, and those samples.
func (s *snapshot) loadFirstViews(ctx context.Context, samples []Sample) ([]matrix.Matrix, []Sample, error) {
	rows := matrix.New(len(samples), s.preprocessor.Schema().SampleWidth())
	found, err := s.loadFeatures(ctx, rows, samples)
	return recognize.SliceFirstViews(s.preprocessor.Schema(), rows.RowRange(0, len(found))), sliceutil.Gather(samples, found), err
}

// loadFeatures fills the first rows of dst with the features of the samples that
// still exist, and returns their indices.
func (s *snapshot) loadFeatures(ctx context.Context, dst matrix.Matrix, samples []Sample) (found []int, err error) {
	for start := 0; start < len(samples); start += batchSize {
		batch := samples[start:min(start+batchSize, len(samples))]
		rows, isRemoved := dst.RowRange(start, start+len(batch)), make([]bool, len(batch))
		for groupIndex, part := range s.preprocessor.Schema().SplitSamples(rows) {
			if err := s.loadGroup(ctx, part, isRemoved, batch, groupIndex); err != nil {
				return nil, err
			}
		}
		for i := range batch {
			if isRemoved[i] {
				continue
			}
			if len(found) < start+i {
				copy(dst.Row(len(found)), rows.Row(i))
			}
			found = append(found, start+i)
		}
	}
	return found, nil
}

// loadGroup fills a row of dst for each sample, or sets its element of isRemoved. Stored
// features are a cache: those that are missing or stale are computed from the content and stored.
func (s *snapshot) loadGroup(ctx context.Context, dst matrix.Matrix, isRemoved []bool, batch []Sample, groupIndex int) error {
	key := getFeatureKey(s.preprocessor.Schema().Groups[groupIndex])
	cached, err := s.store.Features(ctx, key, listIDs(batch)...)
	if err != nil {
		return err
	}
	isCached := make([]bool, len(batch))
	parallel.Each(len(batch), func(_, i int) { isCached[i] = recognize.UnpackFeatures(dst.Row(i), cached[i]) == nil })
	missing := sliceutil.Filter(sliceutil.SampleIndices(len(batch), len(batch)), func(i int) bool { return !isCached[i] })
	if len(missing) == 0 {
		return nil
	}
	ids := listIDs(sliceutil.Gather(batch, missing))
	contents, err := s.store.Contents(ctx, ids...)
	if err != nil {
		return err
	}
	computed := make([][]byte, len(missing))
	err = parallel.For(ctx, len(missing), func(_, j int) error {
		i := missing[j]
		if isRemoved[i] = contents[j] == nil; isRemoved[i] {
			return nil
		}
		content, err := s.unmarshalContent(batch[i], contents[j])
		if err == nil {
			computed[j], err = s.preprocessor.ExtractSample(ctx, dst.Row(i), content, groupIndex)
		}
		return err
	})
	if err == nil && s.preprocessor.Config().Features != MatrixFeatures {
		// A read-only file or a full disk is no reason to leave a query unanswered.
		_ = s.store.SetFeatures(ctx, key, ids, computed)
	}
	return err
}
