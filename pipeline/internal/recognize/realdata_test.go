package recognize

import (
	"fmt"
	"image"
	"image/color"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/source"
)

// realSet is a public data set under SPARSIGHT_DATA, and a way to split it.
type realSet struct {
	path, labelFrom string
	enrol, probe    string // patterns for an enrolled class's two kinds of image
}

var (
	ar          = realSet{"AR", `([MW]-\d+)-`, `-0[1-4]\.bmp`, `-(0[89]|1[0-7])\.bmp`}
	yaleB       = realSet{"CroppedYale.zip", "", `A[+-]0(00|05|10)E[+-][01]0`, `A[+-]0[2-9]`}
	orl         = realSet{"orl", "", `/[1-3]\.pgm`, `/([4-9]|10)\.pgm`}
	georgiaTech = realSet{"gt_db", "", `0[1-8]\.jpg`, `(09|1\d)\.jpg`}
	coil        = realSet{"coil20.zip", `(obj\d+)__`, `__(0|8|16|24|32|40|48|56|64)\.`, `__\d*[13579]\.`}
	coilOnce    = realSet{"coil20.zip", `(obj\d+)__`, `__9\.`, `__([5-8]|1[0-3])\.`}
)

func (set realSet) listItems(t *testing.T) []source.Item {
	listing, err := source.Open(realdata.Path(t, set.path), source.Options{LabelFrom: set.labelFrom, Exclude: "Ambient"}).List(t.Context(), source.Labelled)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listing.Close() })
	return listing.Items
}

func filterItems(items []source.Item, pattern string) []source.Item {
	re := regexp.MustCompile(pattern)
	return slices.DeleteFunc(slices.Clone(items), func(it source.Item) bool { return !re.MatchString(it.Rel) })
}

func listLabels(items []source.Item) (labels []string) {
	for _, it := range items {
		if !slices.Contains(labels, it.Label) {
			labels = append(labels, it.Label)
		}
	}
	return labels
}

// splitClasses shuffles the labels, and returns the items of the first few and, shuffled, the rest.
func splitClasses(rng *rand.Rand, items []source.Item, labels []string, classes int) (enrolled, impostors []source.Item) {
	rng.Shuffle(len(labels), func(i, j int) { labels[i], labels[j] = labels[j], labels[i] })
	for _, it := range items {
		if slices.Contains(labels[:classes], it.Label) {
			enrolled = append(enrolled, it)
		} else {
			impostors = append(impostors, it)
		}
	}
	rng.Shuffle(len(impostors), func(i, j int) { impostors[i], impostors[j] = impostors[j], impostors[i] })
	return enrolled, impostors
}

func isAccepted(_ source.Item, a Result) bool { return a.Status == Match }

func isCorrect(it source.Item, a Result) bool { return a.Label == it.Label }

// fitItems fits patches to some items, as a new gallery would.
func fitItems(t *testing.T, items []source.Item) *Recognizer {
	config, err := InferConfig(t.Context(), items, FeatureConfig{Features: features.Patches}, CropAuto, features.Models{})
	must(t, err)
	p, _ := prepareSamples(t, config, 0, nil)
	var samples []Sample
	for _, it := range items {
		err := NewLoader(t.Context(), it)(func(in Input) error {
			sample, err := p.PrepareSample(t.Context(), in)
			if sample.Label = it.Label; err == nil {
				samples = append(samples, sample)
			}
			return err
		})
		if err != nil {
			t.Logf("%s is omitted: %v", it.Rel, err)
		}
	}
	return fitSamples(t, p, samples)
}

// measurePercent returns the percentage of the items that get an answer for which ok holds.
func measurePercent(t *testing.T, r *Recognizer, items []source.Item, ok func(source.Item, Result) bool) float64 {
	var loaders []Loader
	for _, it := range items {
		loaders = append(loaders, NewLoader(t.Context(), it))
	}
	next, count := 0, 0
	for answers, err := range r.RecognizeAll(t.Context(), slices.Values(loaders), Options{}) {
		if err != nil {
			t.Fatal(err)
		}
		if slices.ContainsFunc(answers, func(a Result) bool { return ok(items[next], a) }) {
			count++
		}
		next++
	}
	return 100 * float64(count) / float64(len(items))
}

