// Command commands times every command through the CLI, the library and HTTP, on a small
// input and on one ten times larger, and prints a Markdown table.
//
//	go run ./bench/commands -classes 10 -features hybrid
//
// The inputs are drawn, so it needs no data, only the face networks. A CLI time includes
// starting the process and loading its networks and model. The library and the server keep
// those, as their users would.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

func main() {
	classCount := flag.Int("classes", 10, "the `number` of classes and of probes in the small input")
	kind := flag.String("features", "hybrid", "the `kind` of features")
	runCount := flag.Int("runs", 3, "report the least time of this `number` of runs")
	selected := flag.String("interfaces", "CLI,Library,HTTP", "the `names` of the interfaces to time")
	flag.Parse()
	interfaces = slices.DeleteFunc(interfaces, func(i namedInterface) bool { return !slices.Contains(strings.Split(*selected, ","), i.name) })
	log.SetFlags(0)
	if *classCount < 3 || *runCount < 1 || len(interfaces) == 0 {
		log.Fatal("-classes must be at least 3, -runs at least 1, and -interfaces among CLI, Library and HTTP")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, *classCount, *kind, *runCount); err != nil {
		log.Fatal(err)
	}
}

// A driver runs operations through one interface, on a gallery of its own.
type driver interface {
	// run returns errors.ErrUnsupported if the interface lacks the operation.
	run(ctx context.Context, op operation) error
	close() error
}

type namedInterface struct {
	name string
	open func(ctx context.Context, w workspace) (driver, error)
}

var interfaces = []namedInterface{{"CLI", openCLI}, {"Library", openLibrary}, {"HTTP", openServer}}

// A workspace is what one driver works on.
type workspace struct {
	*input
	program   string // the sparsight binary
	features  string
	directory string // for the gallery and the outputs
}

func (w workspace) getPath(name string) string { return filepath.Join(w.directory, name) }

// timings holds the least time of each operation, by name, through one interface on one input.
type timings map[string]time.Duration

func run(ctx context.Context, classCount int, kind string, runCount int) error {
	root, err := os.MkdirTemp("", "sparsight-commands")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	w := workspace{program: filepath.Join(root, "sparsight.exe"), features: kind, directory: filepath.Join(root, "output")}
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", w.program, "github.com/sparsight/sparsight/cmd/sparsight").CombinedOutput(); err != nil {
		return fmt.Errorf("building sparsight: %w: %s", err, output)
	}
	results := make([][2]timings, len(interfaces))
	for size, scale := range []int{1, 10} {
		if w.input, err = drawInput(filepath.Join(root, fmt.Sprint("input-", scale)), classCount*scale); err != nil {
			return err
		}
		for i, through := range interfaces {
			results[i][size] = timings{}
			for range runCount {
				if err := results[i][size].measure(ctx, w, through.open); err != nil {
					return fmt.Errorf("%s, %d classes: %w", through.name, w.classCount, err)
				}
			}
		}
	}
	printTable(results)
	return nil
}

// measure runs all operations in order, starting from an empty directory.
func (t timings) measure(ctx context.Context, w workspace, open func(context.Context, workspace) (driver, error)) (err error) {
	if err := errors.Join(os.RemoveAll(w.directory), os.Mkdir(w.directory, 0o700)); err != nil {
		return err
	}
	d, err := open(ctx, w)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.close()) }()
	for _, op := range listOperations(w) {
		start := time.Now()
		err := d.run(ctx, op)
		elapsed := time.Since(start)
		if errors.Is(err, errors.ErrUnsupported) {
			continue
		} else if err != nil {
			return fmt.Errorf("%s: %w", op.name, err)
		}
		if least, ok := t[op.name]; !ok || elapsed < least {
			t[op.name] = elapsed
		}
	}
	return nil
}

func printTable(results [][2]timings) {
	fmt.Print("| Command, in ms |")
	for _, through := range interfaces {
		fmt.Printf(" %s | x10 |", through.name)
	}
	fmt.Println("\n|---" + strings.Repeat("|--:", 2*len(interfaces)) + "|")
	for _, op := range listOperations(workspace{input: new(input)}) {
		fmt.Printf("| %s |", op.name)
		for _, sizes := range results {
			for _, t := range sizes {
				if elapsed, ok := t[op.name]; ok {
					fmt.Printf(" %.0f", elapsed.Seconds()*1000)
				}
				fmt.Print(" |")
			}
		}
		fmt.Println()
	}
}
