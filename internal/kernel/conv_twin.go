package kernel

// plainLanes is the vector length and the panel width of the Go twins.
const plainLanes = 4

type plainVector = [plainLanes]float32

// storeActivated writes the activation of sums to dst. panel supplies the slopes.
func storeActivated(dst []float32, sums plainVector, panel []float32, low, high float32, kind int) {
	for i, sum := range sums {
		switch {
		case kind == prelu && sum < 0:
			sum *= panel[slopeRow*plainLanes+i]
		case kind == prelu:
		case sum < low:
			sum = low
		case sum > high:
			sum = high
		}
		dst[i] = sum
	}
}

// convolvePanelGo computes one panel's channels of pixelCount pixels, which are
// dstStride apart in dst and in residual, if that is not empty. The window of
// pixel i is at src[i*srcStride], plus offsets in bytes.
func convolvePanelGo(dst, residual []float32, dstStride, pixelCount, panelWidth int,
	src []float32, srcStride int, offsets []int32, panel []float32, low, high float32, kind int) {
	for i := range pixelCount {
		window, biases := src[i*srcStride:], panel[biasRow*panelWidth:]
		s0, s1, s2, s3 := biases[0], biases[1], biases[2], biases[3] // named, to stay in registers
		for tap, offset := range offsets {
			v, w := window[offset/word], (*plainVector)(panel[(firstTapRow+tap)*panelWidth:])
			s0, s1, s2, s3 = s0+v*w[0], s1+v*w[1], s2+v*w[2], s3+v*w[3]
		}
		sums := plainVector{s0, s1, s2, s3}
		if len(residual) > 0 {
			axpyGo(1, residual[i*dstStride:][:plainLanes], sums[:])
		}
		storeActivated(dst[i*dstStride:], sums, panel, low, high, kind)
	}
}

// accumulateTap adds the products of src and the panel's weights for tap to sums.
func accumulateTap(sums *plainVector, src, panel []float32, tap int) {
	v, w := (*plainVector)(src), (*plainVector)(panel[(firstTapRow+tap)*plainLanes:])
	for i := range sums {
		sums[i] += v[i] * w[i]
	}
}

// convolveChannelsGo computes one pixel of a depthwise convolution, whose taps
// are offsets in bytes from each channel of src.
func convolveChannelsGo(dst, src []float32, offsets []int32, panels []float32, low, high float32, kind int) {
	for c := 0; c < len(dst); c += plainLanes {
		panel := panels[c*(firstTapRow+len(offsets)):]
		sums := plainVector(panel[biasRow*plainLanes:])
		for tap, offset := range offsets {
			accumulateTap(&sums, src[c+int(offset/word):], panel, tap)
		}
		storeActivated(dst[c:], sums, panel, low, high, kind)
	}
}

// convolveChannels3x3Go is documented at [DepthwiseFilter.Convolve3x3]. dstWidth counts the pixels before pooling.
func convolveChannels3x3Go(dst, top, middle, bottom []float32, pixelStride, srcWidth, dstWidth, stride, pooling int,
	panels []float32, low, high float32, kind int) {
	rows := [...][]float32{top, middle, bottom}
	for x := range dstWidth {
		for c := 0; c < pixelStride; c += plainLanes {
			panel := panels[c*(firstTapRow+9):]
			sums := plainVector(panel[biasRow*plainLanes:])
			for tap := range 9 {
				if column := x*stride + tap%3 - 1; column >= 0 && column < srcWidth {
					accumulateTap(&sums, rows[tap/3][column*pixelStride+c:], panel, tap)
				}
			}
			storeActivated(sums[:], sums, panel, low, high, kind)
			switch pooled := x/2*pixelStride + c; {
			case pooling == noPooling:
				copy(dst[x*pixelStride+c:], sums[:])
			case pooling == poolFirstRow && x%2 == 0:
				copy(dst[pooled:], sums[:])
			default:
				for i, sum := range sums {
					dst[pooled+i] = max(dst[pooled+i], sum)
				}
			}
		}
	}
}

// maxPool2x2Go is documented at [MaxPool2x2].
func maxPool2x2Go(dst, top, bottom []float32, pixelStride int) {
	for pixel := 0; pixel < len(dst); pixel += pixelStride {
		for c := range pixelStride {
			left, right := 2*pixel+c, 2*pixel+pixelStride+c
			dst[pixel+c] = max(top[left], top[right], bottom[left], bottom[right])
		}
	}
}
