// Package spool keeps streams in temporary files, so that their size costs no memory.
package spool

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/sparsight/sparsight/internal/usererror"
)

// ErrLimit reports input beyond the caller's limit.
var ErrLimit = errors.New("the input exceeds the size limit")

// A File holds parts of a stream in a temporary file, which is created on first use.
type File struct {
	file     *os.File
	size     int64
	isLinked bool
}

// Append copies r to the file. It returns [ErrLimit] once the file exceeds limit bytes.
func (f *File) Append(r io.Reader, limit int64) (part *io.SectionReader, err error) {
	if f.file == nil {
		if f.file, err = os.CreateTemp("", "sparsight-"); err != nil {
			return nil, usererror.Hint(err, "set TMPDIR to a directory with room for the unpacked input")
		}
		// Where an open file can be unlinked, not even a crash leaves faces behind.
		f.isLinked = os.Remove(f.file.Name()) != nil
	}
	n, err := io.Copy(f.file, io.LimitReader(r, limit+1-f.size))
	part = io.NewSectionReader(f.file, f.size, n)
	if f.size += n; f.size > limit {
		err = ErrLimit
	}
	return part, err
}

// Close removes the file.
func (f *File) Close() error {
	if f.file == nil {
		return nil
	}
	err := f.file.Close()
	if f.isLinked {
		err = errors.Join(err, os.Remove(f.file.Name()))
	}
	return err
}

// ReadAll reads a file of fileSize bytes, or a stream of unknown length if that is not positive.
// It returns [ErrLimit] beyond limit bytes, without having held more than 64 MiB in memory.
func ReadAll(r io.Reader, fileSize, limit int64) ([]byte, error) {
	const maxBufferedBytes = 64 << 20
	if fileSize > limit {
		return nil, ErrLimit
	}
	if fileSize > 0 {
		data := make([]byte, fileSize)
		n, err := io.ReadFull(r, data)
		if errors.Is(err, io.ErrUnexpectedEOF) { // part of the file had been read before
			err = nil
		}
		return data[:n], err
	}
	start, err := io.ReadAll(io.LimitReader(r, min(maxBufferedBytes, limit+1)))
	if err != nil || int64(len(start)) < min(maxBufferedBytes, limit+1) {
		return start, err
	}
	var copied File
	defer copied.Close()
	whole, err := copied.Append(io.MultiReader(bytes.NewReader(start), r), limit)
	if err != nil {
		return nil, err
	}
	return ReadAll(whole, whole.Size(), limit)
}
