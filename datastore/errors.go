package datastore

import (
	"errors"
	"fmt"
	"io/fs"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/sparsight/sparsight/internal/usererror"
)

// The errors that callers can test for.
var (
	ErrNotGallery           = errors.New("not a sparsight gallery")
	ErrNewer                = errors.New("made by a newer sparsight")
	ErrDamaged              = errors.New("the gallery is damaged")
	ErrReadOnly             = errors.New("the gallery is read-only")
	ErrBusy                 = errors.New("another process is keeping the gallery locked")
	ErrReplaced             = errors.New("the file was replaced or removed while it was open")
	ErrFeatureConfigChanged = errors.New("the gallery's features or cropping were changed meanwhile")
	ErrNotFound             = errors.New("not in the gallery")
	ErrExists               = errors.New("already in the gallery")
	ErrStale                = errors.New("changed since it was listed")
)

var (
	errReplaced = usererror.Hint(ErrReplaced, "open the gallery again")
	errDamaged  = usererror.Hint(ErrDamaged, "restore it from a backup, or enrol into a new one")
	errBusy     = usererror.Hint(ErrBusy, "try again when that process has finished")
)

// translateError says what an error of SQLite's means for a gallery.
func translateError(err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	if cause.Code() == codes.SQLITE_READONLY_DBMOVED {
		return errReplaced
	}
	if cause.Code() == codes.SQLITE_READONLY_ROLLBACK {
		return usererror.Hint(fmt.Errorf("a change was interrupted, and cannot be undone while %w", ErrReadOnly),
			"open it once with permission to write")
	}
	switch cause.Code() & 0xff { // the primary code
	case codes.SQLITE_NOTADB:
		return ErrNotGallery
	case codes.SQLITE_CORRUPT:
		return errDamaged
	case codes.SQLITE_READONLY:
		return usererror.Hint(ErrReadOnly, "changing it takes permission to write to both the file and its directory")
	case codes.SQLITE_BUSY:
		return errBusy
	case codes.SQLITE_FULL, codes.SQLITE_IOERR:
		return usererror.Hint(err, "check the disk and its free space, then try again; what was saved before is intact")
	case codes.SQLITE_CANTOPEN:
		return usererror.Hint(err, "check the permissions of the file and its directory")
	}
	return err
}

// wrapWithPath names the file in an error about it.
func wrapWithPath(path string, err error) error {
	switch {
	case err == nil || errors.Is(err, ErrNotFound) || errors.Is(err, ErrExists) || errors.Is(err, ErrStale):
		return err
	case errors.Is(err, fs.ErrNotExist):
		return missingError(path)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// missingError is a path with no gallery at it.
type missingError string

func (m missingError) Error() string { return "there is no gallery at " + string(m) }
func (m missingError) Unwrap() error { return fs.ErrNotExist }
