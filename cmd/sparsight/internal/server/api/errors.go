package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/decode"
)

// The errors that the server itself raises.
var (
	ErrHost       = errors.New("this server does not accept that host name")
	ErrOrigin     = errors.New("other websites may not use this server")
	ErrToken      = errors.New("the token is missing or wrong")
	ErrPath       = errors.New("no such path")
	ErrMethod     = errors.New("wrong method")
	ErrTooLarge   = errors.New("the request is too large")
	ErrOverloaded = errors.New("the server is busy")
	ErrUnusable   = errors.New("cannot use")
)

// BodyName names an image that is sent as the whole body, as "-" names standard input.
const BodyName = "-"

// NewUnusableError reports that the input called name cannot be used.
func NewUnusableError(name string, cause error) error {
	if name == BodyName {
		name = "the body"
	}
	return fmt.Errorf("%w %s: %w", ErrUnusable, name, cause)
}

// NewBodyTooLargeError reports a body of more than maxBytes.
func NewBodyTooLargeError(maxBytes int64) error {
	return fmt.Errorf("%w: its body may have up to %d MiB", ErrTooLarge, maxBytes>>20)
}

// An ErrorResponse describes an error to a client.
type ErrorResponse struct {
	Status  int    `json:"-"`
	Code    string `json:"code"`
	Message string `json:"error"`
	Hint    string `json:"hint,omitempty"`
}

// String joins the message and the hint, for protocols with a single text field.
func (e ErrorResponse) String() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + "; " + e.Hint
}

// An ErrorClass gives the status and code of the errors that wrap Cause.
type ErrorClass struct {
	Cause      error
	Status     int
	Code, Hint string // a Hint replaces the error's own
}

// ErrorClasses is searched in order. A lock precedes a timeout, which it can cause.
var ErrorClasses = []ErrorClass{
	{ErrHost, http.StatusForbidden, "forbidden", "use localhost or 127.0.0.1, or start the server without --no-auth"},
	{ErrOrigin, http.StatusForbidden, "forbidden", ""},
	{ErrToken, http.StatusUnauthorized, "token", ""},
	{ErrPath, http.StatusNotFound, "no-route", "/api/v1/openapi.json describes the API"},
	{ErrMethod, http.StatusMethodNotAllowed, "no-route", ""},
	{ErrTooLarge, http.StatusRequestEntityTooLarge, "too-large", "send fewer or smaller images at a time"},
	{ErrOverloaded, http.StatusTooManyRequests, "busy", "try again in a moment"},
	{pipeline.ErrBusy, http.StatusServiceUnavailable, "locked", "try again when that process has finished"},
	{context.DeadlineExceeded, http.StatusServiceUnavailable, "timeout", "try again, or send less at a time"},
	{context.Canceled, http.StatusServiceUnavailable, "timeout", ""}, // the client has disconnected
	{pipeline.ErrModelUnavailable, http.StatusServiceUnavailable, "model-unavailable",
		"run 'sparsight models pull' where there is a network and start the server with --models DIR, or start a new gallery with --features patches"},
	{pipeline.ErrReplaced, http.StatusServiceUnavailable, "replaced", "try again: a change may not have reached the new file"},
	{pipeline.ErrEmpty, http.StatusConflict, "empty", "enrol someone first"},
	{pipeline.ErrStale, http.StatusConflict, "stale", "list the gallery again for the current revision"},
	{pipeline.ErrNotObjects, http.StatusBadRequest, "bad-request", "enrol them into another gallery, or remove what this one holds"},
	{pipeline.ErrExists, http.StatusConflict, "exists", ""},
	{pipeline.ErrNotFound, http.StatusNotFound, "not-found", "list the gallery to see what is enrolled"},
	{pipeline.ErrReadOnly, http.StatusForbidden, "read-only", ""},
	{decode.ErrTooLarge, http.StatusRequestEntityTooLarge, "too-large", ""},
	{decode.ErrNotImage, http.StatusUnsupportedMediaType, "unsupported", ""},
	{decode.ErrUnsupported, http.StatusUnsupportedMediaType, "unsupported", ""},
	{pipeline.ErrSeveralFaces, http.StatusUnprocessableEntity, "unusable", "crop the photo to one person"},
	{ErrUnusable, http.StatusUnprocessableEntity, "unusable", ""},
}

// DescribeError classifies err.
func DescribeError(err error) ErrorResponse {
	message, hint := err.Error(), usererror.HintOf(err)
	for _, class := range ErrorClasses {
		if errors.Is(err, class.Cause) {
			if class.Code == "timeout" {
				message = "the request timed out"
			}
			return ErrorResponse{class.Status, class.Code, message, cmp.Or(class.Hint, hint)}
		}
	}
	if usererror.IsUsage(err) {
		return ErrorResponse{http.StatusBadRequest, "bad-request", message, hint}
	}
	return ErrorResponse{http.StatusInternalServerError, "internal", message, hint}
}