// TestRealDataImpostors draws galleries of each size at random, and queries each
// with its own classes' other images and with any image of the other classes.
func TestRealDataImpostors(t *testing.T) {
	for _, tc := range []struct {
		set                     realSet
		classes, galleries      int
		maxAccepted, minCorrect float64
	}{
		{ar, 1, 30, 2, 90}, {ar, 2, 20, 2, 90}, {ar, 5, 10, 2, 90}, {ar, 50, 4, 2, 90},
		{yaleB, 1, 10, 3, 60}, {yaleB, 5, 6, 3, 60}, {yaleB, 19, 4, 3, 60},
		{georgiaTech, 1, 6, 3, 80}, {georgiaTech, 5, 4, 3, 80}, {georgiaTech, 25, 2, 3, 80},
		{coil, 1, 10, 3, 25}, {coil, 5, 10, 3, 25}, {coil, 10, 10, 3, 25},
		{coilOnce, 1, 10, 3, 25}, {coilOnce, 5, 10, 3, 25}, {coilOnce, 10, 10, 3, 25},
	} {
		t.Run(fmt.Sprint(tc.set.path, "/", tc.classes), func(t *testing.T) {
			items, rng := tc.set.listItems(t), rand.New(rand.NewPCG(uint64(tc.classes), 0))
			labels := listLabels(items)
			var accepted, worst, correct float64
			for range tc.galleries {
				enrolled, impostors := splitClasses(rng, items, labels, tc.classes)
				r := fitItems(t, filterItems(enrolled, tc.set.enrol))
				rate := measurePercent(t, r, impostors[:min(len(impostors), max(100, 1200/tc.galleries), len(items)/5)], isAccepted)
				accepted, worst = accepted+rate/float64(tc.galleries), max(worst, rate)
				correct += measurePercent(t, r, filterItems(enrolled, tc.set.probe), isCorrect) / float64(tc.galleries)
			}
			t.Logf("%.1f%% of impostors are accepted (%.1f%% by the worst gallery); %.1f%% of the enrolled are named right", accepted, worst, correct)
			if accepted > tc.maxAccepted || correct < tc.minCorrect {
				t.Errorf("expected at most %v%% and at least %v%%", tc.maxAccepted, tc.minCorrect)
			}
		})
	}
}

// TestRealDataOneClassFromAnotherCamera enrols one person of one set among some of another.
// The impostors are the others of that person's set, in the same poses and illumination.
func TestRealDataOneClassFromAnotherCamera(t *testing.T) {
	const galleryCount = 6
	for _, tc := range []struct {
		majority, one realSet
		majorityCount int
	}{{yaleB, orl, 16}, {ar, orl, 16}, {ar, yaleB, 16}, {yaleB, ar, 16}, {ar, yaleB, 5}, {orl, yaleB, 10}} {
		t.Run(fmt.Sprint(tc.one.path, " among ", tc.majorityCount, " of ", tc.majority.path), func(t *testing.T) {
			majority, others, rng := tc.majority.listItems(t), tc.one.listItems(t), rand.New(rand.NewPCG(1, 0))
			var accepted, correct float64
			for range galleryCount {
				many, _ := splitClasses(rng, majority, listLabels(majority), tc.majorityCount)
				one, impostors := splitClasses(rng, others, listLabels(others), 1)
				r := fitItems(t, slices.Concat(filterItems(many, tc.majority.enrol), filterItems(one, tc.one.enrol)))
				accepted += measurePercent(t, r, filterItems(impostors, tc.one.enrol)[:100], isAccepted) / galleryCount
				correct += measurePercent(t, r, filterItems(one, tc.one.probe), isCorrect) / galleryCount
			}
			t.Logf("%.1f%% of impostors are accepted; the one is named right %.1f%% of the time", accepted, correct)
			if accepted > 3 || correct < 40 {
				t.Error("expected at most 3% and at least 40%")
			}
		})
	}
}

