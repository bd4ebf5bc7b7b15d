package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/internal/usererror"
)

func newDemoCommand() *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "see it work on drawn faces, with no data of your own",
		Description: formatDescription(`It draws a few people, enrols them, and names them behind sunglasses and scarves.
It has a gallery of its own, and changes no file: if DIR is not empty, it works in
a new directory inside it.`,
			"sparsight demo",
			"sparsight demo --out try/"),
		Flags:  []cli.Flag{&cli.StringFlag{Name: "out", Usage: "leave the images, explanations and report in `DIR`", Value: "sparsight-demo", TakesFile: true, Validator: requireNonEmpty}},
		Action: newAction(runDemo),
	}
}

const demoSummaryFormat = `
The evidence for each answer:  %s
The report:                    %s

To do the same with your own images, a subdirectory for each person:

  sparsight enroll people/
  sparsight train
  sparsight classify visitor.jpg --explain why/
  sparsight evaluate people/ --per-class 1 --report report.html
`

// runDemo runs the same commands that it shows.
func runDemo(ctx context.Context, c *call) error {
	if _, err := c.getArguments(0, 0); err != nil {
		return err
	}
	dir, err := createDemoDirectory(c.String("out"))
	if err == nil {
		err = drawDemo(dir)
	}
	if err != nil {
		return usererror.Hint(err, "name a directory that you can write to with --out")
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	// As JSON or CSV, the answers are all that goes to standard output.
	transcript := c.stdout
	if c.String("format") != formatTable {
		transcript = c.stderr
	}
	if c.Bool("quiet") {
		transcript = io.Discard
	}
	fmt.Fprintf(transcript, "These faces are synthetic: drawn just now, and easier than real ones.\n"+
		"Each query's file name tells who it shows; the strangers are not enrolled.\n")
	for _, step := range []struct {
		stdout io.Writer
		words  []string
	}{
		{transcript, []string{"enroll", in("people"), "--db", in("gallery.db")}},
		{transcript, []string{"train", "--db", in("gallery.db")}},
		{c.stdout, []string{"classify", in("queries"), "--db", in("gallery.db"), "--explain", in("why")}},
		{transcript, []string{
			"evaluate", in("study"), "--train", "bare", "--test", "sunglasses=sunglasses", "--test", "scarf=scarf",
			"--features", "patches,random-faces", "--report", in("report.html"),
		}},
	} {
		if err := c.echoAndRun(ctx, transcript, step.stdout, step.words); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintf(transcript, demoSummaryFormat, sanitize.Terminal(in("why")), sanitize.Terminal(in("report.html")))
	return err
}

// echoAndRun prints a command line to transcript and runs it.
func (c *call) echoAndRun(ctx context.Context, transcript, stdout io.Writer, words []string) error {
	for _, name := range []string{"format", "seed"} {
		if c.IsSet(name) {
			words = append(words, "--"+name, fmt.Sprint(c.Value(name)))
		}
	}
	words = append([]string{"sparsight"}, words...)
	fmt.Fprintf(transcript, "\n$ %s\n", sanitize.Terminal(sanitize.Shell(words...)))
	root := newRootCommand(nil, stdout, transcript)
	configureParser(root, words)
	// Under ctx itself the parser would take the line for a sub-command of demo.
	detached, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	return root.Run(detached, words)
}

// createDemoDirectory returns dir if it is new or empty, and otherwise a new directory in it.
func createDemoDirectory(dir string) (string, error) {
	if dir = filepath.Clean(dir); strings.HasPrefix(dir, "-") {
		return "", fmt.Errorf("%s would be taken for a flag", dir)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) == 0 {
		return dir, err
	}
	for run := 1; ; run++ {
		inner := filepath.Join(dir, fmt.Sprint("run-", run))
		if err := os.Mkdir(inner, 0o777); !errors.Is(err, fs.ErrExist) {
			return inner, err
		}
	}
}

// drawDemo draws people to enrol, new shots of them and of impostors to query,
// and a labelled set for evaluate to split.
func drawDemo(dir string) (err error) {
	const enrolledShotCount, probeShot = 3, 8
	draw := func(name string, person, shot int, disguise synth.Disguise) {
		path := filepath.Join(dir, name+".png")
		if err == nil {
			err = os.MkdirAll(filepath.Dir(path), 0o777)
		}
		if err == nil {
			err = atomicfile.WriteBytes(path, atomicfile.Options{NoSync: true}, synth.PNG(synth.Face(person, shot, disguise)))
		}
	}
	names := []string{"arjun", "bea", "caleb", "dana", "elena", "femi", "gita", "hugo"}
	for person, name := range names {
		for shot := 1; shot <= enrolledShotCount; shot++ {
			draw(fmt.Sprintf("people/%s/%d", name, shot), person, shot, synth.None)
		}
		draw("study/"+name+"/bare", person, 1, synth.None)
		draw("study/"+name+"/sunglasses", person, 2, synth.Sunglasses)
		draw("study/"+name+"/scarf", person, 3, synth.Scarf)
		if person < 3 {
			draw("queries/"+name+"-sunglasses", person, probeShot, synth.Sunglasses)
			draw("queries/"+name+"-scarf", person, probeShot, synth.Scarf)
		}
	}
	draw("queries/stranger", len(names), 1, synth.None)
	draw("queries/stranger-sunglasses", len(names)+1, 1, synth.Sunglasses)
	return err
}
