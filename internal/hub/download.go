package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sparsight/sparsight/internal/atomicfile"
)

const (
	defaultStallTimeout = 30 * time.Second
	pollInterval        = 50 * time.Millisecond
	maxRedirects        = 10
)

var errStalled = errors.New("no data arrived")

// download stores m in the cache. If another process is doing so, it waits for
// that one, and takes over if that one fails.
func (s Store) download(ctx context.Context, m Model) (path string, err error) {
	if slices.Contains([]string{"1", "on", "true", "yes"}, strings.ToLower(os.Getenv("HF_HUB_OFFLINE"))) {
		return "", ErrOffline
	}
	directory, err := getCacheDirectory("models")
	if err == nil {
		err = os.MkdirAll(directory, 0o755)
	}
	if err != nil {
		return "", fmt.Errorf("there is no cache directory: %w", err)
	}
	atomicfile.RemoveAbandoned(directory)
	path = filepath.Join(directory, m.File)

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := getStallTimeout()
	timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("%w for %v", errStalled, timeout)) })
	defer timer.Stop()
	reported := int64(-1)
	report := func(done int64) {
		if done != reported && done <= m.Size {
			reported = done
			timer.Reset(timeout)
			if s.Progress != nil {
				s.Progress(m.Name, done, m.Size)
			}
		}
	}
	for verifyFile(path, m) != nil {
		err := atomicfile.Write(path, atomicfile.Options{}, func(w io.Writer) error {
			report(0)
			return requestModel(ctx, &countingWriter{w: w, report: report}, m)
		})
		if !errors.Is(err, atomicfile.ErrInUse) {
			return path, err
		}
		if partial, err := os.Stat(atomicfile.PartialPath(path)); err == nil {
			report(partial.Size())
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("%w: %w", err, context.Cause(ctx))
		case <-time.After(pollInterval):
		}
	}
	return path, nil
}

// getStallTimeout returns how long a download may go without receiving a byte.
func getStallTimeout() time.Duration {
	if timeout, err := time.ParseDuration(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT") + "s"); err == nil && timeout > 0 {
		return timeout
	}
	return defaultStallTimeout
}

// requestModel writes m to dst, and fails unless all of it arrived intact.
func requestModel(ctx context.Context, dst io.Writer, m Model) error {
	request, err := newRequest(ctx, m)
	if err != nil {
		return err
	}
	client := http.Client{CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		if err = checkResponse(response, m); err == nil {
			err = copyVerified(dst, response.Body, m)
		}
	}
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*url.Error](err); ok {
		err = cause.Err // its URL may be a signed one, from a redirect
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("the connection closed early: %w", err)
	}
	return fmt.Errorf("downloading from %s: %w", request.URL.Host, cmp.Or(context.Cause(ctx), err))
}

// newRequest applies HF_ENDPOINT and HF_TOKEN, to a model on Hugging Face only.
func newRequest(ctx context.Context, m Model) (*http.Request, error) {
	if _, _, ok := m.parseHubURL(); !ok {
		return http.NewRequestWithContext(ctx, http.MethodGet, m.URL, nil)
	}
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), huggingFace), "/")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint+strings.TrimPrefix(m.URL, huggingFace), nil)
	if err != nil || request.URL.Host == "" {
		return nil, errors.New("HF_ENDPOINT is not an http or https URL")
	}
	if token := strings.TrimSpace(os.Getenv("HF_TOKEN")); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request, nil
}

// checkRedirect keeps the token within the first request's origin. By default
// net/http would also send it to subdomains, to other ports and without TLS.
func checkRedirect(request *http.Request, via []*http.Request) error {
	if first := via[0].URL; request.URL.Scheme != first.Scheme || request.URL.Host != first.Host {
		request.Header.Del("Authorization")
	}
	if len(via) >= maxRedirects {
		return fmt.Errorf("more than %d redirects", maxRedirects)
	}
	return nil
}

// checkResponse rejects a response whose headers show that it is not m.
func checkResponse(response *http.Response, m Model) error {
	switch {
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("HTTP status %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case response.ContentLength == m.Size:
		return nil
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return fmt.Errorf("%w: it is a web page, perhaps from a proxy", ErrMismatch)
	case response.ContentLength >= 0:
		return newSizeError(response.ContentLength, m)
	}
	return nil
}

// countingWriter reports the number of bytes written so far.
type countingWriter struct {
	w      io.Writer
	count  int64
	report func(count int64)
}

func (c *countingWriter) Write(data []byte) (int, error) {
	n, err := c.w.Write(data)
	c.count += int64(n)
	c.report(c.count)
	return n, err
}
