package server

import (
	"cmp"
	"context"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/pipeline"
)

// An enrollResult is the outcome for the input of the same index.
type enrollResult struct {
	Status string `json:"status"` // "added", "known" or "failed"
	Sample int64  `json:"sample,omitempty"`
	Error  string `json:"error,omitempty"`
}

// An enrollError means that every input failed. It wraps the first failure.
type enrollError struct {
	error
	results []enrollResult
}

func (e *enrollError) Unwrap() error { return e.error }

func enrollInputs(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	label, labelErr := r.Label("label")
	inputs, err := getInputs(r, label)
	if err := cmp.Or(labelErr, err); err != nil {
		return nil, err
	}
	report, err := b.Enroll(ctx, inputs)
	if err != nil {
		return nil, err
	}
	results := listEnrollResults(report)
	if report.Added+report.Known == 0 {
		return nil, &enrollError{api.NewUnusableError(report.Failed[0].Name, report.Failed[0].Err), results}
	}
	return struct {
		pipeline.Enrolment
		Results []enrollResult `json:"results"`
	}{report, results}, nil
}

func listEnrollResults(report pipeline.Enrolment) []enrollResult {
	results := make([]enrollResult, len(report.Results))
	for i, outcome := range report.Results {
		switch {
		case outcome.Err != nil:
			results[i] = enrollResult{Status: "failed", Error: outcome.Err.Error()}
		case outcome.Added:
			results[i] = enrollResult{Status: "added", Sample: outcome.SampleID}
		default:
			results[i] = enrollResult{Status: "known", Sample: outcome.SampleID}
		}
	}
	return results
}
