package features

import (
	_ "embed" // for faceWhiteningData
	"sync"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// faceWhiteningData holds the mean of MobileFaceNet's unit embeddings and a square root
// of their noise precision. The noise includes what occluders change, so whitening
// shrinks the directions in which all masked faces resemble each other. They are
// aggregates of Labeled Faces in the Wild (Huang, Ramesh, Berg and Learned-Miller 2007),
// and this command makes them:
//
//	go run ./pipeline/internal/cmd/photos whiten -sets DIR -out features/face_whitening.bin
//
//go:embed face_whitening.bin
var faceWhiteningData []byte

var getFaceWhitening = sync.OnceValues(func() (mean []float32, root matrix.Matrix) {
	r := binenc.NewReader(faceWhiteningData)
	return r.Floats(), r.Matrix()
})

// whitenFaceEmbeddings centres and whitens MobileFaceNet's unit embeddings in place, and
// scales them to unit length again.
func whitenFaceEmbeddings(embeddings matrix.Matrix) {
	mean, root := getFaceWhitening()
	centred := embeddings.Clone()
	for i := range centred.Rows {
		kernel.Axpy(-1, mean, centred.Row(i))
	}
	kernel.Mul(embeddings, centred, root)
	kernel.NormalizeRows(embeddings)
}
