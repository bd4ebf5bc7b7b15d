package evaluate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func mustLoad(t testing.TB, name string) Protocol {
	t.Helper()
	p, err := LoadProtocol(name)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// partitionNames returns which of the values' file names may be trained on, and then
// which each test takes.
func partitionNames[T any](p Protocol, values []T, name func(T) string) (all [][]T) {
	for _, test := range append([]Test{{Match: p.Train}}, p.Tests...) {
		pattern := regexp.MustCompile(test.Match)
		all = append(all, slices.DeleteFunc(slices.Clone(values), func(v T) bool { return !pattern.MatchString(name(v)) }))
	}
	return all
}

func listRange(first, last int) (numbers []int) {
	for n := first; n <= last; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

func TestProtocolsPickTheirShots(t *testing.T) {
	for name, expected := range map[string]string{
		"ar-disguise":  "[[1 2 3 4 5 6 7 14 15 16 17 18 19 20] [8 9 10] [11 12 13]]",
		"ar-wright":    "[[1 2 3 4 14 15 16 17] [8 21] [11 24]]",
		"ar-lights":    "[[1 5 6 7] [21 22 23] [24 25 26]]",
		"ar-weeks":     "[[1 2 3 4 5 6 7] [14 15 16 17 18 19 20]]",
		"ar-single":    "[[1]]",
		"ar-three":     "[[1 2 3 4 5 6 7] [1 2 3 4 5 6 7]]",
		"ar-strangers": "[[1 2 3 4] [8 9 10 11 12 13]]",
	} {
		actual := partitionNames(mustLoad(t, name), listRange(1, 26), func(shot int) string { return fmt.Sprintf("W-011-%02d.bmp", shot) })
		if fmt.Sprint(actual) != expected {
			t.Errorf("%s takes %v, expected %s", name, actual, expected)
		}
	}
	actual := partitionNames(mustLoad(t, "coil-views"), listRange(0, 71), func(view int) string { return fmt.Sprintf("obj8__%d.png", view) })
	if expected := "[[0 8 16 24 32 40 48 56 64]]"; fmt.Sprint(actual) != expected {
		t.Errorf("coil-views takes %v, expected %s", actual, expected)
	}
}

func TestYaleSubsetsGoByTheLightsAngle(t *testing.T) {
	type light struct{ azimuth, elevation float64 }
	var lights []light
	for azimuth, elevations := range map[float64][]float64{
		0: {0, 20, 45, 90, -20, -35}, 5: {10, -10}, 10: {0, -20}, 15: {20}, 20: {10, -10, -40}, 25: {0}, 35: {15, 40, 65, -20},
		50: {0, -40}, 60: {20, -20}, 70: {0, 45, -35}, 85: {20, -20}, 95: {0}, 110: {15, 40, 65, -20}, 120: {0}, 130: {20},
	} {
		for _, elevation := range elevations {
			lights = slices.Compact(append(lights, light{azimuth, elevation}, light{-azimuth, elevation}))
		}
	}
	between := func(above, listRange float64) []light {
		return slices.DeleteFunc(slices.Clone(lights), func(l light) bool {
			const degree = math.Pi / 180
			angle := math.Round(math.Acos(math.Cos(l.azimuth*degree)*math.Cos(l.elevation*degree)) / degree)
			return angle <= above || angle > listRange
		})
	}
	if len(lights) != 64 {
		t.Fatalf("%d lights", len(lights))
	}
	for name, expected := range map[string][][]light{
		"yaleb-lighting": {between(-1, 12), between(51, 77), between(77, 180)},
		"yaleb-block":    {between(-1, 25), between(25, 51)},
		"yaleb-pixels":   {between(-1, 25), between(25, 51)},
	} {
		actual := partitionNames(mustLoad(t, name), lights, func(l light) string {
			return fmt.Sprintf("yaleB01/yaleB01_P00A%+04.0fE%+03.0f.pgm", l.azimuth, l.elevation)
		})
		if !slices.EqualFunc(actual, expected, slices.Equal) {
			t.Errorf("%s takes %v, expected %v", name, actual, expected)
		}
	}
}

func TestBadProtocols(t *testing.T) {
	for file, expected := range map[string]string{
		`{"perclass": [1]}`:                         "unknown field",
		`{"per_class": [2], "folds": 3}`:            "only one",
		`{"per_class": [0]}`:                        "at least 1",
		`{"per_class": [2, 2]}`:                     "twice",
		`{"fraction": 1}`:                           "below 1",
		`{"folds": 1}`:                              "from 2",
		`{"folds": 100, "splits": 100}`:             "folds included",
		`{"classes": "some"}`:                       "odd or even",
		`{"resize": {"width": 9}}`:                  "pixels a side",
		`{"occlude": ["hat:0.1"]}`:                  "not an occlusion",
		`{"occlude": ["eyes:NaN"]}`:                 "not an occlusion",
		`{"occlude": [null]}`:                       "not an occlusion",
		`{"train": "("}`:                            "pattern for training",
		`{"tests": [{"name": "a"}, {"name": "a"}]}`: "name of its own",
		`{} {}`: "more after",
	} {
		if _, err := readProtocol(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", file, err, expected)
		}
	}
}

// A protocol that is accepted can be written, read back and applied.
func FuzzProtocol(f *testing.F) {
	for _, name := range Protocols() {
		data, _ := json.Marshal(mustLoad(f, name))
		f.Add(data)
	}
	f.Add([]byte(`{"folds": 2, "open_set": true}`))
	f.Add([]byte(`{"saved": [{"train": ["c1/1"], "tests": {"test": ["c1/2"]}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := readProtocol(bytes.NewReader(data))
		if err != nil {
			return
		}
		written, _ := json.Marshal(p)
		if _, err := readProtocol(bytes.NewReader(written)); err != nil {
			t.Fatalf("%s is refused: %v", written, err)
		}
		splits, err := makeSplits(p, newTestDataset(nameImages(9, 3, 1)...), 0, &notes{})
		if err == nil && len(splits) == 0 {
			t.Fatal("no split and no error")
		}
	})
}
