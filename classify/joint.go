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
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

// scoringRule is how the joint scorer turns a code into a class's score. Probes are
// scaled to unit length, so the scores of different probes are comparable.
type scoringRule int

const (
	// leastResidual is 1 - |r|, with r the residual of the class's part of the code.
	// A coder's feature weights apply to both r and the probe.
	leastResidual scoringRule = iota
	// residualOverCode ranks by |r|/|x|, with x the class's part of the code.
	residualOverCode
	// linearMap is the output of the learner's classifier.
	linearMap
	// largestCode is the highest of the class's coefficients, or 0.
	largestCode
)

// getNearCopyScore returns the score of a probe whose residual is 1 - [MaxThreshold].
func (r scoringRule) getNearCopyScore() float32 {
	if r == largestCode { // a cosine
		return float32(math.Sqrt(1 - (1-MaxThreshold)*(1-MaxThreshold)))
	}
	return MaxThreshold
}

// joint is classic sparse representation: it codes a probe once over all atoms,
// and measures how much of it each class's part of the code explains.
type joint struct {
	unshifted
	rule                 scoringRule
	whitener             learners.Whitener // the noise precision; may be empty
	atoms, whitenedAtoms matrix.Matrix
	classifier           matrix.Matrix // for linearMap: a row for each atom, a column for each class
	offsets              []int         // of each class's first atom, and then the atom count
	encoder              sparse.Encoder
}

func fitJoint(ctx context.Context, set trainingSet, s Settings, _ []byte) (_ []byte, records [][]byte, err error) {
	samples, classes := set.stackViews()
	kernel.NormalizeRows(samples)
	d := &learners.Dictionary{Atoms: samples, Labels: classes}
	if newLearner := s.getMethod().newLearner; newLearner != nil {
		if d, err = newLearner(s).Learn(ctx, samples, classes); err != nil {
			return nil, nil, err
		}
	}
	if d.Atoms.Rows == 0 {
		return nil, nil, errors.New("every sample is blank, so there is nothing to learn")
	}
	members := make([][]int, set.classCount) // a class of blank samples has no atoms
	copy(members, learners.Members(d.Atoms.Rows, d.Labels))
	atoms := d.PlainAtoms()
	for _, rows := range members {
		records = append(records, binenc.AppendFloats(nil, atoms.Pick(rows).Data))
	}
	var shared binenc.Writer
	whitener := getValueOr(d.Whitener, learners.Whitener{})
	shared.Matrix(whitener.Basis)
	shared.Matrix(whitener.Map)
	shared.Matrix(d.Classifier)
	return shared, records, nil
}

func loadJoint(group features.Group, s Settings, shared []byte, classRecords [][]byte) (_ Scorer, err error) {
	r, m, width := binenc.NewReader(shared), s.getMethod(), group.Width()
	j := &joint{rule: m.rule, whitener: learners.Whitener{Basis: r.Matrix(), Map: r.Matrix()}, classifier: r.Matrix(), offsets: []int{0}}
	for class, record := range classRecords {
		r.Require(len(record)%(4*width) == 0)
		j.offsets = append(j.offsets, j.offsets[class]+len(record)/(4*width))
	}
	j.atoms = matrix.New(j.offsets[len(classRecords)], width)
	r.Require(j.hasConsistentShapes())
	if err := r.Close(); err != nil {
		return nil, err
	}
	for class, record := range classRecords {
		binenc.CopyFloats(j.getAtoms(class).Data, record)
	}
	j.whitenedAtoms = j.whiten(j.atoms)
	energy := kernel.Dot(j.whitenedAtoms.Data, j.whitenedAtoms.Data) / float32(j.atoms.Rows)
	j.encoder, err = m.newCoder(s, dictionaryShape{j.atoms.Rows, width, group.BlockCount, float64(energy)}).Over(j.whitenedAtoms)
	return j, err
}

func (j *joint) hasConsistentShapes() bool {
	w, side := j.whitener, j.atoms.Cols
	if w.Basis.Rows > 0 {
		if side = w.Basis.Rows; w.Basis.Cols != j.atoms.Cols {
			return false
		}
	}
	return j.atoms.Rows > 0 && (w.Map.Rows == 0 || w.Map.Rows == side && w.Map.Cols == side) &&
		(j.rule != linearMap || j.classifier.Rows == j.atoms.Rows && j.classifier.Cols == len(j.offsets)-1)
}

// whiten returns rows in the coder's space, which may be rows itself.
func (j *joint) whiten(rows matrix.Matrix) matrix.Matrix {
	if j.whitener.Map.Rows == 0 {
		return rows
	}
	whitened := matrix.New(rows.Rows, rows.Cols)
	j.whitener.Apply(whitened, rows)
	return whitened
}

