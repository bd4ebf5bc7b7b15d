package recognize

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/align"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func drawFace(person, shot int) image.Image { return synth.Face(person, shot, synth.None) }

// prepareSamples draws two shots of each class, whose label is its number.
func prepareSamples(t testing.TB, config FeatureConfig, classCount int, draw func(class, shot int) image.Image) (*Preprocessor, []Sample) {
	t.Helper()
	p, err := NewPreprocessor(config, features.Models{Directory: t.TempDir()})
	must(t, err)
	samples := make([]Sample, 2*classCount)
	for i := range samples {
		samples[i], err = p.PrepareSample(t.Context(), Input{Image: draw(i/2, i%2)})
		must(t, err)
		samples[i].Label = fmt.Sprint(i / 2)
	}
	return p, samples
}

func fitSamples(t testing.TB, p *Preprocessor, samples []Sample) *Recognizer {
	t.Helper()
	r, err := Fit(t.Context(), p, NewTraining(samples), classify.Settings{})
	must(t, err)
	return r
}

func recognizeImage(t testing.TB, r *Recognizer, img image.Image, o Options) (result Result) {
	t.Helper()
	for results, err := range r.RecognizeAll(t.Context(), slices.Values([]Loader{Input{Image: img}.Load}), o) {
		must(t, err)
		result = results[0]
	}
	return result
}

func TestEveryKindAnswersInOrderOnceLoaded(t *testing.T) {
	inputs := []Loader{
		Input{Image: drawFace(2, 1)}.Load,
		func(func(Input) error) error { return errors.New("unreadable") },
		Input{Image: image.NewGray(image.Rect(0, 0, 120, 160))}.Load,
		Input{Vector: []float32{1}}.Load,
		Input{}.Load,
		Input{Image: drawFace(0, 0)}.Load,
	}
	for _, kind := range slices.DeleteFunc(features.Kinds(), features.UsesNetwork) {
		p, samples := prepareSamples(t, FeatureConfig{Features: kind, Dims: 32}, 3, drawFace)
		fitted := fitSamples(t, p, samples)
		shared, err := fitted.MarshalShared()
		must(t, err)
		r, err := Load(p, shared, fitted.Model().Classes())
		must(t, err)
		var got []string
		for results, err := range r.RecognizeAll(t.Context(), slices.Values(inputs), Options{ClosedSet: true}) {
			must(t, err)
			got = append(got, string(results[0].Status)+results[0].Label)
		}
		if expected := []string{"match2", "error", "match0", "error", "error", "match0"}; !slices.Equal(got, expected) {
			t.Errorf("%s: answers are %q, expected %q", kind, got, expected)
		}
		other, _ := prepareSamples(t, FeatureConfig{Features: kind, Dims: 32, Seed: 1}, 0, nil)
		if _, err := Load(other, shared, fitted.Model().Classes()); !errors.Is(err, classify.ErrVersion) {
			t.Errorf("%s: loading for features of another seed gives %v", kind, err)
		}
	}
}

type failingExtractor struct{ features.Extractor }

var errExtractor = errors.New("the network is missing")

func (failingExtractor) Extract(context.Context, matrix.Matrix, []features.Crop) error {
	return errExtractor
}

func TestAFailingExtractorEndsTheStream(t *testing.T) {
	p, samples := prepareSamples(t, FeatureConfig{Dims: 8}, 2, drawFace)
	r := fitSamples(t, p, samples)
	p.extractors[0] = failingExtractor{p.extractors[0]}
	var got []error
	for _, err := range r.RecognizeAll(t.Context(), slices.Values(slices.Repeat([]Loader{Input{Image: drawFace(0, 5)}.Load}, 3)), Options{}) {
		got = append(got, err)
	}
	if len(got) != 1 || !errors.Is(got[0], errExtractor) || !IsFatal(got[0]) {
		t.Errorf("the stream yields %v", got)
	}
}

func TestFitOmitsRemovedSamples(t *testing.T) {
	p, samples := prepareSamples(t, FeatureConfig{Dims: 16}, 4, drawFace)
	training := NewTraining(samples)
	loadAll := training.LoadFeatures
	training.LoadFeatures = func(ctx context.Context, dst matrix.Matrix, indices []int) ([]int, error) {
		return loadAll(ctx, dst, sliceutil.Filter(indices, func(i int) bool { return i >= 3 }))
	}
	training.LoadCrop = func(context.Context, int) (align.Crop, error) { return align.Crop{}, nil }
	r, err := Fit(t.Context(), p, training, classify.Settings{})
	must(t, err)
	if a := recognizeImage(t, r, drawFace(2, 0), Options{ClosedSet: true}); a.Label != "2" || len(r.Model().Classes()) != 3 {
		t.Errorf("a model of %d classes answers %v", len(r.Model().Classes()), a.Candidates)
	}
}

func TestDecideAppliesTheRateTheClaimAndTheIndependentTest(t *testing.T) {
	p, samples := prepareSamples(t, FeatureConfig{Dims: 8}, 2, drawFace)
	r := fitSamples(t, p, samples)
	for _, tc := range []struct {
		probability, independent float64
		options                  Options
		expected                 Status
	}{
		{0.009, 0, Options{}, Match},
		{0.011, 0, Options{}, Unknown},
		{0.011, 0, Options{FalseAccept: 0.1}, Match},
		{0.009, 0, Options{FalseAccept: 0.001}, Unknown},
		{1e-6, 0.011, Options{}, Unknown},
		{0.4, 0.9, Options{ClosedSet: true}, Match},
		{1e-6, 0, Options{Claim: "0"}, Match},
		{1e-6, 0, Options{Claim: "1"}, Unknown},
	} {
		ranking := []classify.Candidate{{Label: "0", Score: r.Model().Threshold(tc.probability)}}
		if a := r.Decide(Scores{Ranking: ranking, IndependentProbability: tc.independent}, tc.options); a.Status != tc.expected {
			t.Errorf("%+v: got %s with %v", tc, a.Status, a.Candidates)
		}
	}
}

