package source

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"path"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/klauspost/compress/flate"
	"golang.org/x/text/encoding/charmap"

	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/internal/spool"
)

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

// newMemberItem returns the item for a name in an archive. Nothing is ever written
// under that name, so one that escapes the archive's root is harmless.
func (l *lister) newMemberItem(name string) Item {
	rel := path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:]
	return Item{Name: l.path + "/" + rel, Rel: rel}
}

func (l *lister) findInZip(ctx context.Context, file *io.SectionReader) error {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	archive.RegisterDecompressor(zip.Deflate, newInflater)
	var unpacked uint64
	for _, f := range archive.File {
		if unpacked += min(f.UncompressedSize64, maxTotalExpandedSize); unpacked > getMaxExpandedSize(file.Size()) {
			return errExpansionLimit
		}
		if !f.Mode().IsRegular() {
			if !f.Mode().IsDir() {
				l.skipped++
			}
			continue
		}
		item := l.newMemberItem(decodeZipName(&f.FileHeader))
		item.open = openZipEntry(f)
		if err := errors.Join(ctx.Err(), l.addIfSupported(item)); err != nil {
			return err
		}
	}
	l.sortAndTrimPaths(true)
	return nil
}

// decodeZipName returns an entry's name in UTF-8. Info-ZIP's Unicode Path field
// applies if it has the checksum of the name in the header (APPNOTE 4.6.9).
func decodeZipName(header *zip.FileHeader) string {
	const unicodePathID = 0x7075
	le := binary.LittleEndian
	for extra := header.Extra; len(extra) >= 4; {
		id, size := le.Uint16(extra), min(int(le.Uint16(extra[2:])), len(extra)-4)
		field := extra[4:][:size]
		if id == unicodePathID && size > 5 && field[0] == 1 && le.Uint32(field[1:]) == crc32.ChecksumIEEE([]byte(header.Name)) && utf8.Valid(field[5:]) {
			return string(field[5:])
		}
		extra = extra[4+size:]
	}
	if utf8.ValidString(header.Name) {
		return header.Name
	}
	name, _ := charmap.CodePage437.NewDecoder().String(header.Name) // the format's default, which Windows still writes
	return name
}

func openZipEntry(f *zip.File) fileOpener {
	return func() (io.ReadCloser, int64, error) {
		if f.Flags&1 != 0 {
			return nil, 0, errors.New("encrypted archives are not supported")
		}
		r, err := f.Open()
		return r, int64(f.UncompressedSize64), err
	}
}

// inflaters are reused, and are faster than the standard library's.
var inflaters = sync.Pool{New: func() any { return &inflater{flate.NewReader(nil), bufio.NewReader(nil)} }}

type inflater struct {
	io.Reader
	compressed *bufio.Reader
}

func newInflater(r io.Reader) io.ReadCloser {
	f := inflaters.Get().(*inflater)
	f.compressed.Reset(r)
	_ = f.Reader.(flate.Resetter).Reset(f.compressed, nil) // it cannot fail
	return f
}

func (f *inflater) Close() error {
	inflaters.Put(f)
	return nil
}

func isTar(head []byte) bool {
	if len(head) < 512 {
		return false
	}
	// Old archives have no magic number, but every header has a checksum.
	_, err := tar.NewReader(bytes.NewReader(head[:512])).Next()
	return err == nil || string(head[257:262]) == "ustar"
}

// A tarLister gives random access to a tar's images. They are read in place
// from a file on disk, and otherwise copied to a temporary one.
type tarLister struct {
	*lister
	archive *tar.Reader
	file    *io.SectionReader // what archive reads, if that can seek
	spool   spool.File
	readers map[string]fileOpener // by name, for hard links
}

func (l *lister) findInTar(ctx context.Context, r io.Reader) error {
	t := &tarLister{lister: l, archive: tar.NewReader(r), readers: map[string]fileOpener{}}
	t.file, _ = r.(*io.SectionReader)
	l.closeLater(&t.spool)
	var err error
	for err == nil {
		if err = ctx.Err(); err == nil {
			err = t.next()
		}
	}
	l.sortAndTrimPaths(true)
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF) && len(l.items) > 0:
		return l.add(Item{Name: l.path, Err: errors.New("the archive is truncated")})
	}
	return err
}

func (t *tarLister) next() error {
	header, err := t.archive.Next()
	if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
		return err
	}
	item := t.newMemberItem(header.Name)
	switch header.Typeflag {
	case tar.TypeDir, tar.TypeXGlobalHeader:
		return nil
	case tar.TypeLink:
		item.open = t.readers[t.newMemberItem(header.Linkname).Rel]
	case tar.TypeReg, tar.TypeGNUSparse:
		if item.open, err = t.locate(item, header); err != nil {
			return err
		}
	}
	if item.open == nil || isHidden(item.Rel) {
		return t.skip()
	}
	t.readers[item.Rel] = item.open
	return t.add(item)
}

// locate returns a way to read the current entry later, or nil if it is no image.
func (t *tarLister) locate(item Item, header *tar.Header) (fileOpener, error) {
	head := readHead(t.archive, decode.SniffLen)
	sparse := header.Typeflag == tar.TypeGNUSparse || header.PAXRecords["GNU.sparse.major"]+header.PAXRecords["GNU.sparse.size"] != ""
	switch {
	case isHidden(item.Rel), !decode.NamedLikeImage(item.Rel) && !decode.LooksLikeImage(head):
		return nil, nil
	case header.Size > decode.MaxBytes:
		return openSection(nil, 0, header.Size), nil // rejected by its size, unread
	case sparse:
		return func() (io.ReadCloser, int64, error) {
			return nil, 0, errors.New("sparse tar entries are not supported")
		}, nil
	case t.file != nil:
		offset, err := t.file.Seek(0, io.SeekCurrent)
		return openSection(t.file, offset-int64(len(head)), header.Size), err
	}
	copied, err := spoolImages(&t.spool, io.MultiReader(bytes.NewReader(head), t.archive))
	return openSection(copied, 0, header.Size), err
}
