package learners

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

// FDDL is Fisher discrimination dictionary learning (Yang, Zhang, Feng and
// Zhang 2011). Samples are coded over all atoms. With x_k the part of a code on
// class k's atoms, a sample y of class c costs
//
//	(|y - xD|² + |y - x_c D_c|² + Σ_{k≠c} |x_k D_k|²)/2 + Lambda1 |x|₁
//	+ Lambda2 (|x - m_c|² - |m_c - m|² + |x|²)/2
//
// where m_c is the mean code of the class and m that of all samples. The samples
// count as having a mean squared length of 1, and Sparsity plays no part.
type FDDL struct {
	Plan
	Lambda1 float64 // 0.001 by default
	Lambda2 float64 // 0.05 by default
}

// Learn implements [Learner].
func (f FDDL) Learn(ctx context.Context, samples matrix.Matrix, labels []int) (*Dictionary, error) {
	a, err := f.newAlternation(samples, labels, initFromPrincipalAxes)
	if err != nil {
		return nil, err
	}
	classes, err := a.joinClasses()
	if err != nil {
		return nil, err
	}
	problem := f.newProblem(&a.parts[0], classes)
	return a.run(ctx, problem.encode, problem.updateAtoms)
}

// fisherProblem is FDDL's problem, with all classes joined in one part.
type fisherProblem struct {
	*part
	classes          []part
	lambda1, lambda2 float32
	dual             matrix.Matrix // of ADMM, kept from one coding to the next
}

func (f FDDL) newProblem(p *part, classes []part) *fisherProblem {
	p.codes = matrix.New(p.samples.Rows, p.atoms.Rows)
	return &fisherProblem{p, classes, float32(cmp.Or(f.Lambda1, 0.001)), float32(cmp.Or(f.Lambda2, 0.05)), p.codes.Clone()}
}

// encode improves the codes by ADMM, which unlike gradient steps does not slow
// down when atoms are correlated. The terms in the means are concave together, so
// their tangent bounds them, and all samples then share one linear system.
func (f *fisherProblem) encode(ctx context.Context) error {
	const rounds, rho = 10, 0.1
	hessian := matrix.New(f.atoms.Rows, f.atoms.Rows)
	kernel.Gram(hessian, f.atoms)
	f.doubleDiagonalBlocks(hessian)
	inverse, err := linalg.DampedInverse(hessian, 2*f.lambda2+rho)
	if err != nil {
		return fmt.Errorf("FDDL's weights are out of range: %w", err)
	}
	correlations, rightSide := f.codes.Clone(), f.codes.Clone()
	kernel.MulT(correlations, f.samples, f.atoms)
	f.doubleOwnClassBlocks(correlations)

	for range rounds {
		if err := ctx.Err(); err != nil {
			return err
		}
		rightSide.Copy(correlations)
		addScaled(rightSide, rho, f.codes)
		addScaled(rightSide, -rho, f.dual)
		f.addMeans(rightSide)
		kernel.Mul(f.codes, rightSide, inverse)
		addScaled(f.dual, 1, f.codes)
		f.codes.Copy(f.dual)
		kernel.Shrink(f.codes.Data, f.lambda1/rho)
		addScaled(f.dual, -1, f.codes)
	}
	f.updateResiduals()
	return nil
}

// addMeans adds Lambda2 (2m_c - m) to each sample's row of dst.
func (f *fisherProblem) addMeans(dst matrix.Matrix) {
	overall, meanTerm := linalg.ComputeMeanRow(f.codes), make([]float32, dst.Cols)
	for _, class := range f.classes {
		clear(meanTerm)
		kernel.Axpy(2*f.lambda2, linalg.ComputeMeanRow(class.selectSampleRows(f.codes)), meanTerm)
		kernel.Axpy(-f.lambda2, overall, meanTerm)
		for i := range class.samples.Rows {
			kernel.Axpy(1, meanTerm, dst.Row(class.firstSample+i))
		}
	}
}

// updateAtoms moves each atom in turn to its best unit direction. The three error
// terms have the moments of the first alone, with the classes' own blocks doubled
// (Vu and Monga 2017).
func (f *fisherProblem) updateAtoms(context.Context) error {
	f.computeDoubledMoments()
	f.sweep(f.atoms, func(j int, target []float32) {
		if kernel.Normalize(target) == 0 {
			copy(target, f.atoms.Row(j))
		}
	})
	return nil
}

func (f *fisherProblem) computeDoubledMoments() {
	f.compute(f.samples, f.codes)
	f.doubleDiagonalBlocks(f.gram)
	for _, class := range f.classes {
		own := class.selectAtomColumns(class.selectSampleRows(f.codes))
		kernel.Gemm(true, false, 1, own, class.samples, 1, class.selectAtomRows(f.cross))
	}
}

// doubleDiagonalBlocks doubles the elements that pair two atoms of one class.
func (f *fisherProblem) doubleDiagonalBlocks(m matrix.Matrix) {
	for _, class := range f.classes {
		block := class.selectAtomColumns(class.selectAtomRows(m))
		addScaled(block, 1, block)
	}
}

// doubleOwnClassBlocks doubles the elements that pair a sample with an atom of its class.
func (f *fisherProblem) doubleOwnClassBlocks(m matrix.Matrix) {
	for _, class := range f.classes {
		block := class.selectAtomColumns(class.selectSampleRows(m))
		addScaled(block, 1, block)
	}
}
