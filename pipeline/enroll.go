package pipeline

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"image"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

// Enrolment is what [Gallery.Enroll] did.
type Enrolment struct {
	Added       int         `json:"added"`
	Known       int         `json:"known"` // already there, under the same label
	NewClasses  int         `json:"new_classes"`
	Skipped     int         `json:"skipped"`    // hidden, excluded or not images
	Recomputed  int         `json:"recomputed"` // earlier samples that got other features
	Failed      []Failure   `json:"failed"`
	Overwritten []Overwrite `json:"overwritten,omitempty"` // earlier samples that have the name of an added one
	Results     []Outcome   `json:"-"`                     // of each input, in order

	FeatureConfig FeatureConfig `json:"recipe"`
	First         bool          `json:"first"`   // this enrolment chose the FeatureConfig
	Classes       int           `json:"classes"` // in the gallery now
	Samples       int           `json:"samples"`
}

// Outcome is what became of one input.
type Outcome struct {
	SampleID int64 // of the sample that has its content; 0 if Err is set
	Added    bool  // false if the sample was already there
	Err      error
}

// Failure is an input that could not be enrolled.
type Failure struct {
	Name string
	Err  error
}

// MarshalJSON gives the error as text.
func (f Failure) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"path": f.Name, "error": f.Err.Error()})
}

// Enroll adds the sources' images or vectors under their labels. Content that
// the gallery already holds is skipped, so repeating an interrupted enrolment
// finishes it. An unusable input is reported, and the others are enrolled.
//
// If the gallery's [Options] request other features than it has, those are first
// computed from its crops; with no sources, that is all.
func (g *Gallery) Enroll(ctx context.Context, sources ...source.Source) (Enrolment, error) {
	e := enroller{gallery: g, Enrolment: Enrolment{Failed: []Failure{}}}
	var items []source.Item
	if len(sources) > 0 {
		listing, err := source.Join(sources...).List(ctx, source.Labelled)
		if err != nil {
			return e.Enrolment, err
		}
		defer listing.Close()
		items, e.Skipped = listing.Items, listing.Skipped
	}
	if err := e.run(ctx, items); err != nil {
		return e.Enrolment, err
	}
	e.First = e.First && e.Added > 0
	var err error
	if e.Overwritten, err = e.listOverwrites(ctx); err != nil {
		return e.Enrolment, err
	}
	counts, err := g.loadCounts(ctx)
	e.Classes, e.Samples, e.NewClasses = counts.ClassCount, counts.SampleCount, max(counts.ClassCount-e.initial.ClassCount, 0)
	return e.Enrolment, err
}

// enroller is the state of one enrolment.
type enroller struct {
	Enrolment
	gallery      *Gallery
	preprocessor *recognize.Preprocessor
	existing     *datastore.Store // nil if the gallery had no samples
	initial      datastore.Counts
}

func (e *enroller) run(ctx context.Context, items []source.Item) error {
	g := e.gallery
	if err := g.initLock.Acquire(ctx, 1); err != nil {
		return err
	}
	release := sync.OnceFunc(func() { g.initLock.Release(1) })
	defer release()
	counts, err := g.loadCounts(ctx)
	if err != nil {
		return err
	}
	e.initial = counts
	if e.First = counts.SampleCount == 0; e.First {
		var config FeatureConfig
		if config, err = g.inferConfig(ctx, items); err == nil {
			e.preprocessor, err = g.getPreprocessor(config)
		}
	} else {
		err = e.adoptConfig(ctx, counts, items)
		release() // the configuration is stored, so other enrolments need not wait
	}
	if err != nil {
		return err
	}
	e.FeatureConfig = e.preprocessor.Config()
	return e.addItems(ctx, items)
}

// adoptConfig takes the configuration of a gallery that has samples, and applies the options' changes to it.
func (e *enroller) adoptConfig(ctx context.Context, counts datastore.Counts, items []source.Item) error {
	g := e.gallery
	stored, _, err := g.parseState(counts.State)
	if err != nil {
		return err
	}
	config, err := g.options.overrideConfig(stored)
	if err != nil {
		return err
	}
	if err := g.checkFraming(ctx, stored, counts.SampleCount, items); err != nil {
		return err
	}
	if e.preprocessor, err = g.getPreprocessor(config); err != nil {
		return err
	}
	if e.existing, err = g.getStore(ctx); err != nil || e.preprocessor.Config() == stored {
		return err
	}
	e.Recomputed, err = g.changeFeatures(ctx, e.existing, e.preprocessor)
	return err
}

