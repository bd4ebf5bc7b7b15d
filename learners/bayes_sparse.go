package learners

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
)

// newSparsePosterior starts from random samples, since there may be more atoms
// than singular vectors.
func newSparsePosterior(samples matrix.Matrix, atoms, sparsity int, random *rand.Rand) posterior {
	return posterior{
		samples: samples, atoms: initFromSamples(samples, atoms, random), sparsity: sparsity,
		variances: make([]float32, atoms), noise: slices.Repeat([]float32{noiseFloor}, samples.Rows),
	}
}

// runSparseEStep is the E step with γ infinite outside the atoms that OMP picks,
// and started from OMP's weights inside. A full posterior would cost the cube of
// the number of atoms for each sample.
func (p *posterior) runSparseEStep(ctx context.Context, gram matrix.Matrix) error {
	encoder, err := sparse.OMP{Sparsity: p.sparsity}.Over(p.atoms)
	if err != nil {
		return err
	}
	codes, err := encoder.(sparse.CompactEncoder).EncodeCompact(ctx, p.samples)
	if err != nil {
		return err
	}
	var w inferenceWorkspace
	var vectors matrix.Matrix
	for i, code := range codes {
		k, row := len(code.Atoms), p.codes.Row(i)
		w.reset(k)
		vectors.Resize(2, k)
		s, gamma := vectors.Row(0), vectors.Row(1)
		for j, atom := range code.Atoms {
			s[j], gamma[j] = row[atom], computePrecision(code.Weights[j]*code.Weights[j])
			for l, other := range code.Atoms {
				w.gram.Set(j, l, gram.At(int(atom), int(other)))
			}
		}
		weight := p.infer(i, &w, s, gamma)
		clear(row)
		for j, atom := range code.Atoms {
			row[atom] = weight * w.mu.Data[j]
			p.variances[atom] += w.second.At(j, j)
			for l, other := range code.Atoms {
				p.moments.Row(int(atom))[other] += weight * w.second.At(j, l)
			}
		}
	}
	return nil
}
