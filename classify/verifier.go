package classify

import (
	"context"

	"github.com/sparsight/sparsight/internal/binenc"
)

// newVerifier returns the class-wise model that accepts or rejects a joint model's best class, or
// nil if there is none to trust. Joint scores depend on the whole gallery, so no distribution can
// be shipped for them, and a gallery of a few classes has too few impostors to estimate one.
func newVerifier(schema Schema, settings Settings) *Model {
	byDefault := Settings{Seed: settings.Seed}
	if schema.Impostors == nil || schema.ImpostorPriorWeight > 0 || settings.ClosedSet || !schema.IsClasswise(byDefault) {
		return nil
	}
	return newModel(schema, byDefault)
}

// HasVerifier reports whether the model's scores only rank the classes. [Model.IndependentProbability]
// then decides alone, by the default method's score, and the model's own threshold is 0.
func (m *Model) HasVerifier() bool { return m.verifier != nil }

// fitVerifier fits the verifier to t, and appends its record of each class to that class's data.
func (m *Model) fitVerifier(ctx context.Context, t Training, classes []StoredClass) error {
	verifierClasses, shared, err := m.verifier.fitRecords(ctx, t)
	m.verifier.shared = shared
	for i, class := range verifierClasses {
		w := binenc.Writer(classes[i].Data)
		w.Bytes(class.Data)
		classes[i].Data = w
	}
	return err
}

// verifyCandidate returns the false-accept probability that the verifier gives a class.
func (m *Model) verifyCandidate(ctx context.Context, probe Probe, label string) (float64, error) {
	candidates := []Candidate{{Label: label}}
	if err := m.verifier.Rescore(ctx, probe, candidates); err != nil {
		return 0, err
	}
	independent, err := m.verifier.IndependentProbability(ctx, probe, candidates[0])
	return max(m.verifier.FalseAcceptProbability(candidates[0].Score), independent), err
}
