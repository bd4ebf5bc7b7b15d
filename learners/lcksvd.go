package learners

import (
	"cmp"
	"context"
	"math"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// LCKSVD is label consistent K-SVD (Jiang, Lin and Davis 2013). It minimises
//
//	|Y - XD|² + Alpha |Q - XA|² + Beta |H - XW|²
//
// where H marks each sample's class and Q its class's atoms, by K-SVD on the
// three side by side. Samples are coded over all atoms, and W is the
// dictionary's Classifier. The weights are in mean squared lengths of a sample.
type LCKSVD struct {
	Plan
	Alpha float64 // 0.0005 by default
	Beta  float64 // 0.001 by default
}

// Learn implements [Learner].
func (l LCKSVD) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error) {
	a, err := l.newAlternation(samples, labels, initFromSamples)
	if err != nil {
		return nil, err
	}
	// Each class starts on its own. Its codes must be sparse among its few atoms,
	// or any basis of their span would do.
	if err := a.warmUp(ctx, min(a.Sparsity, 3)); err != nil {
		return nil, err
	}
	classes, err := a.joinClasses()
	if err != nil {
		return nil, err
	}
	if err := a.encodeByOMP(ctx); err != nil {
		return nil, err
	}
	targets, weights := l.computeTargets(a.parts[0].samples.Rows, classes)
	if err := a.appendTargets(targets); err != nil {
		return nil, err
	}
	d, err := a.refine(ctx, updateKSVD)
	if err != nil {
		return nil, err
	}
	d.splitClassifier(samples.Cols, weights, a.scale)
	return d, nil
}

// splitClassifier separates extended atoms into unit atoms of dims values and the classifier.
// An atom that represents only the labels of blank samples is dropped.
func (d *Dictionary) splitClassifier(dims int, weights []float32, scale float32) {
	kept := listNonzeroRows(d.Atoms.ColRange(0, dims))
	d.Atoms, d.Classifier = d.Atoms.ColRange(0, dims).Pick(kept), d.Atoms.ColRange(dims, d.Atoms.Cols).Pick(kept)
	for j, row := range kept {
		length := kernel.Normalize(d.Atoms.Row(j))
		d.Labels[j], d.Variances[j] = d.Labels[row], d.Variances[row]*length*length
		kernel.Div(d.Classifier.Row(j), weights, 0)
		kernel.Scale(1/(max(length, 1e-6)*scale), d.Classifier.Row(j))
	}
	d.Labels, d.Variances = d.Labels[:len(kept)], d.Variances[:len(kept)]
}

// computeTargets returns Q and H as one. Each column of Q repeats one of H, and K-SVD
// keeps equal columns equal, so H with a larger weight is equivalent to both.
func (l LCKSVD) computeTargets(samples int, classes []part) (targets matrix.Matrix, weights []float32) {
	targets, weights = matrix.New(samples, len(classes)), make([]float32, len(classes))
	for c, class := range classes {
		weights[c] = float32(math.Sqrt(cmp.Or(l.Alpha, 0.0005)*float64(class.atoms.Rows) + cmp.Or(l.Beta, 0.001)))
		for i := range class.samples.Rows {
			targets.Set(class.firstSample+i, c, weights[c])
		}
	}
	return targets, weights
}

// appendTargets extends the samples of a joined problem by targets, and its atoms by
// a ridge regression of those on the present codes.
func (a *alternation) appendTargets(targets matrix.Matrix) error {
	p := &a.parts[0]
	targetColumns := matrix.New(p.atoms.Rows, targets.Cols)
	p.compute(targets, p.codes)
	if err := p.solve(targetColumns, 0.01); err != nil {
		return err
	}
	a.atoms = concatColumns(a.atoms, targetColumns)
	kernel.NormalizeRows(a.atoms)
	p.samples, p.atoms = concatColumns(p.samples, targets), a.atoms
	return nil
}

func concatColumns(left, right matrix.Matrix) matrix.Matrix {
	both := matrix.New(left.Rows, left.Cols+right.Cols)
	both.ColRange(0, left.Cols).Copy(left)
	both.ColRange(left.Cols, both.Cols).Copy(right)
	return both
}
