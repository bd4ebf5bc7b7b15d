package kernel

import (
	"math"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

// newActivations returns one activation of each kind.
func newActivations(f *guardedAllocator, channelCount int) []Activation {
	return []Activation{NoActivation, {Low: 0, High: NoActivation.High}, {Low: -0.25, High: 0.5}, {Slopes: f.vector(channelCount)}}
}

func applyActivation(a Activation, channel int, v float64) float64 {
	if a.Slopes != nil {
		return max(v, 0) + min(v, 0)*float64(a.Slopes[channel])
	}
	return min(max(v, float64(a.Low)), float64(a.High))
}

func TestFilterMatchesItsDefinition(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		var taps Taps
		taps.Set([3]int{2, 1, 3}, [3]int{50, 0, 1})
		for _, channelCount := range []int{1, 9, 16, 40, 70} {
			for width := 1; width <= 14; width++ {
				activation, stride := newActivations(f, channelCount)[width%4], PadChannels(channelCount)
				weights, biases := f.matrix(channelCount, 6), f.vector(channelCount)
				src := PixelGrid{Data: f.vector(7 + 2*(width-1) + 53), RowCount: 2, ColumnCount: width, RowStride: 7, ColumnStride: 2}
				dst, residual := f.vector(2*width*stride), f.vector(2*width*stride)
				NewFilter(weights, biases, activation).Convolve(dst, residual, src, &taps)
				for pixel := range 2 * width {
					for c := range channelCount {
						expected := float64(biases[c] + residual[pixel*stride+c])
						for tap, weight := range weights.Row(c) {
							expected += float64(weight * src.Data[pixel/width*7+pixel%width*2+tap/3*50+tap%3])
						}
						requireClose(t, dst[pixel*stride+c], applyActivation(activation, c, expected), 1e-5, channelCount, width, pixel, c)
					}
				}
			}
		}
	})
}

func TestDepthwiseFilterMatchesItsDefinition(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		const channelCount = 19
		pixelStride := PadChannels(channelCount)
		for stride := 1; stride <= 2; stride++ {
			for width := 1; width <= 35; width++ {
				activation, weights, biases := newActivations(f, channelCount)[width%4], f.matrix(channelCount, 9), f.vector(channelCount)
				rows := [3][]float32{f.vector(width * pixelStride), f.vector(width * pixelStride), f.vector(width * pixelStride)}
				zeros, dstWidth := make([]float32, pixelStride), ceilDiv(width, stride)
				padded := slices.Concat(zeros, rows[0], zeros, zeros, rows[1], zeros, zeros, rows[2], zeros)
				var taps Taps
				taps.Set([3]int{1, 3, 3}, [3]int{0, len(padded) / 3, pixelStride})

				filter, special, general := NewDepthwiseFilter(weights, biases, activation), f.vector(dstWidth*pixelStride), f.vector(dstWidth*pixelStride)
				filter.Convolve3x3(special, rows[0], rows[1], rows[2], stride)
				filter.Convolve(general, PixelGrid{Data: padded, RowCount: 1, ColumnCount: dstWidth, ColumnStride: stride * pixelStride}, &taps)
				for x := range dstWidth {
					for c := range channelCount {
						expected := float64(biases[c])
						for tap, weight := range weights.Row(c) {
							expected += float64(weight * padded[tap/3*len(padded)/3+(x*stride+tap%3)*pixelStride+c])
						}
						expected = applyActivation(activation, c, expected)
						requireClose(t, special[x*pixelStride+c], expected, 1e-5, "Convolve3x3", stride, width, x, c)
						requireClose(t, general[x*pixelStride+c], expected, 1e-5, "Convolve", stride, width, x, c)
					}
				}
			}
		}
	})
}

func TestConvolve3x3PooledEqualsPoolingItsRows(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		const channelCount = 19
		f, stride := newGuardedAllocator(t), PadChannels(channelCount)
		for width := 2; width <= 27; width++ {
			filter := NewDepthwiseFilter(f.matrix(channelCount, 9), f.vector(channelCount), newActivations(f, channelCount)[width%4])
			rows := [...][]float32{f.vector(width * stride), f.vector(width * stride), f.vector(width * stride), f.vector(width * stride)}
			top, bottom, expected, actual := f.vector(width*stride), f.vector(width*stride), f.vector(width/2*stride), f.vector(width/2*stride)
			filter.Convolve3x3(top, rows[0], rows[1], rows[2], 1)
			filter.Convolve3x3(bottom, rows[1], rows[2], rows[3], 1)
			MaxPool2x2(expected, top, bottom, channelCount)
			if filter.Convolve3x3Pooled(actual, rows); !slices.Equal(actual, expected) {
				t.Fatalf("width %d: got %v, expected %v", width, actual, expected)
			}
		}
	})
}

