package classify

import (
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// deformedWeight compensates for deformable matching's lower fits: unlike a near shift,
	// it does not let a block choose its own best shift.
	deformedWeight = 1.25
	// mirrorWeight is the prior of the mirror image.
	mirrorWeight = 0.92
)

// deformableMatcher moves each block to the shift at which its neighbours fit best. A
// block has no vote on its own shift, so an impostor, whose blocks fit at unrelated
// shifts, gains little.
type deformableMatcher struct {
	coupling *kernel.Packed // the weight of each block's vote on each other block's shift
	priors   []float32      // of each shift
}

func newDeformableMatcher(group features.Group) *deformableMatcher {
	const radius = 0.8 // blocks
	coupling := matrix.New(group.BlockCount, group.BlockCount)
	for i, block := range group.Regions {
		var total float32
		for j, other := range group.Regions {
			if i != j {
				dx, dy := (block.Left-other.Left)/(block.Right-block.Left), (block.Top-other.Top)/(block.Bottom-block.Top)
				coupling.Set(i, j, float32(math.Pow(1+(dx*dx+dy*dy)/(radius*radius), -1.5)))
				total += coupling.At(i, j)
			}
		}
		kernel.Scale(1/total, coupling.Row(i))
	}
	return &deformableMatcher{kernel.Pack(coupling, true), group.Shifts.Wide}
}

// matchDeformable sets w.deformed to each block's weighted mean fit over the shifts, which
// are the rows of fits. A shift's weight is the eighth power of the neighbours' fit there.
func (m *deformableMatcher) matchDeformable(w *fitWorkspace, fits matrix.Matrix) {
	const epsilon = 1e-36
	w.weights.Resize(fits.Rows+1, fits.Cols)
	w.deformed = slices.Grow(w.deformed[:0], fits.Cols)[:fits.Cols]
	weights, totals := w.weights.RowRange(0, fits.Rows), w.weights.Row(fits.Rows)
	m.coupling.Mul(weights, fits)
	for shift, prior := range m.priors {
		kernel.Scale(prior, weights.Row(shift))
	}
	for range 3 {
		kernel.Multiply(weights.Data, weights.Data)
	}
	clear(w.deformed)
	clear(totals)
	for shift, prior := range m.priors {
		weight := weights.Row(shift)
		kernel.Axpy(1, weight, totals)
		kernel.Multiply(weight, fits.Row(shift))
		kernel.Axpy(prior, weight, w.deformed)
	}
	kernel.Div(w.deformed, totals, epsilon)
}
