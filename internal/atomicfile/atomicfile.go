// Package atomicfile writes a file whole or not at all.
//
// The data goes to a partial file beside the destination, which is renamed when
// it is complete. A killed process leaves the partial file under a visible name;
// the next write of that destination removes it, and so does [RemoveAbandoned].
package atomicfile

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sparsight/sparsight/internal/usererror"
)

// ErrInUse means that another writer has the same destination open.
var ErrInUse = errors.New("another process is writing this file")

// Options control a write. The zero value replaces the destination, and keeps its mode.
type Options struct {
	Private   bool // mode 0600, for faces and secrets
	NoReplace bool // fail with [fs.ErrExist] if the destination exists or appears meanwhile
	NoSync    bool // skip fsync, for many small files: they survive a kill, but not a power failure
}

// Write stores at path what write produces. If it fails, path is unchanged. An
// error of write's own is returned as it is; the others name path.
//
// A symbolic link is followed. A device or a pipe is written in place.
func Write(path string, options Options, write func(io.Writer) error) error {
	return WriteFile(path, options, func(file *os.File) error {
		buffered := bufio.NewWriterSize(file, 64<<10)
		if err := write(buffered); err != nil {
			return err
		}
		return buffered.Flush()
	})
}

// WriteBytes is [Write] for data that is in memory.
func WriteBytes(path string, options Options, data []byte) error {
	return WriteFile(path, options, func(file *os.File) error {
		_, err := file.Write(data)
		return err
	})
}

// WriteFile is [Write] for a caller that needs to seek, or the partial file's name.
func WriteFile(path string, options Options, write func(*os.File) error) error {
	if _, err := os.Lstat(path); err == nil && options.NoReplace {
		return newWriteError(path, fs.ErrExist)
	}
	destination, mode := path, fs.FileMode(0o666)
	existing, err := os.Stat(path)
	if err == nil {
		if destination, err = filepath.EvalSymlinks(path); err != nil || !existing.Mode().IsRegular() {
			return writeInPlace(path, write)
		}
		// A rename would replace a read-only file, which an ordinary write refuses.
		if err := writeInPlace(path, func(*os.File) error { return nil }); err != nil {
			return err
		}
		mode = existing.Mode().Perm()
	}
	if options.Private {
		mode = 0o600
	}
	partial, err := createPartial(destination, mode)
	if err != nil {
		return newWriteError(path, err)
	}
	defer partial.discard()
	if existing != nil {
		_ = partial.Chmod(mode) // undoes the umask; FAT has no modes
	}
	if err := write(partial.File); err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok && cause.Path == partial.Name() {
			cause.Path = path
		}
		return err
	}
	return newWriteError(path, partial.commit(destination, options))
}

func writeInPlace(path string, write func(*os.File) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return newWriteError(path, err)
	}
	return errors.Join(write(file), file.Close())
}

// newWriteError names path in place of the partial file. A nil err stays nil.
func newWriteError(path string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*os.LinkError](err); ok {
		err = cause.Err
	}
	return &fs.PathError{Op: "write", Path: path, Err: usererror.Cause(err)}
}
