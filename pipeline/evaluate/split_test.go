package evaluate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sparsight/sparsight/pipeline/source"
)

// newTestDataset lists distinct images, labelled by their directories. "a/2=a/1" is a copy.
func newTestDataset(names ...string) *dataset {
	entries := make([]entry, len(names))
	for i, name := range names {
		rel, content, copied := strings.Cut(name, "=")
		if !copied {
			content = rel
		}
		entries[i] = entry{Item: source.Item{Rel: rel, Label: path.Dir(rel)}, digest: sha256.Sum256([]byte(content))}
	}
	return newDataset(entries)
}

// nameImages names the images of classes c1, c2... of the given sizes.
func nameImages(sizes ...int) (names []string) {
	for class, size := range sizes {
		for i := range size {
			names = append(names, fmt.Sprintf("c%d/%d", class+1, i+1))
		}
	}
	return names
}

// mustSplit returns the splits by name, and the notes as one text.
func mustSplit(t rapid.TB, p Protocol, seed uint64, names []string) ([]SavedSplit, string) {
	t.Helper()
	e := &evaluation{protocol: p, dataset: newTestDataset(names...)}
	var err error
	if e.splits, err = makeSplits(p, e.dataset, seed, &e.notes); err != nil {
		t.Fatal(err)
	}
	return e.saveSplits().Saved, strings.Join(e.notes.lines, "\n")
}

func TestSplitsPartitionTheSource(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := append(rapid.SliceOfN(rapid.IntRange(1, 9), 0, 4).Draw(t, "sizes"), 10)
		p := rapid.SampledFrom([]Protocol{{PerClass: []int{1, 4}}, {Fraction: 0.1}, {Fraction: 0.95}, {Folds: 3, Splits: 2}}).Draw(t, "protocol")
		names, seed := nameImages(sizes...), rapid.Uint64().Draw(t, "seed")
		splits, _ := mustSplit(t, p, seed, names)
		for _, sp := range splits {
			both := slices.SortedFunc(slices.Values(slices.Concat(sp.Train, sp.Tests["rest"])), source.NaturalCompare)
			if !slices.Equal(both, names) {
				t.Fatalf("%v is no partition of %v", sp, names)
			}
			for class := range sizes {
				if !slices.ContainsFunc(sp.Train, func(rel string) bool { return path.Dir(rel) == fmt.Sprint("c", class+1) }) {
					t.Fatalf("class %d is not trained on in %v", class+1, sp)
				}
			}
		}
		p.Saved = splits
		if replayed, _ := mustSplit(t, p, seed+1, names); !reflect.DeepEqual(replayed, splits) {
			t.Fatalf("replayed %v, expected %v", replayed, splits)
		}
	})
}

func TestFoldsTestEachImageOnce(t *testing.T) {
	names := nameImages(4, 2, 7, 2)
	splits, notes := mustSplit(t, Protocol{Folds: 3}, 0, names)
	var tested []string
	for _, sp := range splits {
		if len(sp.Tests["rest"]) != 5 {
			t.Errorf("a fold of 15 images in 3 holds %v", sp.Tests["rest"])
		}
		tested = append(tested, sp.Tests["rest"]...)
	}
	if slices.SortFunc(tested, source.NaturalCompare); !slices.Equal(tested, names) {
		t.Errorf("tested %v", tested)
	}
	if notes != "too small for the split, so tested in only 2 of the folds: c2, c4" {
		t.Errorf("notes: %s", notes)
	}
}

func TestDrawsFollowTheSeed(t *testing.T) {
	draw := func(seed uint64, sizes ...int) []SavedSplit {
		splits, _ := mustSplit(t, Protocol{PerClass: []int{5}, Splits: 2}, seed, nameImages(sizes...))
		return splits
	}
	splits := draw(1, 30)
	if slices.Equal(splits[0].Train, splits[1].Train) || slices.Equal(splits[0].Train, draw(2, 30)[0].Train) {
		t.Error("another split or seed gave the same draw")
	}
	if actual := draw(1, 30, 30)[0].Train[:5]; !slices.Equal(actual, splits[0].Train) {
		t.Errorf("a second class changed the first one's draw from %v to %v", splits[0].Train, actual)
	}
}

