package pipeline_test

import (
	"crypto/sha256"
	"fmt"
	"image"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// testdata/format1.db holds three drawn faces, two shots each, and a model. It
// stands for the galleries that users have, so it is never made again: a later
// format has to migrate it, and later features have to be computed from its crops.
func TestFormat1Opens(t *testing.T) {
	ctx := t.Context()
	g, err := pipeline.Open(ctx, restore(t, read(t, "../testdata/format1.db")), pipeline.Options{})
	must(t, err)
	defer g.Close()

	recipe := recognize.FeatureConfig{Features: "patches", Dims: 8, Framing: "faces", Seed: 7}
	if got := getInfo(t, g); got.FeatureConfig != recipe || got.Settings.FalseAccept != 0.05 || got.Samples != 6 {
		t.Errorf("it is read as %+v", got)
	}
	samples, err := g.Samples(ctx, "Sánchez")
	if expected := (pipeline.Sample{ID: 3, Label: "Sánchez", Name: "Sánchez/1.png"}); err != nil || len(samples) != 2 || samples[0] != expected {
		t.Errorf("samples are %v, %v", samples, err)
	}
	crop, err := g.Crop(ctx, 3)
	must(t, err)
	if got := fmt.Sprintf("%.8x", sha256.Sum256(crop.(*image.Gray).Pix)); got != "d56008e1876ede51" {
		t.Errorf("the crop's pixels hash to %s", got)
	}
	// First with the stored model, if that still loads, and then with a refitted one.
	for range 2 {
		if a := classifyOne(t, g, crop); a.Candidates[0].Label != "Sánchez" {
			t.Errorf("the crop is named %v", a.Candidates)
		}
		enroll(t, g, drawPeople(1, 1, 1))
	}
}

// testdata/format2.db holds two drawn photos of each of two people, as colour crops with
// landmarks, and a model of patches. Like format1.db, it is never made again.
func TestFormat2Opens(t *testing.T) {
	ctx := t.Context()
	g := open(t, restore(t, read(t, "../testdata/format2.db")), pipeline.Options{})
	config := pipeline.FeatureConfig{Features: "patches", Dims: 8, Framing: pipeline.Photos}
	if got := getInfo(t, g); got.FeatureConfig != config || got.Settings.FalseAccept != 0.05 || got.Samples != 4 {
		t.Errorf("it is read as %+v", got)
	}
	crop, err := g.Crop(ctx, 3)
	must(t, err)
	if got := fmt.Sprintf("%.8x", sha256.Sum256(imaging.Clone(crop).Pix)); got != "308ed723602cb91b" {
		t.Errorf("the crop's pixels hash to %s", got)
	}
	// First with the stored model, if that still loads, and then with a refitted one.
	for sampleID := range int64(2) {
		photo := synth.Scene(320, 240, 9, synth.Figure{Person: 2, Shot: 9, X: 160, Y: 120, Height: 150})
		if a := classifyOne(t, g, photo); a.Candidates[0].Label != "Sánchez" {
			t.Errorf("the photo is named %v", a.Candidates)
		}
		must(t, g.RemoveSample(ctx, 1+2*sampleID))
	}
}
