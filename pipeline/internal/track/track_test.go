package track

import (
	"fmt"
	"image"
	"slices"
	"strings"
	"testing"
)

// runTracker reads a frame from each string: a letter is a person, at a position given by its index.
func runTracker(frames ...string) string {
	var tracker Tracker[rune]
	var tracks []*Track[rune]
	for index, frame := range frames {
		var observations []Observation
		people := []rune(strings.ReplaceAll(frame, " ", ""))
		for _, person := range people {
			x := 100 * strings.IndexRune(frame, person)
			// a is a poor view of A, and n is A under noise. C has n's descriptor and other pixels; m is between A and C.
			descriptors := map[rune][]float32{'A': {1, 0, 0}, 'B': {0, 1, 0}, 'a': {0.4, 0, 0.9165}, 'n': {0.28, 0, 0.96}, 'C': {0.28, 0, 0.96}, 'm': {0.8, 0, 0.6}}
			thumbnail := map[bool][]float32{true: {1, 0}, false: {0, 1}}[person == 'A' || person == 'n']
			observations = append(observations, Observation{image.Rect(x, 0, x+50, 50), descriptors[person], thumbnail, Thresholds{0.25, 0.35, 0.6}})
		}
		assigned, ended := tracker.Update(index, observations)
		for i, track := range assigned {
			track.State = people[i]
		}
		tracks = append(tracks, slices.DeleteFunc(ended, func(track *Track[rune]) bool { return track.MergedInto != nil })...)
	}
	var results []string
	for _, track := range append(tracks, tracker.EndAll()...) {
		results = append(results, fmt.Sprintf("%d:%c:%d-%d%s", track.ID, track.State, track.FirstFrame, track.LastFrame, map[bool]string{true: "?"}[track.IsFragment]))
	}
	return strings.Join(results, " ")
}

func TestAssociation(t *testing.T) {
	withGap := func(length int) []string { return slices.Concat([]string{"A"}, make([]string, length), []string{"A"}) }
	for name, test := range map[string]struct {
		frames   []string
		expected string
	}{
		"two people in the same position":       {[]string{"A", "A", "B", "B"}, "1:A:0-1 2:B:2-3"},
		"two people swap positions":             {[]string{"AB", "BA"}, "1:A:0-1 2:B:0-1"},
		"a poor view nearby":                    {[]string{"A", "a"}, "1:a:0-1"},
		"noise on the same pixels":              {[]string{"A", "n"}, "1:n:0-1"},
		"a track that proves to be a duplicate": {[]string{"A", "C", "m", "m", "m"}, "1:m:0-4"},
		"lookalikes who were seen together":     {[]string{"AC", "m", "m", "m"}, "1:m:0-3 2:C:0-0"},
		"lookalikes seen together later":        {[]string{"A", "C", "AC", "m", "m", "m"}, "1:m:0-5 2:C:1-2?"},
		"the same pixels after a gap":           {[]string{"A", "", "", "n"}, "1:A:0-0 2:n:3-3"},
		"other pixels":                          {[]string{"A", "C"}, "1:A:0-0 2:C:1-1"},
		"a poor view elsewhere":                 {[]string{"A", "  a"}, "1:A:0-0 2:a:1-1"},
		"one face per track":                    {[]string{"A", "Aa"}, "1:A:0-1 2:a:1-1"},
		"one unrecognisable frame":              {[]string{"A", "B", "A"}, "1:A:0-2 2:B:1-1?"},
		"a short gap":                           {withGap(MaxMissCount), "1:A:0-25"},
		"a long gap":                            {withGap(MaxMissCount + 1), "1:A:0-0 2:A:26-26"},
	} {
		if got := runTracker(test.frames...); got != test.expected {
			t.Errorf("%s: got %s, expected %s", name, got, test.expected)
		}
	}
}
