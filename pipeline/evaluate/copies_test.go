package evaluate

import (
	"bytes"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/internal/kernel"
)

func TestNearCopiesAcrossASplitAreReported(t *testing.T) {
	dir := writeDataset(t, 3, 4, drawFace)
	halve := func(img image.Image) image.Image { return imaging.Resize(img, img.Bounds().Dx()/2, 0, imaging.Lanczos) }
	saveImage(t, filepath.Join(dir, "p1/small.png"), halve(drawFace(1, 1)))
	saveImage(t, filepath.Join(dir, "p3/same-side.png"), halve(drawFace(3, 4)))
	var compressed bytes.Buffer
	if err := jpeg.Encode(&compressed, drawFace(2, 2), &jpeg.Options{Quality: 40}); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "p3/mislabelled.jpg"), compressed.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	report := mustRun(t, dir, Protocol{Train: `[12]\.png`}, Options{Methods: []string{"crc"}, Features: []string{"pixels"}, Crop: "none"})
	if expected := []NearCopy{{"p1/small.png", "p1/1.png"}, {"p3/mislabelled.jpg", "p2/2.png"}}; !slices.Equal(report.NearCopies, expected) || len(report.Notes) != 2 {
		t.Errorf("near copies = %v with notes %q, expected %v", report.NearCopies, report.Notes, expected)
	}
}

func TestHashingFindsEveryPlantedPair(t *testing.T) {
	const pairCount = 2000
	random := newRandom(0, 0, "")
	addNoise := func(pixels []float32, deviation float64) []float32 {
		pixels = slices.Clone(pixels)
		for i := range pixels {
			pixels[i] += float32(deviation * random.NormFloat64())
		}
		return pixels
	}
	// All are correlated, as aligned faces are.
	common, signatures := addNoise(make([]float32, signatureSide*signatureSide), 1), make([]signature, 2*pairCount)
	for i := range pairCount {
		original := addNoise(common, 0.5)
		signatures[i] = signature{pixels: original, contrast: kernel.Norm(original)}
		signatures[pairCount+i] = signature{pixels: addNoise(original, 0.025), contrast: kernel.Norm(original)}
	}
	copies, err := findNearCopies(t.Context(), signatures)
	if err != nil {
		t.Fatal(err)
	}
	for i, found := range copies {
		if expected := []int{(i + pairCount) % len(copies)}; !slices.Equal(found, expected) {
			t.Errorf("copies of %d = %v, expected %v", i, found, expected)
		}
	}
}
