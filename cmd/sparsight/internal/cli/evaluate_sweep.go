package cli

import (
	"strconv"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/evaluate"
)

// numberList is the value of a flag that may be repeated or hold commas.
type numberList[T int | uint64 | float64] struct {
	values   []T
	parse    func(string) (T, error)
	validate func(T) error
}

func (l *numberList[T]) Set(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		value, err := l.parse(strings.TrimSpace(word))
		if err == nil && l.validate != nil {
			err = l.validate(value)
		}
		if err != nil {
			return err
		}
		l.values = append(l.values, value)
	}
	return nil
}

func (l *numberList[T]) Get() any       { return l.values }
func (l *numberList[T]) String() string { return "" }

// convertToListFlags makes the numeric flags and --regularizer take several values.
func convertToListFlags(flags ...cli.Flag) []cli.Flag {
	newListFlag := func(name, usage, defaultText string, list cli.Value) cli.Flag {
		return &cli.GenericFlag{Name: name, Usage: usage + " (or a list)", DefaultText: defaultText, Value: list}
	}
	parseFloat := func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }
	parseUint := func(s string) (uint64, error) { return strconv.ParseUint(s, 10, 64) }
	return sliceutil.Map(flags, func(flag cli.Flag) cli.Flag {
		switch f := flag.(type) {
		case *cli.IntFlag:
			return newListFlag(f.Name, f.Usage, f.DefaultText, &numberList[int]{parse: strconv.Atoi, validate: f.Validator})
		case *cli.Uint64Flag:
			return newListFlag(f.Name, f.Usage, f.DefaultText, &numberList[uint64]{parse: parseUint})
		case *cli.FloatFlag:
			return newListFlag(f.Name, f.Usage, f.DefaultText, &numberList[float64]{parse: parseFloat, validate: requireFinite(f.Validator)})
		case *cli.StringFlag:
			if f.Name == "regularizer" {
				return &cli.StringSliceFlag{Name: f.Name, Usage: f.Usage + " (or a list)"}
			}
		}
		return flag
	})
}

// getNumbers returns the values of a numeric flag of [convertToListFlags].
func (c *call) getNumbers[T int | uint64 | float64](name string) []T {
	return c.Generic(name).Get().([]T)
}

// getSweep reads the flags of [convertToListFlags].
func (c *call) getSweep() evaluate.Sweep {
	getInts, getFloats := c.getNumbers[int], c.getNumbers[float64]
	return evaluate.Sweep{
		Dims: getInts("dims"), Atoms: getInts("atoms"), Sparsity: getInts("sparsity"), Iterations: getInts("iterations"),
		Weight: getFloats("weight"), AtomPrior: getFloats("atom-prior"), Beta1: getFloats("beta1"), Lambda: getFloats("lambda"),
		Regularizer: c.getList("regularizer"), FalseAccept: getFloats("false-accept"), Fraction: getFloats("fraction"),
		Seed: c.getNumbers[uint64]("seed"), Folds: getInts("folds"), Splits: getInts("splits"),
	}
}
