package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
)

func newGalleryCommand() *cli.Command {
	return &cli.Command{
		Name:  "gallery",
		Usage: "list, rename, remove, export, back up and check what is enrolled",
		Commands: []*cli.Command{{
			Name: "list", Usage: "show the settings, the model and the classes, or some classes' samples", ArgsUsage: "[LABEL...]",
			Description: formatDescription("With labels or --samples, it lists samples with the numbers that remove takes.",
				"sparsight gallery list",
				"sparsight gallery list alice"),
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "samples", Usage: "list every sample"}},
			Action: newGalleryAction(0, unlimited, runList),
		}, {
			Name: "rename", Usage: "change a label", ArgsUsage: "OLD NEW",
			Description: formatDescription("A label that is already in use is refused, unless you ask to merge.",
				"sparsight gallery rename alise alice",
				"sparsight gallery rename bob robert --merge"),
			Flags:  []cli.Flag{&cli.BoolFlag{Name: "merge", Usage: "if NEW exists, make the two classes one"}},
			Action: newGalleryAction(2, 2, runRename),
		}, {
			Name: "remove", Usage: "erase classes or samples", ArgsUsage: "LABEL... | --sample ID [--sample ID]...",
			Description: formatDescription("It prints the samples that it erased. If any is not found, it erases none.",
				"sparsight gallery remove alice --dry-run",
				"sparsight gallery remove alice bob",
				"sparsight gallery remove --sample 17"),
			Flags: []cli.Flag{
				&cli.Int64SliceFlag{Name: "sample", Usage: "erase the sample with this `ID`", Config: cli.IntegerConfig{Base: 10}},
				&cli.BoolFlag{Name: "dry-run", Usage: "only show what would be erased"},
			},
			Action: newGalleryAction(0, unlimited, runRemove),
		}, {
			Name: "export", Usage: "write the features, atoms and labels for numpy", ArgsUsage: "FILE.npz",
			Description: formatDescription("The file must not exist yet.", "sparsight gallery export gallery.npz"),
			Action:      newGalleryAction(1, 1, runExport),
		}, {
			Name: "backup", Usage: "copy the gallery, even while it is in use", ArgsUsage: "FILE",
			Description: formatDescription("The file must not exist yet. The copy is a gallery: use it with --db.", "sparsight gallery backup monday.db"),
			Action:      newGalleryAction(1, 1, runBackup),
		}, {
			Name: "check", Usage: "test the file, and point out doubtful samples",
			Description: formatDescription(`It lists samples that look mislabelled, duplicated, overwritten or unusable, and
pairs of labels that look like one subject. It changes nothing.
It fails only if the file is damaged.`, "sparsight gallery check"),
			Action: newGalleryAction(0, 0, runCheck),
		}},
	}
}

func runRename(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	from, to := c.Args().Get(0), c.Args().Get(1)
	if err := gallery.Rename(ctx, from, to, c.Bool("merge")); errors.Is(err, pipeline.ErrExists) {
		return usererror.Hint(err, "give --merge to make the two one class")
	} else if err != nil {
		return err
	}
	c.notef("%s is now %s", from, to)
	return nil
}

func runRemove(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	labels, ids := c.Args().Slice(), c.Int64Slice("sample")
	if len(labels) > 0 && len(ids) > 0 {
		return usererror.Hint(usererror.Usagef("remove takes labels or --sample, not both"), "for several samples, repeat the flag, as in --sample 3 --sample 4")
	}
	if len(labels) == 0 && len(ids) == 0 {
		return usererror.Usagef("remove needs either labels or --sample")
	}
	samples, err := listSamples(ctx, gallery, labels)
	if err == nil && len(ids) > 0 {
		samples, err = selectSamplesByID(samples, ids)
	}
	if err != nil {
		return err
	}
	outcome := "erased"
	switch {
	case c.Bool("dry-run"):
		outcome = "a dry run: would have erased"
	case len(ids) > 0:
		err = gallery.RemoveSample(ctx, ids...)
	default:
		_, err = gallery.Remove(ctx, labels...)
	}
	if err != nil {
		return err
	}
	c.notef("%s %s", outcome, sanitize.Count(len(samples), "sample"))
	return c.printSamples(samples)
}

func selectSamplesByID(samples []pipeline.Sample, ids []int64) ([]pipeline.Sample, error) {
	missing := make(map[int64]bool)
	for _, id := range ids {
		missing[id] = true
	}
	samples = slices.DeleteFunc(samples, func(s pipeline.Sample) bool { return !missing[s.ID] })
	for _, s := range samples {
		delete(missing, s.ID)
	}
	if i := slices.IndexFunc(ids, func(id int64) bool { return missing[id] }); i >= 0 {
		return nil, usererror.Hint(fmt.Errorf("the gallery has no sample %d", ids[i]), "'sparsight gallery list --samples' shows their numbers")
	}
	return samples, nil
}

// noteOverwritten names the older samples of files that were enrolled again with other content.
func (c *call) noteOverwritten(overwrites []pipeline.Overwrite) {
	const maxNoteCount = 10
	for _, o := range overwrites[:min(len(overwrites), maxNoteCount)] {
		c.notef("%s has changed: sample %d of %q still holds its older content; to erase that, run 'sparsight gallery remove --sample %d'",
			o.Older.Name, o.Older.ID, o.Older.Label, o.Older.ID)
	}
	if len(overwrites) > maxNoteCount {
		c.notef("the same holds for %d more; 'sparsight gallery check' lists them", len(overwrites)-maxNoteCount)
	}
}

func runExport(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	path := c.Args().First()
	if filepath.Ext(path) != ".npz" {
		return usererror.Usagef("export writes a file named .npz, not %q", path)
	}
	atomicfile.RemoveAbandoned(filepath.Dir(path))
	err := atomicfile.Write(path, atomicfile.Options{Private: true, NoReplace: true}, func(w io.Writer) error { return gallery.Export(ctx, w) })
	if cause, ok := errors.AsType[*fs.PathError](err); ok && cause.Path == path && (errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist)) {
		return usererror.Hint(err, "name a new file in a directory that exists")
	} else if err != nil {
		return err
	}
	c.notef("wrote %s", path)
	return nil
}

func runBackup(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	if err := gallery.Backup(ctx, c.Args().First()); err != nil {
		return err
	}
	c.notef("wrote %s", c.Args().First())
	return nil
}

func runCheck(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	findings, err := gallery.Check(ctx)
	if err != nil {
		return err
	}
	rows := make([]row, len(findings))
	for i, f := range findings {
		rows[i] = slices.Concat(row{f.Kind}, newSampleRow(f.Sample), row{f.Detail})
	}
	document := map[string]any{"findings": orEmpty(findings)}
	if err := c.print(document, []string{"finding", "id", "label", "name", "detail"}, rows); err != nil {
		return err
	}
	if slices.ContainsFunc(findings, func(f pipeline.Finding) bool { return f.Kind == pipeline.Damaged }) {
		return usererror.Hint(fmt.Errorf("%s is damaged", c.String("db")), "restore a backup, or enrol the images into a new gallery")
	}
	c.notef("%s is sound, with %s", c.String("db"), sanitize.Count(len(findings), "doubtful sample"))
	return nil
}
