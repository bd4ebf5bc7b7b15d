package server

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/synth"
)

// callCompreFace sends a request under /api/v1/recognition, with the token as its API key.
func (s *testServer) callCompreFace(method, path, body string) testResponse {
	return s.sendWithAPIKey(s.newRequest(method, "/recognition"+path, []byte(body)))
}

func (s *testServer) uploadToCompreFace(path string, image []byte) testResponse {
	return s.sendWithAPIKey(s.newUploadForm("/recognition"+path, nil, api.Upload{Field: "file", Name: "a.png", Data: image}))
}

func (s *testServer) sendWithAPIKey(r *http.Request) testResponse {
	r.Header.Del("Authorization")
	r.Header.Set("X-Api-Key", s.Token)
	return s.send(r)
}

func drawTwoPeople() []byte {
	return drawPhoto(480, 240, synth.Figure{Person: 1, Shot: 4, X: 130, Y: 120, Height: 150}, synth.Figure{Person: 40, Shot: 1, X: 340, Y: 120, Height: 180})
}

func TestCompreFaceExamples(t *testing.T) {
	s := startServer(t, withToken)
	s.uploadToCompreFace("/faces?subject=ann", drawPhoto(320, 240)).expect(400, `"code":28`)
	var first, repeated, second struct {
		ImageID string `json:"image_id"`
	}
	s.uploadToCompreFace("/faces?subject=ann", drawPortrait(1, 1)).expect(201, `"subject":"ann"`).decode(&first)
	s.uploadToCompreFace("/faces?subject=ann", drawPortrait(1, 1)).expect(201).decode(&repeated)
	inBase64 := fmt.Sprintf(`{"file":%q}`, base64.StdEncoding.EncodeToString(drawPortrait(1, 2)))
	s.callCompreFace(post, "/faces?subject=ann?det_prob_threshold=0.8", inBase64).expect(201, `"subject":"ann"`).decode(&second)
	if first != repeated || first == second {
		t.Errorf("the image IDs are %v, then %v for the same image and %v for another", first, repeated, second)
	}
	s.uploadToCompreFace("/faces?subject=ann", drawTwoPeople()).expect(400, `"code":31`)
	s.uploadToCompreFace("/faces?subject=Tom&Jerry", drawPortrait(2, 1)).expect(400, "unknown parameter")
	s.uploadToCompreFace("/faces?subject=bob", drawPortrait(2, 1)).expect(201)
	s.expectClasses("ann:2 bob:1")

	s.callCompreFace(get, "/faces?subject=ann&size=1&page=1", "").expectOK(second.ImageID, `"total_pages":2`, `"total_elements":2`)
	s.callCompreFace(get, "/faces?subject=nobody", "").expectOK(`"faces":[]`)
	_, err := png.Decode(bytes.NewReader(s.callCompreFace(get, "/faces/"+first.ImageID+"/img", "").expectOK().body))
	requireNoError(t, err)
	for person, isMatch := range map[int]bool{1: true, 2: false} {
		var body struct {
			Result []struct{ Similarity float64 }
		}
		s.uploadToCompreFace("/faces/"+first.ImageID+"/verify", drawPortrait(person, 1)).expectOK().decode(&body)
		if len(body.Result) != 1 || (body.Result[0].Similarity >= 0.6) != isMatch {
			t.Errorf("person %d verifies as ann with %v", person, body.Result)
		}
	}

	s.callCompreFace(del, "/faces/"+first.ImageID, "").expectOK(first.ImageID)
	s.callCompreFace(del, "/faces/"+first.ImageID, "").expect(404, "message")
	s.callCompreFace(post, "/faces/delete", fmt.Sprintf("[%q,%q]", first.ImageID, second.ImageID)).expectOK(`[{"image_id":"` + second.ImageID)
	s.callCompreFace(del, "/faces?subject=ann", "").expectOK(`{"deleted":0}`)
	s.callCompreFace(del, "/faces?subject=bob", "").expectOK(`{"deleted":1}`)
	s.expectClasses("")
}

