// Package sliceutil copies subsets of a slice.
package sliceutil

import "slices"

// Gather returns the values at the given indices.
func Gather[T any](values []T, indices []int) []T {
	gathered := make([]T, len(indices))
	for i, index := range indices {
		gathered[i] = values[index]
	}
	return gathered
}

// Filter returns the values for which keep is true.
func Filter[T any](values []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(values), func(v T) bool { return !keep(v) })
}

// Map returns the result of convert for each value.
func Map[T, U any](values []T, convert func(T) U) []U {
	converted := make([]U, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}

// SampleEvenly returns up to limit values, evenly spaced and in order.
func SampleEvenly[T any](values []T, limit int) []T {
	return Gather(values, SampleIndices(len(values), limit))
}

// SampleIndices returns up to limit indices below count, evenly spaced from 0.
func SampleIndices(count, limit int) []int {
	indices := make([]int, min(count, limit))
	for i := range indices {
		indices[i] = i * count / len(indices)
	}
	return indices
}

// GroupBy returns the values that share a key as one group each, in order of first appearance.
func GroupBy[T any, K comparable](values []T, getKey func(T) K) (groups [][]T) {
	indices := map[K]int{}
	for _, value := range values {
		key := getKey(value)
		if _, ok := indices[key]; !ok {
			indices[key], groups = len(groups), append(groups, nil)
		}
		groups[indices[key]] = append(groups[indices[key]], value)
	}
	return groups
}
