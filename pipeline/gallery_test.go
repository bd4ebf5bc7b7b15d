package pipeline_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// small options keep the models of these tests cheap.
var small = pipeline.Options{Dims: 16, Crop: pipeline.CropNone}

func open(t testing.TB, path string, options pipeline.Options) *pipeline.Gallery {
	t.Helper()
	options.InitialFeatures = features.Patches // the default for objects needs a network
	g, err := pipeline.Create(t.Context(), path, options)
	must(t, err)
	t.Cleanup(func() { g.Close() })
	return g
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "gallery.db") }

// drawPattern stands in for a face where only bookkeeping is tested: a texture of
// the person's own, with a little noise of the shot's.
func drawPattern(person, shot int) *image.Gray {
	img := image.NewGray(image.Rect(0, 0, 24, 32))
	texture, noise := rand.NewPCG(uint64(person), 0), rand.NewPCG(uint64(person), uint64(1+shot))
	for i := range img.Pix {
		img.Pix[i] = byte(texture.Uint64()%200 + noise.Uint64()%24)
	}
	return img
}

func label(person int) string { return fmt.Sprint("person-", person) }

// drawPeople returns shots of each person from first up to last.
func drawPeople(first, last, shots int) source.Source {
	var sources []source.Source
	for person := first; person <= last; person++ {
		for shot := range shots {
			sources = append(sources, source.Images(label(person), drawPattern(person, shot)))
		}
	}
	return source.Join(sources...)
}

func enroll(t testing.TB, g *pipeline.Gallery, sources ...source.Source) pipeline.Enrolment {
	t.Helper()
	report, err := g.Enroll(t.Context(), sources...)
	must(t, err)
	return report
}

func classifyOne(t testing.TB, g *pipeline.Gallery, img image.Image) pipeline.Answer {
	t.Helper()
	answers, err := g.Classify(t.Context(), img)
	must(t, err)
	return answers[0]
}

// getBestLabel returns the gallery's first candidate for a new shot of a person.
func getBestLabel(t testing.TB, g *pipeline.Gallery, person int) string {
	t.Helper()
	return classifyOne(t, g, drawPattern(person, 99)).Candidates[0].Label
}

