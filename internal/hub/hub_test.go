package hub

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sparsight/sparsight/internal/atomicfile"
)

var (
	weights   = bytes.Repeat([]byte("weights "), 50_000)
	testModel = newModel(weights)
)

func newModel(data []byte) Model {
	return Model{
		Name: "test", File: "test.onnx", URL: huggingFace + "/owner/name/resolve/revision/test.onnx",
		Size: int64(len(data)), SHA256: fmt.Sprintf("%x", sha256.Sum256(data)),
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	requireNoError(t, os.WriteFile(path, data, 0o600))
}

// mockHub is the endpoint of a test that has empty caches.
type mockHub struct {
	*httptest.Server
	cachedPath   string // of testModel
	requestCount atomic.Int32
}

func startMockHub(t *testing.T, handler http.HandlerFunc) *mockHub {
	cache := t.TempDir()
	hub := &mockHub{cachedPath: filepath.Join(cache, "models", testModel.File)}
	hub.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hub.requestCount.Add(1)
		handler(w, r)
	}))
	t.Cleanup(hub.Close)
	for name, value := range map[string]string{
		"HF_ENDPOINT": hub.URL + "/", "SPARSIGHT_CACHE": cache, "HF_HOME": t.TempDir(),
		"SPARSIGHT_MODELS": "", "HF_HUB_CACHE": "", "HF_TOKEN": "", "HF_HUB_OFFLINE": "", "HF_HUB_DOWNLOAD_TIMEOUT": "",
	} {
		t.Setenv(name, value)
	}
	return hub
}

func (h *mockHub) expectRequestCount(t *testing.T, expected int32) {
	t.Helper()
	if count := h.requestCount.Load(); count != expected {
		t.Errorf("the hub got %d requests, expected %d", count, expected)
	}
}

func (h *mockHub) expectCachedFileCount(t *testing.T, expected int) {
	t.Helper()
	if entries, _ := os.ReadDir(filepath.Dir(h.cachedPath)); len(entries) != expected {
		t.Errorf("the cache has %v, expected %d files", entries, expected)
	}
}

func serveWeights(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/owner/name/resolve/revision/test.onnx" {
		http.NotFound(w, r)
		return
	}
	_, _ = w.Write(weights)
}

func serveFirstHalf(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Length", strconv.Itoa(len(weights)))
	_, _ = w.Write(weights[:len(weights)/2])
}

func serveAndStall(w http.ResponseWriter, r *http.Request) {
	serveFirstHalf(w, r)
	<-r.Context().Done()
}

func serveBytes(data []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(data) }
}

func expectWeights(t *testing.T, s Store, m Model) (path string) {
	t.Helper()
	path, err := s.Fetch(t.Context(), m)
	if data, _ := os.ReadFile(path); err != nil || !bytes.Equal(data, weights) {
		t.Errorf("Fetch gave %d bytes at %q, %v", len(data), path, err)
	}
	return path
}

func expectUnavailable(t *testing.T, s Store, cause error) {
	t.Helper()
	if _, err := s.Fetch(t.Context(), testModel); !errors.Is(err, ErrUnavailable) || !errors.Is(err, cause) {
		t.Errorf("got %v, expected %v", err, cause)
	}
}

func TestModelIsDownloadedOnce(t *testing.T) {
	hub := startMockHub(t, serveWeights)
	var progress []int64
	s := Store{Progress: func(_ string, done, _ int64) { progress = append(progress, done) }}
	for range 2 {
		expectWeights(t, s, testModel)
	}
	hub.expectRequestCount(t, 1)
	if len(progress) < 3 || progress[0] != 0 || progress[len(progress)-1] != testModel.Size {
		t.Errorf("progress was %v", progress)
	}
}

func TestFailedDownloadLeavesNoFile(t *testing.T) {
	for name, c := range map[string]struct {
		handler  http.HandlerFunc
		expected string
	}{
		"no network":  {nil, "dial tcp"},
		"forbidden":   {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }, "HTTP status 403 Forbidden"},
		"proxy page":  {serveBytes([]byte("<html>Blocked</html>")), "a web page"},
		"wrong size":  {serveBytes(weights[:10]), "it has 10 bytes, not 400000"},
		"too long":    {serveBytes(bytes.Repeat(weights, 2)), "more than 400000 bytes"},
		"wrong hash":  {serveBytes(bytes.ToUpper(weights)), "its SHA-256 is"},
		"interrupted": {serveFirstHalf, "the connection closed early"},
		"stalled":     {serveAndStall, "no data arrived for 100ms"},
		"no response": {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "no data arrived for 100ms"},
		"redirects":   {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/loop", http.StatusFound) }, "redirects"},
	} {
		t.Run(name, func(t *testing.T) {
			hub := startMockHub(t, c.handler)
			if c.handler == nil {
				hub.Close()
			}
			if strings.HasPrefix(c.expected, errStalled.Error()) {
				t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.1")
			}
			if _, err := (Store{}).Fetch(t.Context(), testModel); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), c.expected) {
				t.Errorf("got %v, expected %q", err, c.expected)
			}
			hub.expectCachedFileCount(t, 0)
		})
	}
}

