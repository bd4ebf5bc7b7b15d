package recognize

import (
	"fmt"
	"image"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/matrix"
)

func TestOffCentreCropsAreFoundBeyondTheShortlist(t *testing.T) {
	drawShifted := func(percent int) func(person, shot int) image.Image {
		return func(person, shot int) image.Image {
			img := drawFace(person, shot)
			size := img.Bounds().Size()
			return imaging.Crop(img, image.Rect(0, 0, size.X*9/10, size.Y*9/10).Add(size.Mul(percent).Div(100)))
		}
	}
	drawEveryThirdShifted := func(person, shot int) image.Image { return drawShifted(person%3/2*8)(person, shot) }
	for _, tc := range []struct {
		name                  string
		classCount            int
		drawSample, drawProbe func(person, shot int) image.Image
	}{
		{"the probes", 180, drawShifted(0), drawShifted(8)},
		{"some classes", 60, drawEveryThirdShifted, drawShifted(0)},
	} {
		p, samples := prepareSamples(t, FeatureConfig{}, tc.classCount, tc.drawSample)
		r, correct := fitSamples(t, p, samples), 0
		for person := range tc.classCount {
			if recognizeImage(t, r, tc.drawProbe(person, 9), Options{}).Candidates[0].Label == strconv.Itoa(person) {
				correct++
			}
		}
		if t.Logf("when %s are off centre, %d of %d rank first", tc.name, correct, tc.classCount); correct < tc.classCount*90/100 {
			t.Error("expected at least 90%")
		}
	}
}

// fitOneImage returns a recognizer whose only sample is img.
func fitOneImage(t *testing.T, img image.Image) (*Recognizer, Sample) {
	p, samples := prepareSamples(t, FeatureConfig{}, 1, func(int, int) image.Image { return img })
	return fitSamples(t, p, samples[:1]), samples[0]
}

func TestFeaturelessImagesAreRejected(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for person := range 4 {
		r, _ := fitOneImage(t, drawFace(person, 0))
		for _, levelCount := range []int{1, 8, 150} {
			noise := image.NewGray(drawFace(0, 0).Bounds())
			for i := range noise.Pix {
				noise.Pix[i] = uint8(100 + rng.IntN(levelCount))
			}
			if a := recognizeImage(t, r, noise, Options{}); a.Status != Unknown {
				t.Errorf("person %d, noise of %d grey levels: %v", person, levelCount, a.Candidates)
			}
			if status := recognizeImage(t, r, noise, Options{ClosedSet: true}).Status; status != Match {
				t.Errorf("closed set, noise of %d grey levels: %s", levelCount, status)
			}
		}
	}
}

func TestEnrolledSunglassesAreMasked(t *testing.T) {
	countMasked := func(s Sample) (count int) {
		for block := range slices.Chunk(s.Features, 72) {
			if kernel.Norm(block) == 0 {
				count++
			}
		}
		return count
	}
	if _, bare := fitOneImage(t, drawFace(0, 0)); countMasked(bare) > 0 {
		t.Errorf("%d blocks of a bare face are masked", countMasked(bare))
	}
	r, sample := fitOneImage(t, synth.Face(0, 0, synth.Sunglasses))
	if count := countMasked(sample); count < 14 || count > 35 {
		t.Errorf("%d of 63 blocks are masked", count)
	}
	if a := recognizeImage(t, r, drawFace(0, 1), Options{}); a.Status != Match {
		t.Errorf("the same person without them: %v", a.Candidates)
	}
}

func TestAnEstimatedThresholdHoldsItsRate(t *testing.T) {
	const dims, impostorCount = 288, 400
	drawVector := func(class, shot int) []float32 {
		common, own, noise := rand.New(rand.NewPCG(0, 0)), rand.New(rand.NewPCG(1, uint64(class))), rand.New(rand.NewPCG(uint64(2+shot), uint64(class)))
		v := make([]float32, dims)
		for i := range v {
			v[i] = float32(0.15*common.NormFloat64() + 0.1*own.NormFloat64() + 0.06*noise.NormFloat64())
		}
		return v
	}
	p, _ := prepareSamples(t, FeatureConfig{Features: MatrixFeatures, Dims: dims}, 0, nil)
	probes := []*Probe{{Views: classify.Probe{matrix.From(1, dims, drawVector(0, 99))}}}
	for class := range impostorCount {
		probes = append(probes, &Probe{Views: classify.Probe{matrix.From(1, dims, drawVector(1000+class, 0))}})
	}
	for _, classCount := range []int{1, 2, 6, 40} {
		var samples []Sample
		for i := range 4 * classCount {
			samples = append(samples, Sample{Label: fmt.Sprint(i / 4), Features: drawVector(i/4, i%4)})
		}
		for _, s := range []classify.Settings{{Method: "crc"}, {Method: "src"}, {Method: "src", FalseAccept: 0.2}} {
			r, err := Fit(t.Context(), p, NewTraining(samples), s)
			must(t, err)
			results, err := r.Recognize(t.Context(), probes, Options{})
			must(t, err)
			if isCalibrated := r.Model().IsCalibrated(); isCalibrated != (classCount > 2) || isCalibrated && results[0].Label != "0" {
				t.Errorf("%d classes, %+v: calibrated is %t, and a member gets %v", classCount, s, isCalibrated, results[0].Candidates)
			}
			accepted := len(slices.DeleteFunc(results[1:], func(r Result) bool { return r.Status != Match }))
			if rate, stated := float64(accepted)/impostorCount, r.GetRate(Options{}); rate > 2*stated || classCount == 40 && stated > 0.1 && rate < stated/4 {
				t.Errorf("%d classes, %+v: %.1f%% of impostors are accepted", classCount, s, 100*rate)
			}
		}
	}
}

func TestEigenfacesAreRefittedWithoutTheHeldOutClasses(t *testing.T) {
	p, samples := prepareSamples(t, FeatureConfig{Features: features.Eigenfaces}, 8, drawFace)
	refitted := fitSamples(t, p, samples).Model().Threshold(0.1)
	p.getTransformer().Overfits = false
	if leaked := fitSamples(t, p, samples).Model().Threshold(0.1); refitted <= leaked {
		t.Errorf("the threshold is %v, and %v with axes that were fitted to the impostors", refitted, leaked)
	}
}
