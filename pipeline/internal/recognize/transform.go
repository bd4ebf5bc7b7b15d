package recognize

import (
	"context"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

// getTransformer returns nil unless the features are learned. Those have one holistic group.
func (p *Preprocessor) getTransformer() *features.Transformer { return p.schema.Groups[0].Transformer }

// getModelSchema describes the features after their transform.
func (p *Preprocessor) getModelSchema() classify.Schema {
	transformer := p.getTransformer()
	if transformer == nil {
		return p.schema
	}
	group := p.schema.Groups[0]
	group.BlockDims = transformer.Dims
	return classify.Schema{Groups: []features.Group{group}}
}

// fitTransform fits a transform to training and applies it to samples. If the features
// have no transformer, it returns nil and samples.
func (p *Preprocessor) fitTransform(ctx context.Context, training, samples matrix.Matrix) (features.Transform, matrix.Matrix, error) {
	transformer := p.getTransformer()
	if transformer == nil {
		return nil, samples, nil
	}
	transform, err := transformer.Fit(ctx, training)
	if err == nil {
		samples, err = transform.Apply(ctx, samples)
	}
	return transform, samples, err
}

// transformProbes returns the probes' views as the model scores them.
func (r *Recognizer) transformProbes(ctx context.Context, probes ...*Probe) ([]classify.Probe, error) {
	views := sliceutil.Map(probes, func(probe *Probe) classify.Probe { return probe.Views })
	if r.transform == nil || len(probes) == 0 {
		return views, nil
	}
	transformed, err := r.transform.Apply(ctx, matrix.FromRows(sliceutil.Map(views, func(v classify.Probe) []float32 { return v[0].Row(0) })))
	for i := range transformed.Rows {
		views[i] = classify.Probe{transformed.RowRange(i, i+1)}
	}
	return views, err
}
