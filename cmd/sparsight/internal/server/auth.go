package server

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/usererror"
)

// ResolveAddress resolves the HOST:PORT to listen on. Without authentication it
// accepts only a loopback address.
func ResolveAddress(listen string, authenticated bool) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", listen)
	switch {
	case err != nil:
		return nil, usererror.Hint(usererror.Usagef("cannot listen on %q: %w", listen, err), "give HOST:PORT, such as 127.0.0.1:9000")
	case !authenticated && !address.IP.IsLoopback():
		return nil, usererror.Hint(usererror.Usagef("other machines could reach %s, so it needs a token", listen), "leave out --no-auth")
	}
	return address, nil
}

// securityHeaders let the page run only its own scripts, and forbid framing,
// cross-site embedding and caching of any response.
var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' blob: data:; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
	"Cache-Control":                "no-store",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
}

func addSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range securityHeaders {
			w.Header().Set(name, value)
		}
		next.ServeHTTP(w, r)
	})
}

// checkHost stops DNS rebinding: a website that resolves its own name to 127.0.0.1 is
// same-origin to the browser, and only Host differs. With a token any host name is
// safe, since that website does not have the token.
func (s *server) checkHost(r *http.Request) error {
	name := (&url.URL{Host: r.Host}).Hostname()
	if s.Token == "" && !strings.EqualFold(name, "localhost") && !net.ParseIP(name).IsLoopback() {
		return fmt.Errorf("%w: %q", api.ErrHost, r.Host)
	}
	return nil
}

// isSameOrigin is false for a browser's request on behalf of another site or port.
// [http.CrossOriginProtection] would accept every GET.
func isSameOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return false
	}
	origin := r.Header.Get("Origin")
	return origin == "" || origin == "http://"+r.Host || origin == "https://"+r.Host
}

// authenticate looks for the token in the headers of r and in tokenParameter.
func (s *server) authenticate(protocol *api.Protocol, r *http.Request, tokenParameter string) error {
	candidates := []string{tokenParameter, r.Header.Get(protocol.TokenHeader)}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		candidates = append(candidates, token)
	}
	switch {
	case s.Token == "" || slices.ContainsFunc(candidates, s.isToken):
		return nil
	case protocol.TokenHeader != "" || protocol.TokenParameter != "":
		return usererror.Hint(api.ErrToken, "set the client's API key to the server's token")
	}
	return usererror.Hint(api.ErrToken, "send the header 'Authorization: Bearer TOKEN'")
}

// isToken compares hashes, so that its running time does not reveal the token's length.
func (s *server) isToken(candidate string) bool {
	actual, expected := sha256.Sum256([]byte(candidate)), sha256.Sum256([]byte(s.Token))
	return subtle.ConstantTimeCompare(actual[:], expected[:]) == 1
}
