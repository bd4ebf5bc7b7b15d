package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/evaluate"
)

func newEvaluateCommand() *cli.Command {
	return &cli.Command{
		Name:      "evaluate",
		Usage:     "score methods on train and test splits of a labelled source",
		ArgsUsage: "SOURCE",
		Description: formatDescription("Divides the source as --protocol, --per-class, --fraction, --folds or --train says,\n"+
			"trains on one side and scores the other. No gallery is read or written.\n\n"+aboutSources,
			"sparsight evaluate people/ --per-class 2,4 --method bayes,src --report report.html",
			"sparsight evaluate people/ --train day1 --test masked=mask --test bare=day2",
			"sparsight evaluate people/ --folds 5 --occlude block:0.2,0.4 --open-set",
			"sparsight evaluate people/ --folds 5 --method src --lambda 0.001,0.01,0.1 --tune",
			"sparsight evaluate CroppedYale.zip --protocol yaleb-half --features random-faces"),
		Flags:  slices.Concat(newSplitFlags(), newRecognizerFlags(), newEvaluateOutputFlags()),
		Action: newAction(runEvaluate),
	}
}

func newSplitFlags() []cli.Flag {
	return convertToListFlags(
		newFileFlag("protocol", "follow a protocol `FILE`, or one of "+strings.Join(evaluate.Protocols(), ", ")),
		&cli.StringSliceFlag{Name: "per-class", Usage: "train on `N` images of each class; N,N,... gives a result for each"},
		&cli.FloatFlag{Name: "fraction", Usage: "train on the fraction `F` of each class", Validator: requireFraction},
		&cli.IntFlag{Name: "folds", Usage: "cross-validate in `K` folds", Validator: requireAtLeast(2)},
		&cli.StringFlag{Name: "train", Usage: "train only on images whose paths match `REGEX`", Validator: requireNonEmpty},
		&cli.StringSliceFlag{Name: "test", Usage: "score the images that match under a name, as `NAME=REGEX`", DefaultText: "all that is not trained on"},
		&cli.BoolFlag{Name: "first", Usage: "train on the first images in natural order, not random ones"},
		&cli.IntFlag{Name: "splits", Usage: "draw what is random `N` times", DefaultText: "5; 1 for folds and fixed splits", Validator: requireAtLeast(1)},
		&cli.StringFlag{Name: "classes", Usage: "keep one `HALF` of the classes in natural order: odd or even", Validator: requireOneOf("odd", "even")},
		&cli.BoolFlag{Name: "open-set", Usage: "keep every other class as impostors, and score naming at --false-accept"},
		&cli.StringSliceFlag{Name: "occlude", Usage: "cover test images, as `KIND:FRACTION`,...; the kinds are block, noise, pixels, eyes and mouth"},
		&cli.StringFlag{Name: "occluder", Usage: "the picture `FILE` that a block shows", DefaultText: "a drawn texture", TakesFile: true, Validator: requireNonEmpty},
		newSeedFlag(), // which hides the global one
	)
}

func newRecognizerFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		&cli.StringSliceFlag{Name: "method", Usage: "the methods `A,B`: " + strings.Join(classify.Methods(), ", "), DefaultText: classify.Methods()[0]},
		&cli.StringSliceFlag{Name: "features", Usage: "the kinds of features `A,B`: " + strings.Join(features.Kinds(), ", "), DefaultText: "as for enroll"},
		&cli.BoolFlag{Name: "tune", Usage: "choose among the options' listed values by cross-validation inside each training split"},
	}, convertToListFlags(slices.Concat(newFeatureFlags(), newMethodFlags())...), newSourceFlags(), newLabelFlags()[1:])
}

