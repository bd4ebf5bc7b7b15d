package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/kernel"
)

// peerRule scores a probe's embedding against those of one class.
type peerRule struct {
	score     func(probe []float32, samples [][]float32) float32
	threshold float32
}

// cosineToMean has the threshold that OpenCV recommends for SFace. MobileFaceNet has no published one.
var cosineToMean = peerRule{threshold: 0.363, score: func(probe []float32, samples [][]float32) float32 {
	mean := make([]float32, len(probe))
	for _, sample := range samples {
		kernel.Axpy(1, sample, mean)
	}
	kernel.Normalize(mean)
	return kernel.Dot(probe, mean)
}}

// nearestDistance is face_recognition's rule, at a tolerance of 0.5.
var nearestDistance = peerRule{threshold: -0.5, score: func(probe []float32, samples [][]float32) float32 {
	distances := make([]float32, len(samples))
	for i, sample := range samples {
		difference := slices.Clone(probe)
		kernel.Axpy(-1, sample, difference)
		distances[i] = kernel.Norm(difference)
	}
	return -slices.Min(distances)
}}

// loadPeer returns the system whose embeddings bench/photos/peers.py wrote to path.
func loadPeer(name, path string, rule peerRule) (system, error) {
	file, err := os.Open(path)
	if err != nil {
		return system{}, err
	}
	defer file.Close()
	embeddings := map[string][]float32{} // nil if no face was found
	for decoder := json.NewDecoder(file); decoder.More(); {
		var line struct {
			Path      string
			Embedding []float32
		}
		if err := decoder.Decode(&line); err != nil {
			return system{}, fmt.Errorf("%s: %w", path, err)
		}
		embeddings[line.Path] = line.Embedding
	}
	return system{name, func(_ context.Context, gallery, probes []photo) (outcomes []outcome, _ error) {
		classes := map[string][][]float32{}
		for _, p := range gallery {
			if embedding := embeddings[p.path]; embedding != nil {
				classes[p.person] = append(classes[p.person], embedding)
			}
		}
		for _, p := range probes {
			if embedding, ok := embeddings[p.path]; ok {
				ranking := rule.rankClasses(embedding, classes)
				isAccepted := len(ranking) > 0 && ranking[0].Score >= rule.threshold
				outcomes = append(outcomes, newOutcome(p, gallery, ranking, func(float64) bool { return isAccepted }))
			}
		}
		return outcomes, nil
	}}, nil
}

func (r peerRule) rankClasses(probe []float32, classes map[string][][]float32) (ranking []classify.Candidate) {
	if probe == nil {
		return nil
	}
	for label, samples := range classes {
		ranking = append(ranking, classify.Candidate{Label: label, Score: r.score(probe, samples)})
	}
	slices.SortFunc(ranking, func(a, b classify.Candidate) int { return cmp.Compare(b.Score, a.Score) })
	return ranking
}
