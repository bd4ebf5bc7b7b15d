//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestModeIsKeptUnlessPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.bin")
	requireNoError(t, WriteBytes(path, Options{}, nil))
	for private, expected := range map[bool]fs.FileMode{false: 0o664, true: 0o600} {
		requireNoError(t, os.Chmod(path, 0o664))
		expectMode := func(name string) {
			if info, err := os.Stat(name); err != nil || info.Mode().Perm() != expected {
				t.Errorf("private %t: %s is %v, %v; expected %v", private, name, info, err, expected)
			}
		}
		requireNoError(t, WriteFile(path, Options{Private: private}, func(partial *os.File) error {
			expectMode(partial.Name())
			return nil
		}))
		expectMode(path)
	}
}

func TestSymbolicLinkIsFollowed(t *testing.T) {
	target, link := filepath.Join(t.TempDir(), "target"), filepath.Join(t.TempDir(), "link")
	requireNoError(t, os.WriteFile(target, []byte("old"), 0o600))
	requireNoError(t, os.Symlink(target, link))
	requireNoError(t, WriteBytes(link, Options{}, []byte("new")))
	expectOnlyFile(t, target, "new")
}

func TestPipeIsWrittenInPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	requireNoError(t, unix.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	requireNoError(t, err)
	defer reader.Close()
	requireNoError(t, WriteBytes(path, Options{}, []byte("data")))
	buffer := make([]byte, 8)
	if n, err := reader.Read(buffer); err != nil || string(buffer[:n]) != "data" {
		t.Errorf("the pipe gave %q, %v", buffer[:n], err)
	}
}
