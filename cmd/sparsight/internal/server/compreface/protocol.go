// Package compreface translates CompreFace's recognition, detection and verification
// APIs. docs/clients.md lists the differences.
package compreface

import (
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/compat"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
)

// NewProtocol returns the routes under /api/v1/{recognition,detection,verification}.
func NewProtocol() *api.Protocol {
	subjects := &subjectService{emptySubjects: map[string]bool{}}
	routes := []api.Route{
		api.NewRoute("POST /detection/detect", api.Queries, detectFaces, api.AnyParameter),
		api.NewRoute("POST /verification/verify", api.Queries, compareFaces, api.AnyParameter),
		api.NewRoute("POST /recognition/recognize", api.Queries, recognizeFaces, api.AnyParameter),
		api.NewRoute("POST /recognition/faces/{id}/verify", api.Queries, verifyFaces, api.AnyParameter),
		api.NewRoute("POST /recognition/faces", api.Writes, subjects.addExample, "subject", "det_prob_threshold"),
		api.NewRoute("GET /recognition/faces", api.Reads, listExamples, api.AnyParameter),
		api.NewRoute("GET /recognition/faces/{id}/img", api.Reads, getExampleImage, api.AnyParameter),
		api.NewRoute("DELETE /recognition/faces", api.Writes, deleteSubjectExamples, "subject", "all"),
		api.NewRoute("DELETE /recognition/faces/{id}", api.Writes, deleteExample),
		api.NewRoute("POST /recognition/faces/delete", api.Writes, deleteExamples),
		api.NewRoute("PUT /recognition/subjects/{name...}", api.Writes, subjects.renameSubject),
		api.NewRoute("DELETE /recognition/subjects/{name...}", api.Writes, subjects.deleteSubject),
	}
	for _, path := range []string{"/recognition/subjects", "/recognition/subjects/{$}"} {
		routes = append(routes,
			api.NewRoute("GET "+path, api.Reads, subjects.listSubjects, api.AnyParameter),
			api.NewRoute("POST "+path, api.Writes, subjects.addSubject),
			api.NewRoute("DELETE "+path, api.Writes, subjects.deleteAllSubjects, "all"))
	}
	return &api.Protocol{Root: "/api/v1", Routes: routes, TokenHeader: "X-Api-Key", ReadRequest: readRequest, FormatError: formatError}
}

// options are the optional parameters that the SDKs append to a URL.
var options = []string{"limit", "det_prob_threshold", "prediction_count", "face_plugins", "status"}

// misjoinedOption matches where the JavaScript SDK appends an option with "?" in place of "&".
var misjoinedOption = regexp.MustCompile(`\?(` + strings.Join(options, "|") + `)=`)

// readRequest takes an option with an empty value as absent.
func readRequest(r *http.Request) (*api.Request, error) {
	r.URL.RawQuery = misjoinedOption.ReplaceAllString(r.URL.RawQuery, "&$1=")
	request, err := api.ReadRequest(r)
	if err != nil {
		return nil, err
	}
	for _, name := range options {
		if request.Parameters.Get(name) == "" {
			request.Parameters.Del(name)
		}
	}
	return request, nil
}

// getImage returns the image in a field of a multipart form, or of a JSON body in base64.
func getImage(r *api.Request, field string) (api.Upload, error) {
	if len(r.Body) == 0 {
		return r.Upload(field)
	}
	var fields map[string]any
	if err := json.Unmarshal(r.Body, &fields); err != nil {
		return api.Upload{}, usererror.Usagef("expected a multipart form or a JSON object: %w", err)
	}
	encoded, _ := fields[field].(string)
	if _, payload, isDataURL := strings.Cut(encoded, ";base64,"); isDataURL {
		encoded = payload
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 {
		return api.Upload{}, usererror.Usagef("expected an image in base64 in the field %s", field)
	}
	return api.Upload{Field: field, Name: field, Data: data}, nil
}

// CompreFace's error codes.
const (
	codeUndefined       = 0
	codeNoFace          = 28
	codeSeveralFaces    = 31
	codeSubjectNotFound = 42
	codeSubjectExists   = 43
)

func formatError(err error) api.Response {
	description := api.DescribeError(err)
	status, code := description.Status, codeUndefined
	switch {
	case errors.Is(err, pipeline.ErrNoFace):
		status, code = http.StatusBadRequest, codeNoFace
	case errors.Is(err, pipeline.ErrSeveralFaces):
		status, code = http.StatusBadRequest, codeSeveralFaces
	case errors.Is(err, errSubjectExists):
		status, code = http.StatusBadRequest, codeSubjectExists
	case compat.IsNotEnrolled(err):
		status, code = http.StatusNotFound, codeSubjectNotFound
	}
	return api.Response{Status: status, Body: map[string]any{"message": description.String(), "code": code}}
}
