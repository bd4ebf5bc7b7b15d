package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	partialSuffix = ".sparsight-partial"
	maxStemLength = 200 // in bytes; file systems allow names of 255
)

// PartialPath returns the name that path has while it is being written.
func PartialPath(path string) string {
	directory, name := filepath.Split(path)
	if len(name) > maxStemLength {
		name = strings.ToValidUTF8(name[:maxStemLength], "")
	}
	return directory + name + partialSuffix
}

// RemoveAbandoned removes the partial files that killed processes left in
// directory. It leaves those that are being written, and ignores errors. A file
// whose name is a removed file's plus one of companionSuffixes is removed with it.
func RemoveAbandoned(directory string, companionSuffixes ...string) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if strings.HasSuffix(path, partialSuffix) && removeUnlocked(path) == nil {
			for _, suffix := range companionSuffixes {
				os.Remove(path + suffix)
			}
		}
	}
}

// A partialFile is locked for as long as its writer lives.
type partialFile struct {
	*os.File
	renamed bool
}

// createPartial always makes a new file: another user may hold an old one open.
func createPartial(destination string, mode fs.FileMode) (*partialFile, error) {
	path := PartialPath(destination)
	if err := removeUnlocked(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return nil, ErrInUse
	} else if err != nil {
		return nil, err
	}
	if err := lockFile(file); err != nil {
		file.Close()
		return nil, err
	}
	return &partialFile{File: file}, nil
}

// commit gives the partial file the name destination.
func (p *partialFile) commit(destination string, options Options) error {
	if !options.NoSync {
		if err := p.Sync(); err != nil {
			return err
		}
	}
	if err := prepareRename(p.File); err != nil {
		return err
	}
	if options.NoReplace {
		// Unlike a rename, a link fails if its name is taken. Where there are no
		// hard links, as on FAT, an empty file reserves the name.
		if err := os.Link(p.Name(), destination); err == nil || errors.Is(err, fs.ErrExist) {
			return err
		}
		reserved, err := os.OpenFile(destination, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		reserved.Close()
	}
	err := os.Rename(p.Name(), destination)
	p.renamed = err == nil
	return err
}

// discard removes the partial name, unless commit has, and releases the lock.
func (p *partialFile) discard() {
	if !p.renamed {
		_ = prepareRename(p.File)
		os.Remove(p.Name())
	}
	p.Close()
}
