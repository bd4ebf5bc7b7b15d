package kernel

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"
)

func TestInverseDCTMatchesItsDefinitionAtEveryLevel(t *testing.T) {
	const stride = 8 * DCTBatchSize
	random := rand.New(rand.NewPCG(1, 2))
	var input DCTBatch
	var steps [64]uint16
	for k := range steps {
		steps[k] = uint16(1 + random.IntN(4))
	}
	input.SetQuantization(&steps)
	for i := range input.Coefficients {
		input.Coefficients[i] = int32(random.IntN(121) - 60) // some samples are clamped
	}
	offsets := make([]int, DCTBatchSize)
	for b := range offsets {
		offsets[b] = 8 * b
	}
	basis := func(frequency, position int) float64 {
		return math.Cos(float64((2*position+1)*frequency)*math.Pi/16) / math.Sqrt(float64(8-4*min(frequency, 1)))
	}
	var previous []byte
	forEachLevel(t, func(t *testing.T) {
		batch, samples := input, make([]byte, 8*stride)
		batch.Transform(samples, stride, offsets)
		for i, sample := range samples {
			b, x, y, expected := i%stride/8, i%8, i/stride, 128.0
			for k, step := range steps {
				expected += float64(input.Coefficients[k*DCTBatchSize+b]*int32(step)) * basis(k%8, x) * basis(k/8, y)
			}
			if math.Abs(float64(sample)-min(max(expected, 0), 255)) > 0.501 {
				t.Fatalf("block %d at (%d, %d): got %d, expected %.2f", b, x, y, sample, expected)
			}
		}
		if previous != nil && !bytes.Equal(samples, previous) {
			t.Error("the samples differ from the previous level's")
		}
		previous = samples
	})
}
