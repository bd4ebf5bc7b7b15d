package source

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
)

// maxLabelLength is the most characters in a label; any directory's name fits.
const maxLabelLength = 255

// CleanLabel returns the one spelling under which a label is kept: Unicode NFC,
// with no space around it. Any text is a label unless it is empty, very long or
// has control characters.
func CleanLabel(label string) (string, error) {
	label = norm.NFC.String(strings.TrimSpace(label))
	switch {
	case label == "":
		return "", errors.New("the label is empty")
	case utf8.RuneCountInString(label) > maxLabelLength:
		return "", fmt.Errorf("the label is longer than %d characters", maxLabelLength)
	case !utf8.ValidString(label):
		return "", fmt.Errorf("the label %q is not UTF-8 text", label)
	case strings.ContainsFunc(label, unicode.IsControl):
		return "", fmt.Errorf("the label %q has a control character", label)
	}
	return label, nil
}

// assignLabels gives each item a clean label, or an error.
func (l *lister) assignLabels() (err error) {
	switch {
	case l.Label != "":
		for i := range l.items {
			l.items[i].Label = l.Label
		}
	case l.labelFrom != nil:
		err = l.labelByPattern()
	case l.path == "-" && l.items[0].Name == "-":
		err = &FileNameError{Err: errors.New("standard input has no name to take a label from"), IsSingleFile: true}
	case !l.labelled:
		err = l.labelByPath()
	}
	for i := range l.items {
		if item := &l.items[i]; item.Err == nil {
			misencoded := l.labelled && !utf8.ValidString(item.Label)
			if item.Label, item.Err = CleanLabel(item.Label); misencoded {
				item.Err = usererror.Hint(item.Err, `save the file as UTF-8; a spreadsheet calls that "CSV UTF-8"`)
			}
		} else {
			item.Label = ""
		}
	}
	return err
}

// labelByPattern tries a file's name, then its path in the source, then its whole path.
func (l *lister) labelByPattern() error {
	matched := false
	for i := range l.items {
		item := &l.items[i]
		groups := matchPath(l.labelFrom, item.Rel)
		if groups == nil {
			groups = matchPath(l.labelFrom, filepath.ToSlash(item.Name))
		}
		if groups != nil {
			item.Label, matched = groups[1], true
		} else if item.Err == nil {
			item.Err = errors.New("the label pattern does not match its name")
		}
	}
	if !matched {
		return usererror.Hint(fmt.Errorf("the label pattern '%s' matches no name in %s", l.LabelFrom, l.path),
			"the names look like %s", l.items[0].Rel)
	}
	return nil
}

// splitDirectory matches paths such as train/alice/1.png, whose top may be no label.
// Its groups are the split's name and the path below.
var splitDirectory = regexp.MustCompile(`(?i)^(train|test|val|valid|validation|gallery|probes?|query)(?:ing)?(?:[ _-]?(?:set|data|images|\d+))?/(.*/.*)`)

// hasSplits reports whether the directories that are named like splits are splits.
// Val is also a person, and a gallery or a probe can be an object.
func hasSplits(items []Item) bool {
	has := map[string]bool{}
	for _, item := range items {
		if groups := splitDirectory.FindStringSubmatch(item.Rel); groups != nil {
			has[strings.ToLower(groups[1])] = true
		}
	}
	return has["train"] || has["test"] || has["gallery"] && (has["probe"] || has["probes"] || has["query"])
}

// labelByPath labels an item by its subdirectory or, with none, by its stem.
func (l *lister) labelByPath() error {
	var topLevel []*Item
	hasDirectories := false
	for i := range l.items {
		item := &l.items[i]
		rel := item.Rel
		if l.split {
			rel = splitDirectory.ReplaceAllString(rel, "$2")
		}
		if directory, _, nested := strings.Cut(rel, "/"); nested {
			item.Label, hasDirectories = directory, true
		} else if item.Err == nil {
			item.Label = strings.TrimSuffix(item.Rel, path.Ext(item.Rel))
			topLevel = append(topLevel, item)
		}
	}
	numbered := findSerial(topLevel)
	if len(numbered) > 0 && !hasDirectories {
		return l.newFileNameError(numbered)
	}
	for _, item := range numbered {
		item.Err = errors.New("a numbered file outside the subdirectories has no clear label")
	}
	return nil
}

var numberedStem = regexp.MustCompile(`^\d|\d\)?$|\d\d\d|\d[-_. ]`)

// findSerial returns the items with numbered labels if the numbers seem to count
// images: they are on half of the files, or are all that tells two apart.
// So agent007 may be among plain names, but not alice2 beside alice.
func findSerial(items []*Item) (numbered []*Item) {
	labelOf, repeated := map[string]string{}, false
	for _, item := range items {
		letters := strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) {
				return r
			}
			return -1
		}, item.Label)
		if other, seen := labelOf[letters]; seen && other != item.Label {
			repeated = repeated || numberedStem.MatchString(other) || numberedStem.MatchString(item.Label)
		}
		labelOf[letters] = item.Label
		if numberedStem.MatchString(item.Label) {
			numbered = append(numbered, item)
		}
	}
	if !repeated && 2*len(numbered) < len(items) {
		return nil
	}
	return numbered
}

func (l *lister) newFileNameError(numbered []*Item) error {
	e := &FileNameError{Err: fmt.Errorf("%s has a numbered name, so its label is unclear", l.items[0].Name), IsSingleFile: len(l.items) == 1}
	if !e.IsSingleFile {
		e.Err = fmt.Errorf("%s has %s and no subdirectories, so their labels are unclear", l.path, sanitize.Count(len(numbered), "numbered file"))
		e.Pattern = suggestPattern(numbered)
	}
	if l.listing.isJoined && filepath.Clean(l.directory) != "." { // as in people/*, which one label would merge
		e.Parent = filepath.Join(l.directory, "..")
	}
	return e
}

// suggestPattern returns a pattern that sorts all of the files into several
// classes, not each of one file, or "".
func suggestPattern(items []*Item) string {
	for _, pattern := range []string{
		`^(.+)__\d+\.`, `^(.+)[-_]\d+\.`, `^(.+) \(?\d+\)?\.`, `^(\D+)\d+\.`, `^([^-_.]+)[-_.]`,
	} {
		re, labels, matched := regexp.MustCompile(pattern), map[string]bool{}, 0
		for _, item := range items {
			if groups := re.FindStringSubmatch(item.Rel); groups != nil {
				labels[groups[1]] = true
				matched++
			}
		}
		if matched == len(items) && 1 < len(labels) && len(labels) < matched {
			return pattern
		}
	}
	return ""
}
