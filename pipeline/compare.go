package pipeline

import (
	"context"
	"fmt"
	"image"
	"math"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

// Comparison says whether two images show one person.
type Comparison struct {
	Match      bool    `json:"match"`
	Score      float32 `json:"score"`
	Confidence float32 `json:"confidence"` // from 0 to 1, and 0.5 at the threshold
	Faces      [2]Face `json:"-"`          // that were compared
}

// Compare is [Analyzer.Compare] on a new analyzer.
func Compare(ctx context.Context, first, second source.Source, q Query, options FaceOptions) (Comparison, error) {
	return NewAnalyzer(options).Compare(ctx, first, second, q)
}

// Compare compares the most prominent face of two images, which are one in each source.
// An image with no face gives [ErrNoFace]. Of q, FalseAccept and MinFaceSize apply.
//
// Each face is scored against a one-person gallery of the other. The decision is on the
// mean of the two scores, so it does not depend on the order.
func (a *Analyzer) Compare(ctx context.Context, first, second source.Source, q Query) (Comparison, error) {
	var pair [2]enrolledFace
	for i, src := range [...]source.Source{first, second} {
		var err error
		if pair[i], err = a.enrollProminentFace(ctx, src, q); err != nil {
			return Comparison{}, err
		}
	}
	return compareEnrolledFaces(ctx, pair, q.FalseAccept)
}

// enrolledFace is a face as the only class of a recognizer, and as a probe.
type enrolledFace struct {
	Face
	recognizer *recognize.Recognizer
	probe      *recognize.Probe
}

func compareEnrolledFaces(ctx context.Context, pair [2]enrolledFace, falseAccept float64) (Comparison, error) {
	mean := recognize.Scores{Ranking: make([]Candidate, 1), IndependentProbability: 1}
	for i, face := range pair {
		results, err := face.recognizer.Recognize(ctx, []*recognize.Probe{pair[1-i].probe}, Query{})
		if err != nil {
			return Comparison{}, err
		}
		mean.Ranking[0].Score += results[0].Scores.Ranking[0].Score / 2
		mean.IndependentProbability *= math.Sqrt(results[0].Scores.IndependentProbability)
	}
	answer := pair[0].recognizer.Decide(mean, Query{FalseAccept: falseAccept})
	best := answer.Candidates[0]
	return Comparison{answer.Status == Match, best.Score, best.Confidence, [2]Face{pair[0].Face, pair[1].Face}}, nil
}

func (a *Analyzer) enrollProminentFace(ctx context.Context, src source.Source, q Query) (face enrolledFace, err error) {
	preprocessor, err := a.getPreprocessor()
	if err != nil {
		return face, err
	}
	var content recognize.Content
	if face.Face, content.Crop, err = a.cropProminentFace(ctx, src, q); err != nil {
		return face, err
	}
	if face.probe, err = preprocessor.NewProbe(ctx, content); err != nil {
		return face, err
	}
	if face.probe.Views == nil {
		return face, &InputError{face.Path, ErrBlank}
	}
	sample, err := preprocessor.NewSample(ctx, content)
	if err != nil {
		return face, err
	}
	sample.Label = "face"
	face.recognizer, err = recognize.Fit(ctx, preprocessor, recognize.NewTraining([]recognize.Sample{sample}), classify.Settings{})
	return face, err
}

// cropProminentFace returns the most prominent face of the only image in src.
func (a *Analyzer) cropProminentFace(ctx context.Context, src source.Source, q Query) (face Face, crop align.Crop, err error) {
	listing, err := a.listSource(ctx, src, q)
	if err != nil {
		return face, crop, err
	}
	defer listing.Close()
	if len(listing.Items) != 1 {
		return face, crop, usererror.Usagef("each side of a comparison must be one image, and one has %d", len(listing.Items))
	}
	item := listing.Items[0]
	var detections []detect.Detection
	inputErr := withImage(ctx, item, func(img image.Image) {
		if detections, err = a.yunet.Detect(ctx, img, detect.Options{MinFaceSize: q.MinFaceSize}); len(detections) > 0 {
			align.SortByProminence(detections, img.Bounds())
			face, crop = newFace(detections[0]), align.CropFace(img, detections[0])
		}
	})
	if inputErr == nil && err == nil && len(detections) == 0 {
		inputErr = ErrNoFace
	}
	if face.Path = item.Name; inputErr != nil {
		err = &InputError{item.Name, inputErr}
	}
	return face, crop, err
}

// InputError reports an input that cannot be used.
type InputError struct {
	Path string
	Err  error
}

func (e *InputError) Error() string { return fmt.Sprintf("%s: %v", e.Path, e.Err) }
func (e *InputError) Unwrap() error { return e.Err }
