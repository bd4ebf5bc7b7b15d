package source

import "strconv"

// Vectors describes feature vectors that share a label. They are named "vector#1",
// "vector#2" and so on, and none may be empty.
func Vectors(label string, vectors ...[]float32) Source {
	items := make([]Item, len(vectors))
	for i, vector := range vectors {
		name := "vector#" + strconv.Itoa(i+1)
		items[i] = Item{Name: name, Rel: name, Label: label, Vector: vector}
	}
	return newItemSource(items...)
}
