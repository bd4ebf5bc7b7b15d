package features

import (
	"flag"
	"image"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/decode"
)

var update = flag.Bool("update", false, "write prior.bin")

// framings are windows on ORL's 92x112 heads, from the whole head to brows and
// chin, since users' crops are framed in all these ways.
var framings = []image.Rectangle{
	image.Rect(0, 0, 92, 112), image.Rect(6, 12, 86, 112), image.Rect(10, 22, 82, 110),
	image.Rect(12, 30, 80, 110), image.Rect(14, 34, 78, 104),
}

// extractORLBlocks extracts every face in every framing, mirrored too, with no projection.
func extractORLBlocks(t *testing.T) (*patches, matrix.Matrix) {
	paths, _ := filepath.Glob(filepath.Join(realdata.Path(t, "orl"), "s*", "*.pgm"))
	if len(paths) != 400 {
		t.Fatalf("found %d ORL faces, expected 400", len(paths))
	}
	p := newPatches(Options{Dims: blockCells * blockCells * orientationCount})
	samples := matrix.New(2*len(framings)*len(paths), p.group.Width())
	for i, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		img, err := decode.Image(data)
		if err != nil {
			t.Fatal(err)
		}
		for j := range 2 * len(framings) {
			row := 2*len(framings)*i + j
			p.extractShifts(samples.RowRange(row, row+1), img.(*image.Gray).SubImage(framings[j/2]), j%2 == 1)
		}
	}
	return p, samples
}

func TestPriorIsThatOfORL(t *testing.T) {
	p, samples := extractORLBlocks(t)
	dims, weight := p.group.BlockDims, 1/float32(samples.Rows)
	mean := make([]float32, samples.Cols)
	for i := range samples.Rows {
		kernel.Axpy(weight, samples.Row(i), mean)
	}
	for i := range samples.Rows {
		kernel.Axpy(-1, mean, samples.Row(i))
	}
	var w binenc.Writer
	covariances := make([]matrix.Matrix, p.group.BlockCount)
	for b := range covariances {
		block := samples.ColRange(b*dims, (b+1)*dims)
		covariances[b] = matrix.New(dims, dims)
		kernel.Gemm(true, false, weight, block, block, 0, covariances[b])
		w.Floats(mean[b*dims : (b+1)*dims])
		w.Bytes(kernel.QuantizeAtoms(matrix.From(1, dims*dims, linalg.Spectral(covariances[b], math.Sqrt).Data), dims))
	}
	if *update {
		faceStatistics = w
		if err := os.WriteFile("prior.bin", w, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got := p.loadPrior()
	if e := computeRelativeError(got.Mean, mean); e > 1e-3 {
		t.Errorf("the shipped mean is off by %g", e)
	}
	for b := range covariances {
		if e := computeRelativeError(got.Covariances[b].Data, covariances[b].Data); e > 0.05 {
			t.Errorf("the shipped covariance of block %d is off by %g", b, e)
		}
	}
}

func computeRelativeError(got, expected []float32) float32 {
	difference := append([]float32(nil), got...)
	kernel.Axpy(-1, expected, difference)
	return kernel.Norm(difference) / kernel.Norm(expected)
}