func TestCompreFaceRecognitionOptions(t *testing.T) {
	s := startServer(t)
	s.enroll("ann", drawPortrait(1, 1), drawPortrait(1, 2))
	s.enroll("bob", drawPortrait(2, 1))
	for query, expected := range map[string][2]int{"": {2, 2}, "?&limit=": {2, 2}, "?&limit=1": {1, 1}, "?prediction_count=5?status=true": {2, 4}} {
		body := s.uploadToCompreFace("/recognize"+query, drawTwoPeople()).expectOK().body
		if actual := [2]int{bytes.Count(body, []byte(`"box"`)), bytes.Count(body, []byte(`"subject"`))}; actual != expected {
			t.Errorf("%q gives %v faces and subjects, expected %v", query, actual, expected)
		}
	}
	s.uploadToCompreFace("/recognize", drawPhoto(320, 240)).expect(400, `"code":28`)
	s.uploadToCompreFace("/recognize", []byte("notes")).expect(415, `"message"`)
	s.uploadToCompreFace("/recognize?limit=-1", drawTwoPeople()).expect(400, "limit must be")
	s.callCompreFace(post, "/recognize", `{"file":"?"}`).expect(400, "base64")
}

func TestCompreFaceSubjects(t *testing.T) {
	s := startPopulatedServer(t, 2)
	s.callCompreFace(post, "/subjects", `{"subject":"p1"}`).expect(400, `"code":43`)
	s.callCompreFace(post, "/subjects/", `{"subject":"new"}`).expect(201, `{"subject":"new"}`)
	s.callCompreFace(put, "/subjects/new", `{"subject":"a/b"}`).expectOK(`{"updated":true}`)
	s.callCompreFace(get, "/subjects", "").expectOK(`{"subjects":["a/b","p1","p2"]}`)
	s.callCompreFace(del, "/subjects/a/b", "").expectOK(`{"subject":"a/b"}`)
	s.callCompreFace(put, "/subjects/p2", `{"subject":"p1"}`).expectOK()
	s.expectClasses("p1:4")
	s.callCompreFace(put, "/subjects/p2", `{"subject":"p1"}`).expect(404, `"code":42`)
	s.callCompreFace(del, "/subjects/p2", "").expect(404, `"code":42`)
	s.callCompreFace(del, "/subjects/p1", "").expectOK()
	s.callCompreFace(get, "/subjects/", "").expectOK(`{"subjects":[]}`)
}

func TestNoRequestRemovesEveryoneByOmission(t *testing.T) {
	s := startPopulatedServer(t, 2)
	for _, path := range []string{"/faces", "/faces?subject=", "/faces?all=false", "/subjects", "/subjects/"} {
		s.callCompreFace(del, path, "").expect(400, "all=true")
	}
	s.callCompreFace(del, "/faces?subject=+", "").expect(400, "invalid subject")
	s.callCompreFace(del, "/faces?subjects=p1&all=true", "").expect(400, "unknown parameter")
	s.callCompreFace(del, "/subjects/%20", "").expect(400, "invalid subject")
	s.callCompreFace(post, "/faces/delete", "[]").expectOK("[]")
	s.callCompreFace(post, "/faces/delete", "").expect(400, "cannot parse")
	s.callDeepStack("/delete", nil).expect(400, "userid is missing")
	s.callDeepStack("/delete", map[string]string{"userid": ""}).expect(400, "invalid userid")
	s.expectClasses("p1:2 p2:2")
	s.callCompreFace(del, "/subjects?all=true", "").expectOK(`{"deleted":2}`)
	s.expectClasses("")
}

func FuzzClientRequest(f *testing.F) {
	f.Add("subject=a?limit=1", `{"file":"data:image/png;base64,AAAA"}`)
	f.Add("", "api_key=a&min_confidence=0.45")
	s := startServer(f)
	handler := s.newHandler()
	f.Fuzz(func(t *testing.T, query, body string) {
		for _, path := range []string{"/api/v1/recognition/recognize", "/v1/vision/face/recognize"} {
			r, w := httptest.NewRequest(post, s.url+path, strings.NewReader(body)), httptest.NewRecorder()
			r.URL.RawQuery = query
			r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			if handler.ServeHTTP(w, r); w.Code >= 500 || w.Header().Get("Content-Type") != jsonType {
				t.Errorf("%s responds %d %s", path, w.Code, w.Body)
			}
		}
	})
}
