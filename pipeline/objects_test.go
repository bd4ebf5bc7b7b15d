package pipeline_test

import (
	"archive/zip"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

// linkObjectModels returns a directory with DINOv2, which is downloaded unless SPARSIGHT_MODELS
// holds it, and with the data's copy of YuNet, which infers the framing.
func linkObjectModels(t *testing.T) pipeline.Models {
	yunet := filepath.Join(realdata.Path(t, "models"), hub.YuNet.File)
	dinov2, err := hub.Store{}.Fetch(t.Context(), hub.DINOv2Small)
	must(t, err)
	directory := t.TempDir()
	for _, path := range []string{yunet, dinov2} {
		path, err := filepath.Abs(path)
		must(t, err)
		must(t, os.Symlink(path, filepath.Join(directory, filepath.Base(path))))
	}
	return pipeline.Models{Directory: directory}
}

func enrollObjects(t *testing.T, sources ...source.Source) *pipeline.Gallery {
	g, err := pipeline.Create(t.Context(), filepath.Join(t.TempDir(), "objects.db"), pipeline.Options{Models: linkObjectModels(t)})
	if err == nil {
		t.Cleanup(func() { _ = g.Close() })
		_, err = g.Enroll(t.Context(), sources...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func loadCOILView(t *testing.T, object, view int) image.Image {
	archive, err := zip.OpenReader(realdata.Path(t, "coil20.zip"))
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	name := fmt.Sprintf("obj%d__%d.png", object, view)
	if nested, _ := fs.Glob(archive, "*/"+name); nested != nil {
		name = nested[0]
	}
	file, err := archive.Open(name)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	img, err := png.Decode(file)
	if err != nil {
		t.Fatal(err)
	}
	return img
}

func TestRealDataObjectsGalleryRefusesPhotosOfFaces(t *testing.T) {
	g := enrollObjects(t, source.Images("1", loadCOILView(t, 1, 0), loadCOILView(t, 1, 12), loadCOILView(t, 1, 24)))
	var photos []image.Image
	for shot := range 4 {
		photos = append(photos, synth.Scene(400, 300, shot, synth.Figure{Person: 1, Shot: shot, X: 200, Y: 150, Height: 160}))
	}
	if _, err := g.Enroll(t.Context(), source.Images("ann", photos...)); !errors.Is(err, pipeline.ErrNotObjects) {
		t.Errorf("got %v, expected %v", err, pipeline.ErrNotObjects)
	}
}

// enrollCOIL enrols a view of each object every 60 degrees.
func enrollCOIL(t *testing.T, objects ...int) *pipeline.Gallery {
	var sources []source.Source
	for _, object := range objects {
		for view := 0; view < 72; view += 12 {
			sources = append(sources, source.Images(fmt.Sprint(object), loadCOILView(t, object, view)))
		}
	}
	return enrollObjects(t, sources...)
}

// Objects 3, 6 and 19 are toy cars, 5 and 9 are boxes, and 2, 7 and 11 are wooden blocks.
func TestRealDataLookalikesAreUnknownInEveryCondition(t *testing.T) {
	enrolled := []int{3, 5, 7, 1, 4, 8, 10, 13, 16, 18}
	g := enrollCOIL(t, enrolled...)
	black := imaging.New(128, 128, image.Black)
	for name, distort := range map[string]func(image.Image) image.Image{
		"plain":   func(img image.Image) image.Image { return img },
		"shifted": func(img image.Image) image.Image { return imaging.Paste(black, img, image.Pt(26, 0)) },
		"distant": func(img image.Image) image.Image {
			return imaging.Paste(imaging.New(320, 240, image.Black), img, image.Pt(170, 20))
		},
		"turned": func(img image.Image) image.Image {
			return imaging.PasteCenter(black, imaging.Rotate(img, 30, image.Black))
		},
		"covered": func(img image.Image) image.Image {
			return imaging.Paste(img, imaging.New(64, 64, image.White), image.Pt(56, 56))
		},
	} {
		namedCount, falseAcceptCount := 0, 0
		for object := 1; object <= 20; object++ {
			answers, err := g.Classify(t.Context(), distort(loadCOILView(t, object, 2*(object*7%36)+1)))
			must(t, err)
			if answers[0].Label == fmt.Sprint(object) {
				namedCount++
			} else if answers[0].Label != "" {
				falseAcceptCount++
			}
		}
		if namedCount < 8 || falseAcceptCount > 0 {
			t.Errorf("%s: named %d of %d objects, with %d false accepts", name, namedCount, len(enrolled), falseAcceptCount)
		}
	}
}

func TestRealDataShiftedObjectsAreNamedAndExplained(t *testing.T) {
	g := enrollCOIL(t, 1, 4, 13)
	for object, expected := range map[int]string{1: "1", 4: "4", 13: "13", 8: "", 10: "", 14: ""} {
		// The object fills the right two thirds of a wider image.
		probe := imaging.Paste(imaging.New(192, 128, image.Black), loadCOILView(t, object, 15), image.Pt(64, 0))
		for e, err := range g.Explain(t.Context(), source.Images("", probe), pipeline.Query{}) {
			if err != nil || e.Answer.Label != expected {
				t.Fatalf("object %d: got %v, %v; expected label %q", object, e.Answer.Candidates, err, expected)
			}
			var fit [2]float32 // of the background and of the object
			for _, block := range e.Blocks {
				fit[min(int(4*block.Region.Left), 1)] += block.Fit
			}
			if expected != "" && fit[1] <= 5*fit[0] {
				t.Errorf("object %d: the fit is %v on the background and %v on the object", object, fit[0], fit[1])
			}
		}
	}
}

func TestRealDataObjectsOfOneShapeDifferByColour(t *testing.T) {
	g := enrollObjects(t, source.Images("red", synth.Object(1, 0, 1)), source.Images("green", synth.Object(1, 1, 1)))
	for hue, expected := range []string{"red", "green", ""} { // the third is blue
		if answers, err := g.Classify(t.Context(), synth.Object(1, hue, 2)); err != nil || answers[0].Label != expected {
			t.Errorf("hue %d: got %+v, %v; expected label %q", hue, answers[0].Candidates, err, expected)
		}
	}
}
