package server

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func TestGalleryLifecycle(t *testing.T) {
	s := startServer(t)
	s.call(get, "/classes", nil).expectOK(`"classes":[]`)
	s.call(post, "/classify", drawFace(1, 1)).expectError(409, "empty")
	s.call(post, "/enroll?label=ann", drawFace(1, 1)).expectOK()
	s.send(s.newForm("/enroll", map[string]string{"label": "bob"}, drawFace(2, 1), drawFace(2, 2))).expectOK()
	if got := s.findBestLabel(drawFace(2, 3)); got != "bob" {
		t.Errorf("bob is classified as %q", got)
	}

	var list struct{ Samples []pipeline.Sample }
	s.call(get, "/samples?label=bob", nil).expectOK().decode(&list)
	if len(list.Samples) != 2 || list.Samples[1].Name != "2.png" {
		t.Fatalf("bob's samples are %v", list.Samples)
	}
	sample := fmt.Sprint("/samples/", list.Samples[1].ID)
	if _, err := png.Decode(bytes.NewReader(s.call(get, sample+"/image", nil).expectOK().body)); err != nil {
		t.Error(err)
	}
	s.call(del, sample, nil).expectOK()
	s.call(get, sample+"/image", nil).expectError(404, "not-found")

	s.call(post, "/rename", []byte(`{"from":"bob","to":"ann"}`)).expectError(409, "exists")
	s.call(post, "/rename", []byte(`{"from":"bob","to":"ann","merge":true}`)).expectOK()
	s.call(del, "/classes?label=ann", nil).expectOK(`{"removed":2}`)
	s.call(post, "/classify", drawFace(1, 1)).expectError(409, "empty")
}

func TestInvalidImageFailsAlone(t *testing.T) {
	s := startPopulatedServer(t, 2)
	got := s.send(s.newForm("/classify", map[string]string{"closed_set": "true"}, drawFace(2, 3), []byte("notes"), drawFace(1, 3))).decodeAnswers()
	expected := []testAnswer{{"1.png", "match", "p2", ""}, {"2.png", "error", "", "not an image"}, {"3.png", "match", "p1", ""}}
	if !slices.Equal(got, expected) {
		t.Errorf("got %v, expected %v", got, expected)
	}
	var report struct {
		Added, Known int
		Failed       []testAnswer
		Results      []enrollResult
	}
	s.send(s.newForm("/enroll?label=p1", nil, drawFace(1, 1), drawFace(2, 1), drawFace(1, 3))).expectOK().decode(&report)
	if report.Added != 1 || report.Known != 1 || len(report.Failed) != 1 || report.Failed[0].Path != "2.png" {
		t.Errorf("the enrolment gave %+v", report)
	}
	expectedResults := []enrollResult{{"known", 1, ""}, {"failed", 0, report.Failed[0].Error}, {"added", 5, ""}}
	if !slices.Equal(report.Results, expectedResults) {
		t.Errorf("got %v, expected %v", report.Results, expectedResults)
	}
	s.send(s.newForm("/enroll?label=p1", nil, []byte("notes"), drawFace(2, 1))).expect(415, `"results":[{"status":"failed","error":"not an image"},{"status":"failed"`)
}

func TestExplanationIncludesImages(t *testing.T) {
	s := startPopulatedServer(t, 2)
	var result struct {
		Explanations []struct{ Subject, Picture string }
	}
	s.call(post, "/explain?picture=true", synth.PNG(synth.Face(1, 3, synth.Scarf))).expectOK().decode(&result)
	for _, link := range []string{result.Explanations[0].Subject, result.Explanations[0].Picture} {
		data := strings.NewReader(strings.TrimPrefix(link, "data:image/png;base64,"))
		if _, err := png.Decode(base64.NewDecoder(base64.StdEncoding, data)); err != nil {
			t.Errorf("%.40s: %v", link, err)
		}
	}
}

