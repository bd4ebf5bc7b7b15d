package server

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/usererror"
)

// ResolveAddress binds nothing, and these literals need no DNS look-up.
func TestOnlyLoopbackIsAllowedWithoutAuthentication(t *testing.T) {
	for listen, isPublic := range map[string]bool{
		"127.0.0.1:0": false, "127.0.0.2:80": false, "[::1]:80": false,
		":80": true, "": true, "0.0.0.0:80": true, "[::]:80": true, "192.0.2.1:80": true,
	} {
		if _, err := ResolveAddress(listen, false); usererror.IsUsage(err) != isPublic {
			t.Errorf("%q without authentication: %v", listen, err)
		}
		if _, err := ResolveAddress(listen, true); err != nil {
			t.Errorf("%q with authentication: %v", listen, err)
		}
	}
}

func TestWeakTokensAreRejected(t *testing.T) {
	for _, token := range []string{"short", testToken + "\n", "a long phrase with spaces", testToken + "é"} {
		if err := CheckToken(token); !usererror.IsUsage(err) || strings.Contains(err.Error(), token) {
			t.Errorf("the token %q: %v", token, err)
		}
	}
}

// expectErrorFromAllRoutes sends a modified request to every route of every protocol.
func (s *testServer) expectErrorFromAllRoutes(modify func(*http.Request), status int, message string) {
	s.t.Helper()
	wildcards := strings.NewReplacer("{id}", "1", "{name...}", "p1", "{$}", "")
	for _, protocol := range listProtocols() {
		for _, route := range protocol.Routes {
			r := s.newRequest(route.Method, "?label=p1", nil)
			r.URL.Path = protocol.Root + wildcards.Replace(route.Path)
			modify(r)
			s.send(r).expect(status, message)
		}
	}
}

func TestCrossOriginRequestsAreRejected(t *testing.T) {
	s := startPopulatedServer(t, 1)
	for _, header := range [][2]string{
		{"Origin", "http://other.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
	} {
		s.expectErrorFromAllRoutes(func(r *http.Request) { r.Header.Set(header[0], header[1]) }, 403, "other websites")
	}
	// Only the header changes: the connection still goes to this test's server.
	for _, host := range []string{"rebound.example", "localhost.example:80", "127.0.0.1.example", "192.0.2.1"} {
		s.expectErrorFromAllRoutes(func(r *http.Request) { r.Host = host; r.Header.Set("Origin", "http://"+host) }, 403, "host name")
	}
	for _, host := range []string{"localhost:8377", "LOCALHOST", "127.0.0.1", "[::1]:8377"} {
		r := s.newRequest(get, "/samples?label=p1", nil)
		r.Host = host
		r.Header.Set("Origin", "http://"+host)
		r.Header.Set("Sec-Fetch-Site", "same-origin")
		s.send(r).expectOK()
	}
}

func TestEveryRouteRequiresTheToken(t *testing.T) {
	s := startServer(t, withToken)
	s.enroll("p1", drawFace(1, 1))
	for _, given := range []string{"", "Bearer", testToken, "Basic " + testToken, "Bearer " + testToken[1:], "Bearer " + testToken + "0"} {
		s.expectErrorFromAllRoutes(func(r *http.Request) { r.Header.Set("Authorization", given) }, 401, "token is missing or wrong")
	}
	s.expectErrorFromAllRoutes(func(r *http.Request) { r.Header.Set("Origin", "http://other.example") }, 403, "other websites")

	s.expectErrorFromAllRoutes(func(r *http.Request) {
		r.Header = http.Header{"X-Api-Key": {"wrong"}}
		r.URL.RawQuery = "api_key=wrong"
	}, 401, "token is missing or wrong")

	named := s.newRequest(get, "/samples?label=p1", nil)
	named.Host = "faces.example"
	s.send(named).expectOK()
	health := s.newRequest(get, "/health", nil)
	health.Header.Del("Authorization")
	s.send(health).expectOK()
}

func TestSecurityHeaders(t *testing.T) {
	s := startPopulatedServer(t, 1)
	for path, mediaType := range map[string]string{
		"/": "text/html", "/page/main.js": "text/javascript", apiRoot + "/samples/1/image": "image/png", "/missing": jsonType,
	} {
		r := s.newRequest(get, "", nil)
		r.URL.Path = path
		h := s.send(r).header
		if !strings.HasPrefix(h.Get("Content-Type"), mediaType) || h.Get("Cache-Control") != "no-store" ||
			!strings.Contains(h.Get("Content-Security-Policy"), "frame-ancestors 'none'") ||
			h.Get("Cross-Origin-Resource-Policy") != "same-origin" || h.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%s has the headers %v", path, h)
		}
	}
}
