// Package mixer enlarges a gallery with distractor classes, without running a network.
package mixer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"math/rand/v2"
	"slices"

	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline"
)

// A Mixer adds classes whose features take each segment from a random donor class.
// So they have the size and the statistics of real ones, and resemble nobody.
type Mixer struct {
	store   *datastore.Store
	groups  []features.Group
	keys    []datastore.FeatureKey
	donors  [][][][]byte // stored features by group, class and sample
	content []byte       // a blank crop, which is far smaller than a real one
	random  *rand.Rand
}

// New opens the file of gallery, whose classes become the donors. They must have equally many samples.
func New(ctx context.Context, gallery *pipeline.Gallery, path string) (*Mixer, error) {
	model, err := gallery.Model(ctx)
	if err != nil {
		return nil, err
	}
	m := &Mixer{groups: model.Groups(), random: rand.New(rand.NewPCG(1, 1))}
	if m.content, err = (pipeline.Crop{Crop: features.Crop{Image: image.NewGray(image.Rect(0, 0, 20, 24))}}).MarshalBinary(); err != nil {
		return nil, err
	}
	if m.store, err = datastore.Open(ctx, path); err != nil {
		return nil, err
	}
	catalog, err := m.store.Catalog(ctx)
	for _, group := range m.groups {
		key := datastore.FeatureKey{Group: group.Name, Version: group.Version}
		m.keys = append(m.keys, key)
		m.donors = append(m.donors, sliceutil.Map(catalog.Classes, func(class datastore.Class) [][]byte {
			stored, cause := m.store.Features(ctx, key, sliceutil.Map(class.Samples, func(s datastore.Sample) int64 { return s.ID })...)
			err = errors.Join(err, cause)
			return stored
		}))
	}
	return m, err
}

// Close releases the file.
func (m *Mixer) Close() error { return m.store.Close() }

// GrowGallery adds classes until there are classCount.
func (m *Mixer) GrowGallery(ctx context.Context, classCount int) error {
	const classesPerBatch = 500
	counts, err := m.store.Counts(ctx)
	for first := counts.ClassCount; first < classCount && err == nil; first += classesPerBatch {
		batch := datastore.Batch{FeatureConfig: counts.FeatureConfig, Keys: m.keys}
		for class := first; class < min(first+classesPerBatch, classCount); class++ {
			batch.Samples = append(batch.Samples, m.mixClass(fmt.Sprint("mixture-", class))...)
		}
		_, err = m.store.Add(ctx, batch)
	}
	return err
}

func (m *Mixer) newSamples(label string) []datastore.NewSample {
	samples := make([]datastore.NewSample, len(m.donors[0][0]))
	for i := range samples {
		name := fmt.Sprintf("people/%s/%d.jpg", label, i)
		samples[i] = datastore.NewSample{Label: label, Name: name, Hash: sha256.Sum256([]byte(name)), Content: m.content, Features: map[string][]byte{}}
	}
	return samples
}

func (m *Mixer) mixClass(label string) []datastore.NewSample {
	const headerSize, valueSize, maxSegmentDims = 4, 2, 16 // of stored features; the last is for a group of one block
	samples := m.newSamples(label)
	for g, group := range m.groups {
		for i := range samples {
			samples[i].Features[group.Name] = slices.Clone(m.donors[g][0][i])
		}
		segmentDims := group.BlockDims
		if group.BlockCount == 1 {
			segmentDims = maxSegmentDims
		}
		for column := 0; column < group.Width(); column += segmentDims {
			donor := m.donors[g][m.random.IntN(len(m.donors[g]))]
			for view := range group.SampleViewCount() {
				start := headerSize + valueSize*(view*group.Width()+column)
				for i := range samples {
					copy(samples[i].Features[group.Name][start:], donor[i][start:][:valueSize*min(segmentDims, group.Width()-column)])
				}
			}
		}
	}
	return samples
}
