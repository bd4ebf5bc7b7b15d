package cli

import (
	"slices"

	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/pipeline"
)

func (c *call) noteVideo(s pipeline.VideoSummary) {
	if s.DamagedCount+s.DroppedCount > 0 {
		c.notef("%s: of %s, skipped %d damaged and dropped %d to keep up", s.Path, sanitize.Count(s.FrameCount, "frame"), s.DamagedCount, s.DroppedCount)
	}
}

func getPositionCells(position *pipeline.VideoPosition) row {
	switch {
	case position == nil:
		return nil
	case position.IsFrame:
		return row{position.Track, nil, nil, position.FirstFrame}
	}
	return row{position.Track, position.FirstFrame, position.LastFrame, nil}
}

func getFrameCells(frame *int) row {
	if frame == nil {
		return nil
	}
	return row{*frame}
}

// A videoAwareWriter has extra columns if any source is a video, which is known only
// once the first result has arrived. It prints a video's results at once.
type videoAwareWriter struct {
	call                *call
	header, videoHeader []string
	out                 resultWriter // nil until the first result
}

func (c *call) newVideoAwareWriter(header []string, videoHeader ...string) *videoAwareWriter {
	return &videoAwareWriter{call: c, header: header, videoHeader: videoHeader}
}

// add writes a result. videoCells is nil for a still image.
func (w *videoAwareWriter) add(document any, cells, videoCells row) error {
	if w.out == nil {
		if w.call.hasVideo {
			w.header = slices.Concat(w.header, w.videoHeader)
		}
		w.out = w.call.newResultWriter(w.header...)
	}
	padded := make(row, len(w.header))
	copy(padded, slices.Concat(cells, videoCells))
	if err := w.out.add(document, padded); err != nil || videoCells == nil {
		return err
	}
	return w.out.flush()
}

func (w *videoAwareWriter) flush() error {
	if w.out == nil {
		return nil
	}
	return w.out.flush()
}
