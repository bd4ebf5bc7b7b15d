package server

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sparsight/sparsight/internal/synth"
)

// A pageTest has its own server, and a browser that the tests share.
type pageTest struct {
	*testServer
	openTab func() browserTab
}

func newPageTest(t *testing.T, browser context.Context, s *testServer) pageTest { //nolint:revive // t is first in test helpers
	return pageTest{s, func() browserTab { return openTab(t, browser, s.url+"/#token="+testToken) }}
}

func TestPage(t *testing.T) {
	browser := startBrowser(t)
	t.Run("TokenPromptAndEmptyGallery", func(t *testing.T) { testTokenPromptAndEmptyGallery(openTab(t, browser, startServer(t, withToken).url)) })
	t.Run("GroupsOfRealPhotos", func(t *testing.T) {
		tab := testGroups(newPageTest(t, browser, startServerWithModels(t)), slices.Concat(readLFW(t, 0, 3), readLFW(t, 1, 2)))
		tab.waitForText(".answer.match", "Score by feature group")
		tab.waitForText(".answer.match .bars li:has(.filled)", "plain")
	})
	for name, run := range map[string]func(pageTest){
		"FirstEnrolmentByKeyboard": testFirstEnrolmentByKeyboard,
		"MixedAdd":                 testMixedAdd,
		"CancelledAdd":             testCancelledAdd,
		"LostResponse":             testLostResponse,
		"TwoTabs":                  testTwoTabs,
		"SearchAndManage":          testSearchAndManage,
		"AnswersAndLiveCamera":     testAnswersAndLiveCamera,
		"Groups":                   testGroupsWithoutModels,
	} {
		t.Run(name, func(t *testing.T) { run(newPageTest(t, browser, startServer(t, withToken))) })
	}
}

func testTokenPromptAndEmptyGallery(tab browserTab) {
	tab.waitForText("#unlock", "needs a token")
	tab.pressKeys("wrong" + kb.Enter)
	tab.waitForText("#unlock-status", "not accepted")
	tab.pressKeys(kb.Escape)
	tab.waitForFocus("#enter-token")
	tab.checkLayout("locked")
	tab.pressKeys(kb.Enter)
	tab.waitForFocus("#token")
	tab.pressKeys(testToken + kb.Enter)
	tab.waitForText("#nobody", "Nobody is here yet")
	tab.checkLayout("empty")
	tab.click("#open-camera")
	tab.waitForCount("#camera .box.unknown", 2) // an empty gallery still gets boxes
}

func testFirstEnrolmentByKeyboard(p pageTest) {
	tab := p.openTab()
	tab.waitUntil(`location.hash === ""`)
	tab.chooseFiles("#query-file", drawFace(1, 1))
	tab.waitForText("#answers", "nobody to compare")
	tab.pressTabUntil("#answers button")
	tab.pressKeys(kb.Enter)
	var photos [][]byte
	for shot := 2; shot <= 9; shot++ {
		photos = append(photos, drawFace(1, shot))
	}
	tab.chooseFiles("#enroll-files", photos...)
	tab.waitForCount("#enroll-photos li", 9)
	p.interceptOnce("/enroll", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(w, r)
		p.expectClasses("Ada:9") // one request, so that all nine decide the framing
	})
	tab.pressKeys("Ada" + kb.Enter)
	tab.waitForText("#gallery-summary", "1 person, 9 photos")
	tab.waitForText(".answer h3", "Ada")
	tab.waitForFocus("button")
}

// submitPhotos opens the enrolment dialog, fills it in and submits it.
func (b browserTab) submitPhotos(label string, photos ...[]byte) {
	b.t.Helper()
	b.click("#add")
	b.chooseFiles("#enroll-files", photos...)
	b.waitForCount("#enroll-photos li", len(photos))
	b.pressKeys(label + kb.Enter)
}

func testMixedAdd(p pageTest) {
	p.enroll("Ada", drawPortrait(1, 1))
	tab := p.openTab()
	tab.submitPhotos("Ada", drawPhoto(320, 240), drawPortrait(1, 2), drawPortrait(1, 1), []byte("notes"))
	tab.waitForText("#confirm", "Ada is already in the gallery, with 1 photo")
	p.expectClasses("Ada:1")
	tab.click("#confirm-yes")
	tab.waitForText("#enroll-status:not(.error)", "Added 1 photo of Ada. 1 was already there. 2 could not be used.")
	for index, text := range []string{"No face", "Added", "Already in the gallery", "Not an image"} {
		tab.waitForText(fmt.Sprintf("#enroll-photos li:nth-child(%d) .result", index+1), text)
	}
	tab.waitForCount("#enroll-photos img[src^=blob]", 3)
	tab.checkLayout("mixed-add")

	tab.click("#enroll-submit") // only the two failures are sent again
	tab.waitForText("#enroll-status.error", "2 could not be used")
	p.expectClasses("Ada:2")
}

