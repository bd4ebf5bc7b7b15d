package features

import (
	_ "embed" // for faceDegradedData

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/matrix"
)

// faceDegradedData holds the mean of MobileFaceNet's unwhitened unit embeddings of small,
// blurred and noisy faces. It is an aggregate of Labeled Faces in the Wild, made by:
//
//	go run ./bench/video -half 0 -frames 1 -visits 4 -impostors 400 -fit features/face_degraded.bin lfw-dev.zip
//
//go:embed face_degraded.bin
var faceDegradedData []byte

// computeFaceDegradedDirection returns the default embedder's [Group.DegradedDirection].
func computeFaceDegradedDirection() []float32 {
	direction := matrix.New(1, mobileFaceNetDims)
	binenc.CopyFloats(direction.Data, faceDegradedData)
	whitenFaceEmbeddings(direction)
	return direction.Data
}
