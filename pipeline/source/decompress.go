package source

import (
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/internal/spool"
)

// Limits on decompression. Real images shrink by far less than maxRatio.
const (
	baseExpandedSize     = 256 << 20
	maxRatio             = 200
	maxTotalExpandedSize = 1 << 40
	maxSpooledBytes      = 64 << 30
)

var errExpansionLimit = usererror.Hint(
	fmt.Errorf("%w: an archive may unpack to %d MiB plus %d times its own size", decode.ErrTooLarge, baseExpandedSize>>20, maxRatio),
	"if you trust it, unpack it yourself and give the directory")

// getMaxExpandedSize returns the most that so many compressed bytes may expand to.
func getMaxExpandedSize(compressed int64) uint64 {
	return min(baseExpandedSize+maxRatio*uint64(compressed), maxTotalExpandedSize)
}

type decompressor func(io.Reader) (io.ReadCloser, error)

// newDecompressor returns the reader for a stream that starts with head, or nil.
func newDecompressor(head []byte) decompressor {
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }
	case bytes.HasPrefix(head, []byte("BZh")) && bytes.HasPrefix(head[min(4, len(head)):], []byte("1AY&SY")):
		return func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return func(r io.Reader) (io.ReadCloser, error) {
			content, err := xz.NewReader(r)
			return io.NopCloser(content), err
		}
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")),
		len(head) >= 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18": // a skippable frame, as pzstd writes first
		return func(r io.Reader) (io.ReadCloser, error) {
			content, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(baseExpandedSize))
			if err != nil {
				return nil, err
			}
			return content.IOReadCloser(), nil
		}
	}
	return nil
}

// decompress wraps r in a reader that fails as soon as it has grown past getMaxExpandedSize.
func decompress(r io.Reader, open decompressor) (io.ReadCloser, error) {
	compressed := &countingReader{Reader: r}
	content, err := open(compressed)
	return &expansionLimiter{ReadCloser: content, compressed: compressed}, err
}

// verifyTrailer reads on to the checksum, which comes after a tar's own end. A truncated
// tar reports that itself, and zeros may follow the stream, as BSD tar pads a pipe.
func verifyTrailer(content io.Reader) error {
	_, err := io.Copy(io.Discard, content)
	switch err { //nolint:errorlint // the decompressors wrap none of these
	case nil, io.ErrUnexpectedEOF, gzip.ErrHeader, zstd.ErrMagicMismatch, bzip2.StructuralError("bad magic value in continuation file"):
		return nil
	}
	return fmt.Errorf("it is damaged: %w", err)
}

type countingReader struct {
	io.Reader
	total int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.total += int64(n)
	return n, err
}

type expansionLimiter struct {
	io.ReadCloser
	compressed *countingReader
	total      uint64
}

func (g *expansionLimiter) Read(p []byte) (int, error) {
	if g.total > getMaxExpandedSize(g.compressed.total) {
		return 0, errExpansionLimit
	}
	n, err := g.ReadCloser.Read(p)
	g.total += uint64(n)
	return n, err
}

// spoolImages appends an archive, or one of its members, to file.
func spoolImages(file *spool.File, r io.Reader) (*io.SectionReader, error) {
	part, err := file.Append(r, maxSpooledBytes)
	if errors.Is(err, spool.ErrLimit) {
		err = usererror.Hint(fmt.Errorf("%w: a piped or compressed archive may hold up to %d GiB of images", decode.ErrTooLarge, maxSpooledBytes>>30),
			"unpack it and give the directory")
	}
	return part, err
}
