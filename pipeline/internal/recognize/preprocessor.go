package recognize

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
)

// Preprocessor turns inputs into crops and features, as a [FeatureConfig] says. It depends
// on no training sample, and is safe for concurrent use.
type Preprocessor struct {
	config     FeatureConfig
	cropper    align.Cropper
	extractors []features.Extractor // nil for vectors
	schema     classify.Schema
}

// NewPreprocessor validates config and fills in its defaults. It loads no network.
func NewPreprocessor(config FeatureConfig, models features.Models) (*Preprocessor, error) {
	if config.Features == MatrixFeatures {
		if config.Dims < 1 {
			return nil, usererror.Usagef("%s features come from a matrix file, not from images", MatrixFeatures)
		}
		group := features.Group{Name: MatrixFeatures, BlockCount: 1, BlockDims: config.Dims, Weight: 1, Kind: features.Vector}
		return &Preprocessor{config: config, schema: classify.Schema{Groups: []features.Group{group}}}, nil
	}
	config.Framing = cmp.Or(config.Framing, align.Faces)
	config.Features = cmp.Or(config.Features, defaultFeatures[config.Framing])
	set, err := features.New(features.Options{
		Kind: config.Features, Dims: config.Dims, Objects: config.Framing == align.Objects, Seed: config.Seed,
		Models: models, FaceModel: config.FaceModel,
	})
	if err != nil {
		return nil, err
	}
	return &Preprocessor{
		config:     config,
		cropper:    align.Cropper{Framing: config.Framing, Detector: newDetector(config.Features, models)},
		extractors: set.Extractors,
		schema:     classify.Schema{Groups: set.Groups(), Calibration: set.Calibration},
	}, nil
}

// Config returns the preprocessor's configuration, defaults included.
func (p *Preprocessor) Config() FeatureConfig { return p.config }

// Schema describes the features, before any transform.
func (p *Preprocessor) Schema() classify.Schema { return p.schema }

// Content is what a gallery stores of an input, and what features are computed from.
type Content struct {
	Crop   align.Crop // zero for a vector
	Vector []float32
}

// CropSample returns the content under which an input is enrolled.
func (p *Preprocessor) CropSample(ctx context.Context, in Input) (Content, error) {
	if err := in.validate(p.config); err != nil {
		return Content{}, err
	}
	content := Content{Vector: in.Vector}
	if in.Image != nil {
		var err error
		if content.Crop, err = p.cropper.CropSample(ctx, in.Image); err != nil {
			return Content{}, markFatal(err)
		}
	}
	if content.isBlank() {
		return Content{}, ErrBlank
	}
	return content, nil
}

// isBlank is false for any vector: the origin is a point like any other.
func (c Content) isBlank() bool { return c.Vector == nil && isBlank(c.Crop) }

// ExtractSample sets dst to a sample's features in one group. It returns them in their
// stored form, to which dst is rounded, or nil for a vector, which is its own features.
func (p *Preprocessor) ExtractSample(ctx context.Context, dst []float32, content Content, groupIndex int) (packed []byte, err error) {
	if content.Vector != nil {
		copy(dst, content.Vector)
		return nil, nil
	}
	group := p.schema.Groups[groupIndex]
	if group.Kind == features.Blockwise && p.config.Framing != align.Objects {
		// If dark glasses were learned, anyone who wore similar ones would match.
		content.Crop.Occluded = align.DetectEyeOcclusion(content.Crop.Crop)
	}
	if err := p.extractViews(ctx, matrix.From(group.SampleViewCount(), group.Width(), dst), content.Crop, groupIndex); err != nil {
		return nil, err
	}
	packed = packFeatures(dst)
	return packed, UnpackFeatures(dst, packed)
}

// extractViews fills dst with the first views of a crop in one group.
func (p *Preprocessor) extractViews(ctx context.Context, dst matrix.Matrix, crop align.Crop, groupIndex int) (err error) {
	if p.schema.Groups[groupIndex].Kind == features.Embedding {
		if crop, err = p.cropper.LocateLandmarks(ctx, crop); err != nil {
			return markFatal(err)
		}
	}
	return markFatal(p.extractors[groupIndex].Extract(ctx, dst, []features.Crop{crop.Crop}))
}

