package kernel

import (
	"encoding/binary"
	"math"
)

// DCTBatchSize is the number of blocks that a [DCTBatch] transforms at once.
const DCTBatchSize = 16

// A DCTBatch computes JPEG's 8x8 inverse DCT by the factorisation of Arai, Agui
// and Nakajima. It fuses no multiplication, so every level gives the same samples.
type DCTBatch struct {
	// Coefficients holds quantized coefficient k, in row-major order, of block b at k*DCTBatchSize+b.
	Coefficients [64 * DCTBatchSize]int32
	scales       [64]float32
	words        [16 * DCTBatchSize]uint32 // four samples each, interleaved as Coefficients is
}

// SetQuantization sets the step of each coefficient, in row-major order.
func (d *DCTBatch) SetQuantization(steps *[64]uint16) {
	for k, step := range steps {
		d.scales[k] = float32(float64(step) * aanScales[k/8] * aanScales[k%8] / 8)
	}
}

// aanScales holds sqrt(2) cos(i pi/16), and 1 for i = 0.
var aanScales = [8]float64{1, 1.387039845, 1.306562965, 1.175875602, 1, 0.785694958, 0.541196100, 0.275899379}

// Transform writes block b's samples to the 8x8 square at dst[offsets[b]], and zeroes the coefficients.
func (d *DCTBatch) Transform(dst []byte, stride int, offsets []int) {
	inverseDCT(d.words[:], d.Coefficients[:], d.scales[:])
	clear(d.Coefficients[:])
	for b, offset := range offsets {
		words := (*[15*DCTBatchSize + 1]uint32)(d.words[b:])
		for y := range 8 {
			left, right := words[2*y*DCTBatchSize], words[(2*y+1)*DCTBatchSize]
			binary.LittleEndian.PutUint64(dst[offset:offset+8], uint64(left)|uint64(right)<<32)
			offset += stride
		}
	}
}

// inverseDCTGo transforms one batch. The assembly overwrites the coefficients.
func inverseDCTGo(words []uint32, coefficients []int32, scales []float32) {
	for b := range DCTBatchSize {
		var rows [8][8]float32
		for x := range 8 {
			var column [8]float32
			for y := range column {
				column[y] = float32(float32(coefficients[(8*y+x)*DCTBatchSize+b]) * scales[8*y+x])
			}
			transformAAN(&column)
			for y, v := range column {
				rows[y][x] = v
			}
		}
		for y := range rows {
			transformAAN(&rows[y])
			var packed uint64
			for x, v := range rows[y] {
				packed |= uint64(min(max(int64(math.RoundToEven(float64(v)))+128, 0), 255)) << (8 * x)
			}
			words[2*y*DCTBatchSize+b], words[(2*y+1)*DCTBatchSize+b] = uint32(packed), uint32(packed>>32)
		}
	}
}

// transformAAN is the 8-point inverse DCT of prescaled inputs. The conversions prevent fused multiply-adds.
func transformAAN(x *[8]float32) {
	sum53, difference53, sum17, difference17 := x[5]+x[3], x[5]-x[3], x[1]+x[7], x[1]-x[7]
	shared := float32((difference53 + difference17) * 1.847759065)
	odd0 := sum17 + sum53
	odd1 := shared - float32(difference53*2.613125930) - odd0
	odd2 := float32((sum17-sum53)*math.Sqrt2) - odd1
	odd3 := shared - float32(difference17*1.082392200) - odd2
	sum04, difference04, sum26 := x[0]+x[4], x[0]-x[4], x[2]+x[6]
	rotated := float32((x[2]-x[6])*math.Sqrt2) - sum26
	even0, even1, even2, even3 := sum04+sum26, difference04+rotated, difference04-rotated, sum04-sum26
	*x = [8]float32{even0 + odd0, even1 + odd1, even2 + odd2, even3 + odd3, even3 - odd3, even2 - odd2, even1 - odd1, even0 - odd0}
}