func getInfo(t testing.TB, g *pipeline.Gallery) pipeline.Info {
	t.Helper()
	info, err := g.Info(t.Context())
	must(t, err)
	return info
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func restore(t *testing.T, file []byte) (path string) {
	path = newPath(t)
	must(t, os.WriteFile(path, file, 0o600))
	return path
}

func TestEnrolmentAccountsForEachFile(t *testing.T) {
	g, photo := open(t, newPath(t), small), synth.PNG(drawPattern(1, 0))
	batch := source.Join(
		source.Bytes("a.png", "ann", photo),
		source.Bytes("copy.png", "ann", photo),
		source.Bytes("stolen.png", "bob", photo),
		source.Bytes("cut.png", "bob", photo[:100]),
		source.Bytes("blank.png", "bob", synth.PNG(image.NewGray(image.Rect(0, 0, 24, 32)))),
	)
	for _, added := range []int{1, 0} {
		r := enroll(t, g, batch)
		if r.Added != added || r.Known != 2-added || r.First != (added == 1) || r.Classes != 1 || len(r.Failed) != 3 {
			t.Fatalf("enrolment gave %+v", r)
		}
		if f := r.Failed[0]; f.Name != "stolen.png" || !errors.Is(f.Err, pipeline.ErrExists) || !strings.Contains(f.Err.Error(), "ann") {
			t.Errorf("the same content under a second label: %v", f)
		}
		if f := r.Failed[2]; !errors.Is(f.Err, pipeline.ErrBlank) {
			t.Errorf("a blank image: %v", f)
		}
	}
	if r := enroll(t, g, source.Bytes("a.png", "ann", synth.PNG(drawPattern(1, 1)))); r.Samples != 2 {
		t.Errorf("an overwritten file gave %+v", r)
	}
}

func TestFailedFirstEnrolmentLeavesNothing(t *testing.T) {
	path, ctx := newPath(t), t.Context()
	if _, err := open(t, path, pipeline.Options{Features: "none such"}).Enroll(ctx, drawPeople(1, 1, 1)); !usererror.IsUsage(err) {
		t.Errorf("unknown features: %v", err)
	}
	g := open(t, path, small)
	if r := enroll(t, g, source.Bytes("cut.png", "ann", synth.PNG(drawPattern(1, 0))[:100])); len(r.Failed) != 1 {
		t.Errorf("a damaged file gave %+v", r)
	}
	if _, err := g.Classify(ctx, drawPattern(1, 0)); !errors.Is(err, pipeline.ErrEmpty) {
		t.Errorf("querying nothing: %v", err)
	}
	if _, err := pipeline.Open(ctx, path, small); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening what was never made: %v", err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) > 0 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestQueriesSeeAnotherWritersChanges(t *testing.T) {
	path, ctx := newPath(t), t.Context()
	reader, writer := open(t, path, small), open(t, path, small)
	expect := func(person int, expected string) {
		t.Helper()
		if got := getBestLabel(t, reader, person); got != expected {
			t.Fatalf("person %d is named %s, expected %s", person, got, expected)
		}
	}
	enroll(t, writer, drawPeople(1, 2, 2))
	expect(2, label(2))
	enroll(t, writer, drawPeople(3, 3, 2))
	expect(3, label(3))
	must(t, writer.Rename(ctx, label(3), "Sa\u0301nchez", false))
	expect(3, "S\u00e1nchez")
	if err := writer.Rename(ctx, "Sa\u0301nchez", label(1), false); !errors.Is(err, pipeline.ErrExists) {
		t.Fatalf("merging unasked: %v", err)
	}
	must(t, writer.Rename(ctx, "S\u00e1nchez", label(1), true))
	expect(3, label(1))
	_, err := writer.Train(ctx, classify.Settings{Method: "src"})
	must(t, err)
	_, err = writer.Remove(ctx, label(1))
	must(t, err)
	expect(1, label(2))
	if got := getInfo(t, reader).Model.Settings.Method; got != "src" {
		t.Errorf("the refit used %s, not the last settings", got)
	}
}

// Each method is stored, loaded to the same answers, and erased by a removal.
func TestEveryMethodIsStoredAndErased(t *testing.T) {
	path, ctx := newPath(t), t.Context()
	g := open(t, path, pipeline.Options{Features: features.Pixels, Dims: 56, Crop: pipeline.CropNone})
	for _, method := range classify.Methods() {
		enroll(t, g, drawPeople(8, 11, 3)) // their labels sort otherwise than their ages
		_, err := g.Train(ctx, classify.Settings{Method: method, Iterations: 2})
		must(t, err)
		expected, again := classifyOne(t, g, drawPattern(9, 99)), open(t, path, pipeline.Options{})
		if getInfo(t, again).Model == nil {
			t.Fatalf("%s: the stored model does not load", method)
		}
		if got := classifyOne(t, again, drawPattern(9, 99)); !reflect.DeepEqual(got.Candidates, expected.Candidates) || got.Candidates[0].Label != label(9) {
			t.Errorf("%s: fitted it answers %v, and loaded %v", method, expected.Candidates, got.Candidates)
		}
		must(t, errors.Join(g.Rename(ctx, label(10), "a", false), g.Rename(ctx, label(8), "z", false)))
		if getInfo(t, again).Model == nil || classifyOne(t, again, drawPattern(9, 99)).Candidates[0] != expected.Candidates[0] {
			t.Errorf("%s: a rename changed or dropped the model", method)
		}
		must(t, errors.Join(g.Rename(ctx, "a", label(10), false), g.Rename(ctx, "z", label(8), false)))
		model, err := g.Model(ctx)
		must(t, err)
		traces := map[string][]byte{"label": []byte(label(9)), "crop": drawPattern(9, 0).Pix[:24], "atoms": findRecord(model, label(9)), "shared state": model.MarshalShared()}
		before := read(t, path)
		_, err = g.Remove(ctx, label(9))
		must(t, err)
		after := read(t, path)
		for name, trace := range traces {
			trace = trace[:min(len(trace), 48)]
			if !bytes.Contains(before, trace) || bytes.Contains(after, trace) {
				t.Errorf("%s: the %s is in the file before: %t, and after: %t", method, name, bytes.Contains(before, trace), bytes.Contains(after, trace))
			}
		}
	}
}

func findRecord(model *classify.Model, label string) []byte {
	return model.Classes()[slices.IndexFunc(model.Classes(), func(c classify.StoredClass) bool { return c.Label == label })].Data
}

func TestChangingFeaturesRecomputesFromCrops(t *testing.T) {
	path, pixels := newPath(t), pipeline.Options{Features: features.Pixels, Dims: 200}
	g := open(t, path, small)
	enroll(t, g, drawPeople(1, 3, 2))
	getBestLabel(t, g, 1)
	if r := enroll(t, open(t, path, pixels)); r.Recomputed != 6 || r.FeatureConfig.Features != features.Pixels {
		t.Fatalf("changing features gave %+v", r)
	}
	pixels.Crop = pipeline.CropNone
	fresh := open(t, newPath(t), pixels)
	enroll(t, fresh, drawPeople(1, 3, 2))
	if got, expected := classifyOne(t, g, drawPattern(2, 9)), classifyOne(t, fresh, drawPattern(2, 9)); !reflect.DeepEqual(got, expected) {
		t.Errorf("recomputed it answers %v, and enrolled afresh %v", got.Candidates, expected.Candidates)
	}
	for _, wrong := range []pipeline.Options{{Crop: pipeline.CropFace}, {Dims: -1}, {Features: pipeline.MatrixFeatures}} {
		if _, err := open(t, path, wrong).Enroll(t.Context()); !usererror.IsUsage(err) || getInfo(t, g).Model == nil {
			t.Errorf("%+v: %v", wrong, err)
		}
	}
}

func TestVerify(t *testing.T) {
	g := open(t, newPath(t), small)
	enroll(t, g, drawPeople(1, 8, 2))
	for _, c := range []struct {
		claim, shown int
		expected     pipeline.Status
	}{{1, 1, pipeline.Match}, {2, 1, pipeline.Unknown}, {1, 50, pipeline.Unknown}} {
		for a, err := range g.Verify(t.Context(), label(c.claim), source.Images("", drawPattern(c.shown, 9))) {
			if err != nil || a.Status != c.expected || a.Claim.Label != label(c.claim) {
				t.Errorf("%d claiming to be %d: %s, %v", c.shown, c.claim, a.Status, err)
			}
		}
	}
	for claim, expected := range map[string]string{"nobody": "not in the gallery", "": "the label is empty"} {
		for a, err := range g.Verify(t.Context(), claim, source.Images("", drawPattern(1, 9))) {
			if err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("claiming to be %q: got %s, %v; expected the error %q", claim, a.Status, err, expected)
			}
		}
	}
}

