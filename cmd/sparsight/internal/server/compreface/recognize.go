package compreface

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/compat"
	"github.com/sparsight/sparsight/pipeline"
)

const maxPredictionCount = 1000

type box struct {
	compat.Box
	Probability float64 `json:"probability"`
}

type subjectMatch struct {
	Subject    string  `json:"subject"`
	Similarity float64 `json:"similarity"`
}

// A faceResult is a face in a response. Each route sets the fields that it reports.
type faceResult struct {
	Box        box            `json:"box"`
	Subjects   []subjectMatch `json:"subjects,omitzero"`
	Subject    string         `json:"subject,omitzero"`
	Similarity *float64       `json:"similarity,omitzero"`
}

func newFaceResult(face compat.Face) faceResult {
	return faceResult{Box: box{face.Box, face.Probability}}
}

// reportFaces runs find on the request's file, applies limit and det_prob_threshold, and
// converts each remaining face. It fails with [pipeline.ErrNoFace] if there is none.
func reportFaces(r *api.Request, find func(api.Upload) ([]compat.Face, error), convert func(compat.Face) faceResult) (any, error) {
	upload, uploadErr := getImage(r, "file")
	limit, limitErr := r.Int("limit", 0, math.MaxInt32, 0)
	minProbability, err := r.Probability("det_prob_threshold")
	if err := cmp.Or(uploadErr, limitErr, err); err != nil {
		return nil, err
	}
	faces, err := find(upload)
	if err != nil {
		return nil, err
	}
	faces = slices.DeleteFunc(faces, func(face compat.Face) bool { return face.Probability < minProbability })
	if len(faces) == 0 {
		return nil, pipeline.ErrNoFace
	}
	results := make([]faceResult, min(len(faces), cmp.Or(limit, len(faces))))
	for i := range results {
		results[i] = convert(faces[i])
	}
	return map[string]any{"result": results}, nil
}

func detectFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	return reportFaces(r, func(upload api.Upload) ([]compat.Face, error) { return compat.DetectFaces(ctx, b, upload) }, newFaceResult)
}

func recognizeFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	predictionCount, err := r.Int("prediction_count", -1, math.MaxInt32, 1)
	if err != nil {
		return nil, err
	}
	if predictionCount < 1 || predictionCount > maxPredictionCount { // -1 asks for all
		predictionCount = maxPredictionCount
	}
	find := func(upload api.Upload) ([]compat.Face, error) {
		return compat.RecognizeFaces(ctx, b, upload, pipeline.Query{Top: predictionCount})
	}
	return reportFaces(r, find, func(face compat.Face) faceResult {
		result := newFaceResult(face)
		result.Subjects = make([]subjectMatch, len(face.Candidates))
		for i, candidate := range face.Candidates {
			result.Subjects[i] = subjectMatch{candidate.Label, candidate.Similarity}
		}
		return result
	})
}

// verifyFaces compares each face with the whole subject that an example belongs to.
func verifyFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	sample, err := findSample(ctx, b, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	find := func(upload api.Upload) ([]compat.Face, error) {
		return compat.RecognizeFaces(ctx, b, upload, pipeline.Query{Claim: sample.Label})
	}
	return reportFaces(r, find, func(face compat.Face) faceResult {
		result := newFaceResult(face)
		result.Subject, result.Similarity = sample.Label, new(0.0)
		if len(face.Candidates) > 0 {
			result.Similarity = &face.Candidates[0].Similarity
		}
		return result
	})
}

func compareFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	source, sourceErr := getImage(r, "source_image")
	target, targetErr := getImage(r, "target_image")
	if err := cmp.Or(sourceErr, targetErr); err != nil {
		return nil, err
	}
	faces, similarity, err := compat.CompareFaces(ctx, b, source, target)
	match := newFaceResult(faces[1])
	match.Similarity = &similarity
	result := map[string]any{"source_image_face": newFaceResult(faces[0]), "face_matches": []faceResult{match}}
	return map[string]any{"result": []any{result}}, err
}
