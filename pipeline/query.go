package pipeline

import (
	"context"
	"errors"
	"fmt"
	"image"
	"iter"
	"slices"

	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

// Classify names each face in an image, or the whole of it where the gallery
// holds crops or objects. There is always at least one answer.
//
// The image must be upright, and [image.Decode] ignores the EXIF orientation
// that phones write. For a file, use [Gallery.ClassifyAll] with [source.Open],
// or [github.com/sparsight/sparsight/pipeline/decode.Image].
func (g *Gallery) Classify(ctx context.Context, img image.Image) (answers []Answer, err error) {
	m, err := g.refreshModel(ctx)
	if err != nil {
		return nil, err
	}
	for results, err := range m.RecognizeAll(ctx, slices.Values([]recognize.Loader{recognize.Input{Image: img}.Load}), Query{}) {
		if err != nil {
			return nil, err
		}
		if err := results[0].Err; err != nil {
			return nil, err
		}
		answers = sliceutil.Map(results, func(r recognize.Result) Answer { return r.Answer })
	}
	return answers, nil
}

// ClassifyAll yields the answers for each input of a source, in order and all from the
// same model. An unusable input gets an answer that says why; an error ends the stream.
// A video gets an answer for each track, and a live one follows changes to the gallery,
// except that a change of features ends it with [ErrFeaturesChanged].
func (g *Gallery) ClassifyAll(ctx context.Context, src source.Source, q Query) iter.Seq2[Answer, error] {
	return streamResults(ctx, g, src, q, func(_ *fittedModel, r recognize.Result) (Answer, error) { return r.Answer, nil })
}

// Verify is [Gallery.ClassifyAll] for a claim of identity. An answer is a match
// only if the claimed class is the best one, and is accepted.
func (g *Gallery) Verify(ctx context.Context, label string, src source.Source) iter.Seq2[Answer, error] {
	if _, err := source.CleanLabel(label); err != nil { // an empty claim must not match everyone
		return func(yield func(Answer, error) bool) { yield(Answer{}, err) }
	}
	return g.ClassifyAll(ctx, src, Query{Claim: label})
}

// streamResults yields each result after convert.
func streamResults[T any](ctx context.Context, g *Gallery, src source.Source, q Query, convert func(*fittedModel, recognize.Result) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := g.recognizeSource(ctx, src, q, func(m *fittedModel, r recognize.Result) bool {
			converted, err := convert(m, r)
			return yield(converted, err) && err == nil
		})
		if err != nil {
			yield(*new(T), err)
		}
	}
}

// recognizeSource passes each result to use, until that returns false.
func (g *Gallery) recognizeSource(ctx context.Context, src source.Source, q Query, use func(*fittedModel, recognize.Result) bool) error {
	listing, err := src.List(ctx, source.Unlabelled)
	if err != nil {
		return err
	}
	defer listing.Close()
	if listing.Skipped > 0 && g.options.Skipped != nil {
		g.options.Skipped(listing.Skipped)
	}
	m, err := g.refreshModel(ctx)
	if err != nil {
		return err
	}
	if q.Claim != "" {
		class, err := findClass(m.Classes, q.Claim)
		if err != nil {
			return err
		}
		q.Claim = class.Label
	}
	for start := 0; start < len(listing.Items) && err == nil; {
		end := start + 1
		if item := listing.Items[start]; item.IsVideo() {
			err = g.recognizeVideo(ctx, m, item, q, use)
		} else {
			for end < len(listing.Items) && !listing.Items[end].IsVideo() {
				end++
			}
			err = g.recognizeStills(ctx, m, listing.Items, start, end, q, use)
		}
		start = end
	}
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

// errStopped ends the work when the consumer of the results has stopped.
var errStopped = errors.New("stopped")

// recognizeStills passes the results of items[start:end], which are images or vectors, to use.
func (g *Gallery) recognizeStills(ctx context.Context, m *fittedModel, items []source.Item, start, end int, q Query, use func(*fittedModel, recognize.Result) bool) error {
	loaders := func(yield func(recognize.Loader) bool) {
		for _, item := range items[start:end] {
			if !yield(recognize.NewLoader(ctx, item)) {
				return
			}
		}
	}
	done := start
	for results, err := range m.RecognizeAll(ctx, loaders, q) {
		if err != nil {
			return err
		}
		for _, result := range results {
			if result.Path = items[done].Name; !use(m, result) {
				return errStopped
			}
		}
		done++
		g.reportProgress("classifying", done, len(items))
	}
	return nil
}

// findClass looks a class up by its label, in any Unicode normalisation form.
func findClass(classes []datastore.Class, label string) (datastore.Class, error) {
	label, err := source.CleanLabel(label)
	if err != nil {
		return datastore.Class{}, err
	}
	for _, class := range classes {
		if class.Label == label {
			return class, nil
		}
	}
	return datastore.Class{}, fmt.Errorf("%q is %w", label, ErrNotFound)
}
