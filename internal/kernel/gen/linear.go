package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

// These repeat the constants of kernel's linear.go.
const (
	int16Norm      = 32767
	minSquaredNorm = 1e-30
)

// quantizeInt16 takes as many rows at a time as a vector has lanes, so that they
// share one reduction, square root and division. It finds all the steps first, so
// that no row waits for those.
func quantizeInt16(m *Machine) {
	dstStride, srcStride, rowSize := m.Stride("dstStride"), m.Stride("srcStride"), m.Stride("depth")
	pairsEnd := m.Int(rowSize)
	m.Calc(And, pairsEnd, Imm(-2*m.Size()))
	locateRow := func(name string, row Int, stride Operand) Int {
		offset := m.Int(row)
		m.Calc(Mul, offset, stride)
		return sliceAt(m, name, offset)
	}
	// forEachPair visits two vectors of each row at a time, with zeros after an odd last one.
	forEachPair := func(firstRow Int, visit func(row int, a, b Vec)) {
		src, offset := locateRow("src", firstRow, srcStride), m.Int(Imm(0))
		visitRows := func(loadSecond func(address Mem) Vec) {
			next := m.Int(offset)
			for row := range m.Lanes() {
				visit(row, m.Load(Mem{Base: src, Index: next}, All), loadSecond(Mem{Base: src, Index: next, Offset: m.Size()}))
				m.Calc(Add, next, srcStride)
			}
		}
		m.DoWhile(offset, Less, pairsEnd, func() {
			visitRows(func(address Mem) Vec { return m.Load(address, All) })
			m.Calc(Add, offset, Imm(2*m.Size()))
		})
		m.If(offset, Less, rowSize, func() { visitRows(func(Mem) Vec { return m.Const(0) }) })
	}
	minSquares, one, inverseNorm := m.Const(minSquaredNorm), m.Const(1), m.Const(1.0/int16Norm)
	forEachOverlapping(m, m.Len("steps"), func(firstRow Int) {
		sums := m.Zeros(m.Lanes())
		forEachPair(firstRow, func(row int, a, b Vec) {
			m.MulAdd(sums[row], a, a)
			m.MulAdd(sums[row], b, b)
		})
		steps := m.Do(Mul, m.Map(Sqrt, m.Fold(Add, append(m.Transpose(sums), minSquares)...)), inverseNorm)
		m.Store(At(locateRow("steps", firstRow, Imm(4)), 0), steps, All)
		m.Store(At(locateRow("scales", firstRow, Imm(4)), 0), m.Do(Div, one, steps), All)
	})
	forEachOverlapping(m, m.Len("steps"), func(firstRow Int) {
		column, next := locateRow("dst", firstRow, dstStride), m.NewInt()
		advance := func(row int) Mem {
			if row == 0 {
				m.Move(next, column)
				m.Calc(Add, column, Imm(m.Size()))
			} else {
				m.Calc(Add, next, dstStride)
			}
			return At(next, 0)
		}
		scales, first := make([]Vec, m.Lanes()), locateRow("scales", firstRow, Imm(4))
		for row := range scales {
			scales[row] = m.Broadcast(At(first, 4*row))
		}
		forEachPair(firstRow, func(row int, a, b Vec) {
			m.Store(advance(row), m.Pairs().PackPairs(m.Map(ToInt, m.Do(Mul, a, scales[row])), m.Map(ToInt, m.Do(Mul, b, scales[row]))), All)
		})
		first = locateRow("steps", firstRow, Imm(4))
		for row := range m.Lanes() {
			m.StoreLane(advance(row), m.Broadcast(At(first, 4*row)))
		}
	})
}

func multiplyInt16Panel(m *Machine) { forEachTile(m, accumulateInt16Tile) }

func accumulateInt16Tile(m *Machine, pixels []Int, vectorCount int) []Vec {
	unrollCount := 1
	if len(pixels) == maxTilePixels {
		unrollCount = 4
	}
	weights, offset, end := m.Arg("panel"), m.Int(Imm(0)), m.Stride("pairCount")
	loadWeights := func(base Int, row, j int) Vec { return m.Load(At(base, (row*vectorCount+j)*m.Size()), All) }
	sums := m.Zeros(len(pixels) * vectorCount)
	m.DoWhile(offset, Less, end, func() {
		for k := range unrollCount {
			row := make([]Vec, vectorCount)
			for j := range row {
				row[j] = loadWeights(weights, firstTapRow+k, j)
			}
			for i, pixel := range pixels {
				pair := m.Broadcast(Mem{Base: pixel, Index: offset, Offset: 4 * k})
				for j, v := range row {
					m.Pairs().PairDot(sums[i*vectorCount+j], v, pair)
				}
			}
		}
		m.Calc(Add, weights, Imm(unrollCount*vectorCount*m.Size()))
		m.Calc(Add, offset, Imm(4*unrollCount))
	})
	// The steps follow the pairs, in the pixels and in the panel.
	panel := m.Arg("panel")
	for i, pixel := range pixels {
		pixelStep := m.Broadcast(Mem{Base: pixel, Index: offset})
		for j := range vectorCount {
			sum := sums[i*vectorCount+j]
			product := m.Do(Mul, m.Map(ToFloat, sum), pixelStep)
			m.LoadTo(sum, At(panel, (biasRow*vectorCount+j)*m.Size()), All)
			m.MulAdd(sum, product, loadWeights(weights, firstTapRow, j))
		}
	}
	return sums
}
