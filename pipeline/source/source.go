// Package source finds the images, videos or feature vectors at a path, and
// their labels.
//
// A [Source] is only a description. Listing it names and labels every [Item]
// without decoding any; items are then read in any order, by any goroutine.
package source

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"path/filepath"
	"strconv"

	"github.com/sparsight/sparsight/pipeline/matrixfile"
)

// Options say how to read a source. The zero value is the usual choice.
type Options struct {
	Label     string    // the label of every item
	LabelFrom string    // a regular expression whose first group is the label
	Exclude   string    // a regular expression for names to exclude
	Labels    string    // a matrix's labels: a file, or the name of a variable or column
	Stdin     io.Reader // what the path "-" reads; nil means os.Stdin

	// OnTable, if set, receives each of [Listing.Tables] as it is read, for
	// a caller that leaves listing to another package.
	OnTable func(Table)
	// OnVideo, if set, is called when a video is listed.
	OnVideo func()
}

// A Source is a set of images or of feature vectors. The zero value is empty.
type Source struct{ parts []part }

// A part adds its items to a listing.
type part func(ctx context.Context, into *Listing, need Need) error

// Need says whether the items of a listing must have labels.
type Need bool

// Enrolling and evaluating need labels; classifying does not.
const (
	Labelled   Need = true
	Unlabelled Need = false
)

// A Listing is what a source holds. Close it when its items have been read.
type Listing struct {
	Items    []Item // directories and archives in natural order; lists and matrices in their own
	Skipped  int    // files that are hidden, excluded or not images
	Tables   []Table
	closers  []io.Closer
	isJoined bool // it is of more than one source
}

// A Table says which parts of a matrix file were used, and which were omitted.
type Table struct {
	Path string
	matrixfile.Layout
}

// Close releases the archives and temporary files behind the items.
func (l *Listing) Close() (err error) {
	for _, c := range l.closers {
		err = errors.Join(err, c.Close())
	}
	l.closers = nil
	return err
}

// List finds the source's items. It fails if the options are wrong, if labels
// are needed and unclear, or if no path holds anything usable. A failure of one
// path or file among several is an item's error instead.
func (s Source) List(ctx context.Context, need Need) (*Listing, error) {
	listing := &Listing{isJoined: len(s.parts) > 1}
	var failures []error
	for _, add := range s.parts {
		err := add(ctx, listing, need)
		if u, ok := errors.AsType[*pathError](err); ok && ctx.Err() == nil {
			listing.Items = append(listing.Items, Item{Name: u.path, Rel: filepath.Base(u.path), Err: u.err})
			if failures = append(failures, err); len(failures) < len(s.parts) {
				continue
			}
			err = failures[0]
		}
		if err != nil {
			return nil, errors.Join(err, listing.Close())
		}
	}
	if len(listing.Items) == 0 && listing.Skipped > 0 {
		return nil, errors.Join(ErrAllExcluded, listing.Close())
	}
	return listing, nil
}

// Open describes an image, a video, a directory, a zip or tar archive, a CSV list of paths
// and labels, a matrix file, or standard input if path is "-".
func Open(path string, options Options) Source {
	return Source{[]part{func(ctx context.Context, into *Listing, need Need) error {
		l, err := newLister(path, options, need, into)
		if err != nil {
			return err
		}
		return l.list(ctx)
	}}}
}

// Dir describes a directory with a subdirectory for each label.
func Dir(path string) Source { return Open(path, Options{}) }

// Bytes describes one image file that is already in memory.
func Bytes(name, label string, data []byte) Source {
	return newItemSource(Item{Name: name, Rel: name, Label: label, open: openBytes(data)})
}

// Images describes decoded images that share a label.
func Images(label string, images ...image.Image) Source {
	items := make([]Item, len(images))
	for i, img := range images {
		name := label + "#" + strconv.Itoa(i+1)
		items[i] = Item{Name: name, Rel: name, Label: label, open: openAsPNG(img)}
	}
	return newItemSource(items...)
}

// Join describes several sources, one after another.
func Join(sources ...Source) (joined Source) {
	for _, s := range sources {
		joined.parts = append(joined.parts, s.parts...)
	}
	return joined
}

func newItemSource(items ...Item) Source {
	return Source{[]part{func(_ context.Context, into *Listing, need Need) (err error) {
		for _, item := range items {
			if need == Labelled {
				if item.Label, err = CleanLabel(item.Label); err != nil {
					return fmt.Errorf("%s: %w", item.Name, err)
				}
			}
			into.Items = append(into.Items, item)
		}
		return nil
	}}}
}
