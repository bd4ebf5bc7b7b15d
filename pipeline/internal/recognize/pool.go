package recognize

import (
	"context"
	"image"
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/track"
)

// A Pool combines the probes of one face into one, in constant memory. The zero value is empty.
//
// Runs of similar frames are averaged in an [align.Stack], whose mean counts as one more frame,
// with the quality of all of its own. The pooled embedding is the quality-weighted mean of the
// frames'. The other groups are those of the frame of highest quality, because a mean of local
// features resembles every face. Nothing is chosen by score, so an impostor's pooled score is
// distributed as that of one good photo, and the same calibration applies.
type Pool struct {
	embeddingSum []float32
	best         *Probe
	bestQuality  float32

	stack        align.Stack
	stackQuality float32
}

// findEmbeddingGroup returns the index of the embedding group, or -1.
func (r *Recognizer) findEmbeddingGroup() int {
	return slices.IndexFunc(r.preprocessor.schema.Groups, func(g features.Group) bool { return g.Kind == features.Embedding })
}

// AddToPool adds a probe that is not blank.
func (r *Recognizer) AddToPool(ctx context.Context, pool *Pool, probe *Probe) error {
	quality := r.estimateQuality(probe)
	r.addFrame(pool, probe, quality)
	if r.findEmbeddingGroup() < 0 { // the other groups are not calibrated for sharpened crops
		return nil
	}
	if !pool.stack.Add(probe.Crop) {
		if err := r.flushStack(ctx, pool); err != nil || !pool.stack.Add(probe.Crop) {
			return err
		}
	}
	pool.stackQuality += quality
	return nil
}

// MergePools adds the contents of src to dst. Neither may be empty.
func (r *Recognizer) MergePools(ctx context.Context, dst, src *Pool) error {
	err := r.flushStack(ctx, src)
	if kernel.Axpy(1, src.embeddingSum, dst.embeddingSum); src.bestQuality > dst.bestQuality {
		dst.best, dst.bestQuality = src.best, src.bestQuality
	}
	return err
}

func (r *Recognizer) addFrame(pool *Pool, probe *Probe, quality float32) {
	if pool.best == nil || quality > pool.bestQuality {
		pool.best, pool.bestQuality = probe, quality
	}
	if group := r.findEmbeddingGroup(); group >= 0 {
		if pool.embeddingSum == nil {
			pool.embeddingSum = make([]float32, probe.Views[group].Cols)
		}
		kernel.Axpy(quality, probe.Views[group].Row(0), pool.embeddingSum)
	}
}

// flushStack adds the mean of the pool's stack as a frame, and empties the stack.
func (r *Recognizer) flushStack(ctx context.Context, pool *Pool) error {
	stack, quality := pool.stack, pool.stackQuality
	if pool.stack, pool.stackQuality = (align.Stack{}), 0; stack.Count() < 2 {
		return nil
	}
	probe, err := r.preprocessor.NewProbe(ctx, Content{Crop: stack.ComputeMean()})
	if err == nil && probe.Views != nil {
		r.addFrame(pool, probe, quality)
	}
	return err
}

// ComputePooledProbe returns the probe that stands for all those in a pool, which must not be empty.
func (r *Recognizer) ComputePooledProbe(ctx context.Context, pool Pool) (*Probe, error) {
	pool.embeddingSum = slices.Clone(pool.embeddingSum) // the caller's stack may still grow
	if err := r.flushStack(ctx, &pool); err != nil {
		return nil, err
	}
	pooled := &Probe{Content: pool.best.Content, Views: slices.Clone(pool.best.Views)}
	if group := r.findEmbeddingGroup(); group >= 0 {
		pooled.Views[group] = matrix.From(1, len(pool.embeddingSum), r.removeDegradation(pool.embeddingSum, group))
	}
	return pooled, nil
}

// removeDegradation returns a unit copy of a group's vector, without its component along the
// degraded direction. All poor frames share that component, so averaging does not cancel it.
func (r *Recognizer) removeDegradation(vector []float32, group int) []float32 {
	vector = slices.Clone(vector)
	if direction := r.preprocessor.schema.Groups[group].DegradedDirection; direction != nil {
		kernel.Axpy(-kernel.Dot(vector, direction), direction, vector)
	}
	kernel.Normalize(vector)
	return vector
}

// estimateQuality returns a frame's weight. It rises with the detector's confidence and with the
// face's area, up to that of the embedder's input, and falls along the degraded direction.
func (r *Recognizer) estimateQuality(probe *Probe) float32 {
	const fullArea, degradationPenalty = 112 * 112, 6
	quality, group := float32(1), max(r.findEmbeddingGroup(), 0)
	if d := probe.Crop.Detection; !d.Box.Empty() {
		quality = d.Confidence * float32(min(d.Box.Dx()*d.Box.Dy(), fullArea)) / fullArea
	}
	if direction := r.preprocessor.schema.Groups[group].DegradedDirection; direction != nil {
		quality *= float32(math.Exp(-degradationPenalty * float64(kernel.Dot(probe.Views[group].Row(0), direction))))
	}
	return quality
}

// Observe returns what a tracker needs of a probe that is not blank.
func (r *Recognizer) Observe(probe *Probe) track.Observation {
	group := max(r.findEmbeddingGroup(), 0)
	o := track.Observation{Box: probe.Crop.Detection.Box, Descriptor: r.removeDegradation(probe.Views[group].Row(0), group)}
	switch r.preprocessor.schema.Groups[group].Kind {
	case features.Embedding:
		o.Thumbnail = computeThumbnail(probe.Crop.Subject())
		o.Thresholds = track.Thresholds{Unchanged: 0.25, Near: 0.46, Far: 0.5}
	case features.Blockwise: // different people stay under 0.9, and consecutive frames above 0.95
		o.Thresholds = track.Thresholds{Near: 0.93, Far: 0.95}
	default: // these separate people poorly, and a split track does less harm than a merged one
		o.Thresholds = track.Thresholds{Near: 0.99, Far: 0.99}
	}
	return o
}

// computeThumbnail returns a [track.Observation.Thumbnail].
func computeThumbnail(face image.Image) []float32 {
	thumbnail := matrix.New(16, 12)
	raster.Stretch(thumbnail, face)
	ones := slices.Repeat([]float32{1}, len(thumbnail.Data))
	kernel.Axpy(-kernel.Dot(thumbnail.Data, ones)/float32(len(ones)), ones, thumbnail.Data)
	kernel.Normalize(thumbnail.Data)
	return thumbnail.Data
}
