package matrix

import (
	"slices"
	"testing"
)

func TestViewsShareStorageAndCopiesDoNot(t *testing.T) {
	m := FromRows([][]float32{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}})
	corner := m.RowRange(1, 3).ColRange(1, 3)
	kept := corner.Clone()
	corner.Clear()
	if expected := []float32{1, 2, 3, 4, 0, 0, 7, 0, 0}; !slices.Equal(m.Data, expected) {
		t.Errorf("after clearing a view: %v, expected %v", m.Data, expected)
	}
	if expected := []float32{5, 8, 6, 9}; !slices.Equal(kept.T().Data, expected) {
		t.Errorf("transposed copy: %v, expected %v", kept.T().Data, expected)
	}
	if got := kept.Pick([]int{1, 0}); got.Trace() != 14 || got.Dense().Trace() != 14 || got.Dense().At(0, 1) != 9 {
		t.Errorf("with the rows swapped: %v, expected 8 9 5 6", got)
	}
}

func TestEmptyViews(t *testing.T) {
	m := New(2, 3)
	if v := m.RowRange(2, 2).Clone(); v.Rows != 0 || v.Cols != 3 {
		t.Errorf("no rows: %+v", v)
	}
	if v := m.ColRange(3, 3).Clone(); v.Rows != 2 || v.Cols != 0 {
		t.Errorf("no columns: %+v", v)
	}
}

func TestResizeReusesStorage(t *testing.T) {
	m := New(4, 4)
	if n := testing.AllocsPerRun(5, func() { m.Resize(1, 2); m.Resize(2, 8) }); n != 0 {
		t.Errorf("%v allocations, expected none", n)
	}
}
