package server

import (
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"
)

const deepStackRoot = "/v1/vision/face"

// callDeepStack sends a multipart form, with the token as its last field.
func (s *testServer) callDeepStack(path string, fields map[string]string, images ...[]byte) testResponse {
	allFields := map[string]string{"api_key": s.Token}
	maps.Copy(allFields, fields)
	r := s.newForm("", allFields, images...)
	r.URL.Path = deepStackRoot + path
	r.Header.Del("Authorization")
	return s.send(r)
}

func TestDeepStackRoutes(t *testing.T) {
	s := startServer(t, withToken)
	ann := map[string]string{"userid": "ann"}
	s.callDeepStack("/register", ann, drawPhoto(320, 240)).expectOK(`"success":false`, "no face")
	s.callDeepStack("/register", ann, drawPortrait(1, 1), drawPortrait(1, 2)).expectOK(`"success":true`, `"message"`)
	s.enroll("bob", drawPortrait(2, 1))
	s.expectClasses("ann:2 bob:1")

	s.callDeepStack("", nil, drawTwoPeople()).expectOK(`"x_min"`, `"confidence"`)
	s.callDeepStack("/recognize", map[string]string{"min_confidence": "0.45"}, drawTwoPeople()).expectOK(`"userid":"ann"`, `"userid":"unknown"`)
	s.callDeepStack("/recognize", map[string]string{"min_confidence": "0"}, drawPortrait(40, 1)).expectOK(`"userid":"unknown"`)
	s.callDeepStack("/recognize", nil, drawPhoto(320, 240)).expectOK(`"predictions":[]`, `"success":true`)
	s.callDeepStack("/recognize", nil, []byte("notes")).expect(415, `"success":false`)
	s.callDeepStack("/list", map[string]string{"api_key": "wrong"}).expect(401, `"success":false`)

	list := s.newRequest(post, "", []byte("api_key="+testToken))
	list.URL.Path = deepStackRoot + "/list"
	list.Header.Del("Authorization")
	s.send(list).expectOK(`"faces":["ann","bob"]`)

	s.callDeepStack("/delete", ann).expectOK(`"success":true`)
	s.callDeepStack("/delete", ann).expectOK(`"success":false`)
	s.expectClasses("bob:1")
}

func TestUnauthenticatedUploadsDoNotBlockOtherProtocols(t *testing.T) {
	s := startServer(t, withToken, func(c *testConfig) { c.limits.requestCount = 1 })
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
	requireNoError(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n", deepStackRoot)
	_, err = conn.Read(make([]byte, 1)) // of "100 Continue": the request is in flight
	requireNoError(t, err)
	s.callDeepStack("/list", nil).expect(429, "busy")
	s.call(get, "/classes", nil).expectOK()
}
