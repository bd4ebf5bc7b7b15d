package classify

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

// editingLearner returns the samples as atoms, after edit has changed that dictionary.
type editingLearner struct{ edit func(*learners.Dictionary) }

func (l editingLearner) Learn(_ context.Context, samples matrix.Matrix, labels []int) (*learners.Dictionary, error) {
	d := &learners.Dictionary{Atoms: samples.Clone(), Labels: slices.Clone(labels)}
	l.edit(d)
	return d, nil
}

// registerTemporarily registers m under the name "own" until the test ends.
func registerTemporarily(t *testing.T, m Method) Settings {
	builtIn := methods
	t.Cleanup(func() { methods = builtIn })
	m.Name = "own"
	Register(m)
	return Settings{Method: m.Name}
}

func newEditingMethod(edit func(*learners.Dictionary)) Method {
	return Method{NewLearner: func(Settings) learners.Learner { return editingLearner{edit} }, Classwise: true}
}

func TestRegisteredLearnerRunsClasswise(t *testing.T) {
	c := newClusters(5, 16, 0.2)
	m := mustFitVectors(t, c.drawSamples(0, 5, 4), registerTemporarily(t, newEditingMethod(func(*learners.Dictionary) {})))
	if accuracy, _ := measureVectorRates(t, m, c.drawSamples(0, 5, 4)); accuracy != 1 || !m.IsClasswise() {
		t.Errorf("accuracy = %v and class-wise = %v, expected 1 and true", accuracy, m.IsClasswise())
	}
}

func TestInvalidDictionariesAreRefused(t *testing.T) {
	for name, edit := range map[string]func(*learners.Dictionary){
		"narrow atoms":       func(d *learners.Dictionary) { d.Atoms = d.Atoms.ColRange(0, 2) },
		"no labels":          func(d *learners.Dictionary) { d.Labels = nil },
		"unsorted labels":    func(d *learners.Dictionary) { slices.Reverse(d.Labels) },
		"label out of range": func(d *learners.Dictionary) { d.Labels[len(d.Labels)-1]++ },
		"too few variances":  func(d *learners.Dictionary) { d.Variances = []float32{1} },
		"NaN":                func(d *learners.Dictionary) { d.Atoms.Data[0] = float32(math.NaN()) },
	} {
		t.Run(name, func(t *testing.T) {
			s := registerTemporarily(t, newEditingMethod(edit))
			if _, err := Fit(t.Context(), newVectorSchema(4), newClusters(2, 4, 0.1).drawSamples(0, 2, 3), s); !errors.Is(err, ErrInvalidDictionary) {
				t.Errorf("error = %v, expected ErrInvalidDictionary", err)
			}
		})
	}
}

type emptyCoder struct{}

func (c emptyCoder) Over(matrix.Matrix) (sparse.Encoder, error) { return c, nil }

func (emptyCoder) Encode(context.Context, matrix.Matrix) (matrix.Matrix, error) {
	return matrix.Matrix{}, nil
}

func TestCodesOfTheWrongShapeAreRefused(t *testing.T) {
	training := newClusters(2, 4, 0.1).drawSamples(0, 2, 3)
	m := mustFitVectors(t, training, registerTemporarily(t, Method{NewCoder: func(Settings) sparse.Coder { return emptyCoder{} }}))
	if _, err := m.Rank(t.Context(), []Probe{{training.Samples}}, 1); !errors.Is(err, ErrInvalidCodes) {
		t.Errorf("error = %v, expected ErrInvalidCodes", err)
	}
}