func TestExternalChangesAffectTheNextAnswer(t *testing.T) {
	s := startServer(t)
	other, ctx := s.openGallery(), t.Context()
	enroll := func(label string, person int) error {
		_, err := other.Enroll(ctx, source.Bytes("a.png", label, drawFace(person, 1)))
		return err
	}
	for _, step := range []struct {
		change   func() error
		expected string
	}{
		{func() error { return enroll("ann", 1) }, "ann"},
		{func() error { return enroll("bob", 2) }, "bob"},
		{func() error { return other.Rename(ctx, "bob", "rob", false) }, "rob"},
		{func() error { _, err := other.Remove(ctx, "rob"); return err }, "ann"},
	} {
		requireNoError(t, step.change())
		if got := s.findBestLabel(drawFace(2, 2)); got != step.expected {
			t.Errorf("got %q, expected %q", got, step.expected)
		}
	}
}

var specialCharacterLabels = []string{"../x", "a/b", "<b>", "=1+1", "Doe, Jane", "김민준", `"&x=%;#?`, "Sánchez"}

func TestLabelsStayText(t *testing.T) {
	s := startPopulatedServer(t, 1)
	label := "p1"
	for _, next := range specialCharacterLabels {
		body, err := json.Marshal(renameBody{From: label, To: next})
		requireNoError(t, err)
		s.call(post, "/rename", body).expectOK()
		label = next
		s.enroll(label, drawFace(1, 1))
		if got := s.call(post, "/verify?label="+url.QueryEscape(label), drawFace(1, 1)).decodeAnswers(); len(got) != 1 || got[0].Label != label {
			t.Errorf("%q verifies as %v", label, got)
		}
		if list := s.call(get, "/samples?label="+url.QueryEscape(label), nil).expectOK(); bytes.Contains(list.body, []byte("<")) {
			t.Errorf("there is markup in %s", list.body)
		}
	}
	s.call(del, "/classes?label="+url.QueryEscape("Sa\u0301nchez"), nil).expectOK()
}

func TestInvalidRequestsChangeNothing(t *testing.T) {
	s := startPopulatedServer(t, 2)
	good := string(drawFace(1, 3))
	for _, c := range []struct {
		method, path, body string
		status             int
		code               string
	}{
		{del, "/classes", "", 400, "bad-request"},
		{del, "/classes?label=", "", 400, "bad-request"},
		{del, "/classes?label=+", "", 400, "bad-request"},
		{del, "/classes?label=p1&label=p2", "", 400, "bad-request"},
		{del, "/classes?label=p1&dry_run=true", "", 400, "bad-request"},
		{del, "/classes?label=p1&a;b", "", 400, "bad-request"},
		{del, "/classes?label=p1", `{"sample":1}`, 400, "bad-request"},
		{del, "/classes?label=%25", "", 404, "not-found"},
		{del, "/classes/1", "", 400, "bad-request"},
		{del, "/classes/", "", 404, "no-route"},
		{del, "/classes/9?revision=1", "", 404, "not-found"},
		{del, "/samples", "", 405, "no-route"},
		{del, "/samples/", "", 404, "no-route"},
		{del, "/samples/all", "", 400, "bad-request"},
		{del, "/samples/0", "", 404, "not-found"},
		{get, "/samples?label=", "", 400, "bad-request"},
		{get, "/samples?label=p9", "", 404, "not-found"},
		{get, "/classify", "", 405, "no-route"},
		{post, "/rename", "", 400, "bad-request"},
		{post, "/rename", `{"to":"x"}`, 400, "bad-request"},
		{post, "/rename", `{"from":"p1","to":"x","force":true}`, 400, "bad-request"},
		{post, "/rename", `{"from":"p9","to":"x"}`, 404, "not-found"},
		{post, "/enroll", good, 400, "bad-request"},
		{post, "/enroll?label=a%00b", good, 400, "bad-request"},
		{post, "/enroll?label=x", string(drawFace(1, 1)), 409, "exists"},
		{post, "/enroll?label=x", "notes", 415, "unsupported"},
		{post, "/verify", good, 400, "bad-request"},
		{post, "/verify?label=p9", good, 404, "not-found"},
		{post, "/classify", "", 400, "bad-request"},
		{post, "/classify?top=0", good, 400, "bad-request"},
		{post, "/classify?top=99999999999999999999", good, 400, "bad-request"},
		{post, "/classify?closed_set=perhaps", good, 400, "bad-request"},
		{post, "/classify", good[:len(good)/2], 422, "unusable"},
		{post, "/classify", "P5 60000 60000 255 ", 413, "too-large"},
		{post, "/classify?false_accept=0", good, 400, "bad-request"},
		{post, "/classify?false_accept=1", good, 400, "bad-request"},
		{post, "/classify?false_accept=NaN", good, 400, "bad-request"},
		{post, "/classify?min_face_size=0", good, 400, "bad-request"},
		{post, "/classify", `{"vectors":[[1,2]]}`, 422, "unusable"},
		{post, "/preview", "notes", 415, "unsupported"},
		{post, "/detect", "notes", 415, "unsupported"},
		{post, "/compare", good, 400, "bad-request"},
		{post, "/explain", "notes", 415, "unsupported"},
	} {
		s.call(c.method, c.path, []byte(c.body)).expectError(c.status, c.code)
	}
	s.expectClasses("p1:2 p2:2")
}

