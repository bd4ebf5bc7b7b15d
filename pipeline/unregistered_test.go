package pipeline_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/pipeline"
)

func TestGalleryNamesWhatIsUnregistered(t *testing.T) {
	ctx, path := t.Context(), newPath(t)
	g := open(t, path, pipeline.Options{Crop: pipeline.CropNone})
	enroll(t, g, drawPeople(1, 2, 2))
	expectUnregistered := func(expected string) {
		t.Helper()
		if _, err := g.Classify(ctx, drawPattern(1, 9)); !errors.Is(err, pipeline.ErrUnregistered) || !strings.Contains(err.Error(), expected) {
			t.Errorf("error = %v, expected ErrUnregistered for %s", err, expected)
		}
	}
	store, err := datastore.Open(ctx, path)
	must(t, err)
	defer store.Close()
	catalog, err := store.Catalog(ctx)
	must(t, err)

	_, err = store.SaveTraining(ctx, catalog, `{"method":"theirs"}`, datastore.Model{Shared: []byte("foreign")})
	must(t, err)
	expectUnregistered(`the method "theirs"`)
	_, err = g.Train(ctx, classify.Settings{})
	must(t, err)

	must(t, store.SetFeatureConfig(ctx, `{"features":"theirs"}`))
	expectUnregistered(`the features "theirs"`)
	if actual := getInfo(t, g); actual.Classes != 2 || actual.Model != nil {
		t.Errorf("info = %+v, expected 2 classes and no model", actual)
	}
}

func TestGalleryWithAMissingFaceModelCanBeListed(t *testing.T) {
	path := newPath(t)
	g := open(t, path, small)
	enroll(t, g, drawPeople(1, 2, 1))
	store, err := datastore.Open(t.Context(), path)
	must(t, err)
	defer store.Close()
	must(t, store.SetFeatureConfig(t.Context(), `{"features":"hybrid","framing":"faces","face_model":"moved.onnx"}`))

	if info, err := g.Info(t.Context()); err != nil || info.FeatureConfig.FaceModel != "moved.onnx" || info.Model != nil {
		t.Errorf("got %+v, %v; expected the face model's path and no model", info, err)
	}
	if _, err := g.Classify(t.Context(), drawPattern(1, 1)); !errors.Is(err, features.ErrFaceModelUnreadable) {
		t.Errorf("got %v, expected %v", err, features.ErrFaceModelUnreadable)
	}
}
