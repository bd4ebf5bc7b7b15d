package classify

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

const (
	defaultVectorAtoms = 24
	// atomVarianceWeight discounts the atoms' variances, since the shared noise
	// includes them already.
	atomVarianceWeight = 0.5
	// radialDims is the number of dimensions at which a class's variance along its mean
	// doubles. In many dimensions a degraded probe moves towards the gallery's centre.
	radialDims = 150
	// volumeWeight is the exponent of the penalty on a class's volume; 1 would give the likelihood.
	volumeWeight = 0.5
	// referenceDims is the weight of the gallery's spread, in dimensions, against a probe's
	// own distance from the centre. In few dimensions a class can lie at the centre.
	referenceDims = 16
	// minCodedClasses is the least number of classes over whose atoms a probe is coded.
	minCodedClasses = 256
	// maxLogRatio keeps a score distinguishable from 0 and 1 in float32.
	maxLogRatio = 16
)

// vectorScorer scores a point by its residual from a class's mean, under a ridge code over
// the class's atoms and the noise precision that all classes share.
type vectorScorer struct {
	unshifted
	space   *vectorSpace
	classes []vectorClass
}

// vectorClass is a class in the whitened space.
type vectorClass struct {
	mean      []float32
	filters   matrix.Matrix // see [convertToFilters]
	logVolume float32       // the log determinant of the class's covariance, per dimension
}

func fitVector(ctx context.Context, set trainingSet, s Settings, shared []byte) (newShared []byte, classRecords [][]byte, err error) {
	samples, classes := set.stackViews()
	var space *vectorSpace
	if shared == nil {
		space, err = fitVectorSpace(samples, classes)
	} else {
		space, err = readVectorSpace(shared, samples.Cols)
	}
	if err != nil {
		return nil, nil, err
	}
	members := learners.Members(samples.Rows, classes)
	space.normalize(samples)
	means := space.whiten(subtractClassMeans(samples, members))
	s.Atoms = cmp.Or(s.Atoms, defaultVectorAtoms)
	dictionary, err := s.getMethod().learnClasswise(ctx, s, space.whitener, samples, classes)
	if err != nil {
		return nil, nil, err
	}
	energies := computeRowEnergies(space.whiten(samples))
	classRecords = make([][]byte, len(members))
	return space.marshal(), classRecords, parallel.For(ctx, len(members), func(_, index int) error {
		// The learner saw the deviations at unit length, and summed its variances over them.
		var meanEnergy float64
		for _, row := range members[index] {
			meanEnergy += energies[row] / float64(len(members[index]))
		}
		atoms, variances := sliceClass(dictionary, index)
		kernel.Scale(float32(atomVarianceWeight*meanEnergy/float64(len(members[index])))/space.noiseVariance, variances)
		class, err := newVectorClass(means.Row(index), atoms, variances)
		classRecords[index] = class.marshal()
		return err
	})
}

// newVectorClass takes variances in units of the shared noise variance.
func newVectorClass(mean []float32, atoms matrix.Matrix, variances []float32) (vectorClass, error) {
	class, dims := vectorClass{mean: mean, filters: matrix.New(atoms.Rows+1, len(mean))}, float32(len(mean))
	class.filters.RowRange(0, atoms.Rows).Copy(atoms)
	radial := class.filters.Row(atoms.Rows)
	copy(radial, mean)
	kernel.Normalize(radial)
	var factor matrix.Matrix
	if err := convertToFilters(class.filters, append(slices.Clip(variances), dims/radialDims), 1, &factor); err != nil {
		return vectorClass{}, err
	}
	for j := range factor.Rows {
		class.logVolume += 2 * float32(math.Log(float64(factor.At(j, j)))) / dims
	}
	return class, nil
}

func (c vectorClass) marshal() []byte {
	var w binenc.Writer
	w.Floats(c.mean)
	w.Matrix(c.filters)
	w.Float(c.logVolume)
	return w
}

