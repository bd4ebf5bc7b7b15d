package source

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/internal/csvfile"
)

// maxListWidth distinguishes a list from a matrix whose rows carry their file's name.
const maxListWidth = 16

// A list is a text file with the path of an image in each row.
type list struct {
	*lister
	file   *csvfile.File
	first  csvfile.Row // the first with a path; what is above it is titles and the header
	header []string
	column int // of the paths
}

// asList returns nil if none of the first rows names an image.
func (l *lister) asList(file *csvfile.File) *list {
	// The output of find and ls has no columns, whatever its names contain.
	if lines := file.AsLines(); len(lines.Head) > 0 && l.isFile(lines.Head[0].Cell(0)) {
		file = lines
	}
	if file.Width() > maxListWidth {
		return nil
	}
	// A matrix's label may happen to be the name of some other file.
	if file.Width() > 1 && !slices.ContainsFunc(file.Head, func(row csvfile.Row) bool { return slices.ContainsFunc(row.Cells, l.namesImage) }) {
		return nil
	}
	for i, row := range file.Head {
		column := slices.IndexFunc(row.Cells, decode.NamedLikeImage)
		if column < 0 {
			column = slices.IndexFunc(row.Cells, l.isFile)
		}
		if column < 0 {
			continue
		}
		found := &list{lister: l, file: file, first: row, column: column}
		if i > 0 && len(file.Head[i-1].Cells) >= len(row.Cells) {
			found.header = file.Head[i-1].Cells
		}
		if found.couldBeMatrix() && found.pathsAreLabels() {
			return nil
		}
		return found
	}
	return nil
}

// couldBeMatrix reports whether the first path has several numbers beside it, and nothing else.
func (l *list) couldBeMatrix() bool {
	others := slices.Delete(slices.Clone(l.first.Cells), l.column, l.column+1)
	return len(others) > 1 && len(sliceutil.Filter(others, csvfile.IsNumber)) == len(others)
}

// pathsAreLabels reports whether the options, or else the heading, says so.
func (l *list) pathsAreLabels() bool {
	return csvfile.FindLabelColumn(l.header, len(l.first.Cells), cmp.Or(l.Labels, "label")) == l.column
}

func (l *lister) namesImage(cell string) bool {
	return decode.NamedLikeImage(cell) || l.isFile(cell) && decode.LooksLikeImage(Item{open: openFile(l.resolve(cell))}.readHead())
}

func (l *lister) isFile(cell string) bool {
	info, err := os.Stat(l.resolve(cell))
	return err == nil && info.Mode().IsRegular()
}

// resolve finds a listed path, which is relative to the list. Other systems
// spell it with backslashes, or compose its accents the other way.
func (l *lister) resolve(cell string) string {
	slashed := strings.ReplaceAll(cell, `\`, "/")
	spellings := slices.Compact([]string{slashed, norm.NFC.String(slashed), norm.NFD.String(slashed), cell})
	for i, name := range spellings {
		if !filepath.IsAbs(name) {
			spellings[i] = filepath.Join(l.base, name)
		}
		if len(spellings) > 1 {
			if _, err := os.Stat(spellings[i]); err == nil {
				return spellings[i]
			}
		}
	}
	return spellings[0]
}

func (l *list) read() error {
	width := max(len(l.header), len(l.first.Cells), l.file.Width())
	label, err := l.findLabelColumn(width)
	if err != nil {
		return err
	}
	for row, err := range l.file.Rows() {
		if err == nil && row.Line >= l.first.Line && !slices.Equal(row.Cells, l.header) {
			err = l.add(l.newItem(row, label, width))
		}
		if err != nil {
			return err
		}
	}
	if l.labelled = label >= 0; !l.labelled {
		l.labelByParent()
	}
	return nil
}

// findLabelColumn returns -1 for a list of paths alone.
func (l *list) findLabelColumn(width int) (int, error) {
	header := slices.Clone(l.header)
	if header != nil {
		header[l.column] = "" // it may be headed "name"
	}
	if l.Labels == "" && l.needsOwnLabels() {
		// The path names the row. Names that all differ may be people with one photo each.
		if err := csvfile.CheckLabelHeadings(header, func(int) bool { return false }); err != nil {
			return -1, err
		}
	}
	if label := csvfile.FindLabelColumn(header, width, l.Labels); label >= 0 {
		return label, nil
	}
	if l.Labels != "" {
		return -1, usererror.Hint(fmt.Errorf("%q is not one of its columns", l.Labels), "give a column's heading, or its number from 1")
	}
	var others []int
	for j := range width {
		if j != l.column && slices.ContainsFunc(l.file.Head, func(r csvfile.Row) bool { return r.Line >= l.first.Line && r.Cell(j) != "" }) {
			others = append(others, j)
		}
	}
	switch {
	case len(others) == 1:
		return others[0], nil
	case len(others) > 1 && l.needsOwnLabels():
		choices := []string{strconv.Itoa(others[0] + 1), strconv.Itoa(others[1] + 1)}
		if l.couldBeMatrix() { // which is then labelled by its paths
			return -1, csvfile.NewLabelsError(errors.New("it is unclear whether it is a list of images or a matrix"), choices[0], strconv.Itoa(l.column+1))
		}
		return -1, csvfile.NewLabelsError(fmt.Errorf("it is unclear which column holds the labels (one that contains %q needs quotes)", l.file.Delimiter), choices...)
	}
	return -1, nil
}

func (l *list) newItem(row csvfile.Row, label, width int) Item {
	cell := row.Cell(l.column)
	if cell == "" {
		return Item{Name: fmt.Sprintf("%s:%d", l.path, row.Line), Err: errors.New("the row has no path")}
	}
	name := l.resolve(cell)
	item := Item{Name: name, Rel: path.Clean(strings.ReplaceAll(cell, `\`, "/")), Label: row.Label(label), open: openFile(name)}
	if len(row.Cells) > width && l.needsOwnLabels() {
		item.Err = fmt.Errorf("line %d of %s has too many cells: quote labels that contain %q", row.Line, l.path, l.file.Delimiter)
	}
	return item
}

// labelByParent labels bare paths by their directories. Paths that all lie in one
// directory are a flat directory instead.
func (l *list) labelByParent() {
	directory := path.Dir(l.items[0].Rel)
	l.labelled = slices.ContainsFunc(l.items, func(item Item) bool { return item.Err == nil && path.Dir(item.Rel) != directory })
	for i := range l.items {
		if item := &l.items[i]; !l.labelled {
			item.Rel = path.Base(item.Rel)
		} else if parent := path.Base(path.Dir(item.Rel)); parent != "." && parent != ".." && parent != "/" {
			item.Label = parent
		}
	}
}
