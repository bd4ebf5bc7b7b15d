package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
)

const (
	get, post, put, del = http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete

	testToken = "0123456789abcdef"
)

// A testServer is a server on loopback, and a client of it.
type testServer struct {
	*server
	t           testing.TB
	galleryPath string
	url         string
	client      *http.Client
	stop        func() error // waits for the server to exit

	interceptors sync.Map // URL path to the interceptor of its next request
}

// An interceptor handles a request in place of next, the real handler.
type interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// A testConfig is the configuration of a test server. The default needs no model.
type testConfig struct {
	token   string
	limits  limits
	gallery pipeline.Options
}

func withToken(c *testConfig) { c.token = testToken }

// startServer serves a gallery that does not exist yet.
func startServer(t testing.TB, modifiers ...func(*testConfig)) *testServer {
	config := testConfig{limits: defaultLimits, gallery: pipeline.Options{InitialFeatures: features.Patches, Models: pipeline.Models{Directory: t.TempDir()}, LockTimeout: time.Minute}}
	for _, modify := range modifiers {
		modify(&config)
	}
	s := &testServer{t: t, galleryPath: filepath.Join(t.TempDir(), "gallery.db")}
	gallery := NewReloader(s.galleryPath, config.gallery)
	t.Cleanup(func() { requireNoError(t, gallery.Close()) })
	analyzer := pipeline.NewAnalyzer(pipeline.FaceOptions{Models: config.gallery.Models, BuiltIn: config.gallery.InitialFeatures == features.Patches, KeepCrops: true})
	s.server = newServer(gallery, Options{Token: config.token, Analyzer: analyzer, Log: log.New(t.Output(), "", 0)}, config.limits)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	s.url = "http://" + listener.Addr().String()
	s.client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	ctx, cancel := context.WithCancel(context.Background())
	exited := make(chan error, 1)
	go func() { exited <- s.serve(ctx, listener, s.addInterceptors(s.newHandler())) }()
	s.stop = sync.OnceValue(func() error {
		s.client.CloseIdleConnections()
		cancel()
		return <-exited
	})
	t.Cleanup(func() { requireNoError(t, s.stop()) })
	return s
}