func (j *joint) ScoreClasses(ctx context.Context, dst matrix.Matrix, probes []matrix.Matrix, classes []int) error {
	const batchSize = 48 // probes that share matrix products
	batches := slices.Collect(slices.Chunk(probes, batchSize))
	return parallel.For(ctx, len(batches), func(_, b int) error {
		batch, err := j.encode(ctx, batches[b])
		if err != nil {
			return err
		}
		scores := j.scoreBatch(batch)
		for i := range scores.Rows {
			for column := range dst.Cols {
				dst.Set(b*batchSize+i, column, scores.At(i, getClassIndex(classes, column)))
			}
		}
		return nil
	})
}

func (j *joint) explain(ctx context.Context, views matrix.Matrix, class int) (Evidence, error) {
	score := matrix.New(1, 1)
	err := j.ScoreClasses(ctx, score, []matrix.Matrix{views}, []int{class})
	return Evidence{Score: score.Data[0]}, err
}

func (j *joint) getAtoms(class int) matrix.Matrix {
	return j.atoms.RowRange(j.offsets[class], j.offsets[class+1])
}

// encodedBatch holds a row for each probe of a batch.
type encodedBatch struct {
	signals, whitened, codes matrix.Matrix
	weightRoots              matrix.Matrix // square roots of the feature weights, if the coder has any
}

func (j *joint) encode(ctx context.Context, probes []matrix.Matrix) (b encodedBatch, err error) {
	b.signals = matrix.New(len(probes), j.atoms.Cols)
	for i, views := range probes {
		copy(b.signals.Row(i), views.Row(0))
	}
	kernel.NormalizeRows(b.signals)
	b.whitened = j.whiten(b.signals)
	if weighted, ok := j.encoder.(sparse.WeightedEncoder); ok {
		b.codes, b.weightRoots, err = weighted.EncodeWeighted(ctx, b.whitened)
		kernel.Sqrt(b.weightRoots.Data)
	} else {
		b.codes, err = j.encoder.Encode(ctx, b.whitened)
	}
	if err == nil && (b.codes.Rows != len(probes) || b.codes.Cols != j.atoms.Rows) {
		err = fmt.Errorf("%w: %d by %d, expected %d by %d", ErrInvalidCodes, b.codes.Rows, b.codes.Cols, len(probes), j.atoms.Rows)
	}
	return b, err
}

// computeWeightedNorm returns the norm of vector under probe i's weights. It overwrites vector.
func (b encodedBatch) computeWeightedNorm(i int, vector []float32) float32 {
	if b.weightRoots.Rows > 0 {
		kernel.Multiply(vector, b.weightRoots.Row(i))
	}
	return kernel.Norm(vector)
}

// scoreBatch returns a row for each probe and a column for each class.
func (j *joint) scoreBatch(b encodedBatch) matrix.Matrix {
	scores := matrix.New(b.signals.Rows, len(j.offsets)-1)
	switch {
	case j.rule == linearMap:
		kernel.Mul(scores, b.codes, j.classifier)
	case j.rule == largestCode:
		for i := range scores.Rows {
			for class := range scores.Cols {
				for _, coefficient := range b.codes.Row(i)[j.offsets[class]:j.offsets[class+1]] {
					scores.Set(i, class, max(scores.At(i, class), coefficient))
				}
			}
		}
	case j.whitener.Map.Rows == 0:
		j.addFits(scores, 1, b, b.signals, j.atoms)
	default:
		// The whitened residual is more accurate on unoccluded probes. Alone, it
		// favours the class that most resembles a large occluder, such as a scarf.
		j.addFits(scores, 1.0/3, b, b.whitened, j.whitenedAtoms)
		j.addFits(scores, 2.0/3, b, b.signals, j.atoms)
	}
	return scores
}

// addFits adds to each score weight times how well the class's atoms fit the signal.
func (j *joint) addFits(scores matrix.Matrix, weight float32, b encodedBatch, signals, atoms matrix.Matrix) {
	residuals, norms := signals.Clone(), make([]float32, scores.Rows)
	for i := range norms {
		norms[i] = b.computeWeightedNorm(i, residuals.Row(i))
	}
	for class := range scores.Cols {
		first, end := j.offsets[class], j.offsets[class+1]
		codes := b.codes.ColRange(first, end)
		residuals.Copy(signals)
		kernel.Gemm(false, false, -1, codes, atoms.RowRange(first, end), 1, residuals)
		for i, norm := range norms {
			if norm == 0 {
				continue // a blank probe scores 0
			}
			r := b.computeWeightedNorm(i, residuals.Row(i)) / norm
			if j.rule == residualOverCode {
				r /= r + kernel.Norm(codes.Row(i))
			}
			scores.Row(i)[class] += weight * (1 - r)
		}
	}
}