func loadVector(group features.Group, _ Settings, shared []byte, classRecords [][]byte) (Scorer, error) {
	space, err := readVectorSpace(shared, group.Width())
	if err != nil {
		return nil, err
	}
	scorer := &vectorScorer{space: space, classes: make([]vectorClass, len(classRecords))}
	for i, record := range classRecords {
		r := binenc.NewReader(record)
		class := vectorClass{mean: r.Floats(), filters: r.Matrix(), logVolume: r.Float()}
		r.Require(len(class.mean) == group.Width() && class.filters.Cols == group.Width())
		if err := r.Close(); err != nil {
			return nil, err
		}
		scorer.classes[i] = class
	}
	return scorer, nil
}

// ScoreClasses codes a probe over the atoms of the classes whose means are nearest. The others
// are scored by their means alone, which is a lower bound and reads a fraction of the memory.
func (v *vectorScorer) ScoreClasses(ctx context.Context, dst matrix.Matrix, probes []matrix.Matrix, classes []int) error {
	points := matrix.New(len(probes), len(v.space.centre))
	for i, views := range probes {
		copy(points.Row(i), views.Row(0))
	}
	v.space.normalize(points)
	points = v.space.whiten(points)
	return parallel.For(ctx, len(probes), func(_, i int) error {
		point, scores, deviation := points.Row(i), dst.Row(i), make([]float32, points.Cols)
		reference := v.space.computeReferenceEnergy(float64(kernel.Dot(point, point)))
		setScore := func(j int, computeEnergy func(c *vectorClass, deviation []float32) float64) {
			class := &v.classes[getClassIndex(classes, j)]
			copy(deviation, point)
			kernel.Axpy(-1, class.mean, deviation)
			scores[j] = convertLogRatioToScore(math.Log(reference/computeEnergy(class, deviation)) - volumeWeight*float64(class.logVolume))
		}
		for j := range scores {
			setScore(j, func(_ *vectorClass, deviation []float32) float64 { return float64(kernel.Dot(deviation, deviation)) })
		}
		for _, j := range sliceutil.SelectTop(scores, max(minCodedClasses, len(scores)/32)) {
			setScore(j, (*vectorClass).computeResidualEnergy)
		}
		return nil
	})
}

// computeResidualEnergy returns the squared Mahalanobis length of a deviation from the mean.
func (c *vectorClass) computeResidualEnergy(deviation []float32) float64 {
	const roundingError = 1e-6 // of the subtraction below, relative to the total
	total := float64(kernel.Dot(deviation, deviation))
	residual := total
	for j := range c.filters.Rows {
		projection := float64(kernel.Dot(c.filters.Row(j), deviation))
		residual -= projection * projection
	}
	// No atom explains the part of a deviation that passes through the centre: that is a change of sign.
	if length := kernel.Norm(c.mean); length > 0 {
		overshoot := float64(min(0, length+kernel.Dot(c.mean, deviation)/length))
		residual = min(residual+overshoot*overshoot, total)
	}
	return max(residual, roundingError*total)
}

// convertLogRatioToScore maps the logarithm of a reference energy over a residual energy to
// the range 0 to 1. NaN, which a probe yields if it overflows float32, maps to the lowest score.
func convertLogRatioToScore(logRatio float64) float32 {
	if !(logRatio > -maxLogRatio) {
		logRatio = -maxLogRatio
	}
	return float32(1 / (1 + math.Exp(-min(logRatio, maxLogRatio)/2)))
}

func convertScoreToLogRatio(score float32) float64 { return 2 * math.Log(float64(score/(1-score))) }

func (v *vectorScorer) explain(ctx context.Context, views matrix.Matrix, class int) (Evidence, error) {
	score := matrix.New(1, 1)
	err := v.ScoreClasses(ctx, score, []matrix.Matrix{views}, []int{class})
	return Evidence{Score: score.Data[0]}, err
}

func (v *vectorScorer) getAtoms(class int) matrix.Matrix {
	atoms := v.classes[class].filters.Clone()
	kernel.NormalizeRows(atoms)
	return atoms
}
