// Package cli is the sparsight command line. Each command parses its flags,
// calls the library and prints; docs/cli.md is its reference.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
)

// newCommands lists the commands in the order that help shows them.
func newCommands() []*cli.Command {
	return []*cli.Command{
		newDemoCommand(),
		newEnrollCommand(),
		newTrainCommand(),
		newClassifyCommand(),
		newVerifyCommand(),
		newDetectCommand(),
		newCompareCommand(),
		newClusterCommand(),
		newEvaluateCommand(),
		newGalleryCommand(),
		newModelsCommand(),
		newDictCommand(),
		newServeCommand(),
	}
}

// The exit codes.
const (
	exitDone = iota
	exitFailed
	exitUsage
	exitPartial
)

// Run carries out a command line, whose first word is the program, and returns
// the exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return run(ctx, newRootCommand(stdin, stdout, stderr), args)
}

func newRootCommand(stdin io.Reader, stdout, stderr io.Writer) *cli.Command {
	return &cli.Command{
		Name:    "sparsight",
		Usage:   "name faces and objects from a few examples, even when much is covered",
		Version: fmt.Sprintf("%s (%s, %s kernels)", getVersion(), runtime.Version(), kernel.Level()),
		Description: formatDescription("Start with the demo, which needs no data.",
			"sparsight demo",
			"sparsight enroll people/       # a subdirectory for each person",
			"sparsight classify visitor.jpg"),
		Commands: newCommands(),
		Flags:    newGlobalFlags(),
		Reader:   stdin, Writer: stdout, ErrWriter: stderr,
	}
}

func run(ctx context.Context, root *cli.Command, args []string) int {
	configureParser(root, args)
	err := root.Run(ctx, args)
	if err == nil || errors.Is(err, syscall.EPIPE) { // as in `| head`: the reader has closed the pipe
		return exitDone
	}
	cause := err.Error()
	if errors.Is(err, context.Canceled) {
		cause = "interrupted"
	}
	printError(root.ErrWriter, cause, getHint(err))
	switch {
	case usererror.IsUsage(err):
		return exitUsage
	case errors.As(err, new(partialError)):
		return exitPartial
	}
	return exitFailed
}

// printError writes a cause and, if there is one, the next step.
func printError(w io.Writer, cause, hint string) {
	fmt.Fprintf(w, "sparsight: %s\n", sanitize.Terminal(cause))
	if hint != "" {
		fmt.Fprintf(w, "hint: %s\n", sanitize.Terminal(hint))
	}
}

// release is set by scripts/release, through the linker.
var release string

// getVersion returns the release's version, or else what the go command stamped on the binary
// from the checkout's tag or commit.
func getVersion() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