func testCancelledAdd(p pageTest) {
	received, aborted := make(chan struct{}), make(chan struct{})
	p.interceptOnce("/enroll", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body) // the server detects a disconnection only after the body
		close(received)
		<-r.Context().Done()
		close(aborted)
	})
	tab := p.openTab()
	tab.submitPhotos("Ada", slices.Repeat([][]byte{drawFace(1, 1)}, 65)...) // two batches
	<-received
	tab.click("#enroll-close")
	<-aborted
	tab.waitForText("#gallery-status", "Stopped adding")
	tab.submitPhotos("Bob", drawFace(2, 1))
	tab.waitForText("#gallery-status", "Added 1 photo of Bob.")
	p.expectClasses("Bob:1")
}

func testLostResponse(p pageTest) {
	p.interceptOnce("/enroll", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(httptest.NewRecorder(), r)
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			p.t.Error(err)
			return
		}
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{") // with no bytes, the browser would retry
		conn.Close()
	})
	tab := p.openTab()
	tab.waitForText("#nobody", "Nobody is here yet")
	tab.submitPhotos("Ada", drawFace(1, 1))
	tab.waitForText("#enroll-status.error", "did not respond")
	tab.waitForText("#people", "Ada")
	tab.click("#enroll-submit")
	tab.waitForText("#enroll-photos .result", "Already in the gallery")
	p.expectClasses("Ada:1")
}

func testTwoTabs(p pageTest) {
	p.enroll("Ada", drawFace(1, 1))
	p.enroll("Bob", drawFace(2, 1))
	first := p.openTab()
	first.click("#people button")
	first.click("#samples .remove-tile")
	first.waitForText("#confirm", "1 photo will be erased")

	second := p.openTab()
	second.submitPhotos("Ada", drawFace(1, 2), drawFace(1, 3))
	second.click("#confirm-yes")
	second.waitForText("#gallery-status", "Added 2 photos")

	first.activate()
	first.click("#confirm-yes")
	first.waitForText("#person-status", "changed elsewhere")
	first.waitForCount("#samples li", 3)
	p.expectClasses("Ada:3 Bob:1")

	first.click("#remove")
	first.waitForText("#confirm", "3 photos will be erased")
	p.call(post, "/rename", []byte(`{"from":"Ada","to":"Cy"}`)).expectOK()
	p.call(post, "/rename", []byte(`{"from":"Bob","to":"Ada"}`)).expectOK()
	first.click("#confirm-yes")
	first.waitForText("#person-title", "Cy")
	p.expectClasses("Ada:1 Cy:3")
}

func testSearchAndManage(p pageTest) {
	p.enroll("George_W_Bush_the_Younger", drawFace(1, 1), drawFace(1, 2))
	for i, label := range specialCharacterLabels {
		p.enroll(label, drawFace(2+i, 1))
	}
	tab := p.openTab()
	for _, label := range specialCharacterLabels {
		tab.waitForText("#people", label)
	}
	tab.waitUntil(`!document.querySelector("b") && document.querySelector("#people img[src^=blob]")?.naturalWidth > 0`)
	tab.waitUntil(`[...document.querySelectorAll("#people .name")].every(e => e.scrollWidth <= e.clientWidth)`)
	tab.checkLayout("gallery")
	tab.pressTabUntil("#search")
	tab.pressKeys("bush george w")
	tab.waitForText("#gallery-summary", "1 name found")
	tab.pressKeys(kb.Tab + kb.Enter)
	tab.waitForText("#samples", "2.png")
	tab.checkLayout("person")
	tab.click("#samples .remove-tile")
	tab.click("#confirm-yes")
	tab.waitUntil(`document.querySelectorAll("#samples li").length === 1 && !document.querySelector("[aria-busy]")`)
	tab.waitForFocus("#person *")

	tab.pressTabUntil("#new-name") // which selects its text
	tab.pressKeys("<b>" + kb.Enter)
	tab.waitForText("#confirm", "Merge with <b>?")
	tab.pressKeys(kb.Tab + kb.Enter)
	tab.waitForText("#gallery-status", "into <b>.")
	tab.waitForText("#gallery-summary", "0 names found")
	tab.waitForFocus("#add")

	tab.pressTabUntil("#search")
	tab.pressKeys("../")
	tab.click("#people button")
	tab.waitForText("#samples", "1.png")
	tab.click("#remove")
	tab.click("#confirm-yes")
	tab.waitForText("#gallery-status", "Removed ../x.")
	p.call(get, "/samples?label=../x", nil).expectError(404, "not-found")

	requireNoError(p.t, p.stop())
	tab.chooseFiles("#query-file", drawFace(1, 1))
	tab.waitForText("#answers .error", "did not respond")
}

