package source

import (
	"context"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/decode"
)

// maxFileCount is the most files that one source may hold, images or not.
const maxFileCount = 2_000_000

// A lister finds the items at one path.
type lister struct {
	Options
	path               string
	base               string // what listed paths are relative to; "" for a pipe
	directory          string // path, or the directory of the image at path; "" for other sources
	need               Need
	labelFrom, exclude *regexp.Regexp
	listing            *Listing

	items    []Item
	skipped  int
	labelled bool // the source itself gave the items' labels
	split    bool // its top directories are splits, such as train and test
}

func newLister(path string, options Options, need Need, into *Listing) (l *lister, err error) {
	l = &lister{Options: options, path: path, need: need, listing: into}
	if l.Label != "" && l.LabelFrom != "" {
		return nil, ErrConflictingLabels
	}
	if l.Label != "" {
		if l.Label, err = CleanLabel(l.Label); err != nil {
			return nil, usererror.Usagef("%w", err)
		}
	}
	if l.exclude, err = compilePattern("exclude", l.Exclude); err != nil {
		return nil, err
	}
	if l.labelFrom, err = compilePattern("label", l.LabelFrom); err != nil {
		return nil, err
	}
	if l.labelFrom != nil && l.labelFrom.NumSubexp() == 0 {
		return nil, usererror.Hint(usererror.Usagef("the label pattern '%s' has no group", l.LabelFrom),
			"put parentheses around the part that is the label, as in '^([a-z]+)_'")
	}
	return l, nil
}

func compilePattern(kind, pattern string) (re *regexp.Regexp, err error) {
	if pattern == "" {
		return nil, nil
	}
	if re, err = regexp.Compile(norm.NFC.String(pattern)); err != nil {
		return nil, usererror.Usagef("the %s pattern: %w", kind, err)
	}
	return re, nil
}

func (l *lister) list(ctx context.Context) error {
	err := l.find(ctx)
	if err == nil && len(l.items) == 0 {
		err = usererror.Hint(fmt.Errorf("it holds no images (%s skipped)", sanitize.Count(l.skipped, "file")),
			"give a directory or archive of JPEG, PNG or other image files; name video files one by one")
	}
	if err != nil {
		return &pathError{l.path, err}
	}
	if l.Labels != "" && !l.labelled {
		return fmt.Errorf("%s: %w", l.path, ErrLabelsNotApplicable)
	}
	l.split = l.needsOwnLabels() && !l.labelled && hasSplits(l.items) // before exclusion can remove all but one
	if l.exclude != nil {
		found := len(l.items)
		l.items = slices.DeleteFunc(l.items, l.isExcluded)
		l.skipped += found - len(l.items)
	}
	if l.need == Labelled && len(l.items) > 0 {
		if err := l.assignLabels(); err != nil {
			return err
		}
	}
	l.listing.Items = append(l.listing.Items, l.items...)
	l.listing.Skipped += l.skipped
	return nil
}

func (l *lister) isExcluded(item Item) bool {
	return matchPath(l.exclude, item.Rel) != nil
}

// matchPath tries a file's name and then its path, so that ^ may mean either.
func matchPath(re *regexp.Regexp, rel string) (groups []string) {
	rel = norm.NFC.String(rel)
	if groups = re.FindStringSubmatch(path.Base(rel)); groups == nil {
		groups = re.FindStringSubmatch(rel)
	}
	return groups
}

// readHead returns up to n bytes. An error will recur when the file is read.
func readHead(r io.Reader, n int) []byte {
	head := make([]byte, n)
	n, _ = io.ReadFull(r, head)
	return head[:n]
}

// addIfSupported adds a file of a directory or archive if it is named like an image.
// Otherwise its content must be an image or MJPEG.
func (l *lister) addIfSupported(item Item) error {
	if isHidden(item.Rel) {
		return l.skip()
	}
	if !decode.NamedLikeImage(item.Rel) {
		head := item.readHead()
		if item.frames = findMJPEG(item, head); !item.IsVideo() && !decode.LooksLikeImage(head) {
			return l.skip()
		}
	}
	return l.add(item)
}

// readHead returns the start of the item's file, or nil if it cannot be opened.
func (it Item) readHead() []byte {
	file, _, err := it.open()
	if err != nil {
		return nil
	}
	defer file.Close()
	return readHead(file, headSize)
}

func (l *lister) add(item Item) error {
	if item.IsVideo() && l.OnVideo != nil {
		l.OnVideo()
	}
	l.items = append(l.items, item)
	return l.checkCount()
}

func (l *lister) skip() error {
	l.skipped++
	return l.checkCount()
}

func (l *lister) checkCount() error {
	if len(l.items)+l.skipped <= maxFileCount {
		return nil
	}
	return usererror.Hint(fmt.Errorf("%w: a source may hold up to %s", decode.ErrTooLarge, sanitize.Count(maxFileCount, "file")),
		"give its parts as separate sources")
}

// closeLater leaves c open until the listing is closed.
func (l *lister) closeLater(c io.Closer) { l.listing.closers = append(l.listing.closers, c) }
