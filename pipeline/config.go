package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

// The errors for options or images that conflict with what a gallery holds.
var (
	ErrVectorOptions   = usererror.Usagef("feature vectors are used as they are given")
	ErrUnusedFaceModel = usererror.Usagef("a face model serves only hybrid or embedding features of faces")
	ErrFramingFixed    = errors.New("a gallery keeps the framing of its first enrolment")
	ErrNotObjects      = usererror.Usagef("these are photos of faces")
)

// ErrUnregistered reports a gallery that another program made with its own method or
// features. See [classify.Register] and [features.Register].
var ErrUnregistered = errors.New("which this program has not registered")

func marshalConfig(config FeatureConfig) string {
	text, _ := json.Marshal(config) // strings and integers cannot fail
	return string(text)
}

// parseState returns the feature configuration and the training settings that a gallery records.
func (g *Gallery) parseState(state datastore.State) (config FeatureConfig, settings classify.Settings, err error) {
	if errors.Join(json.Unmarshal([]byte(state.FeatureConfig), &config), json.Unmarshal([]byte(state.Settings), &settings)) != nil {
		err = fmt.Errorf("%s: %w: its settings cannot be read", g.path, datastore.ErrDamaged)
	}
	return config, settings, err
}

// getPreprocessor returns the preprocessor of config. It caches the last one, which may hold a loaded network.
func (g *Gallery) getPreprocessor(config FeatureConfig) (*recognize.Preprocessor, error) {
	if p := g.preprocessor.Load(); p != nil && p.Config() == config {
		return p, nil
	}
	p, err := recognize.NewPreprocessor(config, g.options.Models)
	if err == nil {
		g.preprocessor.Store(p)
	}
	return p, err
}

// overrideConfig returns config with the changes that the options request.
func (o Options) overrideConfig(config FeatureConfig) (FeatureConfig, error) {
	if config.Features == MatrixFeatures {
		if cmp.Or(o.Features, config.Features) != config.Features || cmp.Or(o.Dims, config.Dims) != config.Dims || o.FaceModel != "" {
			return config, ErrVectorOptions
		}
		return config, nil
	}
	if isPhotos := config.Framing == Photos; config.Framing != "" && (o.Crop == CropFace && !isPhotos || o.Crop == CropNone && isPhotos) {
		return config, usererror.Usagef("crop mode %s does not suit the framing %q: %w", o.Crop, config.Framing, ErrFramingFixed)
	}
	if o.Features != "" && o.Features != config.Features {
		config.Features, config.Dims = o.Features, 0
	}
	config.Dims, config.Seed, config.FaceModel = cmp.Or(o.Dims, config.Dims), cmp.Or(o.Seed, config.Seed), cmp.Or(o.FaceModel, config.FaceModel)
	if config.Features != "" && (!features.UsesNetwork(config.Features) || config.Framing == Objects) {
		if config.FaceModel = ""; o.FaceModel != "" {
			return config, ErrUnusedFaceModel
		}
	}
	return config, nil
}

// inferConfig chooses the configuration of a gallery that has no samples.
func (g *Gallery) inferConfig(ctx context.Context, items []source.Item) (FeatureConfig, error) {
	if len(items) == 0 {
		return FeatureConfig{}, g.newEmptyError()
	}
	requested, err := g.options.overrideConfig(FeatureConfig{Features: g.options.InitialFeatures})
	if err != nil {
		return FeatureConfig{}, err
	}
	config, err := recognize.InferConfig(ctx, items, requested, g.options.Crop, g.options.Models)
	if err != nil {
		return FeatureConfig{}, err
	}
	return g.options.overrideConfig(config)
}

// checkFraming refuses photos of faces for a gallery of objects in two cases: its framing was
// inferred from only one or two images, or it uses the object network, which finds all people
// alike. The second needs enough items that one false detection cannot decide.
func (g *Gallery) checkFraming(ctx context.Context, config FeatureConfig, sampleCount int, items []source.Item) error {
	const maxDoubtfulSampleCount, minItemCount = 2, 4
	isChecked := sampleCount <= maxDoubtfulSampleCount || features.UsesNetwork(config.Features) && len(items) >= minItemCount
	if config.Framing != Objects || len(items) == 0 || !isChecked {
		return nil
	}
	inferred, err := recognize.InferConfig(ctx, items, config, g.options.Crop, g.options.Models)
	if errors.Is(err, ErrModelUnavailable) {
		return nil // objects need no detector
	}
	if err != nil || inferred.Framing != Photos {
		return err
	}
	return fmt.Errorf("%w, and %s uses its images whole, as objects", ErrNotObjects, g.path)
}

// changeFeatures computes p's features for every sample, and only then records its
// configuration, so that a failure leaves the gallery with the features that it had.
// It returns the number of samples.
func (g *Gallery) changeFeatures(ctx context.Context, store *datastore.Store, p *recognize.Preprocessor) (int, error) {
	catalog, err := store.Catalog(ctx)
	if err == nil {
		err = store.CheckWritable(ctx)
	}
	if err != nil {
		return 0, err
	}
	s := &snapshot{store: store, preprocessor: p, samples: listSamples(catalog.Classes)}
	var workspace matrix.Matrix
	done := 0
	for batch := range slices.Chunk(s.samples, batchSize) {
		workspace.Resize(len(batch), p.Schema().SampleWidth())
		if _, err := s.loadFeatures(ctx, workspace, batch); err != nil {
			return 0, err
		}
		done += len(batch)
		g.reportProgress("recomputing", done, len(s.samples))
	}
	return done, store.SetFeatureConfig(ctx, marshalConfig(p.Config()), sliceutil.Map(p.Schema().Groups, getFeatureKey)...)
}
