package server

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image/jpeg"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const desktopWidth, phoneWidth = 1280, 360

// startBrowser starts headless Chromium, whose fake camera shows [drawTwoPeople].
func startBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("this needs chromium on PATH, and is skipped by -short")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium does not start as root otherwise
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("use-fake-device-for-media-stream", true), chromedp.Flag("use-fake-ui-for-media-stream", true),
		chromedp.Flag("use-file-for-fake-video-capture", writeCameraClip(t)))
	ctx, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopAllocator)
	ctx, stopBrowser := chromedp.NewContext(ctx)
	t.Cleanup(stopBrowser)
	requireNoError(t, chromedp.Do(ctx))
	return ctx
}

func writeCameraClip(t *testing.T) (path string) {
	photo, err := png.Decode(bytes.NewReader(drawTwoPeople()))
	requireNoError(t, err)
	var frame bytes.Buffer
	requireNoError(t, jpeg.Encode(&frame, photo, &jpeg.Options{Quality: 95}))
	return writeTestFile(t, "camera.mjpeg", bytes.Repeat(frame.Bytes(), 2))
}

func writeTestFile(t *testing.T, name string, data []byte) (path string) {
	path = filepath.Join(t.TempDir(), name)
	requireNoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// A browserTab fails its test on any script error.
type browserTab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, browser context.Context, url string) browserTab { //nolint:revive // t is first in test helpers
	ctx, closeTab := chromedp.NewContext(browser)
	requireNoError(t, chromedp.Do(ctx))
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Type == "error" && message.Source != "network" { // error responses are logged too
				t.Errorf("the console has: %v", message)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-done })
	tab := browserTab{t, ctx}
	tab.setViewport(desktopWidth, "light")
	tab.run(chromedp.Navigate(url))
	return tab
}

func (b browserTab) run(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	requireNoError(b.t, chromedp.Do(ctx, actions...))
}

func (b browserTab) activate() {
	_, err := chromedp.Call(b.ctx, page.BringToFront, struct{}{})
	requireNoError(b.t, err)
}

// waitUntil polls a JavaScript condition.
func (b browserTab) waitUntil(format string, args ...any) {
	b.t.Helper()
	condition := fmt.Sprintf(format, args...)
	if err := chromedp.Do(b.ctx, chromedp.Poll[chromedp.Void](condition, chromedp.WithPollingInterval(10*time.Millisecond))); err != nil {
		text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		b.t.Fatalf("%s: %v; the page shows:\n%s", condition, err, text)
	}
}

func (b browserTab) waitForText(selector, text string) {
	b.t.Helper()
	b.waitUntil("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))", selector, text)
}

func (b browserTab) waitForCount(selector string, count int) {
	b.t.Helper()
	b.waitUntil("document.querySelectorAll(%q).length === %d", selector, count)
}

func (b browserTab) waitForFocus(selector string) {
	b.t.Helper()
	b.waitUntil("document.activeElement.matches(%q)", selector)
}

func (b browserTab) click(selector string) {
	b.t.Helper()
	b.run(chromedp.Click(chromedp.CSS(selector)))
}

func (b browserTab) pressKeys(keys string) {
	b.t.Helper()
	b.run(chromedp.KeyEvent(keys))
}

// pressTabUntil moves the focus with the keyboard alone.
func (b browserTab) pressTabUntil(selector string) {
	b.t.Helper()
	for range 30 {
		if isFocused, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf("document.activeElement.matches(%q)", selector))); isFocused {
			return
		}
		b.pressKeys(kb.Tab)
	}
	b.t.Fatalf("the keyboard does not reach %s", selector)
}

// chooseFiles gives every file the same name, so that only its index identifies it.
func (b browserTab) chooseFiles(selector string, files ...[]byte) {
	b.t.Helper()
	var paths []string
	for _, data := range files {
		paths = append(paths, writeTestFile(b.t, "photo.png", data))
	}
	b.run(chromedp.SetUploadFiles(chromedp.CSS(selector), paths))
}

// dropDirectory drops a directory with the files 1.png, 2.png and so on, and a hidden one.
func (b browserTab) dropDirectory(files ...[]byte) {
	b.t.Helper()
	directory := filepath.Dir(writeTestFile(b.t, ".hidden", nil))
	for i, data := range files {
		requireNoError(b.t, os.WriteFile(filepath.Join(directory, fmt.Sprint(i+1, ".png")), data, 0o600))
	}
	for _, eventType := range []input.DispatchDragEventType{"dragEnter", "dragOver", "drop"} {
		data := &input.DragData{Items: []*input.DragDataItem{}, Files: []string{directory}, DragOperationsMask: 1}
		_, err := chromedp.Call(b.ctx, input.DispatchDragEvent, input.DispatchDragEventParams{Type: eventType, X: 100, Y: 150, Data: data})
		requireNoError(b.t, err)
	}
}

func (b browserTab) setViewport(width int64, colorScheme string) {
	b.run(chromedp.EmulateViewport(width, 800))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: colorScheme}}})
	requireNoError(b.t, err)
}

// checkLayout checks, at a phone's width and a desktop's, that nothing overflows and that each
// control is 44 pixels a side or more. With go test -artifacts it also saves screenshots.
func (b browserTab) checkLayout(name string) {
	b.t.Helper()
	for _, viewport := range []struct {
		width       int64
		colorScheme string
	}{{phoneWidth, "dark"}, {desktopWidth, "light"}} {
		b.setViewport(viewport.width, viewport.colorScheme)
		b.waitUntil(`[document.documentElement, ...document.querySelectorAll("dialog[open]")].every(e => e.scrollWidth <= e.clientWidth)`)
		b.waitUntil(`[...document.querySelectorAll("a, input, button:not(.box)")].every(e => !e.checkVisibility() || Math.min(e.offsetWidth, e.offsetHeight) >= 44)`)
		if flag.Lookup("test.artifacts").Value.String() == "true" {
			screenshot, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			requireNoError(b.t, err)
			requireNoError(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), fmt.Sprint(name, "-", viewport.width, ".png")), screenshot, 0o600))
		}
	}
}
