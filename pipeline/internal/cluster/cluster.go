// Package cluster groups unit vectors by agglomerative clustering with centroid linkage.
//
// The similarity of two clusters is the cosine between their sums, so no distance matrix
// is needed. Only nearest neighbours are candidates for merging, which keeps memory linear.
package cluster

import (
	"cmp"
	"container/heap"
	"context"
	"maps"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Assign returns the cluster of each row of vectors. Clusters are numbered from 1 by
// descending size, and a row that joins no other gets 0. Two clusters merge if their
// similarity is at least minSimilarity, unless they have rows with the same value in groupIDs.
func Assign(ctx context.Context, vectors matrix.Matrix, groupIDs []int, minSimilarity float32) ([]int, error) {
	f := newForest(vectors, groupIDs)
	// A merge moves a centroid, so the search repeats for the clusters that have changed.
	for {
		var unchanged, changed []int
		for node, parent := range f.parents {
			if parent == node && f.isChanged[node] {
				changed = append(changed, node)
			} else if parent == node {
				unchanged = append(unchanged, node)
			}
		}
		if len(changed) == 0 {
			return f.numberClusters(), nil
		}
		edges, err := findEdges(ctx, f.centroids, append(unchanged, changed...), len(unchanged), minSimilarity)
		if err != nil {
			return nil, err
		}
		clear(f.isChanged)
		f.mergeEdges(edges, minSimilarity)
	}
}

// forest is a union-find structure. The other fields are valid at the roots.
type forest struct {
	parents   []int
	sizes     []int
	centroids matrix.Matrix // scaled to unit length
	norms     []float32     // of the sums
	isChanged []bool
	groupIDs  []map[int]bool
}

func newForest(vectors matrix.Matrix, groupIDs []int) *forest {
	f := &forest{sizes: slices.Repeat([]int{1}, vectors.Rows), centroids: vectors.Clone()}
	f.norms, f.isChanged = slices.Repeat([]float32{1}, vectors.Rows), slices.Repeat([]bool{true}, vectors.Rows)
	for i, id := range groupIDs {
		f.parents, f.groupIDs = append(f.parents, i), append(f.groupIDs, map[int]bool{id: true})
	}
	return f
}

func (f *forest) findRoot(node int) int {
	for f.parents[node] != node {
		node = f.parents[node]
	}
	return node
}

// mergeEdges merges along edges by descending similarity.
// An edge's similarity is recomputed when it is popped, as its clusters may have grown.
func (f *forest) mergeEdges(edges edgeHeap, minSimilarity float32) {
	const tolerance = 0.005 // of the order; it bounds how often an edge is pushed back
	for heap.Init(&edges); len(edges) > 0; {
		e := heap.Pop(&edges).(edge)
		a, b := f.findRoot(e.a), f.findRoot(e.b)
		if a == b {
			continue
		}
		switch similarity := kernel.Dot(f.centroids.Row(a), f.centroids.Row(b)); {
		case similarity < minSimilarity:
		case similarity < e.similarity-tolerance:
			heap.Push(&edges, edge{a, b, similarity})
		default:
			f.mergeRoots(a, b)
		}
	}
}

// mergeRoots merges the smaller cluster into the larger, unless they share a group ID.
func (f *forest) mergeRoots(a, b int) {
	if f.sizes[a] < f.sizes[b] {
		a, b = b, a
	}
	for id := range f.groupIDs[b] {
		if f.groupIDs[a][id] {
			return
		}
	}
	maps.Copy(f.groupIDs[a], f.groupIDs[b])
	f.parents[b], f.groupIDs[b] = a, nil
	f.sizes[a] += f.sizes[b]
	kernel.Scale(f.norms[a], f.centroids.Row(a))
	kernel.Axpy(f.norms[b], f.centroids.Row(b), f.centroids.Row(a))
	f.norms[a], f.isChanged[a] = kernel.Normalize(f.centroids.Row(a)), true
}

// numberClusters returns the result of [Assign]. Clusters of one size are in the order of their first rows.
func (f *forest) numberClusters() []int {
	var roots []int
	numbers := map[int]int{}
	for node := range f.parents {
		if root := f.findRoot(node); f.sizes[root] > 1 && numbers[root] == 0 {
			roots, numbers[root] = append(roots, root), 1
		}
	}
	slices.SortStableFunc(roots, func(a, b int) int { return cmp.Compare(f.sizes[b], f.sizes[a]) })
	for i, root := range roots {
		numbers[root] = i + 1
	}
	assignments := make([]int, len(f.parents))
	for node := range assignments {
		assignments[node] = numbers[f.findRoot(node)]
	}
	return assignments
}
