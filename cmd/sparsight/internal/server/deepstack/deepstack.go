// Package deepstack translates DeepStack's face API, which CodeProject.AI shares.
// docs/clients.md lists the differences.
package deepstack

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/compat"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
)

// NewProtocol returns the routes under /v1/vision/face.
func NewProtocol() *api.Protocol {
	return &api.Protocol{
		Root:           "/v1/vision/face",
		TokenParameter: "api_key",
		ReadRequest:    readRequest,
		FormatError:    formatError,
		Routes: []api.Route{
			api.NewRoute("POST ", api.Queries, detectFaces, api.AnyParameter),
			api.NewRoute("POST /recognize", api.Queries, recognizeFaces, api.AnyParameter),
			api.NewRoute("POST /match", api.Queries, matchFaces, api.AnyParameter),
			api.NewRoute("POST /list", api.Reads, listUsers, api.AnyParameter),
			api.NewRoute("POST /register", api.Writes, registerUser, "api_key", "userid", "min_confidence"),
			api.NewRoute("POST /delete", api.Writes, deleteUser, "api_key", "userid"),
		},
	}
}

// readRequest also accepts a URL-encoded form, which clients send when there is no image.
func readRequest(r *http.Request) (*api.Request, error) {
	request, err := api.ReadRequest(r)
	if err != nil || request.MediaType != "application/x-www-form-urlencoded" {
		return request, err
	}
	fields, err := url.ParseQuery(string(request.Body))
	if err != nil {
		return nil, usererror.Usagef("cannot parse the form: %w", err)
	}
	for name, values := range fields {
		request.Parameters[name] = append(request.Parameters[name], values...)
	}
	return request, nil
}

// formatError keeps the error's HTTP status: on status 200, deepstack-python reads
// "predictions" without looking at "success".
func formatError(err error) api.Response {
	description := api.DescribeError(err)
	return api.Response{Status: description.Status, Body: formatFailure(err)}
}

func formatFailure(err error) map[string]any {
	return map[string]any{"success": false, "error": api.DescribeError(err).String()}
}

type prediction struct {
	compat.Box
	Confidence float64 `json:"confidence"`
	UserID     string  `json:"userid,omitempty"`
}

func parseProbe(r *api.Request) (upload api.Upload, minConfidence float64, err error) {
	upload, uploadErr := r.Upload("image")
	minConfidence, err = r.Probability("min_confidence")
	return upload, minConfidence, cmp.Or(uploadErr, err)
}

func detectFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	upload, minConfidence, err := parseProbe(r)
	if err != nil {
		return nil, err
	}
	faces, err := compat.DetectFaces(ctx, b, upload)
	predictions := []prediction{}
	for _, face := range faces {
		if face.Probability >= minConfidence {
			predictions = append(predictions, prediction{Box: face.Box, Confidence: face.Probability})
		}
	}
	return map[string]any{"success": true, "predictions": predictions}, err
}

// recognizeFaces lets min_confidence raise the gallery's threshold, and never lower it.
func recognizeFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	upload, minConfidence, err := parseProbe(r)
	if err != nil {
		return nil, err
	}
	faces, err := compat.RecognizeFaces(ctx, b, upload, pipeline.Query{Top: 1})
	predictions := make([]prediction, len(faces))
	for i, face := range faces {
		predictions[i] = prediction{Box: face.Box, UserID: "unknown"}
		if len(face.Candidates) > 0 {
			predictions[i].Confidence = face.Candidates[0].Similarity
		}
		if face.Match && predictions[i].Confidence >= minConfidence {
			predictions[i].UserID = face.Candidates[0].Label
		}
	}
	return map[string]any{"success": true, "predictions": predictions}, err
}

func matchFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	first, firstErr := r.Upload("image1")
	second, secondErr := r.Upload("image2")
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return nil, err
	}
	_, similarity, err := compat.CompareFaces(ctx, b, first, second)
	return map[string]any{"success": true, "similarity": similarity}, err
}

func listUsers(ctx context.Context, b api.Backend, _ *api.Request) (any, error) {
	labels, err := compat.ListLabels(ctx, b)
	return map[string]any{"success": true, "faces": labels}, err
}

// registerUser enrols every file of the form, whatever its field, and succeeds if any is usable.
func registerUser(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	label, err := r.Label("userid")
	if err != nil {
		return nil, err
	}
	if len(r.Uploads) == 0 {
		return nil, usererror.Usagef("there is no image in the request")
	}
	var failures []error
	for _, upload := range r.Uploads {
		if _, err := compat.EnrollFace(ctx, b, upload, label); errors.Is(err, api.ErrUnusable) {
			failures = append(failures, err)
		} else if err != nil {
			return nil, err
		}
	}
	switch len(failures) {
	case 0:
		return map[string]any{"success": true, "message": "face added"}, nil
	case len(r.Uploads):
		return formatFailure(failures[0]), nil // with status 200, or deepstack-python hides the reason
	}
	return map[string]any{"success": true, "message": "face added, but " + errors.Join(failures...).Error()}, nil
}

func deleteUser(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	label, err := r.Label("userid")
	if err != nil {
		return nil, err
	}
	if _, err = b.Remove(ctx, label); compat.IsNotEnrolled(err) {
		return formatFailure(err), nil
	}
	return map[string]any{"success": true}, err
}
