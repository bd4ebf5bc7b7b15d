package features

// faceEmbeddingWeight is the embedding's weight in the fused score, where that of the
// patches is 1. Less loses bare faces, and more loses occluded ones.
const faceEmbeddingWeight = 0.5

// buildFaceNetworkSet builds the kinds [Hybrid] and [EmbeddingOnly] for faces.
func buildFaceNetworkSet(o Options) (Set, error) {
	embedder, err := NewFaceEmbedder(o.Models, o.FaceModel)
	if err != nil {
		return Set{}, err
	}
	set := Set{[]Extractor{embedder}, Calibration{Impostors: faceEmbeddingImpostors, IndependentImpostors: faceEmbeddingImpostors}}
	if o.Kind == Hybrid {
		embedder.group.Weight = faceEmbeddingWeight
		patches := newPatches(o)
		patches.group.Shifts.Wide = nil // the embedding covers a change of pose at less cost
		set.Extractors, set.Impostors = append(set.Extractors, patches), faceHybridImpostors
	}
	if !embedder.isDefault {
		set.Calibration = Calibration{}
	}
	return set, nil
}
