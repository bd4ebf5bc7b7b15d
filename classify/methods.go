package classify

import (
	"cmp"
	"context"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

// method is a way to learn atoms and to score classes with them.
type method struct {
	name string
	// newLearner, newCoder and rule serve the joint scorer. If newLearner is nil, the
	// training samples are the atoms.
	newLearner func(Settings) learners.Learner
	newCoder   func(Settings, dictionaryShape) sparse.Coder
	rule       scoringRule
	// learnClasswise, if not nil, serves the class-wise scorers. Its atoms are in the space
	// of the samples after whitening and scaling to unit length.
	learnClasswise func(ctx context.Context, s Settings, whitener *learners.Whitener, samples matrix.Matrix, labels []int) (*learners.Dictionary, error)
}

// dictionaryShape describes a joint dictionary.
type dictionaryShape struct {
	atomCount, dims, blockCount int
	meanEnergy                  float64 // the atoms' mean squared length after whitening
}

var methods = []method{
	{name: "bayes", newLearner: newJointBayes, newCoder: newBayesLasso, rule: leastResidual, learnClasswise: learnClasswiseBayes},
	{name: "ramc", newLearner: newJointRAMC, newCoder: newLasso, rule: leastResidual, learnClasswise: learnClasswiseRAMC},
	{name: "src", newCoder: newLasso, rule: leastResidual},
	{name: "crc", newCoder: newRidge, rule: residualOverCode},
	{name: "rrc", newCoder: newRobust, rule: residualOverCode},
	{name: "ksvd", newLearner: newKSVD, newCoder: newLasso, rule: leastResidual},
	{name: "lcksvd", newLearner: newLCKSVD, newCoder: newOMP, rule: linearMap},
	{name: "fddl", newLearner: newFDDL, newCoder: newLasso, rule: leastResidual},
	{name: "bpfa", newLearner: newBPFA, newCoder: newLasso, rule: leastResidual},
	{name: "bcgr", newCoder: newGroupwiseBayesian, rule: leastResidual},
	{name: "nearest", newCoder: newCosineCoder, rule: largestCode},
	{name: "mean", newLearner: newMeanLearner, newCoder: newCosineCoder, rule: largestCode},
}

// Methods lists the methods, the default first.
func Methods() []string {
	return sliceutil.Map(methods, func(m method) string { return m.name })
}

// defaultWeight is the weight of the coherence penalty of bayes and ramc, in samples.
const defaultWeight = 0.05

// newPlan returns defaults with the fields that s sets replaced.
func newPlan(s Settings, defaults learners.Plan) learners.Plan {
	return learners.Plan{
		Atoms:      cmp.Or(s.Atoms, defaults.Atoms),
		Sparsity:   cmp.Or(s.Sparsity, defaults.Sparsity),
		Iterations: cmp.Or(s.Iterations, defaults.Iterations),
		Seed:       s.Seed,
	}
}

func newBayes(s Settings) learners.Bayes {
	return learners.Bayes{
		Atoms:       s.Atoms,
		Iterations:  s.Iterations,
		Regularizer: learners.Regularizer(s.Regularizer),
		Weight:      getValueOr(s.Weight, defaultWeight),
		AtomPrior:   s.AtomPrior,
	}
}

func learnClasswiseBayes(ctx context.Context, s Settings, whitener *learners.Whitener, samples matrix.Matrix, labels []int) (*learners.Dictionary, error) {
	learner := newBayes(s)
	learner.Whitener, learner.Iterations = whitener, cmp.Or(s.Iterations, 2) // more change no answer
	return learner.Learn(ctx, samples, labels)
}

// newJointBayes initialises the atoms with the samples: over singular vectors, LASSO
// builds an occluder from the classes' weak directions too cheaply. Whole samples of a
// class are so similar that the held-out fits need a small ridge.
func newJointBayes(s Settings) learners.Learner {
	learner := newBayes(s)
	learner.Atoms, learner.FromSamples = cmp.Or(s.Atoms, 48), true
	learner.Noise.Ridge = 0.15
	return learner
}

// newBayesLasso lowers the penalty as the atoms come to span the space, so that an
// occluder is spread over all classes. The bound by meanEnergy is for few samples in many
// dimensions, whose whitened atoms are so short that the usual penalty zeroes every code.
func newBayesLasso(s Settings, shape dictionaryShape) sparse.Coder {
	lambda := min(max(0.0008*float64(shape.dims)/float64(shape.atomCount), 0.0005), 0.002, max(0.08*shape.meanEnergy, 1e-9))
	return sparse.Lasso{Lambda: cmp.Or(s.Lambda, lambda)}
}

func newRAMC(s Settings, defaults learners.Plan) learners.RAMC {
	return learners.RAMC{Plan: newPlan(s, defaults), Lambda: getValueOr(s.Weight, defaultWeight), Relative: true, Beta1: getValueOr(s.Beta1, 0.5)}
}

func newJointRAMC(s Settings) learners.Learner {
	return newRAMC(s, learners.Plan{Atoms: 48, Sparsity: 5, Iterations: 10})
}

// learnClasswiseRAMC starts from each class's singular vectors, with codes over all of
// them, so that a few iterations suffice.
func learnClasswiseRAMC(ctx context.Context, s Settings, whitener *learners.Whitener, samples matrix.Matrix, labels []int) (*learners.Dictionary, error) {
	learner := newRAMC(s, learners.Plan{Atoms: 12, Sparsity: 12, Iterations: 4})
	learner.FromAxes = true
	return learner.Learn(ctx, whitenToUnitLength(whitener, samples), labels)
}

func whitenToUnitLength(whitener *learners.Whitener, samples matrix.Matrix) matrix.Matrix {
	whitened := matrix.New(samples.Rows, samples.Cols)
	whitener.Apply(whitened, samples)
	kernel.NormalizeRows(whitened)
	return whitened
}

func newKSVD(s Settings) learners.Learner {
	return learners.KSVD(newPlan(s, learners.Plan{Atoms: 20, Sparsity: 5, Iterations: 10}))
}

// lcksvdPlan's sparsity applies to probes too.
var lcksvdPlan = learners.Plan{Atoms: 20, Sparsity: 30, Iterations: 8}

func newLCKSVD(s Settings) learners.Learner { return learners.LCKSVD{Plan: newPlan(s, lcksvdPlan)} }

func newFDDL(s Settings) learners.Learner {
	return learners.FDDL{Plan: newPlan(s, learners.Plan{Atoms: 20, Iterations: 10})}
}

func newBPFA(s Settings) learners.Learner {
	return learners.BPFA(newPlan(s, learners.Plan{Atoms: 20, Sparsity: 5, Iterations: 50}))
}

func newLasso(s Settings, _ dictionaryShape) sparse.Coder {
	return sparse.Lasso{Lambda: cmp.Or(s.Lambda, 0.001)}
}

func newOMP(s Settings, _ dictionaryShape) sparse.Coder {
	return sparse.OMP{Sparsity: newPlan(s, lcksvdPlan).Sparsity}
}

func newRidge(s Settings, _ dictionaryShape) sparse.Coder {
	return sparse.Ridge{Lambda: cmp.Or(s.Lambda, 0.001)}
}

func newRobust(s Settings, _ dictionaryShape) sparse.Coder {
	return sparse.Robust{Lambda: cmp.Or(s.Lambda, 0.002)}
}

// newGroupwiseBayesian gives each block its own noise scale, or each of 12 ranges of
// features if there is one block.
func newGroupwiseBayesian(s Settings, shape dictionaryShape) sparse.Coder {
	groupCount := shape.blockCount
	if groupCount == 1 {
		groupCount = 12
	}
	return sparse.Bayesian{Groups: groupCount, Lambda: cmp.Or(s.Lambda, 0.001)}
}
