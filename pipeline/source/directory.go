package source

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
)

// A walker follows symbolic links, but enters each real directory once, so that
// links can neither loop nor multiply the work.
type walker struct {
	*lister
	entered map[string]bool // by real path
	links   []string        // linked directories wait, so that a real directory keeps its own name
}

func (l *lister) findInDirectory(ctx context.Context) error {
	w := walker{lister: l, entered: map[string]bool{}, links: []string{""}}
	root := ""
	for ; len(w.links) > 0; w.links = w.links[1:] {
		rel := w.links[0]
		target, err := resolveRealPath(filepath.Join(l.path, rel))
		if err != nil {
			return usererror.Cause(err)
		}
		if rel == "" {
			root = target
		} else if isUnder(root, target) {
			l.skipped++
			continue
		}
		if err := w.walk(ctx, rel, target); err != nil {
			return usererror.Cause(err)
		}
	}
	l.sortAndTrimPaths(false)
	return nil
}

func resolveRealPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// isUnder reports whether name is dir or lies under it.
func isUnder(name, dir string) bool {
	rel, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(rel)
}

func (w *walker) walk(ctx context.Context, rel, target string) error {
	if w.entered[target] {
		w.skipped++
		return nil
	}
	w.entered[target] = true
	dir := filepath.Join(w.path, rel)
	entries, err := os.ReadDir(dir)
	if err != nil && rel != "" {
		w.items = append(w.items, Item{Name: dir, Rel: rel + "/", Err: usererror.Cause(err)})
		return nil
	}
	for _, entry := range entries {
		if err = ctx.Err(); err == nil {
			err = w.visit(ctx, entry, path.Join(rel, entry.Name()), target)
		}
		if err != nil {
			break
		}
	}
	return err
}

func (w *walker) visit(ctx context.Context, entry fs.DirEntry, rel, parent string) error {
	name, kind := filepath.Join(w.path, rel), entry.Type()
	if kind&fs.ModeSymlink != 0 {
		kind = 0 // a dangling link is a file that cannot be read
		if info, err := os.Stat(name); err == nil {
			kind = info.Mode().Type()
		}
	}
	switch {
	case kind.IsRegular():
		return w.addIfSupported(Item{Name: name, Rel: rel, open: openFile(name)})
	case !kind.IsDir() || isHidden(rel):
		w.skipped++
	case entry.IsDir():
		return w.walk(ctx, rel, filepath.Join(parent, entry.Name()))
	default:
		w.links = append(w.links, rel)
	}
	return nil
}

// ContactSheetSuffix ends the name of a contact sheet, which is skipped in a directory or an archive.
const ContactSheetSuffix = ".sheet.jpg"

// isHidden reports whether a path is skipped by name: what systems leave among
// people's files, and what people have set aside.
func isHidden(rel string) bool {
	for name := range strings.SplitSeq(strings.ToLower(rel), "/") {
		switch {
		case strings.HasPrefix(name, "."), strings.HasSuffix(name, ".bad"), strings.HasSuffix(name, ".bak"):
			return true
		case strings.HasSuffix(name, ContactSheetSuffix):
			return true
		case name == "__macosx", name == "@eadir", name == "$recycle.bin":
			return true
		}
	}
	return false
}

// sortAndTrimPaths sorts a tree's items and takes wrapping directories off their Rel. A
// directory that holds every image is a wrapper if they all lie deeper still, or
// if it is the top of an archive, which is made by packing a directory.
func (l *lister) sortAndTrimPaths(archive bool) {
	slices.SortStableFunc(l.items, func(a, b Item) int { return NaturalCompare(a.Rel, b.Rel) })
	for ; len(l.items) > 0; archive = false {
		top, _, _ := strings.Cut(l.items[0].Rel, "/")
		top += "/"
		for _, item := range l.items {
			rest, inside := strings.CutPrefix(item.Rel, top)
			if !inside || !archive && !strings.Contains(rest, "/") {
				return
			}
		}
		for i := range l.items {
			l.items[i].Rel = l.items[i].Rel[len(top):]
		}
	}
}
