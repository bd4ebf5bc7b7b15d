package hub

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/sparsight/sparsight/internal/atomicfile"
)

const (
	// A smaller file is hashed at every use, which takes a few milliseconds.
	minStampedSize = 8 << 20
	// A file that is younger could change again within the resolution of its
	// modification time, which is two seconds on FAT.
	minStampedAge = 2 * time.Second
)

// verifyFile checks that path holds m. A large file is hashed once: a stamp in the
// cache then stands for the hash, until the file's size or modification time changes.
func verifyFile(path string, m Model) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() != m.Size {
		return fmt.Errorf("%s: %w", path, newSizeError(info.Size(), m))
	}
	stamp := getStampPath(path, info, m)
	if _, err := os.Stat(stamp); err == nil {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := copyVerified(io.Discard, file, m); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if stamp != "" && os.MkdirAll(filepath.Dir(stamp), 0o755) == nil {
		_ = atomicfile.WriteBytes(stamp, atomicfile.Options{NoSync: true}, nil) // or else the file is hashed again
	}
	return nil
}

// getStampPath returns the name of the empty file which records that this version
// of path was verified, or "" if it has to be hashed.
func getStampPath(path string, info fs.FileInfo, m Model) string {
	directory, err := getCacheDirectory("verified")
	if err != nil || m.Size < minStampedSize || time.Since(info.ModTime()) < minStampedAge {
		return ""
	}
	if path, err = filepath.Abs(path); err != nil {
		return ""
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", m.SHA256, info.ModTime().UnixNano(), path))
	return filepath.Join(directory, hex.EncodeToString(key[:16]))
}

// copyVerified copies src to dst, and fails with [ErrMismatch] unless that was
// exactly m. It reads at most one byte more than m.Size.
func copyVerified(dst io.Writer, src io.Reader, m Model) error {
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(dst, hash), io.LimitReader(src, m.Size+1))
	switch sum := hex.EncodeToString(hash.Sum(nil)); {
	case err != nil:
		return err
	case size > m.Size:
		return fmt.Errorf("%w: it has more than %d bytes", ErrMismatch, m.Size)
	case size < m.Size:
		return newSizeError(size, m)
	case sum != m.SHA256:
		return fmt.Errorf("%w: its SHA-256 is %s, not %s", ErrMismatch, sum, m.SHA256)
	}
	return nil
}

func newSizeError(size int64, m Model) error {
	return fmt.Errorf("%w: it has %d bytes, not %d", ErrMismatch, size, m.Size)
}
