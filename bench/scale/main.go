//go:build linux

// Command scale grows one gallery, and prints a Markdown table of its costs at each size.
//
//	go run ./bench/scale -classes 1000,10000,100000
//
// The first classes are drawn photos, enrolled through the library. The others are random
// mixtures of their features, written straight to the file: the networks would take
// hours to compute them. 100,000 classes need 9 GB of disk.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"image"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sparsight/sparsight/bench/internal/mixer"
	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/gcpacing"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

const (
	drawnClassCount = 100
	queryCount      = 30
	changeCount     = 3
)

func main() {
	sizes := flag.String("classes", "1000,10000,100000", "the gallery `sizes` to report, ascending")
	kind := flag.String("features", "hybrid", "the `kind` of features")
	b := benchmark{now: readWallClock}
	flag.IntVar(&b.samplesPerClass, "samples", 3, "the `number` of samples in a class")
	flag.StringVar(&b.path, "db", "", "keep the gallery in this new `file`")
	useCPU := flag.Bool("cpu", false, "report CPU time, for a machine that is busy with other work")
	flag.Parse()
	gcpacing.Start() // as the command does
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if *useCPU {
		b.now = readCPUClock
	}
	if err := b.run(ctx, *kind, strings.Split(*sizes, ",")); err != nil {
		log.Fatal(err)
	}
}

// A benchmark is a growing gallery. Its steps do nothing once one has failed.
type benchmark struct {
	path            string
	samplesPerClass int
	now             func() time.Duration
	gallery         *pipeline.Gallery
	err             error
}

func (b *benchmark) run(ctx context.Context, kind string, sizes []string) (err error) {
	if b.path == "" {
		directory, err := os.MkdirTemp("", "sparsight-scale")
		if err != nil {
			return err
		}
		defer os.RemoveAll(directory)
		b.path = filepath.Join(directory, "gallery.db")
	} else if _, err := os.Stat(b.path); err == nil {
		return fmt.Errorf("%s exists already", b.path)
	}
	if b.gallery, err = pipeline.Create(ctx, b.path, pipeline.Options{Features: kind, Crop: pipeline.CropFace}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.gallery.Close()) }()
	if b.enrollPeople(ctx, 0, drawnClassCount); b.err != nil {
		return b.err
	}
	distractors, err := mixer.New(ctx, b.gallery, b.path)
	if err != nil {
		return err
	}
	defer distractors.Close()

	fmt.Println("| Classes | Train | Query | Impostor | Named right | Add a person | Rename | Remove | Remove a contributor | Peak memory | File |")
	fmt.Println(strings.Repeat("|--:", 11) + "|")
	for _, size := range slices.Insert(sizes, 0, strconv.Itoa(drawnClassCount)) {
		classCount, err := strconv.Atoi(size)
		if err != nil {
			return fmt.Errorf("-classes takes numbers, and has %q", size)
		}
		b.err = distractors.GrowGallery(ctx, classCount)
		if err := b.printRow(ctx, classCount); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchmark) printRow(ctx context.Context, classCount int) error {
	train := b.measure(func() error {
		_, err := b.gallery.Train(ctx, classify.Settings{})
		return err
	})
	b.classifyPerson(ctx, 0, synth.None) // loads the model
	var genuine, impostor, add, rename, remove, removeContributor []time.Duration
	correctCount := 0
	for i := range queryCount {
		person, disguise := i*drawnClassCount/queryCount, synth.Disguise(i%3)
		label, elapsed := b.classifyPerson(ctx, person, disguise)
		if genuine = append(genuine, elapsed); label == formatLabel(person) {
			correctCount++
		}
		_, elapsed = b.classifyPerson(ctx, drawnClassCount+i, disguise)
		impostor = append(impostor, elapsed)
	}
	for range changeCount {
		const person, newLabel = drawnClassCount, "renamed"
		add = append(add, b.enrollPeople(ctx, person, 1)+b.measureUntilVisible(ctx, person, formatLabel(person), true))
		elapsed := b.measure(func() error { return b.gallery.Rename(ctx, formatLabel(person), newLabel, false) })
		rename = append(rename, elapsed+b.measureUntilVisible(ctx, person, newLabel, true))
		remove = append(remove, b.removePerson(ctx, person, newLabel))
		removeContributor = append(removeContributor, b.removeOldestClass(ctx))
	}
	file, err := os.Stat(b.path)
	if err := errors.Join(b.err, err); err != nil {
		return err
	}
	fmt.Printf("| %d | %.1f s | %s | %s | %d of %d | %s | %s | %s | %s | %d MB | %d MB |\n", classCount, train.Seconds(),
		formatMedian(genuine...), formatMedian(impostor...), correctCount, queryCount, formatMedian(add...), formatMedian(rename...),
		formatMedian(remove...), formatMedian(removeContributor...), getUsage().Maxrss*1024/1e6, file.Size()/1e6)
	return nil
}