// Sample is an input that is ready for training.
type Sample struct {
	Content
	Label    string
	Features []float32         // a row of [classify.Training.Samples]
	Packed   map[string][]byte // the stored form of Features, by group name
}

// PrepareSample crops an input and extracts all its features. It leaves Label empty.
func (p *Preprocessor) PrepareSample(ctx context.Context, in Input) (Sample, error) {
	content, err := p.CropSample(ctx, in)
	if err != nil {
		return Sample{}, err
	}
	return p.NewSample(ctx, content)
}

// NewSample extracts all the features of a crop or a vector. It leaves Label empty.
func (p *Preprocessor) NewSample(ctx context.Context, content Content) (Sample, error) {
	row := matrix.New(1, p.schema.SampleWidth())
	sample := Sample{Content: content, Features: row.Data, Packed: map[string][]byte{}}
	for i, part := range p.schema.SplitSamples(row) {
		packed, err := p.ExtractSample(ctx, part.Data, content, i)
		if err != nil {
			return Sample{}, err
		}
		if packed != nil {
			sample.Packed[p.schema.Groups[i].Name] = packed
		}
	}
	return sample, nil
}

// Probe is a crop or a vector with its features. Any recognizer of the same
// preprocessor can score it.
type Probe struct {
	Content
	Views classify.Probe // each group's first view; nil if the content is blank

	alternative *Probe // of [align.Crop.Alternative]
}

// NewProbe extracts the features of a crop or a vector.
func (p *Preprocessor) NewProbe(ctx context.Context, content Content) (*Probe, error) {
	probe := &Probe{Content: content}
	switch {
	case content.isBlank():
	case content.Vector != nil:
		probe.Views = classify.Probe{matrix.From(1, len(content.Vector), content.Vector)}
	default:
		for i, group := range p.schema.Groups {
			probe.Views = append(probe.Views, matrix.New(1, group.Width()))
			if err := p.extractViews(ctx, probe.Views[i], content.Crop, i); err != nil {
				return nil, err
			}
		}
	}
	var err error
	if whole := content.Crop.Alternative; whole != nil {
		probe.alternative, err = p.NewProbe(ctx, Content{Crop: *whole})
	}
	return probe, err
}

// A viewSet returns how many of a group's views a pass scores.
type viewSet func(features.Shifts) int

var (
	nearViews viewSet = features.Shifts.NearViewCount
	wideViews viewSet = features.Shifts.WideViewCount
)

// viewBufferPool holds a matrix for each group.
var viewBufferPool = sync.Pool{New: func() any { return new([]matrix.Matrix) }}

// withViews calls use with the probe's views, extended to those of set. They are valid only during the call.
func (p *Preprocessor) withViews(ctx context.Context, probe *Probe, set viewSet, use func(classify.Probe) error) error {
	views, buffers := slices.Clone(probe.Views), viewBufferPool.Get().(*[]matrix.Matrix)
	defer viewBufferPool.Put(buffers)
	*buffers = slices.Grow((*buffers)[:0], len(views))[:len(views)]
	for i, group := range p.schema.Groups {
		if viewCount := set(group.Shifts); viewCount > views[i].Rows {
			(*buffers)[i].Resize(viewCount, group.Width())
			views[i] = (*buffers)[i]
			if err := p.extractViews(ctx, views[i], probe.Crop, i); err != nil {
				return err
			}
		}
	}
	return use(views)
}

// WrapStages returns a preprocessor whose extractors and detector are wrapped, as by a cache.
// The wrappers must not change their outputs.
func (p *Preprocessor) WrapStages(wrapExtractor func(features.Extractor) features.Extractor, wrapDetector func(detect.Detector) detect.Detector) *Preprocessor {
	wrapped := *p
	wrapped.extractors, wrapped.cropper.Detector = sliceutil.Map(p.extractors, wrapExtractor), wrapDetector(p.cropper.Detector)
	return &wrapped
}
