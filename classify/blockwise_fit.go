package classify

import (
	"context"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

func fitBlockwise(ctx context.Context, unmasked trainingSet, s Settings, shared []byte) (_ []byte, records [][]byte, err error) {
	prior := unmasked.group.LoadPrior()
	set := maskBlocks(unmasked, prior)
	var b *blockwise
	if shared == nil {
		b, err = estimateStatistics(ctx, set, prior)
	} else {
		b, err = unmarshalBlockwise(set.group, shared)
	}
	if err != nil {
		return nil, nil, err
	}
	dictionaries, err := b.learnDictionaries(ctx, set, s)
	if err != nil {
		return nil, nil, err
	}
	quantized, profiles := make([][]byte, set.classCount), make([]classProfile, set.classCount)
	err = parallel.For(ctx, set.classCount, func(_, class int) error {
		filters, err := b.computeFilters(dictionaries, class, prior.NoiseVariance)
		quantized[class] = kernel.QuantizeAtoms(filters, len(b.blocks))
		profiles[class] = classProfile{b.computeEffectiveDOF(filters, prior.NoiseVariance), b.computeDistanceRatio(set, class)}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if shared == nil {
		b.typical = findTypicalProfile(profiles)
		shared = b.marshalShared()
	}
	for class, profile := range profiles {
		var w binenc.Writer
		w.Float(profile.computeScoreScale(b.typical, prior))
		w.Float(profile.computeThresholdScale(b.typical, prior))
		records = append(records, append(w, quantized[class]...))
	}
	return shared, records, nil
}

// learnDictionaries returns a dictionary of all classes' atoms for each block.
func (b *blockwise) learnDictionaries(ctx context.Context, set maskedSet, s Settings) ([]*learners.Dictionary, error) {
	dictionaries := make([]*learners.Dictionary, len(b.blocks))
	return dictionaries, parallel.For(ctx, len(b.blocks), func(_, i int) error {
		visible := set.gatherVisible(i)
		if visible.samples.Rows == 0 {
			dictionaries[i] = &learners.Dictionary{Atoms: visible.samples}
			return nil
		}
		visible.subtract(b.blocks[i].mean)
		d, err := s.getMethod().learnClasswise(ctx, s, &learners.Whitener{Map: b.blocks[i].whitener}, visible.samples, visible.labels)
		if err != nil {
			return err
		}
		d.Labels, dictionaries[i] = sliceutil.Gather(visible.classes, d.Labels), d
		return nil
	})
}

// computeFilters returns a class's filters for all blocks, side by side.
func (b *blockwise) computeFilters(dictionaries []*learners.Dictionary, class int, noiseVariance float32) (matrix.Matrix, error) {
	rowCount := 1
	for _, d := range dictionaries {
		atoms, _ := sliceClass(d, class)
		rowCount = max(rowCount, atoms.Rows)
	}
	filters := matrix.New(rowCount, b.group.Width())
	var gram matrix.Matrix
	for i, d := range dictionaries {
		atoms, variances := sliceClass(d, class)
		own := b.sliceBlock(filters, i).RowRange(0, atoms.Rows)
		own.Copy(atoms)
		if err := convertToFilters(own, variances, noiseVariance, &gram); err != nil {
			return filters, err
		}
	}
	return filters, nil
}

// sliceClass returns one class's atoms and their variances.
func sliceClass(d *learners.Dictionary, class int) (matrix.Matrix, []float32) {
	first, _ := slices.BinarySearch(d.Labels, class)
	end, _ := slices.BinarySearch(d.Labels, class+1)
	return d.Atoms.RowRange(first, end), d.Variances[first:end]
}

// convertToFilters overwrites the atoms A, whose variances are v, with the rows F for which
// |Fz|² = z'A'(AA' + noiseVariance/v)⁻¹Az: the fraction of a unit vector z that the atoms
// explain. Scoring then needs no solve. gram is a workspace.
func convertToFilters(atoms matrix.Matrix, variances []float32, noiseVariance float32, gram *matrix.Matrix) error {
	for j, v := range variances {
		kernel.Scale(float32(math.Sqrt(float64(v))), atoms.Row(j))
	}
	gram.Resize(atoms.Rows, atoms.Rows)
	kernel.Gram(*gram, atoms)
	gram.AddDiagonal(noiseVariance)
	if err := linalg.Cholesky(*gram); err != nil {
		return err
	}
	linalg.SolveLower(*gram, atoms)
	return nil
}