func (s *testServer) addInterceptors(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept, ok := s.interceptors.LoadAndDelete(r.URL.Path); ok {
			intercept.(interceptor)(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (s *testServer) interceptOnce(path string, intercept interceptor) {
	s.interceptors.Store(apiRoot+path, intercept)
}

// startPopulatedServer enrols p1, p2 and so on, with two face crops each.
func startPopulatedServer(t testing.TB, classCount int, modifiers ...func(*testConfig)) *testServer {
	s := startServer(t, modifiers...)
	for person := 1; person <= classCount; person++ {
		s.enroll(fmt.Sprint("p", person), drawFace(person, 1), drawFace(person, 2))
	}
	return s
}

// openGallery returns a separate connection to the file, as another process would have.
func (s *testServer) openGallery() *pipeline.Gallery {
	g, err := pipeline.Create(s.t.Context(), s.galleryPath, s.gallery.options)
	requireNoError(s.t, err)
	s.t.Cleanup(func() { g.Close() })
	return g
}

func (s *testServer) enroll(label string, images ...[]byte) {
	s.t.Helper()
	s.send(s.newForm("/enroll?label="+url.QueryEscape(label), nil, images...)).expectOK()
}

func (s *testServer) listClasses() []pipeline.Class {
	classes, err := s.openGallery().List(s.t.Context())
	requireNoError(s.t, err)
	return classes
}

// expectClasses compares the file's classes with a list such as "ann:2 bob:1".
func (s *testServer) expectClasses(expected string) {
	s.t.Helper()
	var actual []byte
	for _, class := range s.listClasses() {
		actual = fmt.Appendf(actual, "%s:%d ", class.Label, class.Samples)
	}
	if actual = bytes.TrimSpace(actual); string(actual) != expected {
		s.t.Errorf("the gallery has %q, expected %q", actual, expected)
	}
}

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var drawingCache sync.Map // drawing takes longer than recognition

func drawCached(key string, draw func() []byte) []byte {
	file, ok := drawingCache.Load(key)
	if !ok {
		file, _ = drawingCache.LoadOrStore(key, draw())
	}
	return file.([]byte)
}

// drawFace returns an aligned face crop as a PNG file.
func drawFace(person, shot int) []byte {
	return drawCached(fmt.Sprint("face", person, shot), func() []byte { return synth.PNG(synth.Face(person, shot, synth.None)) })
}

// drawPortrait returns a photo of one person as a PNG file.
func drawPortrait(person, shot int) []byte {
	return drawPhoto(320, 240, synth.Figure{Person: person, Shot: shot, X: 160, Y: 120, Height: 170})
}

func drawPhoto(width, height int, figures ...synth.Figure) []byte {
	return drawCached(fmt.Sprint(width, height, figures), func() []byte {
		seed := 0
		for _, figure := range figures {
			seed += 10*figure.Person + figure.Shot
		}
		return synth.PNG(synth.Scene(width, height, seed, figures...))
	})
}

// newRequest has the media type that curl --data-binary sends.
func (s *testServer) newRequest(method, path string, body []byte) *http.Request {
	r, err := http.NewRequest(method, s.url+apiRoot+path, bytes.NewReader(body))
	requireNoError(s.t, err)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if s.Token != "" {
		r.Header.Set("Authorization", "Bearer "+s.Token)
	}
	return r
}

// newForm sends images in the field "image", named 1.png, 2.png and so on.
func (s *testServer) newForm(path string, fields map[string]string, images ...[]byte) *http.Request {
	uploads := make([]api.Upload, len(images))
	for i, data := range images {
		uploads[i] = api.Upload{Field: "image", Name: fmt.Sprint(i+1, ".png"), Data: data}
	}
	return s.newUploadForm(path, fields, uploads...)
}

func (s *testServer) newUploadForm(path string, fields map[string]string, uploads ...api.Upload) *http.Request {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for _, upload := range uploads {
		part, err := form.CreateFormFile(upload.Field, upload.Name)
		requireNoError(s.t, err)
		_, err = part.Write(upload.Data)
		requireNoError(s.t, err)
	}
	for name, value := range fields {
		requireNoError(s.t, form.WriteField(name, value))
	}
	requireNoError(s.t, form.Close())
	r := s.newRequest(post, path, body.Bytes())
	r.Header.Set("Content-Type", form.FormDataContentType())
	return r
}

type testResponse struct {
	t           testing.TB
	requestLine string
	status      int // 0 if there was no response
	header      http.Header
	body        []byte
}

// send may be called from any goroutine.
func (s *testServer) send(r *http.Request) testResponse {
	result := testResponse{t: s.t, requestLine: r.Method + " " + r.URL.RequestURI()}
	response, err := s.client.Do(r)
	if err == nil {
		defer response.Body.Close()
		result.status, result.header = response.StatusCode, response.Header
		result.body, err = io.ReadAll(response.Body)
	}
	if err != nil {
		s.t.Errorf("%s: %v", result.requestLine, err)
	}
	return result
}

func (s *testServer) call(method, path string, body []byte) testResponse {
	return s.send(s.newRequest(method, path, body))
}

// expect checks the status, and that the body contains each of substrings.
func (r testResponse) expect(status int, substrings ...string) testResponse {
	r.t.Helper()
	isExpected := r.status == status
	for _, substring := range substrings {
		isExpected = isExpected && bytes.Contains(r.body, []byte(substring))
	}
	if !isExpected {
		r.t.Errorf("%s: got %d %.400s, expected %d %q", r.requestLine, r.status, r.body, status, substrings)
	}
	return r
}

func (r testResponse) expectOK(substrings ...string) testResponse {
	r.t.Helper()
	return r.expect(http.StatusOK, substrings...)
}

// expectError checks an error response of the native API.
func (r testResponse) expectError(status int, code string) testResponse {
	r.t.Helper()
	var body api.ErrorResponse
	if r.decode(&body); r.status != status || body.Code != code || body.Message == "" {
		r.t.Errorf("%s: got %d %.400s, expected %d %s", r.requestLine, r.status, r.body, status, code)
	}
	return r
}

func (r testResponse) decode(dst any) {
	r.t.Helper()
	if err := json.Unmarshal(r.body, dst); err != nil || r.header.Get("Content-Type") != jsonType {
		r.t.Errorf("%s: %.400q is not JSON: %v", r.requestLine, r.body, err)
	}
}

type testAnswer struct{ Path, Status, Label, Error string }

func (r testResponse) decodeAnswers() []testAnswer {
	r.t.Helper()
	var body struct{ Answers []testAnswer }
	r.expectOK().decode(&body)
	return body.Answers
}

// findBestLabel returns the label of an image's best class.
func (s *testServer) findBestLabel(image []byte) string {
	s.t.Helper()
	if answers := s.call(post, "/classify?closed_set=true", image).decodeAnswers(); len(answers) == 1 {
		return answers[0].Label
	}
	return ""
}

// occupyWorkers blocks a queue until release is called.
func (s *testServer) occupyWorkers(queue api.Queue) (release func()) {
	var count int64
	for s.workers[queue].TryAcquire(1) {
		count++
	}
	return func() { s.workers[queue].Release(count) }
}
