// Package classify ranks classes by least residual.
//
// A [Model] has a [Scorer] for each feature group, and fuses their scores by a
// weighted sum. Its [Calibrator] turns a fused score into a false-accept probability.
package classify

import (
	"context"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
)

// Schema describes the features that a model scores.
type Schema struct {
	Groups []features.Group
	features.Calibration
}

// Probe holds the views of one input: a matrix for each group, with a row for each view.
type Probe []matrix.Matrix

// Candidate is a class and how well it explains a probe.
type Candidate struct {
	Label string  `json:"label"`
	Score float32 `json:"score"` // higher for a smaller residual
	// Confidence is from 0 to 1, rises with the score, and is 0.5 at the threshold.
	// Ranking leaves it zero; see [ComputeConfidence].
	Confidence float32 `json:"confidence"`
}

// Model ranks classes. It is immutable, and safe for concurrent use.
type Model struct {
	schema     Schema
	settings   Settings
	kinds      []scorerKind // of each group
	shared     [][]byte     // the shared record of each group
	calibrator Calibrator
	verifier   *Model // see newVerifier

	classes []StoredClass
	indices map[string]int // of each label in classes
	scorers []Scorer       // of each group
}

func newModel(schema Schema, settings Settings) *Model {
	m := &Model{schema: schema, settings: settings.withDefaults()}
	for _, group := range schema.Groups {
		m.kinds = append(m.kinds, selectScorerKind(group, settings))
	}
	if !m.IsClasswise() { // the shipped distributions are not those of the joint scorer
		m.schema.Calibration, m.verifier = features.Calibration{}, newVerifier(schema, settings)
	}
	m.shared, m.calibrator = make([][]byte, len(m.kinds)), Calibrator(m.schema.Impostors)
	return m
}

// IsClasswise reports whether every scorer fits and scores each class separately, so
// that classes can be added and removed without refitting the others.
func (m *Model) IsClasswise() bool { return m.schema.IsClasswise(m.settings) }

// IsClasswise is [Model.IsClasswise] for a model that has yet to be fitted.
func (s Schema) IsClasswise(settings Settings) bool {
	return !slices.ContainsFunc(s.Groups, func(group features.Group) bool { return !selectScorerKind(group, settings).isClasswise })
}

// Settings returns what the model was fitted with, defaults included.
func (m *Model) Settings() Settings { return m.settings }

// Groups returns the feature groups. The caller must not change the slice.
func (m *Model) Groups() []features.Group { return m.schema.Groups }

// Atoms returns the dictionary of one group, and the label of each row. A row holds
// blockCount unit atoms side by side, with zeros where a block has fewer.
func (m *Model) Atoms(group int) (atoms matrix.Matrix, labels []string, blockCount int) {
	var rows [][]float32
	for index, class := range m.classes {
		own := m.scorers[group].getAtoms(index)
		for j := range own.Rows {
			rows, labels = append(rows, own.Row(j)), append(labels, class.Label)
		}
	}
	if blockCount = 1; m.kinds[group].isClasswise {
		blockCount = m.schema.Groups[group].BlockCount
	}
	return matrix.FromRows(rows), labels, blockCount
}

// Explain returns each group's evidence for a class.
func (m *Model) Explain(ctx context.Context, probe Probe, label string) ([]Evidence, error) {
	class, err := m.findClass(label)
	if err != nil {
		return nil, err
	}
	if err := m.checkProbes(probe); err != nil {
		return nil, err
	}
	evidence := make([]Evidence, len(m.schema.Groups))
	for i, group := range m.schema.Groups {
		if evidence[i], err = m.scorers[i].explain(ctx, probe[i], class); err != nil {
			return nil, err
		}
		evidence[i].Score *= group.Weight
	}
	return evidence, nil
}

func (m *Model) findClass(label string) (int, error) {
	class, ok := m.indices[label]
	if !ok {
		return 0, fmt.Errorf("the model has no class %q", label)
	}
	return class, nil
}

func (m *Model) checkProbes(probes ...Probe) error {
	for _, probe := range probes {
		if len(probe) != len(m.schema.Groups) {
			return fmt.Errorf("a probe has %d feature groups, expected %d", len(probe), len(m.schema.Groups))
		}
		for i, group := range m.schema.Groups {
			if probe[i].Rows == 0 || probe[i].Cols != group.Width() {
				return fmt.Errorf("a probe has %d views of %d features, expected at least 1 of %d", probe[i].Rows, probe[i].Cols, group.Width())
			}
		}
	}
	return nil
}
