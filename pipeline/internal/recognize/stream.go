package recognize

import (
	"cmp"
	"context"
	"image"
	"iter"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
)

// NewProbes returns a probe for each face in an input, or one for the whole of it. An
// empty result means that there is no face.
func (r *Recognizer) NewProbes(ctx context.Context, in Input, options detect.Options) ([]*Probe, error) {
	if err := in.validate(r.preprocessor.config); err != nil {
		return nil, err
	}
	crops := []align.Crop{{}}
	var err error
	if in.Image != nil {
		if crops, err = r.cropper.CropProbes(ctx, in.Image, options); err != nil {
			return nil, markFatal(err)
		}
	}
	probes := make([]*Probe, len(crops))
	return probes, parallel.For(ctx, len(crops), func(_, i int) (err error) {
		probes[i], err = r.preprocessor.NewProbe(ctx, Content{Crop: crops[i], Vector: in.Vector})
		return err
	})
}

// CropsLike reports whether two recognizers of one preprocessor return the same probes for img.
func (r *Recognizer) CropsLike(other *Recognizer, img image.Image) bool {
	return img == nil || r.cropper.Geometry == other.cropper.Geometry ||
		r.cropper.UsesWholeImage(img.Bounds().Size()) && other.cropper.UsesWholeImage(img.Bounds().Size())
}

// pendingInput is an input's probes before they are scored, or else its results.
type pendingInput struct {
	probes  []*Probe
	results []Result
	err     error // fatal
}

// RecognizeAll yields at least one result for each input, in order, using all cores and
// bounded memory. An unusable input gets a [Failed] result; an error ends the stream.
func (r *Recognizer) RecognizeAll(ctx context.Context, inputs iter.Seq[Loader], o Options) iter.Seq2[[]Result, error] {
	return func(yield func([]Result, error) bool) {
		if err := o.Validate(); err != nil {
			yield(nil, err)
			return
		}
		var batch []pendingInput
		flush := func() bool {
			if err := cmp.Or(ctx.Err(), r.recognizePending(ctx, batch, o)); err != nil {
				yield(nil, err)
				return false
			}
			flushed := batch
			batch = nil
			return !slices.ContainsFunc(flushed, func(p pendingInput) bool { return !yield(p.results, p.err) || p.err != nil })
		}
		batchSize := r.getJointBatchSize()
		for chunk := range parallel.Map(chunkLoaders(inputs, r.getMaxChunkSize()), func(loaders []Loader) []pendingInput {
			chunk := sliceutil.Map(loaders, func(load Loader) pendingInput { return r.loadInput(ctx, load, o) })
			if r.model.IsClasswise() {
				if err := r.recognizePending(ctx, chunk, o); err != nil {
					return []pendingInput{{err: err}}
				}
			}
			return chunk
		}) {
			if batch = append(batch, chunk...); (len(batch) >= batchSize || chunk[0].err != nil) && !flush() {
				return
			}
		}
		flush()
	}
}

// getJointBatchSize returns the number of inputs that all cores score together. Joint coding shares
// matrix products across a batch; a class-wise probe is scored by the worker that loaded it.
func (r *Recognizer) getJointBatchSize() int {
	const maxInputs, maxValues = 256, 8 << 20
	if r.model.IsClasswise() {
		return 1
	}
	return max(1, min(maxInputs, maxValues/r.preprocessor.schema.SampleWidth()))
}

// getMaxChunkSize returns the most inputs that one worker loads and scores at a time. Beside
// the cost of a network, sharing a pass over the atoms would save little.
func (r *Recognizer) getMaxChunkSize() int {
	if r.model.IsClasswise() && r.model.Groups()[0].Kind == features.Blockwise {
		return classify.BatchSize
	}
	return 1
}

// chunkLoaders groups consecutive loaders. The chunks grow from 1 to maxSize, so that the
// workers share a short stream evenly, and the first answers are not delayed.
func chunkLoaders(loaders iter.Seq[Loader], maxSize int) iter.Seq[[]Loader] {
	return func(yield func([]Loader) bool) {
		var chunk []Loader
		total := 0
		for load := range loaders {
			chunk, total = append(chunk, load), total+1
			if len(chunk) >= min(maxSize, total/(4*parallel.Workers())) {
				if !yield(chunk) {
					return
				}
				chunk = nil
			}
		}
		if chunk != nil {
			yield(chunk)
		}
	}
}

func (r *Recognizer) loadInput(ctx context.Context, load Loader, o Options) pendingInput {
	var probes []*Probe
	switch err := load(func(in Input) (err error) {
		probes, err = r.NewProbes(ctx, in, detect.Options{MinFaceSize: o.MinFaceSize})
		return err
	}); {
	case IsFatal(err):
		return pendingInput{err: err}
	case err != nil:
		return pendingInput{results: []Result{{Answer: Answer{Status: Failed, Err: err}}}}
	case len(probes) == 0:
		return pendingInput{results: []Result{{Answer: Answer{Status: NoFace}}}}
	}
	return pendingInput{probes: probes}
}

// recognizePending replaces the probes of each input by their results.
func (r *Recognizer) recognizePending(ctx context.Context, batch []pendingInput, o Options) error {
	var probes []*Probe
	for _, pending := range batch {
		probes = append(probes, pending.probes...)
	}
	if len(probes) == 0 {
		return nil
	}
	results, err := r.Recognize(ctx, probes, o)
	if err != nil {
		return err
	}
	for i, pending := range batch {
		if count := len(pending.probes); count > 0 {
			batch[i], results = pendingInput{results: results[:count]}, results[count:]
		}
	}
	return nil
}
