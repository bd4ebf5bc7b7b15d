package main

import . "github.com/sparsight/sparsight/internal/kernel/gen/simd" //nolint:revive,staticcheck // kernels read as formulas

var rowFilters = Family{Name: "rows", Kernels: []Kernel{
	{
		Name:      "filterRows",
		Signature: "(dst []float32, dstStride int, src []float32, srcStride, cols int, weights []float32, weightStride, tapCount int, starts []int32)",
		Body:      filterRows,
	},
	{Name: "gatherUnitBlocks", Signature: "(dst, src []float32, offsets []int32, runCount, runLength, runStride int)", Body: gatherUnitBlocks},
}}

// filterRows covers a row with tiles of whole vectors, the last of which may overlap the one
// before: a masked store is slow on AVX2. Only a row that is narrower than a tile takes masks.
func filterRows(m *Machine) {
	tileVectors := min(48/m.Lanes(), 6)
	dst, weights, starts, srcStride := m.Arg("dst"), m.Arg("weights"), m.Arg("starts"), m.Stride("srcStride")
	m.Repeat(m.Len("starts"), func() {
		first := m.LoadInt32(At(starts, 0))
		m.Calc(Mul, first, srcStride)
		m.Calc(Add, first, m.Arg("src"))
		// filterTile takes the vectors from the byte offset column.
		filterTile := func(column Int, vectorCount int, tail Mask) {
			sums, row, weight := m.Zeros(vectorCount), m.Int(first), m.Int(weights)
			m.Calc(Add, row, column)
			m.Repeat(m.Arg("tapCount"), func() {
				factor := m.Factor(At(weight, 0))
				for j, sum := range sums {
					m.MulAddFactor(sum, m.Load(At(row, j*m.Size()), tail), factor)
				}
				m.Calc(Add, row, srcStride)
				m.Calc(Add, weight, Imm(4))
			})
			for j, sum := range sums {
				m.Store(Mem{Base: dst, Index: column, Offset: j * m.Size()}, sum, tail)
			}
		}
		column, rowSize, tileSize := m.Int(Imm(0)), m.Stride("cols"), Imm(tileVectors*m.Size())
		m.IfElse(rowSize, GreaterEqual, tileSize, func() {
			lastColumn := m.Int(rowSize)
			m.Calc(Sub, lastColumn, tileSize)
			m.DoWhile(column, Less, rowSize, func() {
				m.Calc(Min, column, lastColumn)
				filterTile(column, tileVectors, All)
				m.Calc(Add, column, tileSize)
			})
		}, func() {
			remaining := m.Arg("cols")
			m.DoWhile(remaining, Greater, Imm(0), func() {
				laneCount := m.Int(remaining)
				m.Calc(Min, laneCount, Imm(m.Lanes()))
				filterTile(column, 1, m.Tail(laneCount))
				m.Calc(Add, column, Imm(m.Size()))
				m.Calc(Sub, remaining, Imm(m.Lanes()))
			})
		})
		m.Calc(Add, dst, m.Stride("dstStride"))
		m.Calc(Add, weights, m.Stride("weightStride"))
		m.Calc(Add, starts, Imm(4))
	})
}

func gatherUnitBlocks(m *Machine) {
	dst, offsets, runLength, runStride := m.Arg("dst"), m.Arg("offsets"), m.Arg("runLength"), m.Stride("runStride")
	one, minSquares := m.Const(1), m.Const(minSquaredNorm)
	m.Repeat(m.Len("offsets"), func() {
		block := m.LoadInt32(At(offsets, 0))
		m.Calc(ShiftLeft, block, Imm(2))
		m.Calc(Add, block, m.Arg("src"))
		run, squares := m.Int(block), m.Zeros(3)
		m.Repeat(m.Arg("runCount"), func() {
			m.Each(runLength, len(squares), func(s Step) {
				values := s.Load(run)
				m.MulAdd(squares[s.Slot], values, values)
			})
			m.Calc(Add, run, runStride)
		})
		scale := m.Do(Div, one, m.Map(Sqrt, m.Do(Max, m.Reduce(Add, squares...), minSquares)))
		m.Repeat(m.Arg("runCount"), func() {
			m.Each(runLength, len(squares), func(s Step) { s.Store(dst, m.Do(Mul, s.Load(block), scale)) })
			m.Calc(Add, block, runStride)
			m.Calc(Add, dst, m.Stride("runLength"))
		})
		m.Calc(Add, offsets, Imm(4))
	})
}
