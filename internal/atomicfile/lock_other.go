//go:build !unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
)

// lockFile does nothing: Windows does not let an open file be removed.
func lockFile(*os.File) error { return nil }

// removeUnlocked removes path, or fails with [ErrInUse] if its writer is alive.
func removeUnlocked(path string) error {
	err := os.Remove(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return err
	}
	return ErrInUse
}

// prepareRename closes the file, since an open one cannot be renamed.
func prepareRename(file *os.File) error { return file.Close() }
