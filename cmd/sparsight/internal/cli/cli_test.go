package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/usererror"
)

// runLine runs a line against a program whose one command, "do", has a flag of each kind.
func runLine(t *testing.T, line string, do func(context.Context, *call) error) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	root := &cli.Command{Name: "sparsight", Flags: newGlobalFlags(), Writer: &out, ErrWriter: &errs, Commands: []*cli.Command{{
		Name: "do", Usage: "do it", Action: newAction(do),
		Flags: []cli.Flag{&cli.BoolFlag{Name: "dry-run"}, &cli.IntFlag{Name: "top"}, &cli.FloatFlag{Name: "rate"}, &cli.StringSliceFlag{Name: "test"}},
	}}}
	code = run(t.Context(), root, strings.Fields("sparsight "+line))
	return code, out.String(), errs.String()
}

func echo(_ context.Context, c *call) error {
	words := c.Args().Slice()
	for _, name := range []string{"db", "seed", "dry-run", "top", "test"} {
		if c.IsSet(name) {
			words = append(words, fmt.Sprintf("%s:%#v", name, c.Value(name)))
		}
	}
	_, err := fmt.Fprint(c.stdout, strings.Join(words, " "))
	return err
}

func TestLinesMeanWhatTheySay(t *testing.T) {
	for line, expected := range map[string]string{
		"do alice --dry-run":      "alice dry-run:true",
		"do help":                 "help",
		"do h x":                  "h x",
		"do - --top 010":          "- top:10",
		"do --seed 010":           "seed:0xa",
		"--db a do x":             `x db:"a"`,
		"do x --db a":             `x db:"a"`,
		"do --test a=x{1,2}":      `test:[]string{"a=x{1,2}"}`,
		"do --dry-run -- -1 --db": "-1 --db dry-run:true",
	} {
		if code, got, stderr := runLine(t, line, echo); code != exitDone || got != expected {
			t.Errorf("%s: exit %d, %q %s; expected %q", line, code, got, stderr, expected)
		}
	}
}

func TestWrongUsageGetsACauseAndANextStep(t *testing.T) {
	for line, expected := range map[string]string{
		"do --dryrun":     "did you mean --dry-run?",
		"do --zebra":      "unknown flag --zebra\nhint: see 'sparsight do --help'",
		"--zebra do":      "unknown flag --zebra",
		"do --rate NaN":   "finite",
		"do --rate -Inf":  "finite",
		"do --top 0x10":   `"0x10" for --top: it is not a number`,
		"do --rate 0.7%":  "hint: write 0.7% as 0.007\n",
		"version":         "did you mean 'sparsight --version'?",
		"do --top":        "needs an argument",
		"do --jobs 0":     "at least 1",
		"do --db=":        "must not be empty",
		"do --format xml": "one of table, json, csv",
		"do -1 --dry-run": "-1 is not a flag",
		"doo":             "did you mean 'sparsight do'?",
		"completion csh":  `no command "csh"`,
	} {
		code, stdout, stderr := runLine(t, line, echo)
		if code != exitUsage || stdout != "" || !strings.Contains(stderr, expected) || strings.Count(stderr, "\n") != 2 {
			t.Errorf("%s: exit %d, stdout %q, stderr %q; expected %q", line, code, stdout, stderr, expected)
		}
	}
}

func TestHelpIsShownWhereverItIsAskedFor(t *testing.T) {
	for _, line := range []string{"", "help do", "do -h", "do a.png --help"} {
		if code, stdout, _ := runLine(t, line, echo); code != exitDone || !strings.Contains(stdout, "do it") {
			t.Errorf("%q: exit %d, %q", line, code, stdout)
		}
	}
}

func TestEveryCommandHasExamples(t *testing.T) {
	for _, top := range newCommands() {
		_ = top.Walk(func(cmd *cli.Command) error {
			if cmd.Usage == "" || len(cmd.Commands) == 0 && !strings.Contains(cmd.Description, "sparsight "+top.Name) {
				t.Errorf("%s lacks a summary or an example", cmd.Name)
			}
			return nil
		})
	}
}

func TestOutcomes(t *testing.T) {
	for _, c := range []struct {
		err    error
		code   int
		stderr string
	}{
		{nil, exitPartial, "sparsight: 1 input could not be used\n"},
		{usererror.Hint(errors.New("no\ndisk"), "find one"), exitFailed, "sparsight: no\\ndisk\nhint: find one\n"},
		{fmt.Errorf("reading: %w", context.Canceled), exitFailed, "sparsight: interrupted\n"},
		{usererror.Usagef("no"), exitUsage, "sparsight: no\nhint: see 'sparsight do --help'\n"},
		{fmt.Errorf("write: %w", syscall.EPIPE), exitDone, ""},
	} {
		code, _, stderr := runLine(t, "do --quiet", func(_ context.Context, call *call) error {
			call.notef("a note")
			call.reject("\x1b.png", errors.New("cut short"))
			return c.err
		})
		if expected := "sparsight: \\x1b.png: cut short\n" + c.stderr; code != c.code || stderr != expected {
			t.Errorf("%v: exit %d, %q; expected %d, %q", c.err, code, stderr, c.code, expected)
		}
	}
}

func TestWaitingForInputCanBeInterrupted(t *testing.T) {
	silent, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancel(t.Context())
	in := newCancellableReader(ctx, silent)
	cancel()
	if _, err := io.ReadAll(in); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestJobsCapsThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	runLine(t, "do --jobs 1", echo)
	if got := runtime.GOMAXPROCS(0); got != 1 {
		t.Errorf("%d threads", got)
	}
}

func TestFormats(t *testing.T) {
	rows := []row{{"김민준", nil, formatFixed(-0.5, 2)}, {"=1+1", nil, 7}, {"Doe, \x1bJ", "", nil}}
	for format, expected := range map[string]string{
		formatTable: "label       score\n김민준      -0.50\n=1+1            7\nDoe, \\x1bJ\n",
		formatCSV:   "label,box,score\n김민준,,-0.50\n'=1+1,,7\n\"Doe, \\x1bJ\",,\n",
		formatJSON:  "[\"=1+1\",\"\\u001b\"]\n",
	} {
		_, got, _ := runLine(t, "do --format "+format, func(_ context.Context, c *call) error {
			return c.print([]string{"=1+1", "\x1b"}, []string{"label", "box", "score"}, rows)
		})
		if got != expected {
			t.Errorf("%s: got\n%swant\n%s", format, got, expected)
		}
	}
}

func TestProgressGivesWayToMessages(t *testing.T) {
	var screen strings.Builder
	bar := &progressBar{terminal: &screen}
	bar.show("enrolling", 3, 10)
	fmt.Fprint(bar.wrapWriter(&screen), "note")
	if got := screen.String(); !strings.Contains(got, "3/10") || !strings.HasSuffix(got, " \rnote") {
		t.Errorf("got %q", got)
	}
	_, _, stderr := runLine(t, "do", func(_ context.Context, c *call) error {
		c.showProgress("enrolling", 3, 10)
		return nil
	})
	if stderr != "" {
		t.Errorf("progress went to a file: %q", stderr)
	}
}
