//go:build unix

package server

import (
	"errors"
	"net/http"
	"os"
	"sync"
	"testing"

	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func TestServerReloadsReplacedFile(t *testing.T) {
	s, other := startPopulatedServer(t, 1), startServer(t)
	other.enroll("new", drawFace(2, 1), drawFace(2, 2))
	s.findBestLabel(drawFace(1, 1))
	requireNoError(t, os.Rename(other.galleryPath, s.galleryPath))
	var queries sync.WaitGroup
	for range 4 {
		queries.Go(func() {
			if got := s.findBestLabel(drawFace(2, 1)); got != "new" {
				t.Errorf("the answer is %q, from the old file", got)
			}
		})
	}
	queries.Wait()
	s.enroll("later", drawFace(3, 1))
	s.expectClasses("later:1 new:2")

	requireNoError(t, os.Remove(s.galleryPath))
	s.call(http.MethodPost, "/classify", drawFace(2, 1)).expectError(http.StatusConflict, "empty")
	requireNoError(t, os.WriteFile(s.galleryPath, []byte("something else"), 0o600))
	s.call(http.MethodGet, "/classes", nil).expectError(http.StatusInternalServerError, "internal")
	requireNoError(t, os.Remove(s.galleryPath))
	s.enroll("again", drawFace(1, 1))
	s.expectClasses("again:1")
}

func TestServerDropsFileDeletedDuringCreation(t *testing.T) {
	s := startServer(t)
	err := s.gallery.Use(t.Context(), func(g *pipeline.Gallery) error {
		_, err := g.Enroll(t.Context(), source.Images("first", synth.Face(1, 1, synth.None)))
		return errors.Join(err, os.Remove(s.galleryPath))
	})
	if !errors.Is(err, pipeline.ErrReplaced) {
		t.Errorf("got %v, expected ErrReplaced", err)
	}
	s.call(http.MethodPost, "/classify", drawFace(1, 1)).expectError(http.StatusConflict, "empty")
	s.enroll("second", drawFace(2, 1))
	s.expectClasses("second:1")
}

func TestRequestFailsIfFileIsReplacedDuringIt(t *testing.T) {
	s := startPopulatedServer(t, 1)
	err := s.gallery.Use(t.Context(), func(*pipeline.Gallery) error { return os.Rename(s.galleryPath, s.galleryPath+".old") })
	if !errors.Is(err, pipeline.ErrReplaced) {
		t.Errorf("got %v, expected ErrReplaced", err)
	}
}