func testAnswersAndLiveCamera(p pageTest) {
	p.enroll("Ada", drawPortrait(1, 1), drawPortrait(1, 2), drawPortrait(1, 3))
	p.enroll("Bob", drawPortrait(2, 1))
	p.enroll("Cy", drawPortrait(3, 1))
	tab := p.openTab()
	tab.chooseFiles("#query-file", drawPhoto(640, 300,
		synth.Figure{Person: 1, Shot: 4, Disguise: synth.Sunglasses, X: 200, Y: 150, Height: 190},
		synth.Figure{Person: 40, Shot: 1, X: 450, Y: 150, Height: 180}))
	tab.waitForText(".answer.match h3", "1Ada")
	tab.waitForText(".answer.match", "Fits badly")
	tab.waitUntil(`/Confidence ([5-9]\d|100)%%/.test(document.querySelector(".answer.match").textContent)`)
	const isCoveredBy = `((frame, x, box) => {
		const bounds = document.querySelector(frame).getBoundingClientRect();
		return document.elementFromPoint(bounds.x + x * bounds.width, bounds.y + bounds.height / 2)?.matches(box);
	})(%q, %v, %q)`
	tab.waitUntil(isCoveredBy, ".photo img", 200.0/640, ".box.match")
	tab.waitUntil(`document.querySelector(".answer.match .block.poor-fit") && document.querySelector(".closest img[src^=blob]")?.naturalWidth > 0`)
	tab.checkLayout("answers")
	tab.click(".box.unknown")
	tab.waitForFocus(".answer.unknown.selected")

	tab.click("#open-camera")
	tab.waitForText("#camera .box.match", "Ada")
	tab.waitForText("#camera .box.unknown", "Unknown")
	tab.waitUntil(isCoveredBy, "#viewfinder", 1-130.0/480, "#camera .box.match") // mirrored
	tab.checkLayout("camera")
	tab.run(chromedp.Evaluate[chromedp.Void](`window.track = document.querySelector("video").srcObject.getTracks()[0]`))
	tab.pressKeys(kb.Enter)
	tab.waitForText(".photo", "camera 2")
	tab.waitUntil(`window.track.readyState === "ended"`)
}

// Clustering needs the networks, so its response is a mock here.
func testGroupsWithoutModels(p pageTest) {
	var photos [][]byte
	var faces []map[string]any
	for index, person := range []int{1, 2, 1, 2, 1} {
		crop := synth.Face(person, index+1, synth.None)
		photos = append(photos, drawFace(person, index+1))
		faces = append(faces, map[string]any{"path": fmt.Sprint(index+1, ".png"), "cluster": person, "crop": encodeDataURL(crop)})
	}
	p.interceptOnce("/cluster", func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		if err := r.ParseMultipartForm(1 << 20); err != nil || len(r.MultipartForm.File["image"]) != len(photos) {
			p.t.Errorf("expected %d images: %v", len(photos), err)
		}
		p.writeResult(w, nativeProtocol, map[string]any{"faces": faces}, nil)
	})
	testGroups(p, photos)
}

// testGroups takes three photos of one person and two of another.
func testGroups(p pageTest, photos [][]byte) browserTab {
	tab := p.openTab()
	tab.dropDirectory(append(photos, []byte("notes"))...)
	tab.waitForText("#groups-status", "2 groups")
	tab.waitForText("#identify-status", "6 photos answered")
	tab.waitForText(".probe:last-child .error", "6.png: not an image")
	tab.click(".group button")
	tab.waitForCount("#enroll-photos li", 3)
	tab.pressKeys("Ada" + kb.Enter)
	tab.waitForText(".group h4", "Ada")
	p.expectClasses("Ada:3")
	tab.waitForCount(".probe:has(.answer.match)", 3)
	tab.waitForCount(".probe:has(.answer)", 5)
	tab.checkLayout("groups")
	return tab
}
