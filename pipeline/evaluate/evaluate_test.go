package evaluate

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

// writeDataset writes p1/1.png and so on.
func writeDataset(t testing.TB, people, shots int, draw func(person, shot int) image.Image) string {
	t.Helper()
	dir := t.TempDir()
	for person := 1; person <= people; person++ {
		for shot := 1; shot <= shots; shot++ {
			saveImage(t, filepath.Join(dir, fmt.Sprintf("p%d/%d.png", person, shot)), draw(person, shot))
		}
	}
	return dir
}

func saveImage(t testing.TB, path string, img image.Image) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, synth.PNG(img), 0o666)); err != nil {
		t.Fatal(err)
	}
}

// drawFace wears a scarf in the third shot.
func drawFace(person, shot int) image.Image {
	return synth.Face(person, shot, map[int]synth.Disguise{3: synth.Scarf}[shot])
}

func drawPhoto(person, shot int) image.Image {
	return synth.Scene(320, 240, shot, synth.Figure{Person: person, Shot: shot, X: 150 + 5*shot, Y: 120, Height: 140})
}

func mustRun(t testing.TB, path string, p Protocol, o Options) *Report {
	t.Helper()
	report, err := Run(t.Context(), path, p, o)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func TestSameAnswersAsAGallery(t *testing.T) {
	faces := writeDataset(t, 3, 4, drawFace)
	// A photo among ready crops is searched for its face.
	saveImage(t, filepath.Join(faces, "p1/4.png"), drawPhoto(1, 4))
	for _, tc := range []struct{ name, dir, method, features string }{
		{"default", faces, "bayes", "patches"},
		{"joint", faces, "src", "eigenfaces"},
		{"photos", writeDataset(t, 2, 3, drawPhoto), "bayes", "patches"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			settings := classify.Settings{Method: tc.method, Seed: 7, ClosedSet: true}
			report := mustRun(t, tc.dir, Protocol{Train: `[12]\.png`}, Options{Features: []string{tc.features}, Settings: settings})

			gallery, err := pipeline.Create(t.Context(), filepath.Join(t.TempDir(), "g.db"), pipeline.Options{Features: tc.features, Seed: 7})
			if err != nil {
				t.Fatal(err)
			}
			defer gallery.Close()
			_, enrolErr := gallery.Enroll(t.Context(), source.Open(tc.dir, source.Options{Exclude: `[34]\.png`}))
			_, trainErr := gallery.Train(t.Context(), settings)
			if err := errors.Join(enrolErr, trainErr); err != nil {
				t.Fatal(err)
			}
			for _, p := range report.Results[0].Predictions {
				for answer, err := range gallery.ClassifyAll(t.Context(), source.Open(filepath.Join(tc.dir, p.Path), source.Options{}), pipeline.Query{ClosedSet: true}) {
					if err != nil || answer.Label != p.Label || math.Abs(float64(answer.Candidates[0].Score-p.Score)) > 1e-4 {
						t.Errorf("evaluate says %+v; the gallery says %v, %v", p, answer.Candidates, err)
					}
				}
			}
		})
	}
}

func TestTestImagesShapeNothing(t *testing.T) {
	dir := writeDataset(t, 3, 3, drawFace)
	run := func() Result {
		return mustRun(t, dir, Protocol{Train: `[12]\.png`}, Options{Features: []string{"eigenfaces"}, Methods: []string{"src"}}).Results[0]
	}
	before := run()
	// So many objects would change the framing, the mean and the axes, if they were seen.
	for shot := range 20 {
		saveImage(t, filepath.Join(dir, fmt.Sprintf("p3/object%d9.png", shot)), synth.Object(1, 1, shot))
	}
	after := run()
	for i, p := range before.Predictions {
		if q := after.Predictions[i]; after.Crop != before.Crop || q.Label != p.Label || math.Abs(float64(q.Score-p.Score)) > 1e-5 {
			t.Errorf("%+v as %s became %+v as %s", p, before.Crop, q, after.Crop)
		}
	}
}

func TestSameReportOnAnyNumberOfThreads(t *testing.T) {
	dir := writeDataset(t, 4, 3, drawFace)
	run := func(threads int) []Result {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
		p := Protocol{PerClass: []int{1, 2}, Splits: 2, Occlude: []Occlusion{{"noise", 0}, {"noise", 1}}}
		results := mustRun(t, dir, p, Options{Methods: []string{"src"}, Features: []string{"pixels"}, Mistakes: 2}).Results
		for i := range results {
			results[i].TrainSeconds, results[i].QueryMillis = 0, 0
		}
		return results
	}
	results := run(1)
	if !reflect.DeepEqual(results, run(3)) {
		t.Error("the reports differ")
	}
	var cells []string
	for _, r := range results {
		cells = append(cells, fmt.Sprint(r.PerClass, " ", r.Test, " ", r.Queries))
	}
	if expected := []string{"1 rest+noise:0 16", "1 rest+noise:1 16", "2 rest+noise:0 8", "2 rest+noise:1 8"}; !slices.Equal(cells, expected) {
		t.Errorf("cells %q, expected %q", cells, expected)
	}
	if clean, covered := results[0], results[1]; covered.Accuracy >= clean.Accuracy || len(covered.Mistakes) != 2 || covered.Mistakes[0].Score < covered.Mistakes[1].Score {
		t.Errorf("accuracy %v when clean and %v when all is covered, with %d mistakes pictured", clean.Accuracy, covered.Accuracy, len(covered.Mistakes))
	}
}

func TestCancel(t *testing.T) {
	dir := writeDataset(t, 2, 2, drawFace)
	for _, startStage := range []string{"reading", "training on patches", "testing on patches"} {
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Run(ctx, dir, Protocol{Folds: 2}, Options{Progress: func(now string, _, _ int) {
			if now == startStage {
				cancel()
			}
		}})
		if cancel(); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled while %s: got %v", startStage, err)
		}
	}
}

func BenchmarkRun(b *testing.B) {
	dir := writeDataset(b, 20, 8, drawFace)
	for b.Loop() {
		mustRun(b, dir, Protocol{PerClass: []int{4}}, Options{})
	}
}

func BenchmarkOcclude(b *testing.B) {
	img, random := drawFace(1, 1), newRandom(0, 0, "")
	for _, kind := range []string{"block", "pixels"} {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				Occlusion{kind, 0.5}.apply(img, img.Bounds(), nil, random)
			}
		})
	}
}
