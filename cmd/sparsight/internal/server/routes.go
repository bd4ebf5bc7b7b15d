package server

import (
	"errors"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
)

const apiRoot = "/api/v1"

// nativeProtocol is the API that openapi.json describes. A label is never part of a
// path, where clients would resolve "../x".
var nativeProtocol = &api.Protocol{
	Root:        apiRoot,
	ReadRequest: api.ReadRequest,
	FormatError: formatError,
	Routes: []api.Route{
		api.NewRoute("POST /classify", api.Queries, classifyInputs, "top", "closed_set", "false_accept", "min_face_size"),
		api.NewRoute("POST /verify", api.Queries, verifyInputs, "label", "false_accept", "min_face_size"),
		api.NewRoute("POST /explain", api.Queries, explainInputs, "top", "closed_set", "false_accept", "min_face_size", "picture"),
		api.NewRoute("POST /detect", api.Queries, detectFaces, "min_face_size"),
		api.NewRoute("POST /compare", api.Queries, compareFaces, "false_accept", "min_face_size"),
		api.NewRoute("POST /cluster", api.Queries, clusterFaces, "min_face_size", "crops"),
		api.NewRoute("POST /preview", api.Queries, renderPreview, "size"),
		api.NewRoute("POST /enroll", api.Writes, enrollInputs, "label"),
		api.NewRoute("POST /rename", api.Writes, renameClassByLabel),
		api.NewRoute("GET /classes", api.Reads, listClasses),
		api.NewRoute("DELETE /classes", api.Writes, removeClassByLabel, "label"),
		api.NewRoute("POST /classes/{id}/rename", api.Writes, renameClassByID, "revision", "to", "merge"),
		api.NewRoute("DELETE /classes/{id}", api.Writes, removeClassByID, "revision"),
		api.NewRoute("GET /samples", api.Reads, listSamples, "label"),
		api.NewRoute("DELETE /samples/{id}", api.Writes, removeSample),
		api.NewRoute("GET /samples/{id}/image", api.Reads, getSampleImage),
	},
}

type errorBody struct {
	api.ErrorResponse
	Results []enrollResult `json:"results,omitempty"`
}

func formatError(err error) api.Response {
	body := errorBody{ErrorResponse: api.DescribeError(err)}
	if failure, ok := errors.AsType[*enrollError](err); ok {
		body.Results = failure.results
	}
	return api.Response{Status: body.Status, Body: body}
}