func TestCancelledDownloadLeavesNoFile(t *testing.T) {
	hub := startMockHub(t, serveAndStall)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := Store{Progress: func(_ string, done, _ int64) {
		if done > 0 {
			cancel()
		}
	}}
	if _, err := s.Fetch(ctx, testModel); !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	hub.expectCachedFileCount(t, 0)
}

func TestDamagedCacheIsReplaced(t *testing.T) {
	hub := startMockHub(t, serveWeights)
	writeFile(t, hub.cachedPath, bytes.ToUpper(weights))
	writeFile(t, atomicfile.PartialPath(hub.cachedPath), weights[:100]) // as a killed download leaves it
	if _, err := (Store{}).Find(testModel); !errors.Is(err, ErrMismatch) {
		t.Errorf("Find gave %v", err)
	}
	expectWeights(t, Store{}, testModel)
	hub.expectCachedFileCount(t, 1)
}

// The lock belongs to an open file, so goroutines contend for it as processes do.
func TestConcurrentFetchesShareOneDownload(t *testing.T) {
	const fetchCount = 4
	var started, finished sync.WaitGroup
	started.Add(fetchCount)
	hub := startMockHub(t, func(w http.ResponseWriter, r *http.Request) {
		started.Wait()
		serveWeights(w, r)
	})
	for range fetchCount {
		markStarted := sync.OnceFunc(started.Done)
		finished.Go(func() {
			defer markStarted()
			expectWeights(t, Store{Progress: func(string, int64, int64) { markStarted() }}, testModel)
		})
	}
	finished.Wait()
	hub.expectRequestCount(t, 1)
	hub.expectCachedFileCount(t, 1)
}

func TestWaitForAStoppedDownloadTimesOut(t *testing.T) {
	hub := startMockHub(t, serveWeights)
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.1")
	writeFile(t, hub.cachedPath, nil)
	requireNoError(t, atomicfile.WriteFile(hub.cachedPath, atomicfile.Options{}, func(*os.File) error {
		expectUnavailable(t, Store{}, atomicfile.ErrInUse)
		return nil
	}))
}

func TestTokenGoesOnlyToTheEndpoint(t *testing.T) {
	expectAuthorization := func(r *http.Request, expected string) {
		if got := r.Header.Get("Authorization"); got != expected {
			t.Errorf("%s got authorization %q, expected %q", r.Host, got, expected)
		}
	}
	otherHost := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expectAuthorization(r, "")
		_, _ = w.Write(weights)
	}))
	defer otherHost.Close()
	hub := startMockHub(t, func(w http.ResponseWriter, r *http.Request) {
		expectAuthorization(r, "Bearer test-token")
		http.Redirect(w, r, otherHost.URL, http.StatusFound)
	})
	t.Setenv("HF_TOKEN", "test-token")
	expectWeights(t, Store{}, testModel)

	publishedElsewhere := testModel
	publishedElsewhere.File, publishedElsewhere.URL = "other.onnx", otherHost.URL
	expectWeights(t, Store{}, publishedElsewhere)
	hub.expectRequestCount(t, 1)
}

func TestOfflineUsesOnlyTheCaches(t *testing.T) {
	hub := startMockHub(t, serveWeights)
	t.Setenv("HF_HUB_OFFLINE", "TRUE")
	expectUnavailable(t, Store{}, ErrOffline)
	writeFile(t, filepath.Join(os.Getenv("HF_HOME"), "hub/models--owner--name/snapshots/revision/test.onnx"), weights)
	expectWeights(t, Store{}, testModel)
	hub.expectRequestCount(t, 0)
}

func TestDirectoryDisablesDownloads(t *testing.T) {
	hub := startMockHub(t, serveWeights)
	s := Store{Directory: t.TempDir()}
	path := filepath.Join(s.Directory, testModel.File)
	expectUnavailable(t, s, fs.ErrNotExist)
	writeFile(t, path, bytes.ToUpper(weights))
	expectUnavailable(t, s, ErrMismatch)
	writeFile(t, path, weights)
	expectWeights(t, s, testModel)
	t.Setenv("SPARSIGHT_MODELS", s.Directory)
	expectWeights(t, Store{}, testModel)
	hub.expectRequestCount(t, 0)
}

func TestLargeFileIsHashedOncePerModification(t *testing.T) {
	startMockHub(t, serveWeights)
	data := make([]byte, minStampedSize)
	m, s := newModel(data), Store{Directory: t.TempDir()}
	find := func(modified time.Time) error {
		path := filepath.Join(s.Directory, m.File)
		writeFile(t, path, data)
		requireNoError(t, os.Chtimes(path, modified, modified))
		_, err := s.Find(m)
		return err
	}
	requireNoError(t, find(time.Unix(1e9, 0)))
	data[0]++
	if err := find(time.Unix(1e9, 0)); err != nil {
		t.Errorf("a file with the stamped modification time was hashed: %v", err)
	}
	if err := find(time.Unix(1e9+2, 0)); !errors.Is(err, ErrMismatch) {
		t.Errorf("a modified file gave %v", err)
	}
}
