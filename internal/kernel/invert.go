package kernel

// Line is the number of values in the widest vector.
const Line = 16

// Invert overwrites a positive definite n by n matrix with its inverse, by
// Gauss-Jordan sweeps. Its rows are padded to a stride of whole lines.
func Invert(a []float32, n, stride int) {
	if stride%Line != 0 || stride < n || len(a) < n*stride {
		panic("kernel: rows are not whole lines")
	}
	invert(a, n, stride)
}

func invertGo(a []float32, n, stride int) {
	for k := range n {
		pivots := a[k*stride:][:n]
		scale := 1 / pivots[k]
		pivots[k] = 1
		scaleGo(scale, pivots)
		for i := range n {
			if row := a[i*stride:][:n]; i != k {
				factor := row[k]
				row[k] = 0
				axpyGo(-factor, pivots, row)
			}
		}
	}
}
