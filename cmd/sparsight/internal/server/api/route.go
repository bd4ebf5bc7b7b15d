// Package api holds what the server's protocols share: routes, parsed requests and
// the classification of errors. Package server adds authentication and limits.
package api

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/explain"
	"github.com/sparsight/sparsight/pipeline"
)

// A Protocol is a set of routes with one way to encode requests, tokens and errors.
type Protocol struct {
	Root   string // the prefix of each route's path
	Routes []Route

	// TokenHeader or TokenParameter carries the token in place of the
	// Authorization header, which every protocol accepts.
	TokenHeader, TokenParameter string

	ReadRequest func(*http.Request) (*Request, error)
	FormatError func(error) Response
}

// A Route is one operation.
type Route struct {
	Method, Path string
	Queue        Queue
	Handle       Handler
	Parameters   []string // any other is an error, unless these include [AnyParameter]
}

// NewRoute returns the route for a pattern such as "GET /samples/{id}".
func NewRoute(pattern string, queue Queue, handle Handler, parameters ...string) Route {
	method, path, _ := strings.Cut(pattern, " ")
	return Route{method, path, queue, handle, parameters}
}

// AnyParameter makes a route ignore unknown parameters. It is only for routes that change nothing.
const AnyParameter = "*"

// A Handler returns a [Response], or a value to send as JSON with status 200.
type Handler func(context.Context, Backend, *Request) (any, error)

// A Backend is the current gallery, and the analyzer for operations that need none.
type Backend struct {
	*pipeline.Gallery
	Analyzer *pipeline.Analyzer
}

// ReadSampleImage returns the stored crop of a sample as a PNG file.
func (b Backend) ReadSampleImage(ctx context.Context, sampleID int64) (Response, error) {
	img, err := b.Crop(ctx, sampleID)
	if err != nil {
		return Response{}, err
	}
	return NewFileResponse("image/png", explain.EncodePNG(img)), nil
}

// CompareUploads is [pipeline.Analyzer.Compare], with an unusable image as the client's error.
func (b Backend) CompareUploads(ctx context.Context, first, second Upload, query pipeline.Query) (pipeline.Comparison, error) {
	comparison, err := b.Analyzer.Compare(ctx, first.Source(""), second.Source(""), query)
	if input, ok := errors.AsType[*pipeline.InputError](err); ok {
		err = NewUnusableError(input.Path, input.Err)
	}
	return comparison, err
}

// A Queue is a worker pool. Separate pools let listings proceed while queries wait
// for a model, and let concurrent writes share one refit.
type Queue int

// The queues.
const (
	Reads Queue = iota
	Queries
	Writes
	QueueCount
)

// A Response is a result with its own status or headers.
type Response struct {
	Status int
	Header http.Header
	Body   any // a []byte is sent unchanged, and any other value as JSON
}

// NewFileResponse returns a response that sends data unchanged.
func NewFileResponse(mediaType string, data []byte) Response {
	return Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {mediaType}}, Body: data}
}
