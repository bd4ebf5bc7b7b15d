package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/source"
)

const aboutSources = `A SOURCE is an image, a directory, a zip or tar archive, a CSV list of paths and
labels, a matrix file (.npy, .npz, .mat, .csv, .jsonl), or - for standard input.`

const aboutImageSources = `A SOURCE is an image, a directory, a zip or tar archive, a CSV list of paths, or -
for standard input.`

func newExcludeFlag() cli.Flag {
	return &cli.StringFlag{Name: "exclude", Usage: "leave out the files whose names match `REGEX`", Validator: requireNonEmpty}
}

// newSourceFlags are for every command whose SOURCE may be a matrix.
func newSourceFlags() []cli.Flag {
	return []cli.Flag{
		newExcludeFlag(),
		newFileFlag("labels", "a matrix's labels: a `FILE`, the name of a variable or column, or none for a CSV file without"),
	}
}

// newLabelFlags go with newSourceFlags where the images need labels.
func newLabelFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "label", Usage: "give every image the label `NAME`", Validator: requireNonEmpty},
		&cli.StringFlag{Name: "label-from", Usage: "take each label from the file's name, as the first group of `REGEX`", Validator: requireNonEmpty},
	}
}

// newSource describes the paths, as newSourceFlags and newLabelFlags say to read them.
func (c *call) newSource(paths ...string) source.Source {
	options := source.Options{
		Label:     c.String("label"),
		LabelFrom: c.String("label-from"),
		Exclude:   c.String("exclude"),
		Labels:    c.String("labels"),
		Stdin:     c.Root().Reader,
		OnVideo:   func() { c.hasVideo = true },
		OnTable:   c.noteTable,
	}
	sources := make([]source.Source, len(paths))
	for i, path := range paths {
		sources[i] = source.Open(path, options)
	}
	return source.Join(sources...)
}

func (c *call) noteSkipped(files int) {
	c.notef("skipped %s: hidden, excluded or not images", sanitize.Count(files, "file"))
}

// noteTable says what was omitted from a matrix file and, where labels matter, what was used.
func (c *call) noteTable(table source.Table) {
	if c.Name == "enroll" || c.Name == "evaluate" {
		used := "features from " + table.Features
		if table.Labels != "" && !c.IsSet("label") {
			used += "; labels from " + table.Labels
		}
		c.notef("%s: %s", table.Path, used)
	}
	if len(table.Omitted) > 0 {
		c.notef("%s: left out %s", table.Path, strings.Join(table.Omitted, "; "))
	}
}

// getSourceHint returns the flags that resolve an error of package source, or "".
func getSourceHint(err error) string {
	if e, ok := errors.AsType[*source.LabelsError](err); ok {
		return getLabelsHint(e.Choices)
	}
	if e, ok := errors.AsType[*source.FileNameError](err); ok {
		return getFileNameHint(e)
	}
	switch {
	case errors.Is(err, source.ErrAllExcluded):
		return "give --exclude a narrower pattern"
	case errors.Is(err, source.ErrConflictingLabels):
		return "give --label or --label-from, not both"
	case errors.Is(err, source.ErrLabelsNotApplicable):
		return "--labels does not apply; for one label, use --label NAME"
	case errors.Is(err, decode.ErrVideo):
		return "classify, verify and detect read video; for this command, extract stills with: ffmpeg -i VIDEO -r 1 frames/%04d.jpg"
	}
	return ""
}

func getLabelsHint(choices []string) string {
	if len(choices) == 0 {
		return "give --labels a file with a label on each line, or a variable's name, or a column's heading or number"
	}
	flags := make([]string, len(choices))
	for i, choice := range choices {
		flags[i] = "--labels " + sanitize.Shell(choice)
	}
	return "give " + strings.Join(flags, " or ")
}

func getFileNameHint(e *source.FileNameError) string {
	hint := "give one label for all with --label NAME, put each label's files in a subdirectory, or give a pattern whose group is the label with --label-from REGEX"
	if e.IsSingleFile {
		hint = "give the label with --label NAME"
	} else if e.Pattern != "" {
		hint = fmt.Sprintf("give a pattern whose group is the label, such as --label-from '%s', or one label for all with --label NAME", e.Pattern)
	}
	if e.Parent != "" {
		hint = fmt.Sprintf("if each label has its own directory, give their parent, %s, as the only source; otherwise %s", sanitize.Shell(e.Parent), hint)
	}
	return hint
}
