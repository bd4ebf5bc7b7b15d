package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

// bench runs trials on the default features and method.
type bench struct {
	set            features.Set
	galleryCount   int
	cacheDirectory string // "" for no cache
}

// extractViews returns a row for each input, with its first viewCount views.
func (b bench) extractViews(ctx context.Context, inputs []input, viewCount int) (matrix.Matrix, error) {
	extractor := b.set.Extractors[0]
	group := extractor.Group()
	rows := matrix.New(len(inputs), viewCount*group.Width())
	return rows, parallel.For(ctx, len(inputs), func(_, i int) error {
		path := filepath.Join(b.cacheDirectory, fmt.Sprintf("%x", sha256.Sum256([]byte(group.Version+inputs[i].key))))
		if cached, _ := os.ReadFile(path); b.cacheDirectory != "" && len(cached) == 4*rows.Cols {
			binenc.CopyFloats(rows.Row(i), cached)
			return nil
		}
		img, err := inputs[i].render()
		if err == nil {
			err = extractor.Extract(ctx, matrix.From(viewCount, group.Width(), rows.Row(i)), []features.Crop{{Image: img, Window: img.Bounds()}})
		}
		if err != nil || b.cacheDirectory == "" {
			return err
		}
		return atomicfile.WriteBytes(path, atomicfile.Options{NoSync: true}, binenc.AppendFloats(nil, rows.Row(i)))
	})
}

// fitTrial returns a model of all the trial's classes, and the features of its samples and probes.
func (b bench) fitTrial(ctx context.Context, t trial) (*classify.Model, matrix.Matrix, []classify.Probe, error) {
	schema := classify.Schema{Groups: b.set.Groups(), Calibration: b.set.Calibration}
	samples, err := b.extractViews(ctx, t.samples, schema.Groups[0].SampleViewCount())
	if err != nil {
		return nil, samples, nil, err
	}
	views, err := b.extractViews(ctx, t.probes, 1)
	if err != nil {
		return nil, samples, nil, err
	}
	probes := make([]classify.Probe, views.Rows)
	for i := range probes {
		probes[i] = classify.Probe{views.RowRange(i, i+1)}
	}
	labels := sliceutil.Map(t.samples, func(in input) string { return in.label })
	model, err := classify.Fit(ctx, schema, classify.Training{Samples: samples, Labels: labels}, classify.Settings{})
	return model, samples, probes, err
}

// findBest returns each probe's best candidate in a gallery of some of the model's classes, and the threshold.
func findBest(ctx context.Context, model *classify.Model, classes []classify.StoredClass, probes []classify.Probe) ([]classify.Candidate, float32, error) {
	gallery, err := model.WithClasses(classes)
	if err != nil {
		return nil, 0, err
	}
	rankings, err := gallery.Rank(ctx, probes, 1)
	return slices.Concat(rankings...), gallery.Threshold(classify.DefaultFalseAccept), err
}

func (b bench) printReport(ctx context.Context, data dataset, trialNames string) error {
	builders := map[string]func() trial{"coil": data.newCOILTrial, "eth": data.newETHTrial, "categories": data.newCategoryTrial, "pictures": data.newPictureTrial}
	fmt.Println("Percent of enrolled objects named correctly / percent of other objects named")
	for name := range strings.SplitSeq(trialNames, ",") {
		if builders[name] == nil {
			return fmt.Errorf("-trials: unknown trial %q", name)
		}
		t := builders[name]()
		model, _, probes, err := b.fitTrial(ctx, t)
		if err != nil {
			return err
		}
		for _, size := range t.gallerySizes {
			size = min(size, len(model.Classes())-1)
			rates, err := b.measureRates(ctx, t, model, probes, size)
			if err != nil {
				return err
			}
			fmt.Printf("| %s | %d |", name, size)
			for _, c := range conditions {
				if r := rates[c.name]; r != nil {
					fmt.Printf(" %s %.1f / %.1f |", c.name, r.genuine.getPercent(), r.impostor.getPercent())
				}
			}
			fmt.Println()
		}
	}
	return nil
}

type ratio struct{ count, total int }

func (r *ratio) add(isCounted bool) {
	if r.total++; isCounted {
		r.count++
	}
}

func (r *ratio) getPercent() float64 { return 100 * float64(r.count) / float64(r.total) }

type acceptRates struct{ genuine, impostor ratio }

// measureRates returns the rates of each condition over galleries of size classes. The galleries
// are consecutive ranges of random permutations, so that all classes are enrolled about equally often.
func (b bench) measureRates(ctx context.Context, t trial, model *classify.Model, probes []classify.Probe, size int) (map[string]*acceptRates, error) {
	rates, random := map[string]*acceptRates{}, rand.New(rand.NewPCG(1, uint64(size)))
	var remaining []classify.StoredClass
	for range max(b.galleryCount, 1) {
		if len(remaining) < size {
			remaining = sliceutil.Gather(model.Classes(), random.Perm(len(model.Classes())))
		}
		classes := remaining[:size]
		remaining = remaining[size:]
		best, threshold, err := findBest(ctx, model, classes, probes)
		if err != nil {
			return nil, err
		}
		for i, probe := range t.probes {
			if rates[probe.condition] == nil {
				rates[probe.condition] = new(acceptRates)
			}
			isAccepted := best[i].Score >= threshold
			if slices.ContainsFunc(classes, func(c classify.StoredClass) bool { return c.Label == probe.label }) {
				rates[probe.condition].genuine.add(isAccepted && best[i].Label == probe.label)
			} else {
				rates[probe.condition].impostor.add(isAccepted)
			}
		}
	}
	return rates, nil
}
