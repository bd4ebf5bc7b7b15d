// Package hub finds pretrained networks on disk, and downloads those that are
// missing. It returns only files that have the pinned size and SHA-256.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// The errors that callers can test for.
var (
	// ErrUnavailable is wrapped by every error of [Store.Fetch] but cancellation.
	ErrUnavailable = errors.New("is unavailable")
	// ErrMismatch means that a file or a response is not the pinned model.
	ErrMismatch = errors.New("it is not the published file")
	// ErrOffline means that HF_HUB_OFFLINE forbids the download.
	ErrOffline = errors.New("it is not cached, and HF_HUB_OFFLINE is set")
)

// UnavailableError says which model is unavailable, and why.
type UnavailableError struct {
	Model Model
	Cause error
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("model %s %v: %v", e.Model.Name, ErrUnavailable, e.Cause)
}

func (e *UnavailableError) Unwrap() []error { return []error{ErrUnavailable, e.Cause} }

// Store says where models are kept. The zero value is valid.
type Store struct {
	// Directory holds models by their published names, and then nothing is
	// downloaded. "" means $SPARSIGHT_MODELS, or else the cache and downloads.
	Directory string
	// Progress, if not nil, receives the byte counts of a download.
	Progress func(name string, done, total int64)
}

// Fetch returns the path of a verified copy of m, which it downloads if necessary.
// It is safe for concurrent use, by any number of processes.
func (s Store) Fetch(ctx context.Context, m Model) (path string, err error) {
	path, err = s.Find(m)
	if err != nil && s.getDirectory() == "" {
		path, err = s.download(ctx, m)
	}
	switch {
	case err == nil:
		return path, nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	}
	return "", &UnavailableError{m, err}
}

// Find is [Store.Fetch] without the download. Its error wraps [fs.ErrNotExist]
// if there is no copy, and [ErrMismatch] if there is only a wrong one.
func (s Store) Find(m Model) (path string, err error) {
	err = fs.ErrNotExist
	for _, candidate := range s.listCandidates(m) {
		switch cause := verifyFile(candidate, m); {
		case cause == nil:
			return candidate, nil
		case errors.Is(err, fs.ErrNotExist):
			err = cause
		}
	}
	return "", err
}

func (s Store) getDirectory() string { return cmp.Or(s.Directory, os.Getenv("SPARSIGHT_MODELS")) }

// listCandidates returns the paths at which m may be, in order of preference.
func (s Store) listCandidates(m Model) (paths []string) {
	if directory := s.getDirectory(); directory != "" {
		return []string{filepath.Join(directory, m.File)}
	}
	if cache, err := getCacheDirectory("models"); err == nil {
		paths = append(paths, filepath.Join(cache, m.File))
	}
	if repository, revisionAndFile, ok := m.parseHubURL(); ok {
		if cache, err := getHubCacheDirectory(); err == nil {
			paths = append(paths, filepath.Join(cache, "models--"+strings.ReplaceAll(repository, "/", "--"), "snapshots", revisionAndFile))
		}
	}
	return paths
}

// getCacheDirectory returns a subdirectory of sparsight's cache.
func getCacheDirectory(name string) (string, error) {
	if root := os.Getenv("SPARSIGHT_CACHE"); root != "" {
		return filepath.Join(root, name), nil
	}
	root, err := os.UserCacheDir()
	return filepath.Join(root, "sparsight", name), err
}

// getHubCacheDirectory returns the cache of Hugging Face's own clients, which is only read.
func getHubCacheDirectory() (string, error) {
	if cache := os.Getenv("HF_HUB_CACHE"); cache != "" {
		return cache, nil
	}
	if home := os.Getenv("HF_HOME"); home != "" {
		return filepath.Join(home, "hub"), nil
	}
	if cache := os.Getenv("XDG_CACHE_HOME"); cache != "" {
		return filepath.Join(cache, "huggingface", "hub"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".cache", "huggingface", "hub"), err
}
