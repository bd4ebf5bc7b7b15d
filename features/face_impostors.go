package features

var (
	faceEmbeddingImpostors = Distribution{{0.0105, -1}, {0.031, -3}, {0.056, -5}, {0.083, -7}, {0.113, -9}}
	faceHybridImpostors    = Distribution{{0.0415, -1}, {0.0525, -3}, {0.066, -5}, {0.08, -7}, {0.095, -9}}
)
