// Package evaluate measures recognizers on a labelled source.
//
// A [Protocol] divides the source into training and test images, once or many
// times over, and may occlude the test images. [Run] fits each method to each
// split by the same code as a gallery, and scores its answers. Everything that
// is learned or chosen, down to how images are cropped, comes from the split's
// training images alone.
package evaluate

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"io"
	"slices"
	"sync"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

// Options say what is measured. The zero value measures the default recognizer.
type Options struct {
	Methods  []string // each is run on each kind of features
	Features []string
	Dims     int    // overrides the protocol's
	Crop     string // "auto", "face" or "none"
	// FaceModel is the path of an ONNX face embedder that replaces the default.
	FaceModel string
	Models    features.Models
	// Settings are for every method. Their Seed also seeds the splits, the
	// occluders and the features.
	Settings classify.Settings
	Sweep    Sweep
	// Tune replaces the results of the sweep's combinations by one, for which each
	// split chooses a combination by cross-validation on its training images.
	Tune bool

	Ranks    int         // how far [Result.TopK] goes; at least 10
	Occluder image.Image // the picture of a "block" occlusion; nil is a drawn texture
	Mistakes int         // how many of each result's worst mistakes get pictures

	Labels   string                              // as in [source.Options]
	Stdin    io.Reader                           // as in [source.Options]
	OnTable  func(source.Table)                  // as in [source.Options]
	Progress func(stage string, done, total int) // called by one goroutine at a time
}

// Report is the outcome of an evaluation.
type Report struct {
	Results    []Result   `json:"results"`
	Seed       uint64     `json:"seed"`
	Classes    int        `json:"classes"`
	Samples    int        `json:"samples"`
	Skipped    int        `json:"skipped"`          // files that are hidden, excluded or not images
	Notes      []string   `json:"notes,omitempty"`  // what was done about small classes and copies
	Failed     []Failure  `json:"failed,omitempty"` // inputs that could not be used
	NearCopies []NearCopy `json:"near_copies,omitempty"`

	// Protocol is the one that was run, with its splits saved: running it again
	// replays them.
	Protocol Protocol `json:"-"`
}

// Failure is an input that could not be used.
type Failure struct {
	Path  string `json:"path"`
	Error string `json:"error"`
}

// evaluation is the state of one [Run].
type evaluation struct {
	Options
	*dataset
	cache *stageCache

	// Of the current trial:
	trialVariant string
	protocol     Protocol
	splits       []split

	mu     sync.Mutex
	notes  notes
	failed map[string]error
}

// Run evaluates the source at path, which is anything that [source.Open] takes.
// The same seed gives the same report, times aside.
func Run(ctx context.Context, path string, protocol Protocol, options Options) (*Report, error) {
	e := &evaluation{Options: options, protocol: protocol, cache: newStageCache(), failed: map[string]error{}}
	trials, err := e.listTrials()
	if err != nil {
		return nil, err
	}
	for _, t := range trials {
		e.selectTrial(t)
		if err := e.validate(); err != nil {
			return nil, err
		}
	}
	if e.Occluder != nil {
		e.Occluder = imaging.Fit(e.Occluder, occluderSide, occluderSide, imaging.Linear)
	}
	src := source.Open(path, source.Options{LabelFrom: protocol.LabelFrom, Exclude: protocol.Exclude, Labels: e.Labels, Stdin: e.Stdin, OnTable: e.OnTable})
	listing, err := src.List(ctx, source.Labelled)
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	if err := e.readDataset(ctx, listing.Items); err != nil {
		return nil, err
	}
	if err := e.validateForSource(); err != nil {
		return nil, err
	}
	report := &Report{Classes: len(e.labels), Samples: len(e.entries), Skipped: listing.Skipped}
	var allSplits []split
	for n, t := range trials {
		e.selectTrial(t)
		results, err := e.runTrial(ctx)
		if err != nil {
			return nil, err
		}
		if n == 0 {
			report.Seed, report.Protocol = e.Settings.Seed, e.saveSplits()
		}
		report.Results, allSplits = append(report.Results, results...), append(allSplits, e.splits...)
	}
	if report.NearCopies, err = e.reportNearCopies(ctx, allSplits); err != nil {
		return nil, err
	}
	report.Notes, report.Failed = e.notes.lines, e.listFailures()
	return report, nil
}

