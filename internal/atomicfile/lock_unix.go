//go:build unix

package atomicfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// lockFile takes an exclusive lock that ends when file is closed. It fails with
// [ErrInUse] if another writer has the lock, or has renamed or removed the file.
// On a file system without locks, only the second test applies.
func lockFile(file *os.File) error {
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return ErrInUse
	}
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Lstat(file.Name()); err != nil || !os.SameFile(opened, named) {
		return ErrInUse
	}
	return nil
}

// removeUnlocked removes path, or fails with [ErrInUse] if its writer is alive.
func removeUnlocked(path string) error {
	file, err := os.OpenFile(path, os.O_RDWR|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := lockFile(file); err != nil {
		return err
	}
	return os.Remove(path)
}

// prepareRename leaves the file open, so that its lock outlasts the rename.
func prepareRename(*os.File) error { return nil }
