package kernel

import "math"

// Polar turns gradients into their lengths and their directions. A direction is
// a fraction of a turn from the x axis towards the y axis, in [0, 1] and within
// 1e-4 of the true one. A zero gradient has direction 0.
func Polar(size, turn, gx, gy []float32) {
	sameLength(len(size), len(turn))
	sameLength(len(size), len(gx))
	sameLength(len(size), len(gy))
	polar(size, turn, gx, gy)
}

// Widen sets dst to the first len(dst) bytes of src, times scale.
func Widen(dst []float32, src []byte, scale float32) {
	if src = src[:len(dst):len(src)]; len(dst) < Line {
		widenGo(dst, src, scale)
	} else {
		widen(dst, src, scale)
	}
}

// Luma sets dst to the Rec. 601 brightness, from 0 to 1, of the first len(dst)
// RGBA pixels. Alpha is ignored.
func Luma(dst []float32, rgba []byte) { luma(dst, rgba[:4*len(dst):len(rgba)]) }

// LumaBytes is [Luma] from 0 to 255, rounded as color.RGBToYCbCr rounds it.
func LumaBytes(dst, rgba []byte) {
	whole := len(dst) / Line * Line
	lumaBytesGo(dst[whole:], rgba[4*whole:4*len(dst):len(rgba)])
	lumaBytes(dst[:whole], rgba)
}

func polarGo(size, turn, gx, gy []float32) {
	for i, x := range gx {
		y := gy[i]
		size[i] = float32(math.Sqrt(float64(x*x + y*y)))
		across, up := magnitude(x), magnitude(y)
		slope := math.Float32frombits(min(across, up)) / math.Float32frombits(max(across, up, 1<<23))
		// A minimax fit to atan(slope)/2pi on [0, 1], good to 1.3e-5.
		s := slope * slope
		t := slope * (0.15902980 + s*(-0.05111643+s*(0.02327833-s*0.00620464)))
		if up > across {
			t = 0.25 - t
		}
		if x < 0 {
			t = 0.5 - t
		}
		if y < 0 {
			t = 1 - t
		}
		turn[i] = t
	}
}

func widenGo(dst []float32, src []byte, scale float32) {
	for i, v := range src {
		dst[i] = float32(v) * scale
	}
}

func lumaGo(dst []float32, rgba []byte) {
	for i := range dst {
		p := rgba[4*i : 4*i+3]
		dst[i] = float32(299*int(p[0])+587*int(p[1])+114*int(p[2])) * (1.0 / 255000)
	}
}

func lumaBytesGo(dst, rgba []byte) {
	for i := range dst {
		p := rgba[4*i : 4*i+3]
		dst[i] = byte((19595*uint32(p[0]) + 38470*uint32(p[1]) + 7471*uint32(p[2]) + 1<<15) >> 16)
	}
}
