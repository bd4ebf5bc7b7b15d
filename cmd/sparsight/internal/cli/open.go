package cli

import (
	"context"
	"errors"
	"io/fs"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
)

// newGalleryAction is newAction for a command that takes from minimum to maximum arguments
// and works on the existing gallery at --db.
func newGalleryAction(minimum, maximum int, do func(context.Context, *call, *pipeline.Gallery) error) cli.ActionFunc {
	return newAction(func(ctx context.Context, c *call) error {
		if _, err := c.getArguments(minimum, maximum); err != nil {
			return err
		}
		gallery, err := c.openGallery(ctx)
		if err != nil {
			return err
		}
		defer gallery.Close()
		return do(ctx, c, gallery)
	})
}

func (c *call) openGallery(ctx context.Context) (*pipeline.Gallery, error) {
	return openExisting(ctx, c.String("db"), c.getGalleryOptions())
}

// openExisting is [pipeline.Open] with a hint for a missing file.
func openExisting(ctx context.Context, path string, options pipeline.Options) (*pipeline.Gallery, error) {
	gallery, err := pipeline.Open(ctx, path, options)
	if errors.Is(err, fs.ErrNotExist) {
		err = usererror.Hint(err, "make one with 'sparsight enroll DIR', or name another with --db")
	}
	return gallery, err
}

// getGalleryOptions returns the options that every command shares.
func (c *call) getGalleryOptions() pipeline.Options {
	return pipeline.Options{Models: c.getModelStore(), Progress: c.showGalleryProgress, Skipped: c.noteSkipped, VideoDone: c.noteVideo}
}

func (c *call) showGalleryProgress(p pipeline.Progress) { c.showProgress(p.Stage, p.Done, p.Total) }
