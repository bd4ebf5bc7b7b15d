package classify

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/matrix"
)

// vectorSpace holds the statistics that a gallery of vectors shares. Its map is one to one,
// so it preserves a vector's sign and length.
type vectorSpace struct {
	columnScales   []float32 // each column is divided by its own
	lengthExponent float32   // in [0, 1); a vector is then divided by this power of its length
	centre         []float32 // the mean of the class means
	whitener       *learners.Whitener

	// Of the whitened samples:
	noiseVariance float32 // within a class, per dimension
	meanEnergy    float32 // the mean squared distance from the centre
}

func fitVectorSpace(samples matrix.Matrix, classes []int) (space *vectorSpace, err error) {
	members := learners.Members(samples.Rows, classes)
	space = &vectorSpace{columnScales: estimateColumnScales(samples), centre: make([]float32, samples.Cols)}
	points := samples.Clone()
	space.normalize(points)
	space.lengthExponent = estimateLengthExponent(points, members)
	points.Copy(samples)
	space.normalize(points)

	deviations := points.Clone()
	means := subtractClassMeans(deviations, members)
	space.centre = subtractClassMeans(means, learners.Members(means.Rows, nil)).Data
	for i := range points.Rows {
		kernel.Axpy(-1, space.centre, points.Row(i))
	}
	// Without variation inside any class, the variation between classes is the only noise estimate.
	rows, dof := slices.Concat(sliceutil.Filter(members, func(rows []int) bool { return len(rows) > 1 })...), points.Rows-len(members)
	if !slices.ContainsFunc(deviations.Data, func(v float32) bool { return v != 0 }) {
		deviations, rows, dof = points, slices.Concat(members...), len(members)-1
	}
	// The cap bounds the whitener's rank in thousands of dimensions, and its cost in few.
	maxRowCount := max(1<<23/points.Cols, 1024)
	residuals := deviations.Pick(sliceutil.SampleEvenly(rows, maxRowCount))
	sampledDOF := float64(dof) * float64(residuals.Rows) / float64(len(rows))
	if space.whitener, err = learners.FitShrunkWhitener(residuals, sampledDOF); err != nil {
		return nil, err
	}
	// Both are zero if all samples are equal. The columns' scales are then the only unit.
	noiseEnergy := floats.Sum(computeRowEnergies(space.whiten(residuals))) / max(sampledDOF, 1)
	space.noiseVariance = cmp.Or(float32(noiseEnergy), 1) / float32(points.Cols)
	space.meanEnergy = cmp.Or(float32(stat.Mean(computeRowEnergies(space.whiten(points)), nil)), 1)
	return space, nil
}

// estimateColumnScales returns the columns' ranges, shrunk towards their geometric mean:
// columns in different units become comparable, and pixels or an embedding keep their geometry.
func estimateColumnScales(samples matrix.Matrix) []float32 {
	const sameUnitVariance = 0.25 // of the log ranges of columns that share a unit
	low, high := slices.Clone(samples.Row(0)), slices.Clone(samples.Row(0))
	for i := range samples.Rows {
		for j, v := range samples.Row(i) {
			low[j], high[j] = min(low[j], v), max(high[j], v)
		}
	}
	var logRanges []float64
	for j := range low {
		if high[j] > low[j] {
			logRanges = append(logRanges, math.Log(float64(high[j]-low[j])))
		}
	}
	if logRanges == nil {
		return slices.Repeat([]float32{cmp.Or(kernel.Norm(low), 1)}, len(low))
	}
	mean, variance := stat.PopMeanVariance(logRanges, nil)
	samplingVariance := 2 / float64(samples.Rows)
	retained := max(0, 1-(sameUnitVariance+samplingVariance)/max(variance, 0))
	scales := make([]float32, len(low))
	for j := range scales {
		if high[j] > low[j] {
			scales[j] = float32(math.Exp(mean + retained*(math.Log(float64(high[j]-low[j]))-mean)))
		} else { // a large constant must not dominate the length
			scales[j] = float32(max(math.Exp(mean), math.Abs(float64(low[j]))))
		}
	}
	return scales
}

