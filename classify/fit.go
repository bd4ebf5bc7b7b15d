package classify

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// ErrNoSamples reports an empty training set.
var ErrNoSamples = errors.New("there are no samples to train on")

// Training is a labelled set of samples.
type Training struct {
	// Samples has a row for each sample, which holds the sample views of each group in turn.
	Samples matrix.Matrix
	Labels  []string
}

// trainingSet is one group's part of a validated [Training].
type trainingSet struct {
	group      features.Group
	samples    matrix.Matrix // a row for each sample, with its views side by side
	classes    []int         // of each sample
	classCount int
}

// sliceView returns one view of every sample.
func (set trainingSet) sliceView(view int) matrix.Matrix {
	return set.samples.ColRange(view*set.group.Width(), (view+1)*set.group.Width())
}

// stackViews returns a copy of the samples with a row for each view, and each row's class.
func (set trainingSet) stackViews() (rows matrix.Matrix, classes []int) {
	viewCount := set.group.SampleViewCount()
	for _, class := range set.classes {
		for range viewCount {
			classes = append(classes, class)
		}
	}
	return matrix.From(len(classes), set.group.Width(), set.samples.Clone().Data), classes
}

// SampleWidth is the length of a row of [Training.Samples].
func (s Schema) SampleWidth() (width int) {
	for _, group := range s.Groups {
		width += group.SampleWidth()
	}
	return width
}

// SplitSamples returns each group's columns of samples.
func (s Schema) SplitSamples(samples matrix.Matrix) []matrix.Matrix {
	parts, start := make([]matrix.Matrix, len(s.Groups)), 0
	for i, group := range s.Groups {
		parts[i] = samples.ColRange(start, start+group.SampleWidth())
		start += group.SampleWidth()
	}
	return parts
}

// Fit trains a model. Unless the schema has an impostor distribution for the method, or the
// scorer estimates its own, the model is uncalibrated until [Model.WithImpostorScores].
func Fit(ctx context.Context, schema Schema, t Training, s Settings) (*Model, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	if t.Samples.Rows == 0 || t.Samples.Cols == 0 {
		return nil, ErrNoSamples
	}
	m := newModel(schema, s)
	classes, shared, err := m.fitRecords(ctx, t)
	if err == nil && m.HasVerifier() {
		err = m.fitVerifier(ctx, t, classes)
	}
	if err != nil {
		return nil, err
	}
	m.shared = shared
	if m.isSelfCalibrating() && !s.ClosedSet {
		labels, indices := indexLabels(t.Labels)
		if m.calibrator, err = m.kinds[0].calibrate(ctx, trainingSet{schema.Groups[0], t.Samples, indices, len(labels)}, m.settings); err != nil {
			return nil, err
		}
	}
	return m.WithClasses(classes)
}

// FitClasses fits further classes under the statistics that the model's classes share.
// t must hold all of their samples.
func (m *Model) FitClasses(ctx context.Context, t Training) ([]StoredClass, error) {
	if !m.IsClasswise() {
		return nil, fmt.Errorf("method %s on these features cannot fit classes separately", m.settings.Method)
	}
	if len(t.Labels) == 0 {
		return nil, nil
	}
	classes, _, err := m.fitRecords(ctx, t)
	return classes, err
}

// fitRecords returns the classes of t, sorted by label, and each group's shared record.
func (m *Model) fitRecords(ctx context.Context, t Training) (classes []StoredClass, shared [][]byte, err error) {
	if err := m.checkTraining(t); err != nil {
		return nil, nil, err
	}
	labels, indices := indexLabels(t.Labels)
	parts := m.schema.SplitSamples(t.Samples)
	shared, records := make([][]byte, len(m.kinds)), make([][][]byte, len(m.kinds))
	for i, kind := range m.kinds {
		set := trainingSet{m.schema.Groups[i], parts[i], indices, len(labels)}
		if shared[i], records[i], err = kind.fit(ctx, set, m.settings, m.shared[i]); err != nil {
			return nil, nil, fmt.Errorf("fitting %s: %w", set.group.Name, err)
		}
	}
	for class, label := range labels {
		size := 0
		for i := range records {
			size += 4 + len(records[i][class])
		}
		w := make(binenc.Writer, 0, size)
		for i := range records {
			w.Bytes(records[i][class])
		}
		classes = append(classes, StoredClass{label, w})
	}
	return classes, shared, nil
}

func (m *Model) checkTraining(t Training) error {
	if len(t.Labels) != t.Samples.Rows || t.Samples.Cols != m.schema.SampleWidth() {
		return fmt.Errorf("there are %d samples of %d features, expected %d of %d", t.Samples.Rows, t.Samples.Cols, len(t.Labels), m.schema.SampleWidth())
	}
	for i, label := range t.Labels {
		if energy := kernel.Dot(t.Samples.Row(i), t.Samples.Row(i)); !(energy <= math.MaxFloat32) {
			return fmt.Errorf("sample %d, of class %q, holds NaN or a huge value", i+1, label)
		}
	}
	return nil
}

// indexLabels returns the distinct labels in sorted order, and each sample's index among them.
func indexLabels(sampleLabels []string) (labels []string, indices []int) {
	labels, indices = slices.Compact(slices.Sorted(slices.Values(sampleLabels))), make([]int, len(sampleLabels))
	for i, label := range sampleLabels {
		indices[i], _ = slices.BinarySearch(labels, label)
	}
	return labels, indices
}
