package evaluate

import (
	"cmp"
	"context"
	"image"
	"maps"
	"slices"
	"time"

	"golang.org/x/image/draw"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// probe is an image as it is given to a model.
type probe struct {
	entry     int
	occlusion Occlusion
	draw      int // seeds the occluder
}

func newProbe(entry int, occlusion Occlusion, sp *split) probe {
	if occlusion.Fraction == 0 {
		return probe{entry: entry}
	}
	return probe{entry, occlusion, sp.number}
}

// withInput loads a probe and passes it to use.
func (e *evaluation) withInput(ctx context.Context, p probe, preprocessor *recognize.Preprocessor, use func(recognize.Input) error) error {
	entry := e.entries[p.entry]
	return recognize.NewLoader(ctx, entry.Item)(func(in recognize.Input) error {
		img := in.Image
		if img == nil {
			return use(in)
		}
		if size := e.protocol.Resize; size != nil {
			resized := newImageLike(img, image.Rect(0, 0, size.Width, size.Height))
			draw.BiLinear.Scale(resized, resized.Bounds(), img, img.Bounds(), draw.Src, nil)
			img = resized
		}
		if p.occlusion.Fraction > 0 {
			img = p.occlusion.apply(img, findSubject(ctx, img, preprocessor), e.Occluder, newRandom(e.Settings.Seed, p.draw, entry.Rel))
		}
		return use(recognize.Input{Image: img})
	})
}

// findSubject returns the area of which an occlusion covers a fraction: in a photo, the face.
func findSubject(ctx context.Context, img image.Image, preprocessor *recognize.Preprocessor) image.Rectangle {
	if preprocessor.Config().Framing == align.Photos {
		if face, err := preprocessor.CropSample(ctx, recognize.Input{Image: img}); err == nil {
			return face.Crop.Box
		}
	}
	return img.Bounds()
}

// pendingProbe is a test image and the jobs that classify it.
type pendingProbe struct {
	probe
	jobs     []*job
	subjects map[*job]*recognize.Probe // shared by the jobs that crop the image alike
}

// testModels classifies all the jobs' probes, and releases their models.
func (e *evaluation) testModels(ctx context.Context, preprocessor *recognize.Preprocessor, jobs []*job) error {
	jobsByProbe := map[probe][]*job{}
	for _, j := range jobs {
		j.predictions = map[probe]Prediction{}
		for _, i := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.split.tests...)))) {
			for _, occlusion := range j.occlusions {
				if p := newProbe(i, occlusion, j.split); !slices.Contains(jobsByProbe[p], j) {
					jobsByProbe[p] = append(jobsByProbe[p], j)
				}
			}
		}
	}
	probes := slices.SortedFunc(maps.Keys(jobsByProbe), func(a, b probe) int {
		return cmp.Or(a.entry-b.entry, a.draw-b.draw, cmp.Compare(a.occlusion.String(), b.occlusion.String()))
	})
	progress := e.startStage("testing on "+preprocessor.Config().Features, len(probes))
	// The first batch is short, and shows how large a query is.
	for size := 2 * parallel.Workers(); len(probes) > 0; {
		batch := make([]pendingProbe, min(size, len(probes)))
		for n := range batch {
			batch[n] = pendingProbe{probes[n], jobsByProbe[probes[n]], map[*job]*recognize.Probe{}}
		}
		if err := e.extractBatch(ctx, preprocessor, batch); err != nil {
			return err
		}
		for _, j := range jobs {
			if err := e.classifyBatch(ctx, j, batch); err != nil {
				return err
			}
		}
		size, probes = computeBatchSize(batch), probes[len(batch):]
		progress(len(batch))
	}
	for _, j := range jobs {
		j.recognizer = nil
	}
	return nil
}

