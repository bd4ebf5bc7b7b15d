package evaluate

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"maps"
	"slices"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/pipeline/source"
)

// dataset is the usable part of a source. It holds no images.
type dataset struct {
	entries []entry
	labels  []string // in natural order
	members [][]int  // each class's entries
}

type entry struct {
	source.Item
	class     int
	digest    digest
	signature signature
}

// digest is the same for copies of an image, in whatever lossless format.
type digest [sha256.Size]byte

// readDataset reads every item once, so that splits are drawn from usable ones only
// and copies are known.
func (e *evaluation) readDataset(ctx context.Context, items []source.Item) error {
	items = filterClasses(items, e.protocol.Classes)
	entries := make([]entry, len(items))
	progress := e.startStage("reading", len(items))
	err := parallel.For(ctx, len(items), func(_, i int) error {
		entries[i].Item = items[i]
		entries[i].Err = entries[i].readFingerprints(ctx)
		progress(1)
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(en entry) bool {
		if en.Err != nil {
			e.recordFailure(en.Name, en.Err)
		}
		return en.Err != nil
	})
	switch {
	case len(entries) == 0 && len(e.failed) > 0:
		first := e.listFailures()[0]
		return fmt.Errorf("nothing in the source is usable: %s: %s", first.Path, first.Error)
	case len(entries) == 0:
		return errors.New("the source has no even-numbered class")
	}
	e.dataset = newDataset(entries)
	return nil
}

func newDataset(entries []entry) *dataset {
	d := &dataset{entries: entries}
	var classes map[string]int
	d.labels, classes = indexLabels(entries, func(e entry) string { return e.Label })
	d.members = make([][]int, len(d.labels))
	for i := range entries {
		class := classes[entries[i].Label]
		entries[i].class, d.members[class] = class, append(d.members[class], i)
	}
	return d
}

// indexLabels returns the distinct labels in natural order, and the index of each.
func indexLabels[T any](values []T, label func(T) string) ([]string, map[string]int) {
	indices := map[string]int{}
	for _, v := range values {
		indices[label(v)] = 0
	}
	delete(indices, "")
	labels := slices.SortedFunc(maps.Keys(indices), source.NaturalCompare)
	for i, label := range labels {
		indices[label] = i
	}
	return labels, indices
}

// filterClasses keeps the "odd" or "even" classes, or all if half is empty.
func filterClasses(items []source.Item, half string) []source.Item {
	_, indices := indexLabels(items, func(item source.Item) string { return item.Label })
	return slices.DeleteFunc(slices.Clone(items), func(item source.Item) bool {
		index, labelled := indices[item.Label]
		return labelled && half == [2]string{"even", "odd"}[index%2]
	})
}

func (e *entry) readFingerprints(ctx context.Context) error {
	if e.Vector != nil {
		return e.WithData(ctx, func(data []byte) error {
			e.digest = sha256.Sum256(data)
			return nil
		})
	}
	return e.WithImage(ctx, func(img image.Image) error {
		e.digest, e.signature = computeDigest(img), newSignature(img)
		return nil
	})
}

func computeDigest(img image.Image) (d digest) {
	hash := sha256.New()
	fmt.Fprint(hash, img.Bounds())
	if deep, ok := img.(*image.Gray16); ok {
		hash.Write(deep.Pix) // its high bytes alone may all be zero
	} else {
		hash.Write(imaging.Clone(img).Pix)
	}
	hash.Sum(d[:0])
	return d
}

// hasVectors reports whether the source is a matrix.
func (d *dataset) hasVectors() bool { return d.entries[0].Vector != nil }

// countByClass returns how many of the images each class has.
func (d *dataset) countByClass(images []int) []int {
	counts := make([]int, len(d.labels))
	for _, i := range images {
		counts[d.entries[i].class]++
	}
	return counts
}
