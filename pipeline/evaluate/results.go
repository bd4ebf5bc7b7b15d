package evaluate

import (
	"cmp"
	"context"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

// evaluateFeatures runs every method and combination on every split, with one kind of
// features; "" is each split's default.
func (e *evaluation) evaluateFeatures(ctx context.Context, kind string) (results []Result, err error) {
	configs, err := e.inferConfigs(ctx, kind)
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, method := range e.Methods {
		methodRows, err := e.planRows(ctx, method, configs)
		if err != nil {
			return nil, err
		}
		rows = append(rows, methodRows...)
	}
	if err := e.runJobs(ctx, slices.Concat(sliceutil.Map(rows, func(r row) []*job { return r.jobs })...)); err != nil {
		return nil, err
	}
	for _, row := range rows {
		for test := range e.protocol.listTests() {
			for _, occlusion := range e.protocol.listOcclusions() {
				r := e.computeResult(row, test, occlusion)
				r.Mistakes = e.listMistakes(ctx, &r, row.jobs)
				results = append(results, r)
			}
		}
	}
	return results, ctx.Err()
}

// inferConfigs chooses each split's configuration from its own training images.
func (e *evaluation) inferConfigs(ctx context.Context, kind string) ([]recognize.FeatureConfig, error) {
	configs := make([]recognize.FeatureConfig, len(e.splits))
	requested := recognize.FeatureConfig{Features: kind, Seed: e.Settings.Seed, FaceModel: e.FaceModel}
	progress := e.startStage("choosing crops", len(e.splits))
	for n, sp := range e.splits {
		items := sliceutil.Map(sp.train, func(i int) source.Item { return e.entries[i].Item })
		var err error
		if configs[n], err = recognize.InferConfig(ctx, items, requested, e.Crop, e.Models); err != nil {
			return nil, err
		}
		if configs[n].Framing != configs[0].Framing {
			e.notes.addf("the splits' training images called for different crops: %s and %s", configs[0].Framing, configs[n].Framing)
		}
		progress(1)
	}
	return configs, nil
}

// row is one combination on the splits of one size. It yields a result for each test and occlusion.
type row struct {
	Combination
	jobs    []*job   // of each split
	choices []Choice // of each split, under [Options.Tune]
}

// planRows returns a method's rows, by combination and then by size. It tunes if asked to.
func (e *evaluation) planRows(ctx context.Context, method string, configs []recognize.FeatureConfig) (rows []row, err error) {
	combinations, candidates, err := e.listCombinations(method)
	var choices []Choice
	if err == nil && e.Tune {
		choices, err = e.tune(ctx, candidates, configs)
	}
	if err != nil {
		return nil, err
	}
	indices := sliceutil.SampleIndices(len(e.splits), len(e.splits))
	for _, combination := range combinations {
		for _, group := range sliceutil.GroupBy(indices, func(n int) splitSize { return e.splits[n].splitSize }) {
			r := row{Combination: combination}
			for _, n := range group {
				settings := combination.Settings
				if e.Tune {
					choice := choices[n]
					choice.Settings.FalseAccept = settings.FalseAccept
					settings, r.choices = choice.Settings, append(r.choices, choice)
				}
				r.jobs = append(r.jobs, e.newJob(settings, &e.splits[n], configs[n]))
			}
			rows = append(rows, r)
		}
	}
	return rows, nil
}

func (e *evaluation) computeResult(row row, test int, occlusion Occlusion) Result {
	first := row.jobs[0]
	r := Result{
		Method: first.settings.Method, Features: first.config.Features, Combination: row.Combination, Tuned: row.choices,
		PerClass: cmp.Or(first.split.perClass, e.computeMedianSize(first.split)), Fraction: first.split.fraction, Folds: e.protocol.Folds,
		Test: e.protocol.listTests()[test].Name, Occlusion: occlusion, Crop: string(first.config.Framing),
	}
	if !e.Tune && !e.hasVectors() {
		r.Settings.Dims = first.config.Dims // which may be the protocol's
	}
	if occlusion.Kind != "" {
		r.Test += "+" + occlusion.String()
	}
	predictionSets := make([]predictionSet, len(row.jobs))
	for n, j := range row.jobs {
		predictionSets[n] = e.listPredictions(j, test, occlusion)
		r.TrainSeconds += j.trainTime.Seconds() / float64(len(row.jobs))
		r.QueryMillis += 1000 * j.queryTime.Seconds() / float64(max(len(j.predictions), 1)*len(row.jobs))
	}
	computeAccuracy := e.computeClosedSetAccuracy
	if e.protocol.OpenSet {
		rate := cmp.Or(row.Settings.FalseAccept, classify.DefaultFalseAccept)
		r.OpenSet = computeOpenSetRates(predictionSets, rate)
		computeAccuracy = func(s predictionSet) float64 { return s.computeIdentificationRate(rate) }
	}
	r.setRates(predictionSets, e.getRankCount(), computeAccuracy)
	return r
}

func (e *evaluation) computeClosedSetAccuracy(s predictionSet) float64 {
	if e.protocol.ClassMean {
		return s.computeClassMean()
	}
	return s.computeTopK(1)
}

func (e *evaluation) computeMedianSize(sp *split) int {
	counts := slices.DeleteFunc(e.countByClass(sp.train), func(n int) bool { return n == 0 })
	slices.Sort(counts)
	return counts[len(counts)/2]
}

func (e *evaluation) listPredictions(j *job, test int, occlusion Occlusion) (s predictionSet) {
	trainCounts := e.countByClass(j.split.train)
	for _, i := range j.split.tests[test] {
		entry, p := e.entries[i], j.predictions[newProbe(i, occlusion, j.split)]
		p.Split, p.Path, p.Truth, p.Stranger, p.entry = j.split.number+1, entry.Rel, entry.Label, trainCounts[entry.class] == 0, i
		s = append(s, p)
	}
	return s
}