// computeBatchSize returns how many probes like those of the last batch fit in the memory budget.
func computeBatchSize(last []pendingProbe) int {
	const maxBytes, maxProbes = 32 << 20, 512
	largest := 1
	for _, pending := range last {
		size := 0
		if subject := pending.subjects[pending.jobs[0]]; subject != nil {
			for _, views := range subject.Views {
				size += 4 * len(views.Data)
			}
		}
		largest = max(largest, size)
	}
	return max(min(maxBytes/largest, maxProbes), 2*parallel.Workers())
}

// extractBatch computes each probe's features once for all the jobs that crop it alike.
func (e *evaluation) extractBatch(ctx context.Context, preprocessor *recognize.Preprocessor, batch []pendingProbe) error {
	start, savedBefore := time.Now(), e.cache.getTimeSaved()
	err := parallel.For(ctx, len(batch), func(_, n int) error {
		pending := batch[n]
		return e.checkInput(ctx, e.entries[pending.entry].Name, e.withInput(ctx, pending.probe, preprocessor, func(in recognize.Input) error {
			for i, j := range pending.jobs {
				if k := slices.IndexFunc(pending.jobs[:i], func(other *job) bool { return j.recognizer.CropsLike(other.recognizer, in.Image) }); k >= 0 {
					pending.subjects[j] = pending.subjects[pending.jobs[k]]
					continue
				}
				faces, err := j.recognizer.NewProbes(ctx, in, detect.Options{})
				if err != nil {
					clear(pending.subjects)
					return err
				}
				pending.subjects[j] = selectSubject(faces, in.Image)
			}
			return nil
		}))
	})
	// Each job is charged the whole extraction, as it would be on its own and without the cache.
	each := (time.Since(start) + (e.cache.getTimeSaved()-savedBefore)/time.Duration(parallel.Workers())) / time.Duration(len(batch))
	for _, pending := range batch {
		for _, j := range pending.jobs {
			j.queryTime += each
		}
	}
	return err
}

// selectSubject returns the most prominent of the faces found in img, or nil if there is none.
func selectSubject(faces []*recognize.Probe, img image.Image) *recognize.Probe {
	if len(faces) < 2 {
		return cmp.Or(faces...)
	}
	detections := sliceutil.Map(faces, func(face *recognize.Probe) detect.Detection { return face.Crop.Detection })
	align.SortByProminence(detections, img.Bounds())
	return faces[slices.IndexFunc(faces, func(face *recognize.Probe) bool { return face.Crop.Detection == detections[0] })]
}

// classifyBatch records a job's prediction for each of its probes in the batch. A probe that
// gets none counts as wrong.
func (e *evaluation) classifyBatch(ctx context.Context, j *job, batch []pendingProbe) error {
	batch = sliceutil.Filter(batch, func(pending pendingProbe) bool { return pending.subjects[j] != nil })
	subjects := sliceutil.Map(batch, func(pending pendingProbe) *recognize.Probe { return pending.subjects[j] })
	start := time.Now()
	results, err := j.recognizer.Recognize(ctx, subjects, recognize.Options{Top: e.getRankCount()})
	if err != nil {
		return err
	}
	j.queryTime += time.Since(start)
	for n, result := range results {
		if len(result.Scores.Ranking) == 0 {
			continue
		}
		truth, score := e.entries[batch[n].entry].Label, result.Candidates[0].Score
		if j.recognizer.Model().HasVerifier() { // the score only ranks, and the confidence decides
			score = result.Candidates[0].Confidence
		}
		j.predictions[batch[n].probe] = Prediction{
			Label:    result.Candidates[0].Label,
			Score:    score,
			Rank:     1 + slices.IndexFunc(result.Candidates, func(c classify.Candidate) bool { return c.Label == truth }),
			Accepted: !j.settings.ClosedSet && result.Status == recognize.Match,
		}
	}
	return nil
}

// getRankCount returns the number of classes that each answer lists.
func (e *evaluation) getRankCount() int { return min(max(e.Ranks, 10), len(e.labels)) }
