package server

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/explain"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

const maxCandidates = 1000

// parseQuery reads every query parameter. Each route lists those that it accepts.
func parseQuery(r *api.Request) (pipeline.Query, error) {
	top, topErr := r.Int("top", 1, maxCandidates, 0)
	closedSet, closedSetErr := r.Bool("closed_set")
	minFaceSize, sizeErr := r.Int("min_face_size", 1, math.MaxUint16, 0)
	falseAccept, rateErr := r.Probability("false_accept")
	if r.Parameters.Has("false_accept") && (rateErr != nil || falseAccept == 0 || falseAccept == 1) { // to the pipeline, 0 means the default
		rateErr = usererror.Usagef("false_accept must be a number above 0 and below 1")
	}
	query := pipeline.Query{Top: top, ClosedSet: closedSet, FalseAccept: falseAccept, MinFaceSize: minFaceSize}
	return query, cmp.Or(topErr, closedSetErr, sizeErr, rateErr)
}

func parseProbes(r *api.Request) (source.Source, pipeline.Query, error) {
	query, queryErr := parseQuery(r)
	inputs, err := getInputs(r, "")
	return inputs, query, cmp.Or(queryErr, err)
}

func classifyInputs(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	inputs, query, err := parseProbes(r)
	if err != nil {
		return nil, err
	}
	return collectAnswers(b.ClassifyAll(ctx, inputs, query))
}

func verifyInputs(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	label, labelErr := r.Label("label")
	inputs, query, err := parseProbes(r)
	if err := cmp.Or(labelErr, err); err != nil {
		return nil, err
	}
	query.Claim = label
	return collectAnswers(b.ClassifyAll(ctx, inputs, query))
}

func collectAnswers(stream iter.Seq2[pipeline.Answer, error]) (any, error) {
	var answers []pipeline.Answer
	for answer, err := range stream {
		if err != nil {
			return nil, err
		}
		answer.Crop.Image = nil // it can keep a whole photo in memory
		answers = append(answers, answer)
	}
	return map[string]any{"answers": answers}, checkAnyUsable(answers)
}

// checkAnyUsable fails if every input failed. Otherwise each failure is reported in its answer.
func checkAnyUsable(answers []pipeline.Answer) error {
	if slices.ContainsFunc(answers, func(a pipeline.Answer) bool { return a.Err == nil }) {
		return nil
	}
	return api.NewUnusableError(answers[0].Path, answers[0].Err)
}

// An explanation carries its images as data URLs, since the server stores nothing of a probe.
type explanation struct {
	pipeline.Explanation
	Subject        string `json:"subject,omitempty"`
	Reconstruction string `json:"reconstruction,omitempty"`
	Residual       string `json:"residual,omitempty"`
	Picture        string `json:"picture,omitempty"`
}

func explainInputs(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	withPicture, pictureErr := r.Bool("picture")
	inputs, query, err := parseProbes(r)
	if err := cmp.Or(pictureErr, err); err != nil {
		return nil, err
	}
	var explanations []explanation
	var answers []pipeline.Answer
	for e, err := range b.Explain(ctx, inputs, query) {
		if err != nil {
			return nil, err
		}
		encoded := encodeExplanation(e, withPicture)
		explanations, answers = append(explanations, encoded), append(answers, encoded.Answer)
	}
	return map[string]any{"explanations": explanations}, checkAnyUsable(answers)
}

// encodeExplanation encodes the images of e, and releases their pixels.
func encodeExplanation(e pipeline.Explanation, withPicture bool) explanation {
	encoded := explanation{Subject: encodeDataURL(e.Subject), Reconstruction: encodeDataURL(e.Reconstruction), Residual: encodeDataURL(e.Residual)}
	if withPicture && e.Answer.Err == nil {
		encoded.Picture = encodeDataURL(explain.DrawPicture(e))
	}
	e.Answer.Crop.Image, e.Subject, e.Reconstruction, e.Residual = nil, nil, nil, nil
	for i := range e.Closest {
		e.Closest[i].Image = nil
	}
	encoded.Explanation = e
	return encoded
}
