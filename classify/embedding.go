package classify

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// embedding scores a unit vector by its residual under a ridge code over one class's
// atoms. A class has atoms for each sample view, and depends on no other class.
type embedding struct {
	unshifted
	viewNames       []string
	viewCount, dims int
	records         [][]byte // of each class; see embeddingClass
	loadIndex       func() *directionIndex
}

// embeddingClass is a class record: its three fields, concatenated. The atoms and filters
// are quantised with one block for each view, so that the views occupy the lanes of one
// vector register.
type embeddingClass struct {
	direction []byte // the mean of the samples, scaled to ±127 and offset by directionOffset
	filters   []byte // see convertToFilters
	atoms     []byte // as many as filters
}

const directionOffset = 128

func (e *embedding) getClass(class int) embeddingClass {
	record := e.records[class]
	middle := (e.dims + len(record)) / 2
	return embeddingClass{record[:e.dims], record[e.dims:middle], record[middle:]}
}

func loadEmbedding(group features.Group, _ Settings, _ []byte, classRecords [][]byte) (Scorer, error) {
	e := &embedding{viewNames: group.SampleViews, viewCount: group.SampleViewCount(), dims: group.Width(), records: classRecords}
	atomSize := kernel.AtomSize(e.viewCount, e.dims)
	for _, record := range classRecords {
		if len(record) <= e.dims || (len(record)-e.dims)%(2*atomSize) != 0 {
			return nil, binenc.ErrCorrupt
		}
	}
	e.loadIndex = sync.OnceValue(e.newDirectionIndex)
	return e, nil
}

// ScoreClasses gives 0 to the classes that [directionIndex] rules out, in a scan of a large gallery.
func (e *embedding) ScoreClasses(ctx context.Context, dst matrix.Matrix, probes []matrix.Matrix, classes []int) error {
	const classesPerTask = 8192
	for i, views := range probes {
		probe := e.newProbe(views.Row(0))
		isRuledOut := func(int) bool { return false }
		if classes == nil && dst.Cols > minIndexedClasses {
			isRuledOut = e.loadIndex().newFilter(probe)
		}
		err := parallel.For(ctx, (dst.Cols+classesPerTask-1)/classesPerTask, func(_, task int) error {
			direction, energies := make([]float32, e.dims), matrix.New(1, e.viewCount)
			for j := task * classesPerTask; j < min(dst.Cols, (task+1)*classesPerTask); j++ {
				var score float32
				if !isRuledOut(j) {
					score = probe.scoreClass(e.getClass(getClassIndex(classes, j)), direction, energies)
				}
				dst.Set(i, j, score)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// embeddingProbe is a probe that is ready to be scored, by any number of goroutines.
type embeddingProbe struct {
	vector    []float32
	offset    float32      // the inner product of vector with a direction of zero
	quantized kernel.Views // a copy of vector for each view
}

func (e *embedding) newProbe(vector []float32) *embeddingProbe {
	probe := &embeddingProbe{vector: vector, offset: directionOffset * sumValues(vector)}
	probe.quantized.Set(matrix.From(1, e.viewCount*e.dims, slices.Repeat(vector, e.viewCount)), e.viewCount)
	return probe
}

// scoreClass returns -log(residual), or 0 if the probe points away from the class: the
// residual is the same for a vector and its negation. direction and energies are workspaces.
func (p *embeddingProbe) scoreClass(class embeddingClass, direction []float32, energies matrix.Matrix) float32 {
	if kernel.Widen(direction, class.direction, 1); kernel.Dot(direction, p.vector) <= p.offset {
		return 0
	}
	p.quantized.Energy(energies, class.filters)
	explained := min(sumValues(energies.Data), 1)
	return float32(-math.Log(1 - maxExplainedFraction*float64(explained)))
}

func sumValues(values []float32) (sum float32) {
	for _, v := range values {
		sum += v
	}
	return sum
}

func (e *embedding) explain(ctx context.Context, views matrix.Matrix, class int) (Evidence, error) {
	score := matrix.New(1, 1)
	err := e.ScoreClasses(ctx, score, []matrix.Matrix{views}, []int{class})
	evidence := Evidence{Score: score.Data[0]}
	atoms := kernel.DequantizeAtoms(e.getClass(class).atoms, e.viewCount, e.dims)
	for view, name := range e.viewNames {
		fit := AtomFit{View: name}
		for j := range atoms.Rows {
			cosine := kernel.Dot(atoms.Row(j)[view*e.dims:][:e.dims], views.Row(0))
			if j == 0 || cosine > fit.Cosine {
				fit.Cosine = cosine
			}
		}
		evidence.Atoms = append(evidence.Atoms, fit)
	}
	slices.SortStableFunc(evidence.Atoms, func(a, b AtomFit) int { return cmp.Compare(b.Cosine, a.Cosine) })
	return evidence, err
}

// AtomFit is the cosine between a probe and a class's atom for one sample view.
type AtomFit struct {
	View   string  `json:"view"`
	Cosine float32 `json:"cosine"`
}

func (e *embedding) getAtoms(class int) matrix.Matrix {
	blocks := kernel.DequantizeAtoms(e.getClass(class).atoms, e.viewCount, e.dims)
	atoms := matrix.From(blocks.Rows*e.viewCount, e.dims, blocks.Data)
	var rows []int
	for j := range atoms.Rows {
		if kernel.Normalize(atoms.Row(j)) > 0 {
			rows = append(rows, j)
		}
	}
	return atoms.Pick(rows)
}