// runTrial draws the current trial's splits, and evaluates each kind of features on them.
func (e *evaluation) runTrial(ctx context.Context) (all []Result, err error) {
	for _, p := range e.listProtocols() {
		splits, err := makeSplits(p, e.dataset, e.Settings.Seed, &e.notes)
		if err != nil {
			return nil, err
		}
		e.splits = append(e.splits, splits...)
	}
	if len(e.Features) == 0 {
		e.Features = []string{""} // each split's default
	}
	for _, kind := range e.Features {
		results, err := e.evaluateFeatures(ctx, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

// Errors in the options.
var (
	ErrUnusedOccluder = usererror.Usagef("there is an occluder, but no block to show it in")
	ErrVectorOptions  = usererror.Usagef("a matrix is used as given")
	ErrNothingToTune  = usererror.Usagef("tuning needs several values of a method's option or of dims")
)

// validate checks the protocol and the options before any work is done, and fills in defaults.
func (e *evaluation) validate() error {
	switch {
	case hasDuplicates(e.Methods) || hasDuplicates(e.Features) || hasDuplicates(e.Sweep.Fraction):
		return usererror.Usagef("a method, a kind of features or a fraction is given twice")
	case len(e.Sweep.Fraction)+len(e.Sweep.Folds)+len(e.Sweep.Splits) > 0 && len(e.protocol.Saved) > 0:
		return usererror.Usagef("saved splits cannot be drawn again with another fraction, fold count or split count")
	case e.Occluder != nil && !slices.ContainsFunc(e.protocol.Occlude, Occlusion.usesOccluder):
		return ErrUnusedOccluder
	}
	for _, p := range e.listProtocols() {
		if err := p.validate(); err != nil {
			return err
		}
	}
	if len(e.Methods) == 0 {
		e.Methods = []string{cmp.Or(e.Settings.Method, classify.Methods()[0])}
	}
	for _, method := range e.Methods {
		rows, candidates, err := e.listCombinations(method)
		if err != nil {
			return err
		}
		if e.Tune && len(candidates) < 2 {
			return ErrNothingToTune
		}
		for _, combination := range slices.Concat(rows, candidates) {
			if err := e.validateSettings(combination.Settings); err != nil {
				return err
			}
		}
	}
	return recognize.ValidateCropMode(e.Crop)
}

func (e *evaluation) validateSettings(s Settings) error {
	for _, kind := range e.Features {
		if _, err := features.New(features.Options{Kind: kind, Dims: cmp.Or(s.Dims, e.protocol.Dims[kind])}); err != nil && kind != recognize.MatrixFeatures {
			return err
		}
	}
	return s.Validate()
}

// validateForSource checks the options against the type of the source's items.
func (e *evaluation) validateForSource() error {
	hasImageFeatures := slices.ContainsFunc(e.Features, func(kind string) bool { return kind != recognize.MatrixFeatures })
	switch {
	case !e.hasVectors() && slices.Contains(e.Features, recognize.MatrixFeatures):
		return usererror.Usagef("the source holds images, not a matrix of features")
	case e.hasVectors() && (hasImageFeatures || e.Dims != 0 || len(e.Sweep.Dims) > 0 || len(e.protocol.Occlude) > 0):
		return ErrVectorOptions
	case e.Occluder == nil && slices.ContainsFunc(e.protocol.Occlude, Occlusion.usesOccluder):
		e.notes.addf("the block shows a drawn texture; published figures use the baboon picture as the occluder")
	}
	return nil
}

// startStage starts a stage of progress, and returns the function that advances it.
func (e *evaluation) startStage(name string, total int) func(steps int) {
	done := 0
	return func(steps int) {
		e.mu.Lock()
		defer e.mu.Unlock()
		if done += steps; e.Progress != nil {
			e.Progress(name, done, total)
		}
	}
}

// recordFailure records an input that could not be used, however often that is found.
func (e *evaluation) recordFailure(name string, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.failed[name] = err
}

func (e *evaluation) listFailures() (all []Failure) {
	for name, err := range e.failed {
		all = append(all, Failure{name, err.Error()})
	}
	slices.SortFunc(all, func(a, b Failure) int { return source.NaturalCompare(a.Path, b.Path) })
	return all
}

// notes are remarks for the user, each made once however many splits cause it.
type notes struct {
	lines []string
	seen  map[string]bool
}

func (n *notes) addf(format string, args ...any) {
	if n.seen == nil {
		n.seen = map[string]bool{}
	}
	if line := fmt.Sprintf(format, args...); !n.seen[line] {
		n.lines, n.seen[line] = append(n.lines, line), true
	}
}