func TestStaleRevisionChangesNothing(t *testing.T) {
	s := startPopulatedServer(t, 2)
	formatPath := func(suffix string, class pipeline.Class) string {
		return fmt.Sprintf("/classes/%d%s?revision=%d", class.ID, suffix, class.Revision)
	}
	stale := s.listClasses()[0]
	s.enroll("p1", drawFace(1, 3))
	s.call(del, formatPath("", stale), nil).expectError(409, "stale")
	s.call(post, formatPath("/rename", stale)+"&to=ann", nil).expectError(409, "stale")
	s.expectClasses("p1:3 p2:2")

	s.call(post, formatPath("/rename", s.listClasses()[0])+"&to=p2", nil).expectError(409, "exists")
	s.call(post, formatPath("/rename", s.listClasses()[0])+"&to=ann", nil).expectOK(`{"label":"ann"}`)
	s.call(del, formatPath("", s.listClasses()[0]), nil).expectOK(`{"removed":3}`)
	s.expectClasses("p2:2")
}

func TestPreviewIsUprightAndReportsTheOriginalSize(t *testing.T) {
	var file bytes.Buffer
	requireNoError(t, jpeg.Encode(&file, image.NewGray(image.Rect(0, 0, 80, 40)), nil))
	// An APP1 segment whose only tag is Orientation = 6, a quarter turn.
	const exif = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	response := startServer(t).call(post, "/preview?size=20", slices.Insert(file.Bytes(), 2, []byte(exif)...)).expectOK()
	config, err := jpeg.DecodeConfig(bytes.NewReader(response.body))
	requireNoError(t, err)
	actual := fmt.Sprint(config.Width, " ", config.Height, " ", response.header.Get("Image-Width"), " ", response.header.Get("Image-Height"))
	if expected := "10 20 40 80"; actual != expected {
		t.Errorf("the preview's and the original's sizes are %s, expected %s", actual, expected)
	}
}

func TestFalseAcceptRateMovesTheThreshold(t *testing.T) {
	s := startPopulatedServer(t, 3)
	getConfidence := func(rate string) float64 {
		var body struct {
			Answers []struct {
				Candidates []struct{ Confidence float64 }
			}
		}
		s.call(post, "/classify?false_accept="+rate, drawFace(9, 1)).expectOK().decode(&body)
		return body.Answers[0].Candidates[0].Confidence
	}
	if strict, lenient := getConfidence("0.0001"), getConfidence("0.3"); strict >= lenient || strict >= 0.5 {
		t.Errorf("an impostor's confidence is %v at a rate of 0.0001, and %v at 0.3", strict, lenient)
	}
}

