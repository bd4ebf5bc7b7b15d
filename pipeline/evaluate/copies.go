package evaluate

import (
	"cmp"
	"context"
	"image"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/matrix"
)

// NearCopy is a test image that looks like a resized or recompressed copy of an image
// that the same split trains on. Both are paths inside the source.
type NearCopy struct {
	Test  string `json:"test"`
	Train string `json:"train"`
}

const (
	signatureSide = 16
	// The largest distances between the signatures of near copies, relative to their contrast.
	// Resampling moves a signature further than JPEG compression at quality 30 does.
	maxRecompressedDistance, maxResizedDistance = 0.03, 0.065
)

// signature is an image's grey thumbnail.
type signature struct {
	pixels   []float32 // nil for a vector
	contrast float32   // the length of pixels less their mean
	size     image.Point
}

func newSignature(img image.Image) signature {
	thumbnail := matrix.New(signatureSide, signatureSide)
	raster.Stretch(thumbnail, img)
	var mean float32
	for _, v := range thumbnail.Data {
		mean += v / float32(len(thumbnail.Data))
	}
	return signature{thumbnail.Data, computeDistance(thumbnail.Data, slices.Repeat([]float32{mean}, len(thumbnail.Data))), img.Bounds().Size()}
}

func computeDistance(a, b []float32) float32 {
	var difference [signatureSide * signatureSide]float32
	copy(difference[:], a)
	kernel.Axpy(-1, b, difference[:])
	return kernel.Norm(difference[:])
}

func (s signature) isNearCopy(other signature) bool {
	var maxDistance float32 = maxResizedDistance
	if s.size == other.size {
		maxDistance = maxRecompressedDistance
	}
	return computeDistance(s.pixels, other.pixels) < maxDistance*min(s.contrast, other.contrast)
}

// findNearCopies returns the indices of each signature's near copies, in O(n log n) time. It
// sorts by several random-hyperplane hashes, and compares neighbours in each order.
func findNearCopies(ctx context.Context, signatures []signature) ([][]int, error) {
	const tableCount, hashBits, neighbourCount = 16, 32, 8
	// Aligned faces are all correlated, so the hyperplanes pass through their mean.
	mean := make([]float32, signatureSide*signatureSide)
	for _, s := range signatures {
		kernel.Axpy(1/float32(len(signatures)), s.pixels, mean)
	}
	copies, hashes, order := make([][]int, len(signatures)), make([]uint32, len(signatures)), make([]int, len(signatures))
	normal, random := make([]float32, len(mean)), newRandom(0, 0, "hyperplanes")
	for range tableCount {
		for range hashBits {
			for j := range normal {
				normal[j] = float32(random.NormFloat64())
			}
			offset := kernel.Dot(normal, mean)
			for i, s := range signatures {
				if hashes[i] <<= 1; kernel.Dot(normal, s.pixels) > offset {
					hashes[i] |= 1
				}
				order[i] = i
			}
			if err := ctx.Err(); err != nil {
				return nil, err
			}
		}
		slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(hashes[a], hashes[b]), a-b) })
		for position, i := range order {
			for _, j := range order[max(position-neighbourCount, 0):position] {
				if !slices.Contains(copies[i], j) && signatures[i].isNearCopy(signatures[j]) {
					copies[i], copies[j] = append(copies[i], j), append(copies[j], i)
				}
			}
		}
	}
	return copies, nil
}

// reportNearCopies lists each test image that has a near copy among its split's training
// images, and notes the first few. Exact copies have been noted while splitting.
func (e *evaluation) reportNearCopies(ctx context.Context, splits []split) (pairs []NearCopy, err error) {
	const maxNoteCount = 10
	if e.hasVectors() {
		return nil, nil
	}
	signatures := make([]signature, len(e.entries))
	for i, entry := range e.entries {
		signatures[i] = entry.signature
	}
	copies, err := findNearCopies(ctx, signatures)
	if err != nil {
		return nil, err
	}
	for i, entry := range e.entries {
		for _, j := range copies[i] {
			if entry.digest != e.entries[j].digest && slices.ContainsFunc(splits, func(sp split) bool { return sp.separates(j, i) }) {
				pairs = append(pairs, NearCopy{Test: entry.Rel, Train: e.entries[j].Rel})
				break
			}
		}
	}
	for _, pair := range pairs[:min(len(pairs), maxNoteCount)] {
		e.notes.addf("test image %s looks like a resized or recompressed copy of training image %s: kept", pair.Test, pair.Train)
	}
	if len(pairs) > maxNoteCount {
		e.notes.addf("%d test images in all have such a near copy; near_copies in the JSON lists them", len(pairs))
	}
	return pairs, nil
}

// separates reports whether the split trains on one entry and tests the other.
func (sp split) separates(trainEntry, testEntry int) bool {
	_, isTrained := slices.BinarySearch(sp.train, trainEntry)
	return isTrained && slices.ContainsFunc(sp.tests, func(entries []int) bool {
		_, isTested := slices.BinarySearch(entries, testEntry)
		return isTested
	})
}
