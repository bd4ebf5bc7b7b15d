package evaluate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// Past these limits images are read again, so that memory does not grow with the number of jobs.
const (
	maxSampleBytes = 128 << 20 // of the training samples kept from split to split
	maxModelBytes  = 160 << 20 // of the models that are tested together
)

// job is the fit and test of one model on one split.
type job struct {
	settings   classify.Settings
	config     recognize.FeatureConfig
	split      *split
	occlusions []Occlusion

	preprocessor         *recognize.Preprocessor
	recognizer           *recognize.Recognizer // until it has been tested
	trainTime, queryTime time.Duration
	predictions          map[probe]Prediction
}

func (e *evaluation) newJob(settings Settings, sp *split, config recognize.FeatureConfig) *job {
	config.Dims = cmp.Or(settings.Dims, config.Dims, e.protocol.Dims[config.Features])
	settings.ClosedSet = !e.protocol.OpenSet
	return &job{settings: settings.Settings, config: config, split: sp, occlusions: e.protocol.listOcclusions()}
}

// runJobs runs together the jobs that have the same features.
func (e *evaluation) runJobs(ctx context.Context, jobs []*job) error {
	for _, group := range sliceutil.GroupBy(jobs, func(j *job) recognize.FeatureConfig { return j.config }) {
		bySplit := sliceutil.GroupBy(group, func(j *job) *split { return j.split })
		if err := e.runJobGroup(ctx, group[0].config, slices.Concat(bySplit...)); err != nil {
			return err
		}
	}
	return nil
}

// runJobGroup fits models until they reach maxModelBytes, tests those together, and repeats.
func (e *evaluation) runJobGroup(ctx context.Context, config recognize.FeatureConfig, jobs []*job) error {
	preprocessor, err := recognize.NewPreprocessor(config, e.Models)
	if err != nil {
		return err
	}
	preprocessor = preprocessor.WrapStages(e.cache.wrapExtractor, func(d detect.Detector) detect.Detector {
		return cachingDetector{d, e.cache, config.Features}
	})
	cache := &sampleCache{samples: map[int]recognize.Sample{}}
	progress := e.startStage("training on "+config.Features, len(jobs))
	testedCount, modelBytes := 0, 0
	for n, j := range jobs {
		progress(0)
		j.preprocessor = preprocessor
		if err := e.fitModel(ctx, j, cache); err != nil {
			return fmt.Errorf("%s on %s: %w", j.settings.Method, config.Features, err)
		}
		progress(1)
		isLast := n == len(jobs)-1
		if isLast || cache.bytes > maxSampleBytes && jobs[n+1].split != j.split {
			clear(cache.samples)
			cache.bytes = 0
		}
		if modelBytes += estimateModelBytes(j.recognizer.Model()); isLast || modelBytes > maxModelBytes {
			if err := e.testModels(ctx, preprocessor, jobs[testedCount:n+1]); err != nil {
				return err
			}
			testedCount, modelBytes = n+1, 0
		}
	}
	return nil
}

func estimateModelBytes(model *classify.Model) int {
	size := len(model.MarshalShared())
	for _, class := range model.Classes() {
		size += len(class.Data)
	}
	if !model.IsClasswise() {
		size *= 4 // a joint coder keeps packed copies and a Gram matrix
	}
	return size
}

// fitModel trains on those of the split's images that a gallery would enrol.
func (e *evaluation) fitModel(ctx context.Context, j *job, cache *sampleCache) (err error) {
	if err := e.prepareSamples(ctx, j.preprocessor, cache, j.split.train); err != nil {
		return err
	}
	images := sliceutil.Filter(j.split.train, func(i int) bool { return cache.samples[i].Features != nil })
	training := recognize.NewTraining(sliceutil.Map(images, func(i int) recognize.Sample { return cache.samples[i] }))
	training.LoadCrop = func(ctx context.Context, n int) (crop align.Crop, err error) {
		err = e.withInput(ctx, probe{entry: images[n]}, j.preprocessor, func(in recognize.Input) error {
			content, err := j.preprocessor.CropSample(ctx, in)
			crop = content.Crop
			return err
		})
		return crop, err
	}
	start := time.Now()
	j.recognizer, err = recognize.Fit(ctx, j.preprocessor, training, j.settings)
	j.trainTime = time.Since(start)
	return err
}

// sampleCache holds prepared training images; one that cannot be enrolled has no
// features. Crops are far larger than features, and a fit needs few of them, so
// they are not kept.
type sampleCache struct {
	samples map[int]recognize.Sample
	bytes   int
}

// prepareSamples adds to the cache the images that it lacks.
func (e *evaluation) prepareSamples(ctx context.Context, preprocessor *recognize.Preprocessor, cache *sampleCache, images []int) error {
	images = sliceutil.Filter(images, func(i int) bool { return cache.samples[i].Label == "" })
	samples := make([]recognize.Sample, len(images))
	err := parallel.For(ctx, len(images), func(_, n int) error {
		entry := e.entries[images[n]]
		samples[n].Label = entry.Label
		return e.checkInput(ctx, entry.Name, e.withInput(ctx, probe{entry: images[n]}, preprocessor, func(in recognize.Input) error {
			sample, err := preprocessor.PrepareSample(ctx, in)
			samples[n].Features = sample.Features
			return err
		}))
	})
	for n, sample := range samples {
		cache.samples[images[n]] = sample
		cache.bytes += 4 * len(sample.Features)
	}
	return err
}

// checkInput returns err if it ends the evaluation, and otherwise records it against the named input.
func (e *evaluation) checkInput(ctx context.Context, name string, err error) error {
	if recognize.IsFatal(err) {
		return err
	}
	if err != nil {
		e.recordFailure(name, err)
	}
	return ctx.Err()
}
