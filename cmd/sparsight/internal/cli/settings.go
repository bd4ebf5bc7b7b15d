package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/pipeline"
)

// newFeatureFlags go with a command's own --features.
func newFeatureFlags() []cli.Flag {
	return []cli.Flag{
		&cli.IntFlag{Name: "dims", Usage: "the features' `N` dimensions", DefaultText: "depends on the features", Validator: requireAtLeast(1)},
		&cli.StringFlag{Name: "crop", Usage: "`HOW` to frame the images: face finds and aligns one, none takes them whole", DefaultText: "auto", Validator: requireOneOf("auto", "face", "none")},
		newFileFlag("face-model", "embed faces with the ArcFace-style ONNX `FILE`"),
	}
}

// newMethodFlags go with a command's own --method. A method ignores the options
// that it does not have.
func newMethodFlags() []cli.Flag {
	return []cli.Flag{
		newFalseAcceptFlag("0.01"),
		&cli.IntFlag{Name: "atoms", Usage: "learn at most `N` atoms a class", Validator: requireAtLeast(1)},
		&cli.StringFlag{Name: "regularizer", Usage: "the `KIND` of coherence penalty for bayes: sfn, vnd or ldd"},
		&cli.FloatFlag{Name: "weight", Usage: "the weight `W` of the coherence penalty for bayes and ramc; 0 turns it off"},
		&cli.FloatFlag{Name: "atom-prior", Usage: "the weight `W` of the atoms' prior for bayes", Validator: requirePositive},
		&cli.FloatFlag{Name: "beta1", Usage: "the `SHARE` of ramc's penalty that is on average coherence"},
		&cli.FloatFlag{Name: "lambda", Usage: "the coder's penalty `L`", Validator: requirePositive},
		&cli.IntFlag{Name: "sparsity", Usage: "at most `N` atoms in a code", Validator: requireAtLeast(1)},
		&cli.IntFlag{Name: "iterations", Usage: "at most `N` rounds of learning", Validator: requireAtLeast(1)},
	}
}

func newFalseAcceptFlag(defaultText string) cli.Flag {
	return &cli.FloatFlag{Name: "false-accept", Usage: "the `RATE` at which impostors may be accepted", DefaultText: defaultText, Validator: requirePositive}
}

func newMinFaceSizeFlag() cli.Flag {
	return &cli.IntFlag{Name: "min-face-size", Usage: "find faces that are at least `PIXELS` wide", DefaultText: "24", Validator: requireAtLeast(1)}
}

// getQuery reads whichever of the query flags the command has.
func (c *call) getQuery() pipeline.Query {
	return pipeline.Query{Top: c.Int("top"), ClosedSet: c.Bool("closed-set"), FalseAccept: c.Float("false-accept"), MinFaceSize: c.Int("min-face-size"), PerFrame: c.Bool("per-frame")}
}

// getSettings reads newMethodFlags and --seed. It leaves the method to the command.
func (c *call) getSettings() classify.Settings {
	optional := func(name string) *float64 {
		if !c.IsSet(name) {
			return nil
		}
		return new(c.Float(name))
	}
	return classify.Settings{
		FalseAccept: c.Float("false-accept"),
		Atoms:       c.Int("atoms"),
		Regularizer: c.String("regularizer"),
		Weight:      optional("weight"),
		AtomPrior:   c.Float("atom-prior"),
		Beta1:       optional("beta1"),
		Lambda:      c.Float("lambda"),
		Sparsity:    c.Int("sparsity"),
		Iterations:  c.Int("iterations"),
		Seed:        c.Uint64("seed"),
	}
}

// formatAsFlags gives the options of train that choose the settings. Each is named
// after its JSON key.
func formatAsFlags(settings classify.Settings) string {
	flags := "--method " + cmp.Or(settings.Method, classify.Methods()[0])
	settings.Method = ""
	var options map[string]json.RawMessage
	data, _ := json.Marshal(settings) // valid settings hold nothing that JSON cannot
	_ = json.Unmarshal(data, &options)
	for _, key := range slices.Sorted(maps.Keys(options)) {
		flags += fmt.Sprintf(" --%s %s", strings.ReplaceAll(key, "_", "-"), strings.Trim(string(options[key]), `"`))
	}
	return flags
}