func TestMinFaceSizeSkipsSmallFaces(t *testing.T) {
	s := startServer(t)
	s.enroll("ann", drawPortrait(1, 1))
	for _, path := range []string{"/classify", "/detect"} {
		s.call(post, path+"?min_face_size=40", drawPortrait(1, 2)).expectOK(`"box"`)
		s.call(post, path+"?min_face_size=200", drawPortrait(1, 2)).expectOK(`"status":"no-face"`)
	}
}

func TestVectorGallery(t *testing.T) {
	s := startServer(t)
	s.call(post, "/enroll?label=east", []byte(`{"vectors":[[5,0.1,0],[5.2,-0.1,0.1],[4.9,0,-0.1]]}`)).expectOK(`"added":3`)
	s.call(post, "/enroll?label=north", []byte(` {"vectors":[[0.1,5,0],[-0.1,5.2,0.1],[0,4.9,-0.1]]}`)).expectOK(`"added":3`)
	answers := s.call(post, "/classify?closed_set=true", []byte(`{"vectors":[[0,5.1,0],[1,2],[5.1,0,0]]}`)).decodeAnswers()
	if len(answers) != 3 || answers[0].Label != "north" || answers[1].Status != "error" || answers[2].Label != "east" {
		t.Errorf("got %v, expected north, an error and east", answers)
	}
	s.call(post, "/explain", []byte(`{"vectors":[[5,0,0]]}`)).expectOK(`"closest":[{`)
	for _, body := range []string{`{}`, `{"vectors":[[]]}`, `{"vectors":[1,2,3]}`, `{"vectors":[[1,null,3]]}`, `{"vectors":[[1e39,2,3]]}`, `{"vector":[1,2,3]}`} {
		s.call(post, "/enroll?label=x", []byte(body)).expectError(400, "bad-request")
	}
	s.call(post, "/classify", []byte(`{"vectors":[`+strings.Repeat("[1,2,3],", api.MaxUploads)+`[1,2,3]]}`)).expectError(413, "too-large")
	s.call(post, "/enroll?label=x", drawFace(1, 1)).expectError(422, "unusable")
	s.expectClasses("east:3 north:3")
}

func TestEnrolmentKeepsTheGallerysFeatures(t *testing.T) {
	s := startPopulatedServer(t, 1)
	other, err := pipeline.Open(t.Context(), s.galleryPath, pipeline.Options{Features: "pixels"})
	requireNoError(t, err)
	defer other.Close()
	_, err = other.Enroll(t.Context())
	requireNoError(t, err)
	s.call(post, "/enroll?label=p2", drawFace(2, 1)).expectOK(`"features":"pixels"`)
}

func TestUnavailableModelIsReported(t *testing.T) {
	s := startServer(t, func(c *testConfig) { c.gallery.InitialFeatures = "" })
	for _, path := range []string{"/enroll?label=ann", "/detect", "/compare", "/cluster"} {
		response := s.send(s.newForm(path, nil, drawPortrait(1, 1), drawPortrait(1, 2)))
		response.expectError(503, "model-unavailable").expect(503, "--models", "--features patches")
	}
	s.expectClasses("")
}

func FuzzRequest(f *testing.F) {
	const part = "--b\r\nContent-Disposition: form-data; name=\"image\"; filename=\"a\"\r\n\r\nP5 1 1 255 a\r\n"
	f.Add("top=2", "multipart/form-data; boundary=b", []byte(part+"--b--\r\n"))
	f.Add("", "multipart/form-data; boundary=b", []byte(part))
	f.Add("", jsonType, []byte(`{"vectors":[[1,2]]}`))
	f.Add("top=%", "multipart/form-data", []byte("--"))
	s := startServer(f)
	handler := s.newHandler()
	f.Fuzz(func(t *testing.T, query, mediaType string, body []byte) {
		r, w := httptest.NewRequest(post, s.url+apiRoot+"/classify", bytes.NewReader(body)), httptest.NewRecorder()
		r.URL.RawQuery = query
		r.Header.Set("Content-Type", mediaType)
		if handler.ServeHTTP(w, r); w.Code/100 != 4 || !json.Valid(w.Body.Bytes()) {
			t.Errorf("an empty gallery answers %d %s", w.Code, w.Body)
		}
	})
}
