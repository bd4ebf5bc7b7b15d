package main

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/pipeline"
)

func TestRealDataPoolingBeatsTheBestScoringFrame(t *testing.T) {
	*visitsPerMember = 7 // with 2, the sampling error is about as large as the gain
	ctx, models := t.Context(), features.Models{Directory: realdata.Path(t, "models")}
	gallery, err := pipeline.Create(ctx, filepath.Join(t.TempDir(), "gallery.db"), pipeline.Options{Models: models})
	if err != nil {
		t.Fatal(err)
	}
	defer gallery.Close()
	clip, visits, err := prepareClip(ctx, gallery, realdata.Path(t, "lfw-dev.zip"))
	if err != nil {
		t.Fatal(err)
	}
	tracks, trackErr := classifyClip(ctx, gallery, clip, len(visits), pipeline.Query{})
	frames, frameErr := classifyClip(ctx, gallery, clip, len(visits), pipeline.Query{PerFrame: true})
	if err := errors.Join(trackErr, frameErr); err != nil {
		t.Fatal(err)
	}
	pooled, baseline := computeRates(visits, tracks), computeRates(visits, selectBestFrames(frames, getMatchConfidence))
	t.Logf("pooled: %v\nbest-scoring frame: %v", pooled, baseline)
	if pooled.named <= baseline.named || pooled.falseAccept > 2 {
		t.Error("expected pooling to name more members than the best-scoring frame, and at most 2% of the impostors")
	}
}
