package cli

import (
	"context"
	"fmt"

	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func runList(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	if !c.Args().Present() && !c.Bool("samples") {
		return listClasses(ctx, c, gallery)
	}
	samples, err := listSamples(ctx, gallery, c.Args().Slice())
	if err != nil {
		return err
	}
	return c.printSamples(samples)
}

func listClasses(ctx context.Context, c *call, gallery *pipeline.Gallery) error {
	info, err := gallery.Info(ctx)
	if err != nil {
		return err
	}
	classes, err := gallery.List(ctx)
	if err != nil {
		return err
	}
	if c.String("format") == formatTable {
		if err := printInfo(c, info); err != nil {
			return err
		}
	}
	rows := make([]row, len(classes))
	for i, class := range classes {
		rows[i] = row{class.Label, class.Samples}
	}
	return c.print(map[string]any{"gallery": info, "classes": orEmpty(classes)}, []string{"label", "samples"}, rows)
}

func printInfo(c *call, info pipeline.Info) error {
	contents := sanitize.Count(info.Classes, "class") + ", " + sanitize.Count(info.Samples, "sample")
	framing, features := describeFraming(info.FeatureConfig.Framing), info.FeatureConfig.Features
	if features == pipeline.MatrixFeatures {
		framing = "none: the samples are vectors"
	}
	if info.FeatureConfig.Dims > 0 {
		features += ", " + sanitize.Count(info.FeatureConfig.Dims, "dimension")
	}
	if info.FeatureConfig.Seed != 0 {
		features += fmt.Sprint(", seed ", info.FeatureConfig.Seed)
	}
	if info.FeatureConfig.FaceModel != "" {
		features += ", face model " + info.FeatureConfig.FaceModel
	}
	settings, model := info.Settings, "none is up to date; the next query trains one"
	if info.Model != nil {
		settings, model = info.Model.Settings, fmt.Sprint("up to date, threshold ", formatFixed(info.Model.Threshold, scoreDecimals))
	}
	_, err := fmt.Fprintf(c.stdout, "gallery   %s: %s\nframing   %s\nfeatures  %s\nsettings  %s\nmodel     %s\n\n",
		sanitize.Terminal(c.String("db")), contents, framing, sanitize.Terminal(features), sanitize.Terminal(formatAsFlags(settings)), model)
	return err
}

// listSamples lists the samples of some classes, or with no label of all.
func listSamples(ctx context.Context, gallery *pipeline.Gallery, labels []string) (samples []pipeline.Sample, err error) {
	if len(labels) == 0 {
		return gallery.Samples(ctx, "")
	}
	isListed := map[string]bool{}
	for _, label := range labels {
		if label, err = source.CleanLabel(label); err != nil {
			return nil, err
		}
		class, err := gallery.Samples(ctx, label)
		if err != nil {
			return nil, err
		}
		if !isListed[label] {
			samples, isListed[label] = append(samples, class...), true
		}
	}
	return samples, nil
}

func (c *call) printSamples(samples []pipeline.Sample) error {
	rows := make([]row, len(samples))
	for i, sample := range samples {
		rows[i] = newSampleRow(sample)
	}
	return c.print(map[string]any{"samples": orEmpty(samples)}, []string{"id", "label", "name"}, rows)
}

func newSampleRow(s pipeline.Sample) row {
	if s.ID == 0 { // a finding about the whole file
		return row{nil, nil, nil}
	}
	return row{s.ID, s.Label, s.Name}
}
