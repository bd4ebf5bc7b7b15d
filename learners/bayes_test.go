package learners

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

// drawSubspaces draws classes that each lie in a few directions of their own, under
// noise that is strongest along directions they all share, and whose scale
// varies by sample as in Student's t with three degrees of freedom.
func drawSubspaces(classes, each, rank, dims int) (samples matrix.Matrix, labels []int, bases []matrix.Matrix) {
	rng := rand.New(rand.NewPCG(1, 2))
	shared := drawNormalRows(3, dims, rng.Uint64())
	samples = drawNormalRows(classes*each, dims, rng.Uint64())
	kernel.Scale(0.15, samples.Data)
	kernel.Gemm(false, false, 0.5, drawNormalRows(samples.Rows, shared.Rows, rng.Uint64()), shared, 1, samples)
	for i := range samples.Rows {
		chi := kernel.Norm(drawNormalRows(1, 3, rng.Uint64()).Data)
		kernel.Scale(sqrt32(3)/chi, samples.Row(i))
		labels = append(labels, i/each)
	}
	for c := range classes {
		bases = append(bases, drawNormalRows(rank, dims, rng.Uint64()))
		kernel.Gemm(false, false, 1, drawNormalRows(each, rank, rng.Uint64()), bases[c], 1, samples.RowRange(c*each, (c+1)*each))
	}
	return samples, labels, bases
}

// computeSubspaceError is the share of the span of truth that lies outside the span of atoms.
func computeSubspaceError(truth, atoms matrix.Matrix) float32 {
	truth, _ = linalg.Principal(truth, truth.Rows)
	atoms, _ = linalg.Principal(atoms, atoms.Rows)
	overlap := matrix.New(truth.Rows, atoms.Rows)
	kernel.MulT(overlap, truth, atoms)
	return 1 - kernel.Dot(overlap.Data, overlap.Data)/float32(truth.Rows)
}

func TestBayesRecoversSubspacesBetterThanSVD(t *testing.T) {
	const classes, each, rank = 12, 30, 2
	samples, labels, bases := drawSubspaces(classes, each, rank, 48)
	d, err := Bayes{Atoms: rank, Iterations: 10}.Learn(t.Context(), samples, labels)
	if err != nil {
		t.Fatal(err)
	}
	var ours, svd float32
	for c, rows := range Members(d.Atoms.Rows, d.Labels) {
		axes, _ := linalg.Principal(samples.RowRange(c*each, (c+1)*each), rank)
		svd += computeSubspaceError(bases[c], axes) / classes
		ours += computeSubspaceError(bases[c], d.PlainAtoms().Pick(rows)) / classes
	}
	if ours > svd/2 {
		t.Errorf("bayes misses %.3f of the true subspaces, and the SVD %.3f", ours, svd)
	}
}

func TestBayesPrunesSurplusAtoms(t *testing.T) {
	const classes, rank, offered = 12, 2, 10
	samples, labels, bases := drawSubspaces(classes, 120, rank, 48)
	d, err := Bayes{Atoms: offered, Iterations: 30}.Learn(t.Context(), samples, labels)
	if err != nil {
		t.Fatal(err)
	}
	if d.Atoms.Rows > classes*offered/2 {
		t.Errorf("%d of %d atoms are left, where %d were planted", d.Atoms.Rows, classes*offered, classes*rank)
	}
	for c, rows := range Members(d.Atoms.Rows, d.Labels) {
		if share := computeSubspaceError(bases[c], d.PlainAtoms().Pick(rows)); share > 0.05 {
			t.Errorf("the %d atoms left to class %d miss %.3f of its subspace", len(rows), c, share)
		}
	}
}

func TestRegularizerGradientsMatchFiniteDifferences(t *testing.T) {
	const e = 0.01
	penalties := map[Regularizer]func(x float64) float64{
		SFN: func(x float64) float64 { return (x-1)*(x-1) + x },
		VND: func(x float64) float64 { return (x + e) * math.Log(x+e) },
		LDD: func(x float64) float64 { return x*math.Log(1/e) - math.Log(x+e) },
	}
	rng := rand.New(rand.NewPCG(3, 4))
	for r, h := range penalties {
		for _, shape := range [][2]int{{5, 12}, {12, 5}} {
			atoms, direction := drawNormalRows(shape[0], shape[1], rng.Uint64()), drawNormalRows(shape[0], shape[1], rng.Uint64())
			kernel.NormalizeRows(atoms)
			kernel.Axpy(2, atoms.Data, direction.Data) // so that the slope is far from zero
			at := func(step float32) float64 {
				moved := atoms.Clone()
				kernel.Axpy(step, direction.Data, moved.Data)
				return float64(linalg.Spectral(linalg.ComputeSmallerGram(moved), h).Trace())
			}
			half := matrix.New(atoms.Rows, atoms.Cols)
			r.computeGradient(half, atoms)
			actual, expected := 2*float64(kernel.Dot(half.Data, direction.Data)), (at(0.002)-at(-0.002))/0.004
			if math.Abs(actual-expected) > 0.01*math.Abs(expected) {
				t.Errorf("%s, %v: slope %g, by differences %g", r, shape, actual, expected)
			}
		}
	}
}

func TestLowRankWhitenerIsTheDenseOne(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	narrow := drawNormalRows(6, 1000, rng.Uint64())
	wide := matrix.New(narrow.Rows, 1100) // the same rows, in more dimensions than a dense whitener is kept for
	wide.ColRange(0, narrow.Cols).Copy(narrow)
	var cosines [][]float32
	for _, rows := range []matrix.Matrix{narrow, wide} {
		// A shrinkage in proportion to the dimension gives both the same prior.
		w, err := mixture{shrinkage: float32(rows.Cols) / 10}.fit(rows, slices.Repeat([]float32{1}, rows.Rows))
		if err != nil {
			t.Fatal(err)
		}
		if lowRank := w.Basis.Rows > 0; lowRank != (rows.Cols == wide.Cols) {
			t.Fatalf("%d dimensions: low rank is %v", rows.Cols, lowRank)
		}
		probes, whitened := rows.Clone(), rows.Clone()
		for i := range probes.Rows {
			probes.Set(i, 0, 20)
		}
		w.Apply(whitened, probes)
		kernel.NormalizeRows(whitened)
		cosines = append(cosines, linalg.ComputeSmallerGram(whitened).Data)
	}
	for i, expected := range cosines[0] {
		if actual := cosines[1][i]; math.Abs(float64(actual-expected)) > 0.005 {
			t.Fatalf("whitened cosine %d is %v in low rank and %v dense", i, actual, expected)
		}
	}
}

func BenchmarkBayesBlock(b *testing.B) {
	samples, labels, _ := drawSubspaces(100, 8, 4, 72)
	for b.Loop() {
		if _, err := (Bayes{Weight: 0.05}).Learn(b.Context(), samples, labels); err != nil {
			b.Fatal(err)
		}
	}
}
