package kernel

import "github.com/sparsight/sparsight/matrix"

// Directions is the number of bins among which a gradient is shared.
const Directions = 8

// Orient shares each size between the two of the [Directions] that are nearest
// to its turn, from 0 to 1. votes gets a row for each direction.
func Orient(votes matrix.Matrix, size, turn []float32) {
	sameLength(len(size), len(turn))
	sameLength(len(size), len(votes.Row(Directions-1)))
	orient(votes.Data, votes.Stride, size, turn)
}

// TallySide is the number of pixels along the side of a cell of [Tally].
const TallySide = 4

// Tally sums the Sobel gradients in a row of square cells, which grey holds with a
// margin of one pixel. It splits each gradient between the nearest axis and the
// nearest diagonal, which takes no arctangent. votes gets rows for +x, -x, +y, -y
// and the diagonals ++, -+, +-, --, with a cell's sum in each of its columns.
func Tally(votes, grey matrix.Matrix) {
	if votes.Cols%TallySide != 0 || grey.Cols != votes.Cols+2 {
		panic("kernel: shapes do not match")
	}
	_, _ = votes.Row(Directions-1), grey.Row(TallySide+1)
	tally(votes.Data, votes.Cols, votes.Stride, grey.Data, grey.Stride)
}

func orientGo(votes []float32, stride int, size, turn []float32) {
	for i, s := range size {
		for d := range Directions {
			away := turn[i]*Directions - float32(d)
			away = max(away, -away)
			votes[d*stride+i] = s * max(0, 1-min(away, Directions-away))
		}
	}
}

func tallyGo(votes []float32, cols, stride int, grey []float32, greyRow int) {
	for left := 0; left < cols; left += TallySide {
		var sums [Directions]float32
		for i := range TallySide * TallySide {
			above := grey[i/TallySide*greyRow+left+i%TallySide:]
			row, below := above[greyRow:], above[2*greyRow:]
			falling, rising := below[2]-above[0], above[2]-below[0]
			x, y := falling+rising+2*(row[2]-row[0]), falling-rising+2*(below[1]-above[1])
			across, down := max(x, -x), max(y, -y)
			for d, v := range [...]float32{x - down, -x - down, y - across, -y - across, min(x, y), min(-x, y), min(x, -y), min(-x, -y)} {
				sums[d] += max(v, 0)
			}
		}
		for i := range Directions * TallySide {
			votes[i/TallySide*stride+left+i%TallySide] = sums[i/TallySide]
		}
	}
}
