package source

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
	"github.com/sparsight/sparsight/pipeline/internal/spool"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
)

const (
	headSize     = 512                     // identifies every kind of file; tar needs the most
	maxTextBytes = matrixfile.MaxTextBytes // bytes of a list, or of a matrix that is text or piped

	sourceKindsHint = "a source is an image, a video, a directory, a zip or tar archive, a CSV list of paths, or a .npy, .npz, .mat or .csv matrix"
)

// find fills l.items from l.path, whatever its type.
func (l *lister) find(ctx context.Context) error {
	info, err := os.Stat(l.path)
	switch {
	case l.path == "-":
		return l.findInStream(ctx, cmp.Or(l.Stdin, io.Reader(os.Stdin)), false)
	case err == nil && info.IsDir():
		l.directory = l.path
		return l.findInDirectory(ctx)
	case matrixfile.Named(l.path):
		table, err := matrixfile.Read(l.path, l.getMatrixOptions())
		return l.addRows(table, errors.Unwrap(err)) // without the path, which the caller adds
	case err != nil:
		return usererror.Hint(usererror.Cause(err), sourceKindsHint)
	}
	return l.findInFile(ctx, info)
}

func (l *lister) findInFile(ctx context.Context, info os.FileInfo) error {
	var head []byte
	if info.Mode().IsRegular() {
		item := Item{Name: l.path, Rel: filepath.Base(l.path), open: openFile(l.path)}
		head, l.base = item.readHead(), filepath.Dir(l.path)
		if item.frames = findVideoFile(item, head); decode.NamedLikeImage(l.path) || (item.IsVideo() || decode.LooksLikeImage(head)) && !isTar(head) {
			l.directory = l.base
			return l.add(item)
		}
	}
	file, err := os.Open(l.path)
	if err != nil {
		return usererror.Cause(err)
	}
	switch {
	case isZip(head):
		l.closeLater(file)
		return l.findInZip(ctx, io.NewSectionReader(file, 0, info.Size()))
	case isTar(head):
		l.closeLater(file)
		return l.findInTar(ctx, io.NewSectionReader(file, 0, info.Size()))
	case head == nil: // a pipe, which may be a video that is read later
		l.closeLater(file)
	default:
		defer file.Close()
	}
	return l.findInStream(ctx, file, false)
}

// findInStream reads what cannot seek. It removes one layer of compression at most.
func (l *lister) findInStream(ctx context.Context, r io.Reader, isDecompressed bool) error {
	in := bufio.NewReaderSize(r, 1<<16)
	head, err := in.Peek(headSize)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return usererror.Cause(err)
	case len(head) == 0:
		return usererror.Hint(errors.New("it is empty"), sourceKindsHint)
	case isTar(head):
		return l.findInTar(ctx, in)
	case isZip(head):
		copied := new(spool.File)
		l.closeLater(copied)
		file, err := spoolImages(copied, in)
		if err != nil {
			return err
		}
		return l.findInZip(ctx, file)
	}
	head = bytes.Clone(head) // reading overwrites it
	item := Item{Name: l.path, Rel: filepath.Base(l.path)}
	size := getFileSize(r)
	frames, stream, err := findVideoStream(in, head, size >= 0)
	switch item.frames = frames; {
	case err != nil:
		return err
	case item.IsVideo() && isDecompressed:
		return usererror.Hint(errors.New("a compressed video file is not supported"), "decompress it first")
	case item.IsVideo():
		return l.add(item)
	case decode.LooksLikeImage(head):
		data, err := readAll(stream, size, decode.MaxBytes)
		item.open = openBytes(data)
		return errors.Join(err, l.add(item))
	case matrixfile.DeclaredSize(head) > maxTextBytes:
		return usererror.Hint(newSizeError(maxTextBytes), "give it as a .npy file")
	}
	if open := newDecompressor(head); open != nil && !isDecompressed {
		content, err := decompress(in, open)
		if err != nil {
			return err
		}
		defer content.Close()
		if err := l.findInStream(ctx, content, true); err != nil {
			return err
		}
		return verifyTrailer(content)
	}
	if !matrixfile.Is(head) && !csvfile.IsText(head) {
		return usererror.Hint(errors.New("not a kind of file that sparsight reads"), sourceKindsHint)
	}
	data, err := readAll(in, size, maxTextBytes)
	if errors.Is(err, decode.ErrTooLarge) && csvfile.IsText(head) {
		return matrixfile.ErrTextTooLarge
	} else if err != nil {
		return err
	}
	return l.findInTable(data)
}

// findInTable reads a list of paths or a matrix.
func (l *lister) findInTable(data []byte) error {
	if !matrixfile.Is(data) {
		file, err := csvfile.Parse(data)
		if err != nil {
			return err
		}
		if list := l.asList(file); list != nil {
			return list.read()
		}
	}
	table, err := matrixfile.Parse(l.path, data, l.getMatrixOptions())
	if errors.Is(err, matrixfile.ErrNoNumbers) {
		return usererror.Hint(errors.New("it has neither paths of images nor rows of numbers"), sourceKindsHint)
	}
	return l.addRows(table, err)
}

// readAll is [spool.ReadAll] with an error that states the limit.
func readAll(r io.Reader, fileSize int64, limit int) ([]byte, error) {
	data, err := spool.ReadAll(r, fileSize, int64(limit))
	if errors.Is(err, spool.ErrLimit) {
		err = newSizeError(limit)
	}
	return data, err
}

func newSizeError(limit int) error {
	return fmt.Errorf("%w: it may have up to %d MiB", decode.ErrTooLarge, limit>>20)
}

// needsOwnLabels reports whether labels must come from the source itself.
func (l *lister) needsOwnLabels() bool {
	return l.need == Labelled && l.Label == "" && l.labelFrom == nil
}

func (l *lister) getMatrixOptions() matrixfile.Options {
	return matrixfile.Options{Labels: l.Labels, Labelled: l.needsOwnLabels(), Named: l.Label != "", DataSet: true}
}

// addRows adds an item for each row, unless reading the table gave an error.
func (l *lister) addRows(table *matrixfile.Table, err error) error {
	if err != nil {
		return err
	}
	l.labelled = true
	l.listing.Tables = append(l.listing.Tables, Table{l.path, table.Layout})
	if l.OnTable != nil {
		l.OnTable(Table{l.path, table.Layout})
	}
	l.items = make([]Item, table.Samples.Rows)
	for i := range l.items {
		item, row := &l.items[i], "#"+strconv.Itoa(i+1)
		*item = Item{Name: l.path + row, Rel: filepath.Base(l.path) + row, Vector: table.Samples.Row(i), Headings: table.Headings}
		if table.Labels != nil {
			item.Label = table.Labels[i]
		}
		if table.Parts != nil {
			item.Part = table.Parts[i]
		}
	}
	return nil
}
