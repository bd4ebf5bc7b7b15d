package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
)

// A call is one run of a command: its flags and arguments, and the ways in
// which it reports. Only progress may be used from several goroutines.
type call struct {
	*cli.Command
	stdout, stderr io.Writer
	bar            *progressBar
	rejected       int
	hasVideo       bool // a source that has been listed is a video
}

// newAction returns a command's action, which runs do.
func newAction(do func(ctx context.Context, c *call) error) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		if err := kernel.CheckLevel(); err != nil {
			return usererror.Hint(usererror.Usagef("%w", err), "unset SPARSIGHT_KERNEL to use the best kernels")
		}
		if jobs := cmd.Int("jobs"); jobs > 0 {
			runtime.GOMAXPROCS(min(jobs, runtime.NumCPU()))
		}
		if slices.Contains(cmd.Args().Slice(), "-") {
			cmd.Root().Reader = newCancellableReader(ctx, cmd.Root().Reader)
		}
		c := newCall(cmd)
		defer c.bar.erase()
		if err := do(ctx, c); err != nil {
			return addHelpHint(cmd, err)
		}
		if c.rejected > 0 {
			return partialError(c.rejected)
		}
		return nil
	}
}

// newCancellableReader ends a wait for input when ctx ends.
func newCancellableReader(ctx context.Context, in io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, in)
		writer.CloseWithError(err)
	}()
	return reader
}

func newCall(cmd *cli.Command) *call {
	stdout, stderr := cmd.Root().Writer, cmd.Root().ErrWriter
	if cmd.Bool("quiet") || !isTerminal(stderr) {
		return &call{Command: cmd, stdout: stdout, stderr: stderr}
	}
	bar := &progressBar{terminal: stderr}
	if isTerminal(stdout) {
		stdout = bar.wrapWriter(stdout)
	}
	return &call{Command: cmd, stdout: stdout, stderr: bar.wrapWriter(stderr), bar: bar}
}

// partialError is the outcome of a command that finished without some of its inputs.
type partialError int

func (n partialError) Error() string { return sanitize.Count(int(n), "input") + " could not be used" }

// reject names an input that could not be used. The command goes on, and exits 3.
func (c *call) reject(name string, err error) {
	c.rejected++
	printError(c.stderr, name+": "+err.Error(), getHint(err))
}

// notef tells the user, in one line, something that is not a result.
func (c *call) notef(format string, args ...any) {
	if !c.Bool("quiet") {
		fmt.Fprintln(c.stderr, sanitize.Terminal(fmt.Sprintf(format, args...)))
	}
}

// showProgress shows how far a stage has come. A total of 0 is unknown.
func (c *call) showProgress(stage string, done, total int) { c.bar.show(stage, done, total) }

// unlimited is the maximum argument count of a command that takes any number.
const unlimited = math.MaxInt

// getArguments returns the arguments, of which there must be from minimum to maximum.
func (c *call) getArguments(minimum, maximum int) ([]string, error) {
	args := c.Args().Slice()
	switch {
	case len(args) < minimum:
		return nil, usererror.Usagef("%s needs %s", c.Name, c.ArgsUsage)
	case len(args) > maximum:
		return nil, usererror.Usagef("%s has no use for the argument %q", c.Name, args[maximum])
	}
	return args, nil
}