// TestRealDataASharedArtefactMatchesNoImpostor draws a mask or a border on one enrolled image
// among ten people's, and the same on each impostor.
func TestRealDataASharedArtefactMatchesNoImpostor(t *testing.T) {
	const galleryCount = 3
	for name, drawArtefact := range map[string]func(image.Image) image.Image{
		"mask": func(img image.Image) image.Image {
			size := img.Bounds().Size()
			return imaging.Paste(img, imaging.New(size.X*8/10, size.Y*35/100, color.Gray{215}), image.Pt(size.X/10, size.Y*58/100))
		},
		"border": func(img image.Image) image.Image {
			size := img.Bounds().Size()
			return imaging.PasteCenter(imaging.New(size.X, size.Y, color.White), imaging.Resize(img, size.X*85/100, size.Y*85/100, imaging.Linear))
		},
	} {
		withArtefact := func(items []source.Item) []source.Item {
			return sliceutil.Map(items, func(item source.Item) (edited source.Item) {
				must(t, item.WithImage(t.Context(), func(img image.Image) error {
					listing, err := source.Images(item.Label, drawArtefact(img)).List(t.Context(), source.Labelled)
					if err == nil {
						edited = listing.Items[0]
					}
					return err
				}))
				return edited
			})
		}
		for _, set := range []realSet{ar, yaleB, orl} {
			t.Run(name+" on "+set.path, func(t *testing.T) {
				items, rng := filterItems(set.listItems(t), set.enrol), rand.New(rand.NewPCG(2, 0))
				var accepted float64
				for range galleryCount {
					enrolled, impostors := splitClasses(rng, items, listLabels(items), 10)
					r := fitItems(t, slices.Concat(withArtefact(enrolled[:1]), enrolled[1:]))
					accepted += measurePercent(t, r, withArtefact(impostors[:50]), isAccepted) / galleryCount
				}
				if t.Logf("%.1f%% of impostors are accepted", accepted); accepted > 3 {
					t.Error("expected at most 3%")
				}
			})
		}
	}
}

// TestRealDataUnequalClasses enrols some people under every light and the others
// under one, whose shadows the first could then claim.
func TestRealDataUnequalClasses(t *testing.T) {
	items := yaleB.listItems(t)
	r := fitItems(t, filterItems(items, `yaleB0\d|A\+000E\+00`))
	correct := measurePercent(t, r, filterItems(items, `yaleB[12]\d`), func(it source.Item, a Result) bool {
		return len(a.Candidates) > 0 && a.Candidates[0].Label == it.Label
	})
	if t.Logf("the class of one image comes first %.1f%% of the time", correct); correct < 80 {
		t.Error("expected at least 80%")
	}
}

// TestRealDataOcclusionMap counts a part of the face as marked when most of its
// blocks are taken as covered, and most of the other part's are not.
func TestRealDataOcclusionMap(t *testing.T) {
	items := ar.listItems(t)
	r := fitItems(t, filterItems(items, ar.enrol))
	findOcclusions := func(a Result) (eyes, jaw bool) {
		evidence, err := r.Explain(t.Context(), a, a.Candidates[0].Label)
		if err != nil {
			t.Fatal(err)
		}
		isMostlyOccluded := func(top, bottom float64) bool {
			votes := 0
			for b, region := range r.Model().Groups()[0].Regions {
				if middle := (region.Top + region.Bottom) / 2; middle > top && middle < bottom {
					votes += map[bool]int{true: 1, false: -1}[evidence[0].Occluded[b]]
				}
			}
			return votes > 0
		}
		return isMostlyOccluded(0.3, 0.55), isMostlyOccluded(0.65, 1)
	}
	for _, tc := range []struct {
		name, shots string
		eyes, jaw   bool
		minCorrect  float64
	}{
		{"sunglasses", `-(08|09|10|21|22|23)\.bmp`, true, false, 90},
		{"scarves", `-(11|12|13|24|25|26)\.bmp`, false, true, 90},
		{"bare faces", `-(05|06|07|14|15|16)\.bmp`, false, false, 80},
	} {
		correct := measurePercent(t, r, filterItems(items, tc.shots), func(_ source.Item, a Result) bool {
			eyes, jaw := findOcclusions(a)
			return eyes == tc.eyes && jaw == tc.jaw
		})
		if t.Logf("%s: %.1f%% are marked correctly", tc.name, correct); correct < tc.minCorrect {
			t.Errorf("%s: expected at least %v%%", tc.name, tc.minCorrect)
		}
	}
}

func TestRealDataEnrolledSunglassesMatchNoImpostor(t *testing.T) {
	items := ar.listItems(t)
	for _, enrolled := range []string{`M-002-08`, `M-004-(01|08)`, `M-006-08|W-00[2468]-01`} {
		r := fitItems(t, filterItems(items, enrolled))
		if rate := measurePercent(t, r, filterItems(items, `-0[1-4]\d-(08|21)\.bmp`), isAccepted); rate > 3 {
			t.Errorf("with %s enrolled, %.1f%% of impostors in sunglasses are accepted", enrolled, rate)
		}
	}
}