// pendingSample is an item that has been prepared and not yet committed.
type pendingSample struct {
	datastore.NewSample
	entry datastore.Entry // the sample that has its content, if one is known
	err   error
}

// addItems prepares the items on all cores while the previous batch is written. A commit
// costs milliseconds, so batches are large, but an interruption loses at most flushInterval.
func (e *enroller) addItems(ctx context.Context, items []source.Item) error {
	const maxBatchBytes, flushInterval = 8 << 20, 2 * time.Second
	writer, ctx := errgroup.WithContext(ctx)
	writer.SetLimit(1)
	var batch []pendingSample
	done, size, start := 0, 0, time.Now()
	for p := range parallel.Map(slices.Values(items), func(item source.Item) pendingSample { return e.prepareItem(ctx, item) }) {
		if err := ctx.Err(); err != nil || recognize.IsFatal(p.err) {
			return cmp.Or(writer.Wait(), err, p.err)
		}
		batch, size, done = append(batch, p), size+len(p.Content), done+1
		for _, packed := range p.Features {
			size += len(packed)
		}
		if done == len(items) || len(batch) == batchSize || size > maxBatchBytes || time.Since(start) > flushInterval {
			full := batch
			writer.Go(func() error { return e.commitBatch(ctx, full) })
			batch, size, start = nil, 0, time.Now()
		}
		e.gallery.reportProgress("enrolling", done, len(items))
	}
	return writer.Wait()
}

func (e *enroller) prepareItem(ctx context.Context, item source.Item) (p pendingSample) {
	p.Label, p.Name = item.Label, item.Name
	prepare := func(in recognize.Input) error {
		sample, err := e.preprocessor.PrepareSample(ctx, in)
		if err == nil {
			p.Features = sample.Packed
			p.Content, err = sample.MarshalBinary()
		}
		return err
	}
	p.err = item.WithData(ctx, func(data []byte) error {
		p.Hash = sha256.Sum256(data)
		if item.Vector != nil {
			return prepare(recognize.Input{Vector: item.Vector})
		}
		if e.existing != nil {
			// An error here is the gallery's and not this item's. The commit reports it.
			if p.entry, _ = e.existing.FindSample(ctx, p.Hash); p.entry.ID != 0 {
				return nil
			}
		}
		return decode.With(ctx, data, func(img image.Image) error { return prepare(recognize.Input{Image: img}) })
	})
	return p
}

// commitBatch stores a batch's new samples, and records the outcome of each.
func (e *enroller) commitBatch(ctx context.Context, batch []pendingSample) error {
	isNew := func(p pendingSample) bool { return p.err == nil && p.entry.ID == 0 }
	entries, err := e.storeSamples(ctx, sliceutil.Map(sliceutil.Filter(batch, isNew), func(p pendingSample) datastore.NewSample { return p.NewSample }))
	if err != nil {
		return err
	}
	for _, p := range batch {
		if isNew(p) {
			p.entry, entries = entries[0], entries[1:]
		}
		if p.err == nil && p.entry.Label != p.Label {
			p.entry, p.err = datastore.Entry{}, fmt.Errorf("the same content is %w as %q", ErrExists, p.entry.Label)
		}
		switch {
		case p.err != nil:
			e.Failed = append(e.Failed, Failure{p.Name, p.err})
		case p.entry.Added:
			e.Added++
		default:
			e.Known++
		}
		e.Results = append(e.Results, Outcome{p.entry.ID, p.entry.Added, p.err})
	}
	return nil
}

func (e *enroller) storeSamples(ctx context.Context, samples []datastore.NewSample) ([]datastore.Entry, error) {
	if len(samples) == 0 {
		return nil, ctx.Err()
	}
	store, err := e.gallery.attachStore(ctx, e.gallery.getStoreOptions().Create)
	if err != nil {
		return nil, err
	}
	keys := sliceutil.Map(e.preprocessor.Schema().Groups, getFeatureKey)
	return store.Add(ctx, datastore.Batch{FeatureConfig: marshalConfig(e.FeatureConfig), Keys: keys, Samples: samples})
}