// estimateLengthExponent returns a value near 1 if the length varies inside a class as much as
// overall, as an image's does with illumination. It is near 0 if the length separates the
// classes or hardly varies, and in few dimensions, where none can be spared.
func estimateLengthExponent(points matrix.Matrix, members [][]int) float32 {
	const negligibleVariance, halfStrengthDims = 0.005, 100
	if points.Rows == len(members) {
		return 0
	}
	energies := computeRowEnergies(points)
	minEnergy := max(1e-4*stat.Mean(energies, nil), math.SmallestNonzeroFloat32) // for zero vectors
	logLengths := sliceutil.Map(energies, func(energy float64) float64 { return math.Log(max(energy, minEnergy)) / 2 })
	var within float64
	for _, rows := range members {
		within += float64(len(rows)) * stat.PopVariance(sliceutil.Gather(logLengths, rows), nil) / float64(points.Rows-len(members))
	}
	fraction := min(within/(stat.Variance(logLengths, nil)+negligibleVariance), 1)
	return float32(fraction * float64(points.Cols) / float64(points.Cols+halfStrengthDims))
}

// normalize scales and centres the rows in place.
func (s *vectorSpace) normalize(rows matrix.Matrix) {
	for i := range rows.Rows {
		row := rows.Row(i)
		for j, scale := range s.columnScales {
			row[j] /= scale
		}
		if length := kernel.Norm(row); length > 0 {
			kernel.Scale(float32(math.Pow(float64(length), -float64(s.lengthExponent))), row)
		}
		kernel.Axpy(-1, s.centre, row)
	}
}

func (s *vectorSpace) whiten(rows matrix.Matrix) matrix.Matrix {
	whitened := matrix.New(rows.Rows, rows.Cols)
	s.whitener.Apply(whitened, rows)
	return whitened
}

// computeReferenceEnergy returns what a probe's residual is compared with, given its squared
// distance from the centre. Below the samples' mean it follows that, since the centre is near every
// class. Above, it grows more slowly than the residual, so that a remote probe matches none.
func (s *vectorSpace) computeReferenceEnergy(probeEnergy float64) float64 {
	dims, meanEnergy := float64(len(s.centre)), float64(s.meanEnergy)
	energy := (dims*probeEnergy + referenceDims*meanEnergy) / (dims + referenceDims)
	return min(energy, math.Sqrt(energy*meanEnergy))
}

func (s *vectorSpace) marshal() []byte {
	var w binenc.Writer
	w.Floats(s.columnScales)
	w.Float(s.lengthExponent)
	w.Floats(s.centre)
	w.Matrix(s.whitener.Basis)
	w.Matrix(s.whitener.Map)
	w.Float(s.noiseVariance)
	w.Float(s.meanEnergy)
	return w
}

func readVectorSpace(record []byte, dims int) (*vectorSpace, error) {
	r := binenc.NewReader(record)
	s := &vectorSpace{
		columnScales: r.Floats(), lengthExponent: r.Float(), centre: r.Floats(),
		whitener: &learners.Whitener{Basis: r.Matrix(), Map: r.Matrix()}, noiseVariance: r.Float(), meanEnergy: r.Float(),
	}
	basis, rank := s.whitener.Basis, cmp.Or(s.whitener.Basis.Rows, dims)
	r.Require(len(s.columnScales) == dims && len(s.centre) == dims && (basis.Rows == 0 || basis.Cols == dims) &&
		s.whitener.Map.Rows == rank && s.whitener.Map.Cols == rank)
	return s, r.Close()
}

// subtractClassMeans replaces each row by its deviation from its class's mean, and returns the means.
func subtractClassMeans(rows matrix.Matrix, members [][]int) matrix.Matrix {
	means, sums := matrix.New(len(members), rows.Cols), make([]float64, rows.Cols)
	for class, indices := range members {
		clear(sums)
		for _, i := range indices {
			for j, v := range rows.Row(i) {
				sums[j] += float64(v)
			}
		}
		for j, sum := range sums {
			means.Set(class, j, float32(sum/float64(len(indices))))
		}
		for _, i := range indices {
			kernel.Axpy(-1, means.Row(class), rows.Row(i))
		}
	}
	return means
}

func computeRowEnergies(rows matrix.Matrix) []float64 {
	energies := make([]float64, rows.Rows)
	for i := range energies {
		energies[i] = float64(kernel.Dot(rows.Row(i), rows.Row(i)))
	}
	return energies
}
