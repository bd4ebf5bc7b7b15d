// Package server serves a gallery over HTTP: a JSON API, which openapi.json
// describes, a web page that uses it, and the protocols of CompreFace and DeepStack.
// docs/server.md is its manual.
package server

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/compreface"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/deepstack"
	"github.com/sparsight/sparsight/pipeline"
)

// Options configure [Serve].
type Options struct {
	Token    string             // required of every API client; "" turns authentication off
	Analyzer *pipeline.Analyzer // detects, compares and clusters; it must keep crops
	Log      *log.Logger        // receives the errors that are not a client's fault
}

type server struct {
	Options
	gallery *Reloader
	limits  limits

	// A protocol with the token in the body is read before it is authenticated. It
	// has its own capacity, so that anonymous clients cannot exhaust the others'.
	authenticated, anonymous capacity
	workers                  [api.QueueCount]*semaphore.Weighted
	inFlight                 requestGroup
}

func newServer(gallery *Reloader, options Options, l limits) *server {
	s := &server{Options: options, gallery: gallery, limits: l, authenticated: newCapacity(l), anonymous: newCapacity(l)}
	for queue := range s.workers {
		// Two workers per core keep the cores busy while some requests wait for I/O.
		s.workers[queue] = semaphore.NewWeighted(2 * int64(runtime.GOMAXPROCS(0)))
	}
	return s
}

// Serve accepts connections on listener, whose address should come from
// [ResolveAddress], until ctx is done. It then completes the requests in flight.
func Serve(ctx context.Context, listener net.Listener, gallery *Reloader, options Options) error {
	s := newServer(gallery, options, defaultLimits)
	return s.serve(ctx, listener, s.newHandler())
}

func (s *server) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	const transferTimeout = 10 * time.Second // of a request's header, and of a response
	httpServer := &http.Server{
		Handler:           handler,
		ErrorLog:          s.Log,
		MaxHeaderBytes:    64 << 10,
		ReadHeaderTimeout: transferTimeout,
		ReadTimeout:       s.limits.timeout,
		WriteTimeout:      s.limits.timeout + transferTimeout,
	}
	failed := make(chan error, 1)
	go func() { failed <- httpServer.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return httpServer.Shutdown(context.WithoutCancel(ctx)) // the timeouts bound this wait
	}
}

var (
	//go:embed page
	pageFiles embed.FS
	//go:embed openapi.json
	openAPI []byte
)

func listProtocols() []*api.Protocol {
	return []*api.Protocol{nativeProtocol, compreface.NewProtocol(), deepstack.NewProtocol()}
}

// methodHandlers maps each method of one path to its handler.
type methodHandlers map[string]http.HandlerFunc

func (s *server) newHandler() http.Handler {
	mux := http.NewServeMux()
	for _, protocol := range listProtocols() {
		paths := map[string]methodHandlers{}
		for _, route := range protocol.Routes {
			if paths[route.Path] == nil {
				paths[route.Path] = methodHandlers{}
			}
			paths[route.Path][route.Method] = s.newEndpoint(protocol, route)
		}
		for path, handlers := range paths {
			mux.Handle(protocol.Root+path, s.dispatchByMethod(protocol, handlers))
		}
	}
	for path, handler := range s.listPublicHandlers() {
		mux.Handle(path, s.dispatchByMethod(nativeProtocol, methodHandlers{http.MethodGet: handler}))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.writeError(w, nativeProtocol, fmt.Errorf("%w: %s", api.ErrPath, r.URL.Path))
	})
	return addSecurityHeaders(mux)
}

// listPublicHandlers returns the paths that reveal nothing of the gallery, and so need no token.
func (s *server) listPublicHandlers() map[string]http.HandlerFunc {
	serveResult := func(result any) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { s.writeResult(w, nativeProtocol, result, nil) }
	}
	serveFile := func(name string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, pageFiles, name) }
	}
	handlers := map[string]http.HandlerFunc{
		apiRoot + "/health":       serveResult(map[string]string{"status": "ok"}),
		apiRoot + "/openapi.json": serveResult(api.NewFileResponse(jsonType, openAPI)),
		"/{$}":                    serveFile("page/index.html"),
	}
	names, _ := fs.Glob(pageFiles, "page/*") // the pattern is valid
	for _, name := range names {
		handlers["/"+name] = serveFile(name)
	}
	return handlers
}

// dispatchByMethod reports a wrong host or method in the protocol's own format.
func (s *server) dispatchByMethod(protocol *api.Protocol, handlers methodHandlers) http.HandlerFunc {
	allowed := slices.Sorted(maps.Keys(handlers))
	handlers[http.MethodHead] = handlers[http.MethodGet]
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkHost(r); err != nil {
			s.writeError(w, protocol, err)
		} else if handler := handlers[r.Method]; handler != nil {
			handler(w, r)
		} else {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			s.writeError(w, protocol, fmt.Errorf("%w: %s takes %s", api.ErrMethod, r.URL.Path, strings.Join(allowed, " or ")))
		}
	}
}
