package server

import (
	"bufio"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
)

// beginRequest sends a request's header, and returns once the server asks for the body.
// Calling finish sends body, and reads the response.
func (s *testServer) beginRequest(path string, length int) (finish func(body []byte) testResponse) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	requireNoError(s.t, err)
	s.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", apiRoot+path, length)
	reader := bufio.NewReader(conn)
	read := func() testResponse {
		answer, err := http.ReadResponse(reader, nil)
		requireNoError(s.t, err)
		body, err := io.ReadAll(answer.Body)
		requireNoError(s.t, err)
		return testResponse{s.t, path, answer.StatusCode, answer.Header, body}
	}
	first := read()
	return func(body []byte) testResponse {
		if first.status != http.StatusContinue {
			return first
		}
		_, err := conn.Write(body)
		requireNoError(s.t, err)
		return read()
	}
}

func TestSizeLimits(t *testing.T) {
	s := startServer(t, func(c *testConfig) { c.limits.bodyBytes = 1 << 18 })
	s.beginRequest("/classify", 1<<30)(nil).expectError(413, "too-large")
	large := make([]byte, 1<<18+1)
	for _, r := range []*http.Request{s.newRequest(post, "/classify", large), s.newForm("/classify", nil, large)} {
		r.ContentLength = -1 // so that only reading it can tell
		s.send(r).expectError(413, "too-large")
	}
	files := slices.Repeat([][]byte{[]byte("x")}, api.MaxUploads+1)
	s.send(s.newForm("/classify", nil, files...)).expect(413, "1000 images")
	s.send(s.newForm("/classify", nil, files[1:]...)).expectError(409, "empty")
}

func TestOverloadReturnsRetryAfter(t *testing.T) {
	s := startServer(t, func(c *testConfig) { c.limits.requestCount, c.limits.totalBodyBytes = 2, 1000 })
	s.call(post, "/classify", make([]byte, 1001)).expectError(429, "busy")
	for range 3 { // the budget is released
		s.call(post, "/classify", make([]byte, 1000)).expectError(409, "empty")
	}
	first, second := s.beginRequest("/classify", 1), s.beginRequest("/classify", 1)
	if rejected := s.call(get, "/classes", nil).expectError(429, "busy"); rejected.header.Get("Retry-After") == "" {
		t.Error("there is no Retry-After")
	}
	s.call(get, "/health", nil).expectOK()
	first([]byte("x")).expectError(409, "empty")
	second([]byte("x")).expectError(409, "empty")
	s.call(get, "/classes", nil).expectOK()
}

func TestRequestTimeout(t *testing.T) {
	s := startServer(t, func(c *testConfig) { c.limits.timeout = 200 * time.Millisecond })
	s.beginRequest("/classify", 10)([]byte("stall")).expectError(503, "timeout")
	defer s.occupyWorkers(api.Queries)()
	s.call(post, "/classify", []byte("x")).expectError(503, "timeout")
}

func TestLockedGalleryIsReported(t *testing.T) {
	s := startPopulatedServer(t, 1, func(c *testConfig) { c.gallery.LockTimeout = 50 * time.Millisecond })
	db, err := sql.Open("sqlite", "file:"+s.galleryPath+"?_txlock=exclusive")
	requireNoError(t, err)
	defer db.Close()
	lock, err := db.Begin()
	requireNoError(t, err)
	s.call(post, "/classify", drawFace(1, 3)).expectError(503, "locked")
	s.call(post, "/enroll?label=p1", drawFace(1, 3)).expectError(503, "locked")

	release := s.occupyWorkers(api.Queries)
	queued := make(chan testResponse, 1)
	go func() { queued <- s.call(post, "/classify", drawFace(1, 3)) }()
	for len(queued) == 0 { // it never gets a worker, and fails with a request that does
		s.call(get, "/classes", nil).expectError(503, "locked")
	}
	(<-queued).expectError(503, "locked")
	release()
	requireNoError(t, lock.Rollback())
	s.call(post, "/classify", drawFace(1, 3)).expectOK()
}

func TestShutdownCompletesRequestsInFlight(t *testing.T) {
	s := startServer(t)
	finish := s.beginRequest("/enroll?label=late", len(drawFace(1, 1)))
	stopped := make(chan error, 1)
	go func() { stopped <- s.stop() }()
	for { // until it takes no more connections
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		if err != nil {
			break
		}
		conn.Close()
		time.Sleep(time.Millisecond)
	}
	if len(stopped) > 0 {
		t.Error("the server exited with a request in flight")
	}
	finish(drawFace(1, 1)).expectOK()
	requireNoError(t, <-stopped)
	s.expectClasses("late:1")
}

// runConcurrentClients runs 64 clients at once, of which every sixteenth changes the gallery.
// The gallery must have p1 and p2.
func (s *testServer) runConcurrentClients() {
	var clients sync.WaitGroup
	for client := range 64 {
		clients.Go(func() {
			switch person := 1 + client%2; client % 16 {
			case 0:
				s.enrollAndRemove(fmt.Sprint("guest", client), 100+client)
			case 1:
				s.call(post, "/explain", drawFace(person, 3)).expectOK()
			case 2:
				s.call(get, "/classes", nil).expectOK()
				s.call(get, "/samples/1/image", nil).expectOK()
			default:
				if got, expected := s.findBestLabel(drawFace(person, 3)), fmt.Sprint("p", person); got != expected {
					s.t.Errorf("%s is classified as %q", expected, got)
				}
			}
		})
	}
	clients.Wait()
}

// enrollAndRemove enrols and removes someone, and checks that each shows in the next answer.
func (s *testServer) enrollAndRemove(label string, person int) {
	s.enroll(label, drawFace(person, 1))
	if got := s.findBestLabel(drawFace(person, 1)); got != label {
		s.t.Errorf("once enrolled, %s is classified as %q", label, got)
	}
	s.call(del, "/classes?label="+label, nil).expectOK()
	if s.findBestLabel(drawFace(person, 1)) == label {
		s.t.Errorf("once removed, %s is still named", label)
	}
}

func measureLiveHeap() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestConcurrentClientsAreConsistentAndLeakNoMemory(t *testing.T) {
	s := startPopulatedServer(t, 2)
	measureAfterLoad := func() int64 {
		s.runConcurrentClients()
		s.findBestLabel(drawFace(1, 3)) // the model is now of p1 and p2 alone
		s.client.CloseIdleConnections()
		return measureLiveHeap()
	}
	before := measureAfterLoad()
	s.runConcurrentClients()
	// Keeping the uploads of these two rounds would take over 3 MB.
	if growth := measureAfterLoad() - before; growth > 2<<20 {
		t.Errorf("the heap grew by %d bytes", growth)
	}
}