func TestVectorsAreSamples(t *testing.T) {
	dir := t.TempDir()
	table := func(name, rows string) source.Source {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(rows), 0o600))
		return source.Open(filepath.Join(dir, name), source.Options{})
	}
	g := open(t, newPath(t), pipeline.Options{})
	r := enroll(t, g, table("train.csv", "x,9,1,0\nx,8,0,1\ny,0,9,1\ny,1,8,0\nz,0,0,0\n"), drawPeople(1, 1, 1))
	if r.Added != 5 || len(r.Failed) != 1 || r.FeatureConfig != (recognize.FeatureConfig{Features: pipeline.MatrixFeatures, Dims: 3}) {
		t.Fatalf("enrolment gave %+v", r)
	}
	var got []string
	queries := source.Join(table("test.csv", "1,7,1\n7,1,1\n0,0,0\n"), table("short.csv", "1,2\n"), drawPeople(1, 1, 1))
	for a, err := range g.ClassifyAll(t.Context(), queries, pipeline.Query{ClosedSet: true}) {
		must(t, err)
		got = append(got, string(a.Status)+a.Label)
	}
	if expected := []string{"matchy", "matchx", "matchz", "error", "error"}; !slices.Equal(got, expected) {
		t.Errorf("answers are %q, expected %q", got, expected)
	}
	var file bytes.Buffer
	must(t, g.Export(t.Context(), &file))
	archive, err := zip.NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()))
	must(t, err)
	for name, shape := range map[string]string{"features": "(5, 3)", "labels": "(5,)", "names": "(5,)", "atoms": ", 3)", "atom_labels": ",)"} {
		if array, err := fs.ReadFile(archive, name+".npy"); err != nil || !bytes.Contains(array, []byte(shape)) {
			t.Errorf("exported %s: %q, %v", name, array, err)
		}
	}
}

func TestWritersAndReadersAtOnce(t *testing.T) {
	path, ctx := newPath(t), t.Context()
	options := pipeline.Options{Dims: 8, Crop: pipeline.CropNone}
	galleries := []*pipeline.Gallery{open(t, path, options), open(t, path, options)}
	var clients sync.WaitGroup
	for client := range 6 {
		clients.Go(func() {
			if err := runEnrollRemoveLoop(ctx, galleries[client%2], galleries[client/3], client); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	if got := getInfo(t, galleries[0]); got.Classes != 6 || got.Samples != 12 {
		t.Errorf("left with %+v", got)
	}
}

// runEnrollRemoveLoop enrols one person for good and another for a while, and checks that
// each change shows in the next answer.
func runEnrollRemoveLoop(ctx context.Context, writer, reader *pipeline.Gallery, client int) error {
	stays, goes := 2*client, 2*client+1
	named := func(person int, expected bool) error {
		answers, err := reader.Classify(ctx, drawPattern(person, 9))
		if err == nil && (answers[0].Candidates[0].Label == label(person)) != expected {
			err = fmt.Errorf("person %d: named %v, though enrolled is %t", person, answers[0].Candidates, expected)
		}
		return err
	}
	_, err := writer.Enroll(ctx, drawPeople(stays, goes, 2))
	if err = errors.Join(err, named(goes, true)); err != nil {
		return err
	}
	_, err = writer.Remove(ctx, label(goes))
	return errors.Join(err, named(goes, false), named(stays, true))
}

func TestInterruptedEnrolmentIsFinishedByRepeatingIt(t *testing.T) {
	const n = 300
	path := newPath(t)
	ctx, cancel := context.WithCancel(t.Context())
	options := pipeline.Options{Features: features.Pixels, Dims: 56, Crop: pipeline.CropNone}
	g := open(t, path, options)
	options.Progress = func(p pipeline.Progress) {
		if p.Done == n-10 {
			cancel()
		}
	}
	first, err := open(t, path, options).Enroll(ctx, drawPeople(1, n, 1))
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("interrupting gave %v", err)
	}
	if second := enroll(t, g, drawPeople(1, n, 1)); second.Known != first.Added || second.Added == 0 || second.Samples != n {
		t.Errorf("first %+v, then %+v", first, second)
	}
}
