package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

// newGlobalFlags are accepted anywhere on the line.
func newGlobalFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{
			Name: "db", Usage: "the gallery `FILE`", TakesFile: true, Validator: requireNonEmpty,
			Value: cmp.Or(os.Getenv("SPARSIGHT_DB"), "gallery.db"), DefaultText: "$SPARSIGHT_DB, or gallery.db",
		},
		&cli.StringFlag{
			Name: "models", Usage: "read the networks from `DIR`, and download none", TakesFile: true, Validator: requireNonEmpty,
			DefaultText: "$SPARSIGHT_MODELS, or a cache",
		},
		&cli.StringFlag{Name: "format", Usage: "print results in this `FORMAT`: table, json or csv", Value: formatTable, Validator: requireOneOf(formatTable, formatJSON, formatCSV)},
		&cli.IntFlag{Name: "jobs", Usage: "use at most `N` threads", DefaultText: "all cores", Validator: requireAtLeast(1)},
		newSeedFlag(),
		&cli.BoolFlag{Name: "quiet", Aliases: []string{"q"}, Usage: "show no progress or notes, only results and errors"},
	}
}

func newSeedFlag() cli.Flag {
	return &cli.Uint64Flag{Name: "seed", Usage: "the seed `N` of every random choice"}
}

func newFileFlag(name, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Usage: usage, TakesFile: true, Validator: requireNonEmpty}
}

func requireOneOf(choices ...string) func(string) error {
	return func(s string) error {
		if !slices.Contains(choices, s) {
			return fmt.Errorf("it must be one of %s", strings.Join(choices, ", "))
		}
		return nil
	}
}

func requireAtLeast[T int | float64](minimum T) func(T) error {
	return func(v T) error {
		if v < minimum {
			return fmt.Errorf("it must be at least %v", minimum)
		}
		return nil
	}
}

// requireNonEmpty catches an unset shell variable.
func requireNonEmpty(s string) error {
	if s == "" {
		return errors.New("it must not be empty")
	}
	return nil
}

// requirePositive refuses a zero, which the library would take for its default.
func requirePositive(v float64) error {
	if v <= 0 {
		return errors.New("it must be above 0")
	}
	return nil
}

func requireFraction(f float64) error {
	if f <= 0 || f >= 1 {
		return errors.New("it must be above 0 and below 1")
	}
	return nil
}

func requireBetween(minimum, maximum int) func(int) error {
	return func(v int) error {
		if v < minimum || v > maximum {
			return fmt.Errorf("it must be from %d to %d", minimum, maximum)
		}
		return nil
	}
}
