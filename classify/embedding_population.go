package classify

import (
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
)

// measurePopulationCosine returns the mean cosine between different classes' plain atoms,
// shrunk towards 0, which is its value among unrelated faces. It is never negative.
func (m *Model) measurePopulationCosine() float64 {
	const maxClassCount, priorPairCount = 512, 8
	sum, count := make([]float32, m.schema.Groups[0].Width()), 0
	for _, class := range sliceutil.SampleIndices(len(m.classes), maxClassCount) {
		if atoms := m.scorers[0].getAtoms(class); atoms.Rows > 0 {
			kernel.Axpy(1, atoms.Row(0), sum)
			count++
		}
	}
	cosineSum := (float64(kernel.Dot(sum, sum)) - float64(count)) / 2
	return max(0, cosineSum/(float64(count*(count-1)/2)+priorPairCount))
}

// adaptToPopulation returns the calibrator for the model's classes. People who share a
// camera, an age and an origin have embeddings with a positive mean cosine, and so have
// the impostors that such a gallery meets. Each quantile of the shipped distribution is
// raised by what that much more cosine adds to the embedding's score.
func (m *Model) adaptToPopulation() Calibrator {
	if m.schema.Groups[0].Kind != features.Embedding || m.schema.Impostors == nil || m.schema.IndependentImpostors == nil || m.schema.ImpostorPriorWeight > 0 {
		return m.calibrator
	}
	// A low score is about scoreScale times the squared cosine with the plain atom.
	const scoreScale = maxExplainedFraction * plainViewVariance / (plainViewVariance + 1)
	// Such impostors' cosines also spread further, and their patches score higher. With this
	// margin, galleries of 5 to 12 of the AR database's men or women accept under 1% of the rest.
	const margin = 1.5
	shift := margin * math.Sqrt(scoreScale) * m.measurePopulationCosine()
	adapted := Calibrator(slices.Clone(m.schema.Impostors))
	for i, knot := range adapted {
		score := max(0, Calibrator(m.schema.IndependentImpostors).findScore(float64(knot.LogHazard)))
		adapted[i].Score += m.schema.Groups[0].Weight * float32(shift*(2*math.Sqrt(float64(score))+shift))
	}
	return adapted
}
