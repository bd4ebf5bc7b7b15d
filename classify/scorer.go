package classify

import (
	"context"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
)

// Scorer scores the classes on one feature group. It is safe for concurrent use.
type Scorer interface {
	// ScoreClasses sets element (i, j) of dst to the score of classes[j] for probes[i],
	// whose rows are views. A nil classes means all, in order.
	ScoreClasses(ctx context.Context, dst matrix.Matrix, probes []matrix.Matrix, classes []int) error
	// whitenShiftedViews prepares a probe's views for several calls, if the scorer reads more
	// than the first. Otherwise it returns nil.
	whitenShiftedViews(views matrix.Matrix) *whitenedProbes
	// getThresholdScale returns the factor, at least 1, by which impostors can score higher
	// for a class than the gallery's other classes suggest.
	getThresholdScale(class int) float32
	explain(ctx context.Context, views matrix.Matrix, class int) (Evidence, error)
	getAtoms(class int) matrix.Matrix
}

// unshifted is embedded by scorers that have neither shifted views nor threshold scales.
type unshifted struct{}

func (unshifted) whitenShiftedViews(matrix.Matrix) *whitenedProbes { return nil }
func (unshifted) getThresholdScale(int) float32                    { return 1 }

// Evidence is one group's part in a class's score.
type Evidence struct {
	Score    float32   // times the group's weight
	Fit      []float32 // blockwise: the fraction of each block that the class explains
	Atoms    []AtomFit // embedding: the atom of each sample view, nearest first
	Occluded []bool    // blockwise: the blocks that fit far worse than the others
}

// A scorerKind fits and loads a [Scorer]. Fitting yields stored records, so that a
// fitted scorer and a loaded one are the same.
type scorerKind struct {
	// fit returns the record that all classes share and a record for each class of set.
	// A class-wise kind is also called with an earlier shared record, which it keeps.
	fit  func(ctx context.Context, set trainingSet, s Settings, shared []byte) (newShared []byte, classRecords [][]byte, err error)
	load func(group features.Group, s Settings, shared []byte, classRecords [][]byte) (Scorer, error)
	// calibrate, if not nil, estimates the impostor distribution from the training set.
	calibrate func(ctx context.Context, set trainingSet, s Settings) (Calibrator, error)

	isClasswise bool
}

var jointKind = scorerKind{fit: fitJoint, load: loadJoint}

// classwiseKinds serve the methods that have a class-wise learner.
var classwiseKinds = map[features.GroupKind]scorerKind{
	features.Tokens:    {fit: fitTokens, load: loadTokens, isClasswise: true},
	features.Blockwise: {fit: fitBlockwise, load: loadBlockwise, isClasswise: true},
	features.Vector:    {fit: fitVector, load: loadVector, calibrate: calibrateVector, isClasswise: true},
	features.Embedding: {fit: fitEmbedding, load: loadEmbedding, isClasswise: true},
}

func selectScorerKind(group features.Group, s Settings) scorerKind {
	if kind, ok := classwiseKinds[group.Kind]; ok && s.getMethod().learnClasswise != nil {
		return kind
	}
	return jointKind
}

// getClassIndex returns the class in column j of a [Scorer.ScoreClasses] call.
func getClassIndex(classes []int, j int) int {
	if classes == nil {
		return j
	}
	return classes[j]
}
