package cluster

import (
	"context"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// edge is a candidate merge of the clusters that contain rows a and b.
type edge struct {
	a, b       int
	similarity float32
}

// edgeHeap is a max-heap by similarity.
type edgeHeap []edge

func (h edgeHeap) Len() int           { return len(h) }
func (h edgeHeap) Less(i, j int) bool { return h[i].similarity > h[j].similarity }
func (h edgeHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *edgeHeap) Push(e any)        { *h = append(*h, e.(edge)) }
func (h *edgeHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

const (
	neighborCount = 16
	tileSide      = 512 // a tile of similarities fits in the L2 cache
)

// findEdges links each of rows[first:] to the most similar vectors among the rows before
// it: up to neighborCount, of at least minSimilarity.
func findEdges(ctx context.Context, vectors matrix.Matrix, rows []int, first int, minSimilarity float32) ([]edge, error) {
	vectors = vectors.Pick(rows)
	neighbors := make([][]edge, len(rows))
	tiles := make([]matrix.Matrix, parallel.Workers())
	err := parallel.For(ctx, (len(rows)-first+tileSide-1)/tileSide, func(worker, band int) error {
		top, bottom, tile := first+band*tileSide, min(first+(band+1)*tileSide, len(rows)), &tiles[worker]
		for left := 0; left < bottom; left += tileSide {
			right := min(left+tileSide, bottom)
			tile.Resize(bottom-top, right-left)
			kernel.MulT(*tile, vectors.RowRange(top, bottom), vectors.RowRange(left, right))
			for i := top; i < bottom; i++ {
				for j, similarity := range tile.Row(i - top)[:max(min(right, i)-left, 0)] {
					if similarity >= minSimilarity {
						neighbors[i] = insertNeighbor(neighbors[i], edge{rows[i], rows[left+j], similarity})
					}
				}
			}
		}
		return nil
	})
	return slices.Concat(neighbors...), err
}

// insertNeighbor keeps the best neighborCount edges, by descending similarity.
func insertNeighbor(edges []edge, e edge) []edge {
	i := len(edges)
	for i > 0 && edges[i-1].similarity < e.similarity {
		i--
	}
	if i == neighborCount {
		return edges
	}
	return slices.Insert(edges[:min(len(edges), neighborCount-1)], i, e)
}
