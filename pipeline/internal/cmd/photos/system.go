package main

import (
	"cmp"
	"context"
	"errors"
	"image"
	"log"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// A system is sparsight in one configuration, or a peer.
type system struct {
	name string
	// recognize enrols gallery and returns the outcome of each probe. A peer omits the
	// probes that it was not run on.
	recognize func(ctx context.Context, gallery, probes []photo) ([]outcome, error)
}

// outcome is a system's answer for one probe.
type outcome struct {
	isMember   bool                    // the probe's person was given for enrolment
	isCorrect  bool                    // and is ranked first
	score      float64                 // of the best class; -Inf if no face was found
	wrongScore float64                 // of the best class other than the probe's person
	isAccepted func(rate float64) bool // at a stated false-accept rate
}

func newOutcome(probe photo, gallery []photo, ranking []classify.Candidate, isAccepted func(rate float64) bool) outcome {
	o := outcome{score: math.Inf(-1), wrongScore: math.Inf(-1), isAccepted: isAccepted}
	o.isMember = slices.ContainsFunc(gallery, func(p photo) bool { return p.person == probe.person })
	if len(ranking) > 0 {
		o.isCorrect, o.score = ranking[0].Label == probe.person, float64(ranking[0].Score)
	}
	if i := slices.IndexFunc(ranking, func(c classify.Candidate) bool { return c.Label != probe.person }); i >= 0 {
		o.wrongScore = float64(ranking[i].Score)
	}
	return o
}

// featureCache extracts each photo's features once, for any number of galleries.
type featureCache struct {
	preprocessor    *recognize.Preprocessor
	detector        detect.Detector
	samples, probes sync.Map // by path
}

func newFeatureCache(kind string) (*featureCache, error) {
	preprocessor, err := newPreprocessor(kind)
	cache := &featureCache{preprocessor: preprocessor, detector: detect.NewCascade()}
	if features.UsesNetwork(kind) {
		cache.detector = detect.NewYuNet(features.Models{})
	}
	return cache, err
}

func newPreprocessor(kind string) (*recognize.Preprocessor, error) {
	return recognize.NewPreprocessor(recognize.FeatureConfig{Features: kind, Framing: align.Photos}, features.Models{})
}

// loadCached returns the cached result of extract on the photo, or nil if it has no usable face.
func loadCached[T any](ctx context.Context, cache *sync.Map, p photo, extract func(image.Image) (*T, error)) (result *T, err error) {
	if cached, ok := cache.Load(p.path); ok {
		return cached.(*T), nil
	}
	data, err := os.ReadFile(p.path)
	if err != nil {
		return nil, err
	}
	err = decode.With(ctx, data, func(img image.Image) (err error) {
		result, err = extract(img)
		return err
	})
	if errors.Is(err, align.ErrUnusable) {
		log.Printf("%s: %v", p.path, err)
		result, err = nil, nil
	}
	if err == nil {
		cache.Store(p.path, result)
	}
	return result, err
}

func (c *featureCache) loadSamples(ctx context.Context, photos []photo) ([]recognize.Sample, error) {
	samples := make([]recognize.Sample, len(photos))
	err := parallel.For(ctx, len(photos), func(_, i int) error {
		sample, err := loadCached(ctx, &c.samples, photos[i], func(img image.Image) (*recognize.Sample, error) {
			sample, err := c.preprocessor.PrepareSample(ctx, recognize.Input{Image: img})
			sample.Label = photos[i].person
			return &sample, err
		})
		if sample != nil {
			samples[i] = *sample
		}
		return err
	})
	return slices.DeleteFunc(samples, func(s recognize.Sample) bool { return s.Label == "" }), err
}

// loadProbe returns the probe of the face nearest the photo's centre, where the named person is.
func (c *featureCache) loadProbe(ctx context.Context, p photo) (*recognize.Probe, error) {
	return loadCached(ctx, &c.probes, p, func(img image.Image) (*recognize.Probe, error) {
		crop, err := cropCentralFace(ctx, c.detector, img)
		if err != nil {
			return nil, err
		}
		return c.preprocessor.NewProbe(ctx, recognize.Content{Crop: crop})
	})
}

func cropCentralFace(ctx context.Context, detector detect.Detector, img image.Image) (align.Crop, error) {
	detections, err := detector.Detect(ctx, img, detect.Options{})
	if err != nil || len(detections) == 0 {
		return align.Crop{}, cmp.Or(err, align.ErrNoFace)
	}
	measureOffset := func(d detect.Detection) int {
		offset := d.Box.Min.Add(d.Box.Max).Sub(img.Bounds().Size())
		return offset.X*offset.X + offset.Y*offset.Y
	}
	return align.CropFace(img, slices.MinFunc(detections, func(a, b detect.Detection) int { return measureOffset(a) - measureOffset(b) })), nil
}

// variant is a configuration of sparsight.
type variant struct {
	name, kind string
	method     string
	plainOnly  bool // every view of an embedding is replaced by the plain one
}

// newSystem returns the system of a variant, whose groups must be the first ones of the cache's.
func (c *featureCache) newSystem(v variant) system {
	return system{v.name, func(ctx context.Context, gallery, probes []photo) ([]outcome, error) {
		r, err := c.fit(ctx, v, gallery)
		if err != nil {
			return nil, err
		}
		outcomes := make([]outcome, len(probes))
		return outcomes, parallel.For(ctx, len(probes), func(_, i int) error {
			probe, err := c.loadProbe(ctx, probes[i])
			var scores recognize.Scores
			if probe != nil && probe.Views != nil {
				own := &recognize.Probe{Content: probe.Content, Views: probe.Views[:len(r.Model().Groups())]}
				if scores, err = scoreProbe(ctx, r, own); err != nil {
					return err
				}
			}
			outcomes[i] = newOutcome(probes[i], gallery, scores.Ranking, func(rate float64) bool {
				return r.Decide(scores, recognize.Options{FalseAccept: rate}).Status == recognize.Match
			})
			return err
		})
	}}
}

// scoreProbe returns a probe's scores. A decisive winner ends the re-ranking early, but its rivals
// stand in for impostors, who never do. So their scores are from a query that accepts nothing.
func scoreProbe(ctx context.Context, r *recognize.Recognizer, probe *recognize.Probe) (recognize.Scores, error) {
	results, err := r.Recognize(ctx, []*recognize.Probe{probe}, recognize.Options{})
	if err != nil {
		return recognize.Scores{}, err
	}
	scores := results[0].Scores
	if best := scores.Ranking[0]; r.Model().IsDecisive(scores.Ranking) {
		if results, err = r.Recognize(ctx, []*recognize.Probe{probe}, recognize.Options{FalseAccept: math.SmallestNonzeroFloat64}); err != nil {
			return scores, err
		}
		rivals := slices.DeleteFunc(results[0].Scores.Ranking, func(c classify.Candidate) bool { return c.Label == best.Label })
		scores.Ranking = slices.Insert(rivals, 0, best)
	}
	return scores, nil
}

func (c *featureCache) fit(ctx context.Context, v variant, gallery []photo) (*recognize.Recognizer, error) {
	preprocessor, err := newPreprocessor(v.kind)
	if err != nil {
		return nil, err
	}
	samples, err := c.loadSamples(ctx, gallery)
	if err != nil {
		return nil, err
	}
	for i := range samples {
		row := samples[i].Features[:preprocessor.Schema().SampleWidth()]
		if group := preprocessor.Schema().Groups[0]; v.plainOnly {
			row = slices.Concat(slices.Repeat(row[:group.Width()], group.SampleViewCount()), row[group.SampleWidth():])
		}
		samples[i].Features = row
	}
	return recognize.Fit(ctx, preprocessor, recognize.NewTraining(samples), classify.Settings{Method: v.method})
}