func runEvaluate(ctx context.Context, c *call) error {
	args, err := c.getArguments(1, 1)
	if err != nil {
		return err
	}
	protocol, err := c.readProtocol()
	if err != nil {
		return err
	}
	if err := c.checkOutputs(protocol); err != nil {
		return err
	}
	options := evaluate.Options{
		Methods: c.getList("method"), Features: c.getList("features"), Crop: c.String("crop"), FaceModel: c.String("face-model"), Models: c.getModelStore(),
		Settings: classify.Settings{Seed: c.Root().Uint64("seed")}, Sweep: c.getSweep(), Tune: c.Bool("tune"),
		Ranks: slices.Max(c.getRanks()), Labels: c.String("labels"), Stdin: c.Root().Reader, OnTable: c.noteTable, Progress: c.showProgress,
	}
	if c.IsSet("report") && !c.Bool("no-thumbnails") {
		options.Mistakes = 6
	}
	if options.Occluder, err = c.readOccluder(); err != nil {
		return err
	}
	outcome, err := evaluate.Run(ctx, args[0], protocol, options)
	if err != nil {
		return err
	}
	c.notef("%s of %s; %s skipped", sanitize.Count(outcome.Samples, "sample"), sanitize.Count(outcome.Classes, "class"), sanitize.Count(outcome.Skipped, "file"))
	for _, note := range outcome.Notes {
		c.notef("%s", note)
	}
	for _, failure := range outcome.Failed {
		c.reject(failure.Path, errors.New(failure.Error))
	}
	// A closed pipe must not cost the files of a long run, nor a full disk its table.
	return cmp.Or(c.writeEvaluation(args[0], outcome), c.printEvaluation(outcome))
}

// getList returns the values of a flag that may be repeated or hold commas.
func (c *call) getList(name string) (values []string) {
	for _, given := range c.StringSlice(name) {
		for value := range strings.SplitSeq(given, ",") {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

// readProtocol returns the one named, or an empty one, as amended by the other flags.
func (c *call) readProtocol() (p evaluate.Protocol, err error) {
	if c.IsSet("protocol") {
		if p, err = evaluate.LoadProtocol(c.String("protocol")); err != nil {
			return p, err
		}
		if err := c.checkAmendments(p); err != nil {
			return p, err
		}
	}
	p.Train, p.Classes, p.LabelFrom = cmp.Or(c.String("train"), p.Train), cmp.Or(c.String("classes"), p.Classes), cmp.Or(c.String("label-from"), p.LabelFrom)
	p.First, p.OpenSet = p.First || c.Bool("first"), p.OpenSet || c.Bool("open-set")
	if exclude := c.String("exclude"); exclude != "" && p.Exclude != "" {
		p.Exclude = "(?:" + p.Exclude + ")|" + exclude
	} else {
		p.Exclude += exclude
	}
	return p, cmp.Or(c.readSizes(&p), c.readTests(&p), c.readOcclusions(&p))
}

// checkAmendments refuses flags that would leave a protocol in name only.
func (c *call) checkAmendments(p evaluate.Protocol) error {
	fixed := []string{"fraction", "folds", "train", "test", "first"}
	if len(p.Saved) > 0 {
		fixed = append(fixed, "splits", "open-set")
	}
	if len(p.Saved) > 0 || len(p.PerClass) == 0 {
		fixed = append(fixed, "per-class")
	}
	if i := slices.IndexFunc(fixed, c.IsSet); i >= 0 {
		return usererror.Usagef("--%s does not go with protocol %s, which has its own split", fixed[i], c.String("protocol"))
	}
	return nil
}

func (c *call) readSizes(p *evaluate.Protocol) error {
	if c.IsSet("per-class") {
		p.PerClass = nil
	}
	for _, value := range c.getList("per-class") {
		size, err := strconv.Atoi(value)
		if err != nil {
			return usererror.Usagef("--per-class takes whole numbers, not %q", value)
		}
		p.PerClass = append(p.PerClass, size)
	}
	return nil
}

func (c *call) readTests(p *evaluate.Protocol) error {
	for _, value := range c.StringSlice("test") {
		name, pattern, ok := strings.Cut(value, "=")
		if !ok {
			return usererror.Usagef("--test takes NAME=REGEX, not %q", value)
		}
		p.Tests = append(p.Tests, evaluate.Test{Name: name, Match: pattern})
	}
	return nil
}

func (c *call) readOcclusions(p *evaluate.Protocol) (err error) {
	if c.IsSet("occlude") {
		p.Occlude, err = evaluate.ParseOcclusions(strings.Join(c.getList("occlude"), ","))
	}
	return err
}

func (c *call) readOccluder() (image.Image, error) {
	if !c.IsSet("occluder") {
		return nil, nil
	}
	data, err := os.ReadFile(c.String("occluder"))
	if err != nil {
		return nil, err
	}
	picture, err := decode.Image(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.String("occluder"), err)
	}
	return picture, nil
}
