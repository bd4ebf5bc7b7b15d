package recognize

import (
	"context"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/align"
)

// ClassBatchSize is the maximum number of classes whose features a class-wise fit holds at
// once. The shared statistics are estimated from that many, and the rest are added in batches.
const ClassBatchSize = 300

// Training is a set of samples that are loaded on demand. One that has been
// removed by then is omitted.
type Training struct {
	Labels []string
	// LoadFeatures fills the first rows of dst with the features of those of the
	// samples that still exist, and returns their indices.
	LoadFeatures func(ctx context.Context, dst matrix.Matrix, samples []int) (found []int, err error)
	// LoadCrop returns a sample's crop, or the zero Crop if it has none. It is called concurrently.
	LoadCrop func(ctx context.Context, sample int) (align.Crop, error)
	// Progress, if not nil, receives the number of classes fitted.
	Progress func(done, total int)
}

// NewTraining returns a training set of samples in memory.
func NewTraining(samples []Sample) Training {
	return Training{
		Labels: sliceutil.Map(samples, func(s Sample) string { return s.Label }),
		LoadFeatures: func(_ context.Context, dst matrix.Matrix, indices []int) ([]int, error) {
			for row, i := range indices {
				copy(dst.Row(row), samples[i].Features)
			}
			return indices, nil
		},
		LoadCrop: func(_ context.Context, i int) (align.Crop, error) { return samples[i].Crop, nil },
	}
}

// groupByLabel returns the indices of each label's samples, in order of first appearance.
func groupByLabel(labels []string) (classes [][]int) {
	return sliceutil.GroupBy(sliceutil.SampleIndices(len(labels), len(labels)), func(i int) string { return labels[i] })
}

// Recognizer names inputs. It is immutable, and safe for concurrent use.
type Recognizer struct {
	preprocessor *Preprocessor
	cropper      align.Cropper      // the preprocessor's, with the gallery's geometry
	transform    features.Transform // nil unless the features have a transformer
	model        *classify.Model
}

func newRecognizer(p *Preprocessor) *Recognizer {
	return &Recognizer{preprocessor: p, cropper: p.cropper}
}

// Model returns the classifier, which scores features after their transform.
func (r *Recognizer) Model() *classify.Model { return r.model }

// Fit trains and calibrates a recognizer.
func Fit(ctx context.Context, p *Preprocessor, t Training, settings classify.Settings) (*Recognizer, error) {
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	classes := groupByLabel(t.Labels)
	if p.getModelSchema().IsClasswise(settings) {
		classes = sliceutil.SampleEvenly(classes, ClassBatchSize)
	}
	training, found, err := p.loadClasses(ctx, t, classes)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, classify.ErrNoSamples
	}
	r := newRecognizer(p)
	if r.cropper.Geometry, err = p.measureGeometry(ctx, t, found); err != nil {
		return nil, err
	}
	transformed := training
	if r.transform, transformed.Samples, err = p.fitTransform(ctx, training.Samples, training.Samples); err != nil {
		return nil, err
	}
	if r.model, err = classify.Fit(ctx, p.getModelSchema(), transformed, settings); err != nil {
		return nil, err
	}
	if !settings.ClosedSet {
		loadCrop := func(ctx context.Context, row int) (align.Crop, error) { return t.LoadCrop(ctx, found[row]) }
		if r.model, err = (impostorSampler{r, transformed, training.Samples, loadCrop}).calibrate(ctx); err != nil {
			return nil, err
		}
	}
	return r.Extend(ctx, t)
}

// Extend returns a recognizer that also has the classes of t that r lacks. The shared
// statistics are unchanged. Unless the model is class-wise, it returns r.
func (r *Recognizer) Extend(ctx context.Context, t Training) (_ *Recognizer, err error) {
	missing := slices.DeleteFunc(groupByLabel(t.Labels), func(class []int) bool { return r.model.HasClass(t.Labels[class[0]]) })
	if len(missing) == 0 || !r.model.IsClasswise() {
		return r, nil
	}
	classes := slices.Clone(r.model.Classes())
	total := len(classes) + len(missing)
	for batch := range slices.Chunk(missing, ClassBatchSize) {
		training, _, err := r.preprocessor.loadClasses(ctx, t, batch)
		if err != nil {
			return nil, err
		}
		added, err := r.model.FitClasses(ctx, training)
		if err != nil {
			return nil, err
		}
		if classes = append(classes, added...); t.Progress != nil {
			t.Progress(len(classes), total)
		}
	}
	extended := *r
	extended.model, err = r.model.WithClasses(classes)
	return &extended, err
}

// loadClasses returns the samples of some classes that still exist, and their indices in t.
func (p *Preprocessor) loadClasses(ctx context.Context, t Training, classes [][]int) (classify.Training, []int, error) {
	indices := slices.Concat(classes...)
	samples := matrix.New(len(indices), p.schema.SampleWidth())
	found, err := t.LoadFeatures(ctx, samples, indices)
	return classify.Training{Samples: samples.RowRange(0, len(found)), Labels: sliceutil.Gather(t.Labels, found)}, found, err
}

func (p *Preprocessor) measureGeometry(ctx context.Context, t Training, samples []int) (align.Geometry, error) {
	if p.config.Framing != align.Faces {
		return align.Geometry{}, nil
	}
	var crops []align.Crop
	for _, i := range sliceutil.SampleEvenly(samples, align.SampleSize) {
		crop, err := t.LoadCrop(ctx, i)
		if err != nil {
			return align.Geometry{}, err
		}
		if crop.Image != nil {
			crops = append(crops, crop)
		}
	}
	return align.MeasureGeometry(align.Faces, crops), nil
}
