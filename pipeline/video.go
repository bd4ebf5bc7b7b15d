package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"iter"

	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/source"
)

// VideoSummary counts the frames of one video.
type VideoSummary struct {
	Path         string
	FrameCount   int
	DamagedCount int // frames that could not be decoded
	DroppedCount int // frames of a live stream that were skipped to keep up
}

// A processedFrame is a frame without its data, and what was computed from it.
type processedFrame[T any] struct {
	source.Frame
	value     T
	decodeErr error
	inputErr  error // the rest of the video cannot be read
	err       error // from the computation, or the context
}

// processFrames yields the result of process for each decodable frame, in order and using all
// cores, and the zero T for each idle tick. An element with inputErr or err is the last.
// onDone, if not nil, then receives the frame counts.
func processFrames[T any](ctx context.Context, item source.Item, onDone func(VideoSummary),
	process func(context.Context, image.Image) (T, error),
) iter.Seq[processedFrame[T]] {
	return func(yield func(processedFrame[T]) bool) {
		summary := VideoSummary{Path: item.Name}
		if onDone != nil {
			defer func() { onDone(summary) }()
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		frames := func(yield func(processedFrame[T]) bool) {
			item.Frames(ctx)(func(frame source.Frame, err error) bool { return yield(processedFrame[T]{Frame: frame, inputErr: err}) })
		}
		var decodeErr error
		for f := range parallel.Map(frames, func(f processedFrame[T]) processedFrame[T] { return f.decode(ctx, process) }) {
			if f.hasImage() {
				summary.DroppedCount += f.Index - summary.FrameCount
				summary.FrameCount = f.Index + 1
			}
			if f.err == nil && f.decodeErr != nil {
				summary.DamagedCount, decodeErr = summary.DamagedCount+1, f.decodeErr
			} else if !yield(f) || f.err != nil || f.inputErr != nil {
				cancel() // or Map would wait for the next frame of a live stream
				return
			}
		}
		if summary.DamagedCount+summary.DroppedCount == summary.FrameCount {
			yield(processedFrame[T]{inputErr: fmt.Errorf("no frame of the video can be decoded: %w", decodeErr)})
		}
	}
}

func (f processedFrame[T]) hasImage() bool { return f.inputErr == nil && f.Idle == 0 }

func (f processedFrame[T]) decode(ctx context.Context, process func(context.Context, image.Image) (T, error)) processedFrame[T] {
	if f.hasImage() {
		f.decodeErr = decode.With(ctx, f.Data, func(img image.Image) error {
			f.value, f.err = process(ctx, img)
			return nil
		})
	}
	f.Data, f.err = nil, cmp.Or(ctx.Err(), f.err)
	return f
}

// detectInVideo passes at least one Face to use, until that returns false, which gives errStopped.
func (a *Analyzer) detectInVideo(ctx context.Context, item source.Item, q Query, detector detect.Detector, use func(Face) bool) error {
	closing := []Face{{Status: NoFace}}
	for frame := range processFrames(ctx, item, a.options.VideoDone, func(ctx context.Context, img image.Image) ([]Face, error) {
		return a.findFaces(ctx, img, detect.Options{MinFaceSize: q.MinFaceSize, SinglePass: true}, detector, nil)
	}) {
		if frame.err != nil {
			return frame.err
		}
		for _, face := range frame.value {
			if face.Frame = &frame.Index; face.Status == "" {
				if closing = nil; !use(face) {
					return errStopped
				}
			}
		}
		if frame.inputErr != nil {
			closing = []Face{{Status: Failed, Err: frame.inputErr}}
		}
	}
	if len(closing) > 0 && !use(closing[0]) {
		return errStopped
	}
	return nil
}