func TestSplitsByRule(t *testing.T) {
	copies := []string{"a/1", "a/2", "a/3=a/1", "a/4"}
	for name, tc := range map[string]struct {
		protocol          Protocol
		names             []string
		train, test, note string
	}{
		"small classes": {Protocol{PerClass: []int{3}, First: true}, nameImages(4, 3, 1),
			"c1/1 c1/2 c1/3 c2/1 c2/2 c3/1", "c1/4 c2/3", "2 of 3 images: c2\ntoo small for 3 per class, so trained on one image and never tested: c3"},
		"a pool apart from the test": {Protocol{PerClass: []int{2}, First: true, Train: "/[12]", Tests: []Test{{"rest", "/4"}}}, nameImages(4),
			"c1/1 c1/2", "c1/4", ""},
		"untrained class": {Protocol{Train: "c1/1"}, nameImages(2, 2), "c1/1", "c1/2", "c2 has nothing to train on"},
		"it is an impostor": {Protocol{Train: "c[23]/1", OpenSet: true}, nameImages(1, 2, 1),
			"c2/1 c3/1", "c1/1 c2/2", "1 of 3"},
		"every other class is": {Protocol{Train: "/1", OpenSet: true}, nameImages(2, 2, 2), "c1/1 c3/1", "c1/2 c2/1 c2/2 c3/2", ""},
		"copy across patterns": {Protocol{Train: "/3"}, copies, "a/3", "a/2 a/4", "a/1 is a copy of training image a/3: left out"},
		"copy in a draw":       {Protocol{PerClass: []int{2}, First: true}, copies, "a/1 a/2", "a/4", "a/3 is a copy of a/1"},
		"copy in another class": {Protocol{PerClass: []int{1}, First: true}, []string{"a/1", "a/2", "b/1", "b/2=a/1"},
			"a/1 b/1", "a/2", "b/2 is a copy of training image a/1"},
		"copy as published":   {Protocol{Train: "/1", AsPublished: true}, copies, "a/1", "a/2 a/3 a/4", "a/3 is a copy of training image a/1: kept"},
		"empty list of sizes": {Protocol{Train: "/1", PerClass: []int{}}, nameImages(2), "c1/1", "c1/2", ""},
		"nothing to repeat":   {Protocol{Train: "/1", Splits: 3}, nameImages(2), "c1/1", "c1/2", "run once"},
	} {
		splits, notes := mustSplit(t, tc.protocol, 0, tc.names)
		train, test := strings.Join(splits[0].Train, " "), strings.Join(splits[0].Tests["rest"], " ")
		if len(splits) != 1 || train != tc.train || test != tc.test || !strings.Contains(notes, tc.note) || tc.note == "" && notes != "" {
			t.Errorf("%s: %d splits; trains on %s; tests %s; notes %q", name, len(splits), train, test, notes)
		}
	}
}

func TestImpossibleSplits(t *testing.T) {
	for expected, p := range map[string]Protocol{
		"no split is given":  {},
		"no class has":       {PerClass: []int{3}},
		"no image matches":   {Train: "x"},
		`test "t" has no`:    {Train: "/1", Tests: []Test{{"t", "/1"}}},
		"needs impostors":    {Train: "/1", OpenSet: true},
		"splits name c1/one": {Saved: []SavedSplit{{Train: []string{"c1/one"}}}},
	} {
		if _, err := makeSplits(p, newTestDataset(nameImages(3)...), 0, &notes{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestRefusalsGiveTheTrueCause(t *testing.T) {
	for expected, p := range map[string]Protocol{
		`no image matches the pattern zzz of test "a"`: {Train: "/1", Tests: []Test{{"a", "zzz"}, {"b", "/2"}}},
		`test "a" shares no class`:                     {Train: "c1/", Tests: []Test{{"a", "c2/"}}},
		"apart from the impostors, no class has":       {PerClass: []int{3}, OpenSet: true},
	} {
		if _, err := makeSplits(p, newTestDataset(nameImages(2, 5)...), 0, &notes{}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestNoSplitErrorNamesTheTrainingDirectory(t *testing.T) {
	for expected, names := range map[string][]string{
		"training_set/": {"test_set/a/1", "training_set/a/1"},
		"":              {"bus/1", "train/1"},
	} {
		if _, err := makeSplits(Protocol{}, newTestDataset(names...), 0, &notes{}); !errors.Is(err, NoSplitError{expected}) {
			t.Errorf("error = %#v, expected a NoSplitError for %q", err, expected)
		}
	}
}

func TestClassHalvesGoByNaturalOrder(t *testing.T) {
	items := []source.Item{{Label: "s10"}, {Label: "s1"}, {Label: "s2"}, {Label: ""}}
	for half, expected := range map[string][]int{"odd": {0, 1, 3}, "even": {2, 3}, "": {0, 1, 2, 3}} {
		if actual := filterClasses(items, half); !slices.EqualFunc(actual, expected, func(item source.Item, i int) bool { return item.Label == items[i].Label }) {
			t.Errorf("%q keeps %v", half, actual)
		}
	}
}
