package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
)

// limits bound the memory and time that clients can consume.
type limits struct {
	bodyBytes      int64         // of one request
	totalBodyBytes int64         // of all requests in flight
	requestCount   int64         // in flight, running or queued
	timeout        time.Duration // of one request: upload, queueing and work
}

var defaultLimits = limits{bodyBytes: 64 << 20, totalBodyBytes: 512 << 20, requestCount: 256, timeout: time.Minute}

// A capacity counts the requests in flight and their bytes.
type capacity struct{ requests, bodyBytes *semaphore.Weighted }

func newCapacity(l limits) capacity {
	return capacity{semaphore.NewWeighted(l.requestCount), semaphore.NewWeighted(l.totalBodyBytes)}
}

// newEndpoint wraps a route in authentication and limits.
func (s *server) newEndpoint(protocol *api.Protocol, route api.Route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		pool, err := s.acquireCapacity(protocol, r)
		if err != nil {
			s.writeError(w, protocol, err)
			return
		}
		defer pool.requests.Release(1) // after the response, which a slow reader keeps in memory
		body := &meteredBody{ReadCloser: http.MaxBytesReader(w, r.Body, s.limits.bodyBytes), budget: pool.bodyBytes}
		ctx, cancel := context.WithTimeout(r.Context(), s.limits.timeout)
		defer cancel()
		r = r.WithContext(ctx)
		r.Body = body
		result, err := s.handleRequest(protocol, route, r)
		body.release()
		s.writeResult(w, protocol, result, err)
	}
}

// acquireCapacity makes the checks that need no body, and counts the request as in flight.
func (s *server) acquireCapacity(protocol *api.Protocol, r *http.Request) (capacity, error) {
	pool := s.authenticated
	if !isSameOrigin(r) {
		return pool, api.ErrOrigin
	}
	if err := s.authenticate(protocol, r, ""); err != nil {
		if protocol.TokenParameter == "" {
			return pool, err
		}
		pool = s.anonymous
	}
	if r.ContentLength > s.limits.bodyBytes {
		return pool, api.NewBodyTooLargeError(s.limits.bodyBytes)
	}
	if !pool.requests.TryAcquire(1) {
		return pool, fmt.Errorf("%w: %d requests are in flight", api.ErrOverloaded, s.limits.requestCount)
	}
	return pool, nil
}

// handleRequest reads the whole request before it takes a worker, so that a slow
// client blocks no other.
func (s *server) handleRequest(protocol *api.Protocol, route api.Route, r *http.Request) (any, error) {
	request, err := protocol.ReadRequest(r)
	if err != nil {
		return nil, err
	}
	if protocol.TokenParameter != "" {
		if err := s.authenticate(protocol, r, request.Parameters.Get(protocol.TokenParameter)); err != nil {
			return nil, err
		}
	}
	if r.Method == http.MethodDelete && (len(request.Body) > 0 || len(request.Uploads) > 0) {
		return nil, usererror.Hint(usererror.Usagef("DELETE takes no body"), "put the parameters in the URL")
	}
	if err := request.CheckParameters(route); err != nil {
		return nil, err
	}
	ctx, leave := s.inFlight.join(r.Context())
	defer leave()
	result, err := s.runRoute(ctx, route, request)
	switch {
	case err != nil && ctx.Err() != nil && !errors.Is(err, pipeline.ErrBusy):
		err = context.Cause(ctx) // not every interrupted step wraps it
	case errors.Is(err, pipeline.ErrBusy) && ctx.Err() == nil:
		s.inFlight.cancelAll(err) // or each queued request would wait out the lock timeout in turn
	}
	return result, err
}

func (s *server) runRoute(ctx context.Context, route api.Route, request *api.Request) (result any, err error) {
	if err := s.workers[route.Queue].Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.workers[route.Queue].Release(1)
	err = s.gallery.Use(ctx, func(gallery *pipeline.Gallery) (err error) {
		result, err = route.Handle(ctx, api.Backend{Gallery: gallery, Analyzer: s.Analyzer}, request)
		return err
	})
	return result, err
}

// A meteredBody charges a shared budget for the bytes that have arrived, so that a
// client cannot exhaust it by announcing a large body and stalling.
type meteredBody struct {
	io.ReadCloser
	budget    *semaphore.Weighted
	byteCount int64
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if !b.budget.TryAcquire(int64(n)) {
		return 0, fmt.Errorf("%w: its memory for uploads is full", api.ErrOverloaded)
	}
	b.byteCount += int64(n)
	return n, err
}

func (b *meteredBody) release() { b.budget.Release(b.byteCount) }
