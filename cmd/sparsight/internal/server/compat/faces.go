// Package compat holds the face operations that the CompreFace and DeepStack protocols
// share, with scores on the scales that their clients expect.
package compat

import (
	"cmp"
	"context"
	"errors"
	"image"
	"slices"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/decode"
)

// A Box is a face's bounds, in pixels of the upright image.
type Box struct {
	XMin int `json:"x_min"`
	YMin int `json:"y_min"`
	XMax int `json:"x_max"`
	YMax int `json:"y_max"`
}

func (b Box) area() int { return (b.XMax - b.XMin) * (b.YMax - b.YMin) }

// A Face is a detection and the classes that resemble it.
type Face struct {
	Box         Box
	Probability float64     // of the detection
	Match       bool        // the first candidate is accepted
	Candidates  []Candidate // best first; only the claimed class if there is a claim
}

// A Candidate is a class and its similarity, from [ConvertConfidence].
type Candidate struct {
	Label      string
	Similarity float64
}

func newFace(box image.Rectangle, detectionConfidence float32) Face {
	return Face{Box: Box{box.Min.X, box.Min.Y, box.Max.X, box.Max.Y}, Probability: convertDetectionConfidence(detectionConfidence)}
}

func sortLargestFirst(faces []Face) []Face {
	slices.SortStableFunc(faces, func(a, b Face) int { return cmp.Compare(b.Box.area(), a.Box.area()) })
	return faces
}

// DetectFaces returns the faces in upload, largest first and without candidates.
func DetectFaces(ctx context.Context, b api.Backend, upload api.Upload) (faces []Face, _ error) {
	for face, err := range b.Analyzer.Detect(ctx, upload.Source(""), pipeline.Query{}) {
		switch {
		case err != nil:
			return nil, err
		case face.Err != nil:
			return nil, api.NewUnusableError(upload.Name, face.Err)
		case face.Status != pipeline.NoFace:
			faces = append(faces, newFace(face.Box, face.Confidence))
		}
	}
	return sortLargestFirst(faces), nil
}

// RecognizeFaces returns the faces in upload, largest first. An empty gallery is not an
// error, since clients check the server's health with a portrait before they enrol anyone.
func RecognizeFaces(ctx context.Context, b api.Backend, upload api.Upload, query pipeline.Query) (faces []Face, _ error) {
	for answer, err := range b.ClassifyAll(ctx, upload.Source(""), query) {
		switch {
		case errors.Is(err, pipeline.ErrEmpty):
			return DetectFaces(ctx, b, upload)
		case err != nil:
			return nil, err
		case answer.Err != nil:
			return nil, api.NewUnusableError(upload.Name, answer.Err)
		case answer.Status == pipeline.NoFace:
			continue
		}
		face, err := convertAnswer(ctx, answer, upload)
		if err != nil {
			return nil, err
		}
		faces = append(faces, face)
	}
	return sortLargestFirst(faces), nil
}

func convertAnswer(ctx context.Context, answer pipeline.Answer, upload api.Upload) (face Face, err error) {
	if face = newFace(answer.Box, answer.Crop.Detection.Confidence); answer.Box.Empty() { // the whole image was scored
		err = decode.With(ctx, upload.Data, func(img image.Image) error {
			face = newFace(img.Bounds(), 1)
			return nil
		})
	}
	face.Match = answer.Status == pipeline.Match
	candidates := answer.Candidates
	if answer.Claim != nil {
		candidates = []pipeline.Candidate{*answer.Claim}
	}
	for _, candidate := range candidates {
		similarity := ConvertConfidence(candidate.Confidence)
		if !face.Match { // a claim can pass the threshold and still lose to another class
			similarity = min(similarity, maxNonMatchSimilarity)
		}
		face.Candidates = append(face.Candidates, Candidate{candidate.Label, similarity})
	}
	return face, err
}

// CompareFaces returns the dominant face of each upload, and their similarity.
func CompareFaces(ctx context.Context, b api.Backend, first, second api.Upload) (faces [2]Face, similarity float64, err error) {
	comparison, err := b.CompareUploads(ctx, first, second, pipeline.Query{})
	for i, face := range comparison.Faces {
		faces[i] = newFace(face.Box, face.Confidence)
	}
	return faces, ConvertConfidence(comparison.Confidence), err
}

// EnrollFace adds upload under label, and returns the ID of its sample, new or known.
func EnrollFace(ctx context.Context, b api.Backend, upload api.Upload, label string) (sampleID int64, err error) {
	if err := checkFirstSample(ctx, b, upload); err != nil {
		return 0, err
	}
	report, err := b.Enroll(ctx, upload.Source(label))
	if err != nil {
		return 0, err
	}
	result := report.Results[0]
	if result.Err != nil {
		return 0, api.NewUnusableError(upload.Name, result.Err)
	}
	return result.SampleID, nil
}

// checkFirstSample keeps an image without a face from starting a gallery of objects.
func checkFirstSample(ctx context.Context, b api.Backend, upload api.Upload) error {
	if info, err := b.Info(ctx); err != nil || info.Samples > 0 {
		return err
	}
	faces, err := DetectFaces(ctx, b, upload)
	if err == nil && len(faces) == 0 {
		return api.NewUnusableError(upload.Name, pipeline.ErrNoFace)
	}
	return err
}

// ListLabels returns the label of every class, in natural order.
func ListLabels(ctx context.Context, b api.Backend) ([]string, error) {
	classes, err := b.List(ctx)
	labels := make([]string, len(classes))
	for i, class := range classes {
		labels[i] = class.Label
	}
	return labels, err
}

// IsNotEnrolled reports whether err means that a label or sample is not in the gallery,
// which includes a gallery that is empty.
func IsNotEnrolled(err error) bool {
	return errors.Is(err, pipeline.ErrNotFound) || errors.Is(err, pipeline.ErrEmpty)
}
