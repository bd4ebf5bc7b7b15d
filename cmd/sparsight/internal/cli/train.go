package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/pipeline"
)

func newTrainCommand() *cli.Command {
	return &cli.Command{
		Name:  "train",
		Usage: "learn the gallery's model, and its threshold for impostors",
		Description: formatDescription(`The gallery remembers the settings, and retrains with them by itself whenever it has
changed. Options that are left out keep their stored values, unless --reset is given.`,
			"sparsight train",
			"sparsight train --false-accept 0.001",
			"sparsight train --method ramc --atoms 6",
			"sparsight train --reset"),
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "method", Usage: "the method's `NAME`: " + strings.Join(classify.Methods(), ", "), DefaultText: classify.Methods()[0]},
			&cli.BoolFlag{Name: "reset", Usage: "give the options that are left out their defaults, not their stored values"},
		}, newMethodFlags()),
		Action: newGalleryAction(0, 0, runTrain),
	}
}

func runTrain(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	before, err := gallery.Info(ctx)
	if err != nil {
		return err
	}
	changes := c.getSettings()
	changes.Method = c.String("method")
	kept := before.Settings
	if c.Bool("reset") {
		kept = classify.Settings{}
	}
	settings := kept.Override(changes)
	model, err := gallery.Train(ctx, settings)
	if err != nil {
		return err
	}
	if formatAsFlags(settings) != formatAsFlags(changes) {
		c.notef("trained with %s; --reset restores the defaults", formatAsFlags(settings))
	}
	if !model.Calibrated {
		c.notef(uncalibratedNote)
	}
	return c.print(model, []string{"method", "classes", "samples", "false_accept", "threshold"},
		[]row{{model.Settings.Method, model.Classes, model.Samples, model.Settings.FalseAccept, formatFixed(model.Threshold, scoreDecimals)}})
}

const uncalibratedNote = "the gallery cannot be calibrated, as its classes say too little about impostors, so only near copies " +
	"of the samples are named: enrol more classes, or classify with --closed-set"