func TestEvidenceAddsUpToTheScore(t *testing.T) {
	p, samples := prepareSamples(t, FeatureConfig{}, 3, drawFace)
	r := fitSamples(t, p, samples)
	for person, expectsShifts := range map[int]bool{1: false, 50: true} {
		result := recognizeImage(t, r, drawFace(person, 7), Options{})
		evidence, err := r.Explain(t.Context(), result, result.Candidates[0].Label)
		if err != nil || evidence[0].Score != result.Candidates[0].Score || (result.shiftedViews != nil) != expectsShifts {
			t.Errorf("person %d scores %v (shifted views: %t), and is explained by %v, %v", person, result.Candidates[0], result.shiftedViews != nil, evidence, err)
		}
	}
}

func TestScoresDoNotDependOnTheBatch(t *testing.T) {
	p, samples := prepareSamples(t, FeatureConfig{}, 3, drawFace)
	r := fitSamples(t, p, samples)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the chunks grow soon
	var loaders []Loader
	for shot := range 27 {
		loaders = append(loaders, Input{Image: drawFace(shot%4, shot)}.Load) // person 3 is an impostor
	}
	shot := 0
	for results, err := range r.RecognizeAll(t.Context(), slices.Values(loaders), Options{}) {
		must(t, err)
		if alone := recognizeImage(t, r, drawFace(shot%4, shot), Options{}); !slices.Equal(results[0].Candidates, alone.Candidates) {
			t.Errorf("probe %d scores %v in a batch and %v alone", shot, results[0].Candidates, alone.Candidates)
		}
		shot++
	}
	if shot != len(loaders) {
		t.Errorf("got %d results, expected %d", shot, len(loaders))
	}
}

func TestAnswerJSON(t *testing.T) {
	candidates := []classify.Candidate{{Label: "alice", Score: 0.41, Confidence: 0.97}}
	for expected, a := range map[string]Answer{
		`{"path":"q","status":"match","label":"alice","candidates":[{"label":"alice","score":0.41,"confidence":0.97}]}`: {Path: "q", Status: Match, Label: "alice", Candidates: candidates},
		`{"path":"","status":"unknown","label":null,"candidates":[],"box":{"x":1,"y":2,"width":3,"height":4}}`:          {Status: Unknown, Box: image.Rect(1, 2, 4, 6)},
		`{"path":"","status":"error","label":null,"candidates":[],"error":"cut"}`:                                       {Status: Failed, Err: errors.New("cut")},
	} {
		if got, err := json.Marshal(a); err != nil || string(got) != expected {
			t.Errorf("got %s, %v\nexpected %s", got, err, expected)
		}
	}
}

func TestVectorsMustBeFinite(t *testing.T) {
	p, _ := prepareSamples(t, FeatureConfig{Features: MatrixFeatures, Dims: 2}, 0, nil)
	for expected, values := range map[string][]float64{
		"value 2 is not a finite number": {math.NaN(), math.Inf(1), math.Inf(-1)},
		"their squares overflow":         {1e20, -math.MaxFloat32},
	} {
		for _, v := range values {
			if _, err := p.PrepareSample(t.Context(), Input{Vector: []float32{1, float32(v)}}); !strings.Contains(fmt.Sprint(err), expected) {
				t.Errorf("%v gives %v, expected %q", v, err, expected)
			}
		}
	}
}

func TestPackingKeepsSixteenBits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := rapid.SliceOfN(rapid.Float32Range(-1e6, 1e6), 1, 40).Draw(t, "features")
		got, largest := make([]float32, len(v)), max(slices.Max(v), -slices.Min(v), 1e-30)
		if err := UnpackFeatures(got, packFeatures(v)); err != nil {
			t.Fatal(err)
		}
		for i := range v {
			if max(got[i]-v[i], v[i]-got[i]) > largest/60000 {
				t.Fatalf("%g came back as %g", v[i], got[i])
			}
		}
	})
}

// A damaged model must fail to load, or answer: never panic.
func FuzzLoad(f *testing.F) {
	p, samples := prepareSamples(f, FeatureConfig{Features: features.Pixels, Dims: 12}, 2, drawFace)
	fitted := fitSamples(f, p, samples)
	shared, err := fitted.MarshalShared()
	must(f, err)
	probe, err := p.NewProbe(f.Context(), samples[0].Content)
	must(f, err)
	classes := fitted.Model().Classes()
	f.Add(shared, classes[0].Data)
	f.Fuzz(func(t *testing.T, shared, class []byte) {
		if r, err := Load(p, shared, []classify.StoredClass{{Label: "0", Data: class}, classes[1]}); err == nil {
			_, _ = r.Recognize(t.Context(), []*Probe{probe}, Options{})
		}
	})
}

func BenchmarkRecognize(b *testing.B) {
	p, samples := prepareSamples(b, FeatureConfig{}, 100, drawFace)
	r, img := fitSamples(b, p, samples), synth.Face(1, 9, synth.Scarf)
	for b.Loop() {
		recognizeImage(b, r, img, Options{})
	}
}
