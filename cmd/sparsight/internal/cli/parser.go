package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/usererror"
)

// configureParser overrides, on every command and flag, the defaults of
// urfave/cli that would surprise a user. No command has to remember them.
func configureParser(root *cli.Command, args []string) {
	root.EnableShellCompletion = true
	root.ExitErrHandler = func(context.Context, *cli.Command, error) {} // the default calls os.Exit
	root.ConfigureShellCompletionCommand = func(completion *cli.Command) {
		completion.Hidden = false
		completion.Usage = "print a completion script for bash, zsh, fish or pwsh"
		_ = completion.Walk(configureCommand)
	}
	if !slices.Contains(args, "--") {
		root.ArgValidator = refuseDashedArguments
	}
	_ = root.Walk(configureCommand)
}

func configureCommand(cmd *cli.Command) error {
	cmd.DisableSliceFlagSeparator = true // a regular expression may hold commas
	cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
		return convertFlagError(cmd, err)
	}
	// This is reached by `classify a.png --help`, as if a.png were a topic.
	cmd.CommandNotFound = func(ctx context.Context, cmd *cli.Command, _ string) { _ = showHelp(ctx, cmd) }
	if len(cmd.Commands) == 0 {
		cmd.HideHelpCommand = true // "help" and "h" are possible labels and file names
	} else {
		cmd.Action = runGroupCommand
	}
	for _, flag := range cmd.Flags {
		switch flag := flag.(type) {
		case *cli.IntFlag:
			flag.Config.Base = 10 // 010 is ten
			flag.HideDefault = flag.Value == 0 && flag.DefaultText == ""
		case *cli.Uint64Flag:
			flag.Config.Base = 10
		case *cli.FloatFlag:
			flag.Validator = requireFinite(flag.Validator)
			flag.HideDefault = flag.Value == 0 && flag.DefaultText == ""
		}
	}
	return nil
}

// requireFinite refuses NaN and infinities before any further check.
func requireFinite(further func(float64) error) func(float64) error {
	return func(v float64) error {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return errors.New("it must be a finite number")
		}
		if further == nil {
			return nil
		}
		return further(v)
	}
}

// refuseDashedArguments is needed because the parser reads no flags after an
// argument such as -1, so that `remove -1 --dry-run` would not be a dry run.
func refuseDashedArguments(_ context.Context, cmd *cli.Command) error {
	for _, arg := range cmd.Args().Slice() {
		if strings.HasPrefix(arg, "-") && arg != "-" {
			return usererror.Hint(usererror.Usagef("%s is not a flag", arg), "to give it as an argument, put the flags first, then --, then the arguments")
		}
	}
	return nil
}

// convertFlagError rewords the parser's error, and suggests a like-named flag.
func convertFlagError(cmd *cli.Command, err error) error {
	cause := err.Error()
	if name, ok := strings.CutPrefix(cause, "flag provided but not defined: -"); ok {
		unknown := usererror.Usagef("unknown flag --%s", name)
		if like := cli.SuggestFlag(append(cmd.VisibleFlags(), cmd.VisiblePersistentFlags()...), name, true); isSimilar(like, name) {
			return usererror.Hint(unknown, "did you mean %s? '%s --help' lists the flags", like, cmd.FullName())
		}
		return addHelpHint(cmd, unknown)
	}
	before, detail, ok := strings.Cut(cause, "strconv.")
	if ok {
		cause = before + "it is not a number of the right kind or size"
	}
	wrong := usererror.Usagef("%s", strings.Replace(cause, "for flag -", "for --", 1))
	var percent float64
	if _, err := fmt.Sscanf(detail, `ParseFloat: parsing "%g%%"`, &percent); err == nil {
		return usererror.Hint(wrong, "write %g%% as %.6g", percent, percent/100)
	}
	return addHelpHint(cmd, wrong)
}

// isSimilar filters the parser's suggestions, which it makes at any edit distance.
func isSimilar(suggestion, typed string) bool {
	return len(typed) >= 2 && strings.HasPrefix(strings.TrimLeft(suggestion, "-"), typed[:2])
}

// runGroupCommand is the action of a command that only groups others.
func runGroupCommand(ctx context.Context, cmd *cli.Command) error {
	name := cmd.Args().First()
	if name == "" {
		return showHelp(ctx, cmd)
	}
	unknown := usererror.Usagef("there is no command %q", name)
	if name == "version" {
		return usererror.Hint(unknown, "did you mean '%s --version'?", cmd.Root().Name)
	}
	if like := cli.SuggestCommand(cmd.VisibleCommands(), name); isSimilar(like, name) {
		return usererror.Hint(unknown, "did you mean '%s %s'?", cmd.FullName(), like)
	}
	return addHelpHint(cmd, unknown)
}

// addHelpHint gives a usage error a next step, unless it has one.
func addHelpHint(cmd *cli.Command, err error) error {
	if !usererror.IsUsage(err) || getHint(err) != "" {
		return err
	}
	return usererror.Hint(err, "see '%s --help'", cmd.FullName())
}

func showHelp(ctx context.Context, cmd *cli.Command) error {
	if cmd == cmd.Root() {
		return cli.ShowRootCommandHelp(cmd)
	}
	return cli.ShowCommandHelp(ctx, cmd.Lineage()[1], cmd.Name)
}

// formatDescription lays out a command's help: what it does, then examples.
func formatDescription(about string, examples ...string) string {
	return about + "\n\nExamples:\n  " + strings.Join(examples, "\n  ")
}
