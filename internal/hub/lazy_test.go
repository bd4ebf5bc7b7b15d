package hub

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
)

func TestLoaderCachesOnlySuccess(t *testing.T) {
	store := Store{Directory: t.TempDir()}
	expectedPath, loadCount := filepath.Join(store.Directory, testModel.File), 0
	load := NewLoader(store, testModel, func(_ context.Context, path string) (*string, error) {
		if loadCount++; loadCount == 1 {
			return nil, context.Canceled
		}
		return &path, nil
	})
	if _, err := load(t.Context()); !errors.Is(err, ErrUnavailable) {
		t.Fatalf("without the file: got %v, expected ErrUnavailable", err)
	}
	writeFile(t, expectedPath, weights)
	if _, err := load(t.Context()); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, expected context.Canceled", err)
	}
	for range 2 {
		path, err := load(t.Context())
		requireNoError(t, err)
		if *path != expectedPath || loadCount != 2 {
			t.Errorf("got %q after %d loads, expected %q after 2", *path, loadCount, expectedPath)
		}
	}
}
