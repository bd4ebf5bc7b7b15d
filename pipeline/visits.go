package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"time"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/internal/track"
	"github.com/sparsight/sparsight/pipeline/source"
)

// ErrFeaturesChanged ends a live stream whose gallery has been given other features.
var ErrFeaturesChanged = errors.New("the gallery's features changed during the live stream, which must be restarted")

// maxIdle is the pause in a stream after which its tracks end.
const maxIdle = 3 * time.Second

// A visit is a track, with the evidence for its one answer.
type visit = track.Track[visitState]

type visitState struct {
	pool       recognize.Pool
	test       recognize.SequentialTest
	isAnswered bool
}

// A videoRecognizer answers for the visits or the frames of one video.
type videoRecognizer struct {
	gallery *Gallery
	model   *fittedModel
	query   Query
	tracker track.Tracker[visitState]
	emit    func(recognize.Result) error
}

// recognizeVideo passes at least one result to use, until that returns false, which gives errStopped.
func (g *Gallery) recognizeVideo(ctx context.Context, m *fittedModel, item source.Item, q Query, use func(*fittedModel, recognize.Result) bool) error {
	if err := q.Validate(); err != nil {
		return err
	}
	q.PerFrame = q.PerFrame || m.preprocessor.Config().Framing == Objects // whole frames have nothing to track
	v := videoRecognizer{gallery: g, model: m, query: q}
	hasResults := false
	v.emit = func(result recognize.Result) error {
		if result.Path, hasResults = item.Name, true; !use(v.model, result) {
			return errStopped
		}
		return nil
	}
	var inputErr error
	for frame := range processFrames(ctx, item, g.options.VideoDone, func(ctx context.Context, img image.Image) ([]*recognize.Probe, error) {
		return m.NewProbes(ctx, recognize.Input{Image: img}, detect.Options{MinFaceSize: q.MinFaceSize, SinglePass: true})
	}) {
		if frame.err != nil && (ctx.Err() != nil || recognize.IsFatal(frame.err)) {
			return frame.err
		}
		if inputErr = cmp.Or(frame.inputErr, frame.err); inputErr != nil {
			break
		}
		if err := v.addFrame(ctx, frame.Frame, frame.value); err != nil {
			return err
		}
		g.reportProgress("frames", frame.Index+1, 0)
	}
	switch err := v.answerEnded(ctx, v.tracker.EndAll()); {
	case err != nil:
		return err
	case inputErr != nil:
		return v.emit(recognize.Result{Answer: Answer{Status: Failed, Err: inputErr}})
	case !hasResults:
		return v.emit(recognize.Result{Answer: Answer{Status: NoFace}})
	}
	return nil
}

func (v *videoRecognizer) addFrame(ctx context.Context, frame source.Frame, probes []*recognize.Probe) error {
	if frame.IsLive {
		if err := v.refreshModel(ctx); err != nil {
			return err
		}
	}
	if frame.Idle >= maxIdle {
		return v.answerEnded(ctx, v.tracker.EndAll())
	}
	if frame.Idle > 0 {
		return v.answerEarly(ctx, recognize.SequentialTest.HasNewEvidence)
	}
	probes = slices.DeleteFunc(probes, func(p *recognize.Probe) bool { return p.Views == nil })
	visits, ended := v.tracker.Update(frame.Index, sliceutil.Map(probes, v.model.Observe))
	if v.query.PerFrame {
		return v.answerFrame(ctx, frame.Index, probes, visits)
	}
	for i, probe := range probes {
		if err := v.model.AddToPool(ctx, &visits[i].State.pool, probe); err != nil {
			return err
		}
	}
	if err := v.answerEnded(ctx, ended); err != nil || !frame.IsLive {
		return err
	}
	return v.answerEarly(ctx, recognize.SequentialTest.IsDue)
}

// refreshModel follows enrolments and removals. The tracks hold the initial model's
// features, so it returns [ErrFeaturesChanged] if the gallery's differ.
func (v *videoRecognizer) refreshModel(ctx context.Context) error {
	m, err := v.gallery.refreshModel(ctx)
	if err != nil {
		return err
	}
	if m.preprocessor.Config() != v.model.preprocessor.Config() {
		return fmt.Errorf("%s: %w", v.gallery.path, ErrFeaturesChanged)
	}
	v.model = m
	return nil
}

func (v *videoRecognizer) answerFrame(ctx context.Context, index int, probes []*recognize.Probe, visits []*visit) error {
	if len(probes) == 0 {
		return nil
	}
	results, err := v.model.Recognize(ctx, probes, v.query)
	for i := 0; i < len(results) && err == nil; i++ {
		visits[i].State.isAnswered = true
		results[i].Video = &VideoPosition{Track: visits[i].ID, FirstFrame: index, LastFrame: index, IsFrame: true}
		err = v.emit(results[i])
	}
	return err
}

// answerEarly answers for each active visit that is due for an interim test, and passes it.
func (v *videoRecognizer) answerEarly(ctx context.Context, isDue func(recognize.SequentialTest, int) bool) error {
	for _, visit := range v.tracker.Active() {
		if state := &visit.State; !state.isAnswered && isDue(state.test, visit.ObservationCount) {
			share := state.test.SpendInterim(visit.ObservationCount)
			// Confidence decides, since in a closed set even the first frame is a match.
			err := v.answerIf(ctx, visit, share, func(a Answer) bool { return a.Status == Match && a.Candidates[0].Confidence >= 0.5 })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// answerEnded answers for each visit, unless it was merged: its successor then inherits its evidence.
func (v *videoRecognizer) answerEnded(ctx context.Context, visits []*visit) error {
	for _, visit := range visits {
		var err error
		if state, successor := &visit.State, visit.MergedInto; successor != nil {
			successor.State.isAnswered = successor.State.isAnswered || state.isAnswered
			successor.State.test.Absorb(state.test)
			err = v.model.MergePools(ctx, &successor.State.pool, &state.pool)
		} else if !state.isAnswered {
			err = v.answerIf(ctx, visit, state.test.GetFinalShare(), func(a Answer) bool { return !visit.IsFragment || a.Status == Match })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// answerIf decides on a visit's pooled evidence at a share of the false-accept rate, and emits the answer if isFinal.
func (v *videoRecognizer) answerIf(ctx context.Context, visit *visit, share float64, isFinal func(Answer) bool) error {
	q := v.query
	q.FalseAccept = share * v.model.GetRate(q)
	probe, err := v.model.ComputePooledProbe(ctx, visit.State.pool)
	if err != nil {
		return err
	}
	results, err := v.model.Recognize(ctx, []*recognize.Probe{probe}, q)
	if err != nil || !isFinal(results[0].Answer) {
		return err
	}
	visit.State.isAnswered = true
	results[0].Video = &VideoPosition{Track: visit.ID, FirstFrame: visit.FirstFrame, LastFrame: visit.LastFrame}
	return v.emit(results[0])
}
