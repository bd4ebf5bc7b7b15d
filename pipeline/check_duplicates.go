package pipeline

import (
	"image"
	"math"
	"math/rand/v2"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/matrix"
)

const (
	thumbnailSide = 16
	// minDuplicateCorrelation is exceeded by the thumbnail of a recompressed or resized copy.
	minDuplicateCorrelation = 0.9997

	// A pair at that correlation shares a hash in at least one table with a probability
	// above 0.9999, if it is as far from the mean thumbnail as aligned faces are (0.4).
	hashTableCount = 12
	hashBitCount   = 24
	// maxBucketSize bounds the comparisons in a cluster of similar, distinct pictures.
	maxBucketSize = 64
)

// computeThumbnail returns a small colour copy of img with zero mean and unit length,
// and the standard deviation that it had.
func computeThumbnail(img image.Image) (v []float32, contrast float32) {
	var mean float32
	for i, level := range imaging.Resize(img, thumbnailSide, thumbnailSide, imaging.Linear).Pix {
		if i%4 != 3 { // not alpha
			v, mean = append(v, float32(level)), mean+float32(level)
		}
	}
	mean /= float32(len(v))
	for i := range v {
		v[i] -= mean
	}
	return v, kernel.Normalize(v) / float32(math.Sqrt(float64(len(v))))
}

// findDuplicates returns for each thumbnail the index of the earliest one that it
// duplicates, or its own. It compares only those that share a locality-sensitive hash.
func findDuplicates(thumbnails matrix.Matrix) (originals []int) {
	if thumbnails.Rows == 0 {
		return nil
	}
	hyperplanes, random := matrix.New(hashTableCount*hashBitCount, thumbnails.Cols), rand.New(rand.NewPCG(1, 1))
	for i := range hyperplanes.Data {
		hyperplanes.Data[i] = float32(random.NormFloat64())
	}
	projections := matrix.New(thumbnails.Rows, hyperplanes.Rows)
	kernel.MulT(projections, thumbnails, hyperplanes)
	subtractMeanRow(projections)

	buckets := map[int][]int{}
	for i := range thumbnails.Rows {
		originals = append(originals, i)
		for table := range hashTableCount {
			key := table
			for _, projection := range projections.Row(i)[table*hashBitCount:][:hashBitCount] {
				key = key<<1 | int(math.Float32bits(projection)>>31)
			}
			for _, j := range buckets[key] {
				if j < originals[i] && kernel.Dot(thumbnails.Row(i), thumbnails.Row(j)) > minDuplicateCorrelation {
					originals[i] = j
				}
			}
			if len(buckets[key]) < maxBucketSize {
				buckets[key] = append(buckets[key], i)
			}
		}
	}
	return originals
}

func subtractMeanRow(m matrix.Matrix) {
	mean := linalg.ComputeMeanRow(m)
	for i := range m.Rows {
		kernel.Axpy(-1, mean, m.Row(i))
	}
}
