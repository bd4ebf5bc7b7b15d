package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func newEnrollCommand() *cli.Command {
	return &cli.Command{
		Name:      "enroll",
		Usage:     "add labelled examples to the gallery",
		ArgsUsage: "SOURCE...",
		Description: formatDescription(aboutSources+`

Labels come from subdirectories, or in a flat directory from the files' names. The
first enrolment creates the gallery and fixes its framing. What is already enrolled
is skipped, so an interrupted enrolment can be run again.`,
			"sparsight enroll people/",
			"sparsight enroll --label alice a1.jpg a2.jpg",
			`sparsight enroll faces.zip --label-from '^([MW]-\d+)-'`,
			"sparsight enroll embeddings.npy --labels names.txt",
			"sparsight enroll --features pixels    # recompute from the stored crops"),
		Flags: slices.Concat(newLabelFlags(), newSourceFlags(), []cli.Flag{
			&cli.StringFlag{
				Name: "features", Usage: "the `KIND` of features: " + strings.Join(features.Kinds(), ", "),
				DefaultText: "the gallery's, or what suits the images", Validator: requireOneOf(features.Kinds()...),
			},
		}, newFeatureFlags()),
		Action: newAction(runEnroll),
	}
}

func runEnroll(ctx context.Context, c *call) error {
	open, sources := pipeline.Create, []source.Source{c.newSource(c.Args().Slice()...)}
	if !c.Args().Present() {
		if !c.IsSet("features") && !c.IsSet("dims") && !c.IsSet("face-model") {
			return usererror.Usagef("enroll needs %s", c.ArgsUsage)
		}
		open, sources = openExisting, nil
	}
	options := c.getGalleryOptions()
	options.Features, options.Dims, options.Crop = c.String("features"), c.Int("dims"), c.String("crop")
	options.Seed, options.FaceModel = c.Uint64("seed"), c.String("face-model")
	gallery, err := open(ctx, c.String("db"), options)
	if err != nil {
		return err
	}
	defer gallery.Close()
	report, err := gallery.Enroll(ctx, sources...)
	for _, failure := range report.Failed {
		c.reject(failure.Name, failure.Err)
	}
	if errors.Is(err, context.Canceled) {
		return usererror.Hint(err, "the gallery is intact; run the same command again to finish")
	}
	if err != nil {
		return err
	}
	noteEnrolment(c, report)
	noteNewClasses(ctx, c, gallery, report.NewClasses)
	return c.print(report, []string{"added", "known", "skipped", "failed", "classes", "samples"},
		[]row{{report.Added, report.Known, report.Skipped, len(report.Failed), report.Classes, report.Samples}})
}

func noteEnrolment(c *call, report pipeline.Enrolment) {
	if report.First && report.FeatureConfig.Features != pipeline.MatrixFeatures {
		c.notef("%s is a gallery of %s", c.String("db"), describeFraming(report.FeatureConfig.Framing))
	}
	if report.Recomputed > 0 {
		c.notef("recomputed %s as %s", sanitize.Count(report.Recomputed, "sample"), report.FeatureConfig.Features)
	}
	c.noteOverwritten(report.Overwritten)
	if report.Skipped > 0 {
		c.noteSkipped(report.Skipped)
	}
}

func describeFraming(framing pipeline.Framing) string {
	switch framing {
	case pipeline.Photos:
		return "photos: a face is found and aligned in each"
	case pipeline.Faces:
		return "ready face crops: each image is used whole"
	}
	return "objects: each image is used whole, in colour"
}