func TestMaxPool2x2(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f, stride := newGuardedAllocator(t), PadChannels(19)
		dst, top, bottom := f.vector(3*stride), f.vector(7*stride), f.vector(6*stride)
		MaxPool2x2(dst, top, bottom, 19)
		for i, actual := range dst {
			left := i/stride*2*stride + i%stride
			requireClose(t, actual, float64(max(top[left], top[left+stride], bottom[left], bottom[left+stride])), 0, i)
		}
	})
}

func TestSigmoid(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		x := []float32{-1e30, -200, -20, -3, -0.4, 0, 0.01, 1, 7, 100, 1e30}
		actual := slices.Clone(x)
		Sigmoid(actual)
		for i, v := range x {
			requireClose(t, actual[i], 1/(1+math.Exp(-float64(v))), 2e-6, v)
		}
	})
}

// checkLinear bounds each output's error relative to the norms of its two rows.
func checkLinear(t *testing.T, f *guardedAllocator, weights, src matrix.Matrix, activation Activation) {
	biases, dst := f.vector(weights.Rows), f.matrix(src.Rows, PadChannels(weights.Rows))
	residual := dst.Clone()
	linear, unpadded := NewLinear(weights, biases, activation), f.matrix(src.Rows, weights.Rows)
	linear.Apply(dst, dst.Data, src)
	linear.Map(unpadded, src)
	for i := range src.Rows {
		for c := range weights.Rows {
			expected := float64(biases[c] + dotGo(src.Row(i), weights.Row(c)))
			tolerance := 1e-6 + math.Sqrt(float64(src.Cols))/int16Norm*float64(Norm(src.Row(i))*Norm(weights.Row(c)))
			requireClose(t, unpadded.At(i, c), applyActivation(activation, c, expected), tolerance, "Map", weights.Rows, weights.Cols, src.Rows, i, c)
			requireClose(t, dst.At(i, c), applyActivation(activation, c, expected+float64(residual.At(i, c))), tolerance, "Apply", weights.Rows, weights.Cols, src.Rows, i, c)
		}
	}
}

func TestLinearMatchesItsDefinition(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		for _, shape := range [][2]int{{3, 5}, {32, 32}, {40, 96}, {70, 64}, {56, 33}, {72, 72}, {32, 48}} {
			for _, rowCount := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 151} {
				checkLinear(t, f, f.matrix(shape[0], shape[1]), f.matrix(rowCount, shape[1]), newActivations(f, shape[0])[rowCount%4])
			}
		}
	})
}

// Parallel rows give the largest integer sums, and a row of one value the largest integer.
func TestLinearDoesNotOverflow(t *testing.T) {
	forEachLevel(t, func(t *testing.T) {
		f := newGuardedAllocator(t)
		rows := f.matrix(32, 512)
		clear(rows.Row(0))
		clear(rows.Row(1)[1:])
		copy(rows.Row(2), slices.Repeat([]float32{-1}, rows.Cols))
		Scale(1e9, rows.Row(3))
		Scale(1e-9, rows.Row(4))
		checkLinear(t, f, rows, rows, NoActivation)
	})
}

// No level selects the int16 twins, so they are compared with the definition directly.
func TestInt16TwinsMatchTheirDefinition(t *testing.T) {
	const depth = 16
	words := countPairs(depth) + 1
	f := newGuardedAllocator(t)
	weights, x, dst := f.matrix(plainLanes, depth), f.vector(depth), f.vector(plainLanes)
	quantized, row, panel := make([]float32, plainLanes*words), make([]float32, words), make([]float32, (firstTapRow+words)*plainLanes)
	steps, scales := f.vector(plainLanes), f.vector(plainLanes)
	quantizeInt16Go(quantized, words, weights.Data, weights.Stride, depth, steps, scales)
	quantizeInt16Go(row, words, x, depth, depth, steps[:1], scales)
	transposeGo(panel[firstTapRow*plainLanes:], plainLanes, quantized, words, plainLanes, words)
	multiplyInt16PanelGo(dst, nil, plainLanes, 1, plainLanes, row, words, words-1, panel, NoActivation.Low, NoActivation.High, identity)
	for c, actual := range dst {
		requireClose(t, actual, float64(dotGo(x, weights.Row(c))), 1e-3, c)
	}
}