func (b *benchmark) enrollPeople(ctx context.Context, first, count int) time.Duration {
	var files []source.Source
	for person := first; person < first+count; person++ {
		for shot := range b.samplesPerClass {
			files = append(files, source.Bytes(fmt.Sprint(person, "/", shot), formatLabel(person), synth.PNG(drawPhoto(person, shot, synth.None))))
		}
	}
	return b.measure(func() error {
		result, err := b.gallery.Enroll(ctx, files...)
		if err == nil && result.Added != len(files) {
			err = fmt.Errorf("%d of %d images were enrolled", result.Added, len(files))
		}
		return err
	})
}

// classifyPerson returns the best candidate for a shot that is not enrolled.
func (b *benchmark) classifyPerson(ctx context.Context, person int, disguise synth.Disguise) (label string, elapsed time.Duration) {
	img := drawPhoto(person, b.samplesPerClass, disguise)
	elapsed = b.measure(func() error {
		answers, err := b.gallery.Classify(ctx, img)
		if err == nil && len(answers[0].Candidates) > 0 {
			label = answers[0].Candidates[0].Label
		}
		return err
	})
	return label, elapsed
}

// measureUntilVisible times the first query after a change, and checks that it shows the change.
func (b *benchmark) measureUntilVisible(ctx context.Context, person int, label string, isEnrolled bool) time.Duration {
	got, elapsed := b.classifyPerson(ctx, person, synth.None)
	if b.err == nil && (got == label) != isEnrolled {
		b.err = fmt.Errorf("after a change of %q, the best candidate is %q", label, got)
	}
	return elapsed
}

func (b *benchmark) removePerson(ctx context.Context, person int, label string) time.Duration {
	return b.measure(func() error {
		_, err := b.gallery.Remove(ctx, label)
		return err
	}) + b.measureUntilVisible(ctx, person, label, false)
}

// removeOldestClass removes a class that the shared statistics were estimated from,
// since the oldest always is one, and then enrols it again.
func (b *benchmark) removeOldestClass(ctx context.Context) time.Duration {
	classes, err := b.gallery.List(ctx)
	if err != nil {
		b.err = err
		return 0
	}
	oldest := slices.MinFunc(classes, func(a, b pipeline.Class) int { return int(a.ID - b.ID) })
	person, _ := strconv.Atoi(strings.TrimPrefix(oldest.Label, labelPrefix))
	elapsed := b.removePerson(ctx, person, oldest.Label)
	b.enrollPeople(ctx, person, 1)
	b.measureUntilVisible(ctx, person, oldest.Label, true)
	return elapsed
}

func (b *benchmark) measure(step func() error) time.Duration {
	start := b.now()
	if b.err == nil {
		b.err = step()
	}
	return b.now() - start
}

func drawPhoto(person, shot int, disguise synth.Disguise) image.Image {
	return synth.Scene(320, 240, shot, synth.Figure{Person: person, Shot: shot, Disguise: disguise, X: 160, Y: 120, Height: 150})
}

const labelPrefix = "person-"

func formatLabel(person int) string { return fmt.Sprint(labelPrefix, person) }

func formatMedian(durations ...time.Duration) string {
	slices.Sort(durations)
	return fmt.Sprintf("%.0f ms", durations[len(durations)/2].Seconds()*1000)
}

var processStart = time.Now()

func readWallClock() time.Duration { return time.Since(processStart) }

func readCPUClock() time.Duration {
	usage := getUsage()
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func getUsage() (usage syscall.Rusage) {
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for a wrong argument
	return usage
}
