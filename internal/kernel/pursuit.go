package kernel

import "github.com/sparsight/sparsight/matrix"

// The inner loops of sparse coding. They have no code for the ends of vectors:
// callers pad them with zeros.

// Run is the number of values that the loops in this file take at a time.
const Run = 64

// Pad rounds n up to whole runs.
func Pad(n int) int { return (n + Run - 1) / Run * Run }

// Deduct sets dst to src minus the sum of weights[i] times row rows[i] of m.
// dst, which may be src, is as long as a row, and that is whole runs.
func Deduct(dst, src []float32, m matrix.Matrix, rows []int32, weights []float32) {
	checkRuns(m.Cols, dst, src)
	sameLength(len(rows), len(weights))
	for _, row := range rows {
		_ = m.Data[int(row)*m.Stride+m.Cols-1]
	}
	deduct(dst, src, m.Data, m.Stride, rows, weights)
}

// Pursue is one step of orthogonal matching pursuit. With k = len(weights), it
// sets row k of basis to scale times what is left of src after deducting
// weights[i] times row i, takes step times the new row from correlations, and
// returns an index of their largest magnitude. Rows are whole runs.
//
// Unless distances is empty, it also takes the new row's squares from them, and
// the index is of the largest correlation²/distance instead. That counts as zero
// unless the distance is above floor.
func Pursue(correlations, distances, src []float32, basis matrix.Matrix, weights []float32, scale, step, floor float32) int {
	checkRuns(basis.Cols, correlations, src)
	if len(distances) > 0 {
		sameLength(len(distances), len(src))
	}
	_ = basis.Row(len(weights))
	return pursue(correlations, distances, src, basis.Data, basis.Stride, weights, scale, step, floor)
}

// Peaks sets at[i] to the first j that maximises |x[j]| - bounds[j] among those
// that equal i modulo [Run]. x is whole runs.
func Peaks(at *[Run]int32, x, bounds []float32) {
	checkRuns(len(x), x, bounds)
	peaks(at[:], x, bounds)
}

// ArgMaxExcess returns the first index that maximises |x[i]| - bounds[i], or 0 if none is positive.
func ArgMaxExcess(x, bounds *[Run]float32) int { return argMaxExcess(x[:], bounds[:]) }

// LowerSquare sets dst to l'l x and returns |l x|², for the first k rows of a
// lower triangular l. The rows of l, dst and x reach at least Pad(k), and l has
// that many rows. Beyond its triangle l is zero, and x is finite.
func LowerSquare(dst []float32, l matrix.Matrix, k int, x []float32) float32 {
	n := Pad(k)
	clear(dst[:n])
	if n > min(l.Rows, l.Cols) || n > 0 && len(l.Data) < (n-1)*l.Stride+n {
		panic("kernel: the triangle is larger than its matrix")
	}
	return lowerSquare(dst, l.Data, l.Stride, k, x[:n])
}

// Rotate turns each pair (x[i], y[i]) by a plane rotation, and writes the new y
// to dst: x = cos x + sin y, dst = cos y - sin x.
func Rotate(dst, x, y []float32, cos, sin float32) {
	sameLength(len(dst), len(x))
	sameLength(len(dst), len(y))
	rotate(dst, x, y, cos, sin)
}

func checkRuns(n int, x, y []float32) {
	if n == 0 || n%Run != 0 || len(x) != n || len(y) != n {
		panic("kernel: vectors are not the same whole runs")
	}
}

func deductGo(dst, src, m []float32, stride int, rows []int32, weights []float32) {
	copy(dst, src)
	for i, row := range rows {
		axpyGo(-weights[i], m[int(row)*stride:][:len(dst)], dst)
	}
}

func pursueGo(correlations, distances, src, basis []float32, stride int, weights []float32, scale, step, floor float32) (at int) {
	row := basis[len(weights)*stride:][:len(src)]
	copy(row, src)
	for i, w := range weights {
		axpyGo(-w, basis[i*stride:][:len(row)], row)
	}
	scaleGo(scale, row)
	axpyGo(-step, row, correlations)
	if len(distances) == 0 {
		return argMaxAbsGo(correlations)
	}
	var best float32
	for i, c := range correlations {
		if distances[i] -= row[i] * row[i]; distances[i] > floor && c*c/distances[i] > best {
			at, best = i, c*c/distances[i]
		}
	}
	return at
}

func peaksGo(at []int32, x, bounds []float32) {
	var best [Run]float32
	for j, v := range x {
		if excess := max(v, -v) - bounds[j]; j < Run || excess > best[j%Run] {
			at[j%Run], best[j%Run] = int32(j), excess
		}
	}
}

func argMaxExcessGo(x, bounds []float32) (index int) {
	var maximum float32
	for i, v := range x {
		if excess := max(v, -v) - bounds[i]; excess > maximum {
			index, maximum = i, excess
		}
	}
	return index
}

func lowerSquareGo(dst, l []float32, stride, k int, x []float32) (squares float32) {
	for i := range k {
		row := l[i*stride:][:i+1]
		w := dotGo(row, x[:i+1])
		axpyGo(w, row, dst)
		squares += w * w
	}
	return squares
}

func rotateGo(dst, x, y []float32, cos, sin float32) {
	for i, a := range x {
		b := y[i]
		x[i], dst[i] = cos*a+sin*b, cos*b-sin*a
	}
}
