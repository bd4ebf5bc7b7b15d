package evaluate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
)

// split is one division of a dataset. Images are indices into it, ascending.
type split struct {
	splitSize
	number int // from 0, among those of its size
	train  []int
	tests  [][]int // in the order of the protocol's tests
}

// splitSize is the protocol's number per class or fraction, if it has one. The results of
// splits of one size are averaged.
type splitSize struct {
	perClass int
	fraction float64
}

// splitter divides a dataset as a protocol says.
type splitter struct {
	Protocol
	*dataset
	seed  uint64
	notes *notes

	pools  [][]int  // for each class, the images that may be trained on
	tested [][]bool // for each test, the images that belong to it unless trained on
}

// makeSplits returns every split of the protocol, and notes what it had to do about
// small classes and copies.
func makeSplits(p Protocol, c *dataset, seed uint64, notes *notes) (splits []split, err error) {
	s := splitter{Protocol: p, dataset: c, seed: seed, notes: notes}
	if len(p.Saved) > 0 {
		splits, err = s.replaySplits()
	} else {
		splits, err = s.drawSplits()
	}
	if err != nil {
		return nil, err
	}
	for i := range splits {
		if err := s.filterTests(&splits[i]); err != nil {
			return nil, err
		}
	}
	return splits, nil
}

func (s *splitter) drawSplits() (splits []split, err error) {
	if err := s.matchPatterns(); err != nil {
		return nil, err
	}
	if s.selectsSubset() && !s.AsPublished {
		s.dropCopies()
	}
	if s.OpenSet {
		s.withholdImpostors()
	}
	sizes := s.PerClass
	if len(sizes) == 0 {
		sizes = []int{0}
	}
	for _, size := range sizes {
		if err := s.noteSmallClasses(size); err != nil {
			return nil, err
		}
		for number := range s.countDraws() * max(s.Folds, 1) {
			splits = append(splits, s.drawSplit(size, number))
		}
	}
	if s.Splits > s.countDraws() {
		s.notes.addf("nothing in this split is random, so it is run once")
	}
	return splits, nil
}

// matchPatterns applies the protocol's patterns, which validate has compiled before.
func (s *splitter) matchPatterns() error {
	s.pools = make([][]int, len(s.labels))
	train, matched := regexp.MustCompile(s.Train), false
	for i, e := range s.entries {
		if train.MatchString(e.Rel) && (!s.isPresplit() || e.Part == "train") {
			s.pools[e.class], matched = append(s.pools[e.class], i), true
		}
	}
	if !matched && s.isPresplit() {
		return usererror.Usagef("%w", s.newNoSplitError())
	}
	if !matched {
		return usererror.Hint(fmt.Errorf("no image matches the training pattern %s", s.Train), "%s", s.formatPatternHint())
	}
	for _, test := range s.listTests() {
		pattern, members := regexp.MustCompile(test.Match), make([]bool, len(s.entries))
		trainable := false
		for i, e := range s.entries {
			members[i] = pattern.MatchString(e.Rel)
			trainable = trainable || members[i] && len(s.pools[e.class]) > 0
		}
		if !slices.Contains(members, true) {
			return usererror.Hint(fmt.Errorf("no image matches the pattern %s of test %q", test.Match, test.Name), "%s", s.formatPatternHint())
		}
		if !trainable {
			return usererror.Hint(fmt.Errorf("test %q shares no class with the training images", test.Name), "%s", s.formatPatternHint())
		}
		s.tested = append(s.tested, members)
	}
	return nil
}

// trainingDirectory matches the top of a path such as train/alice/1.png.
var trainingDirectory = regexp.MustCompile(`(?i)^(train|gallery)[^/]*/`)

// NoSplitError reports a protocol without a split, on a source that is not ready-split.
type NoSplitError struct {
	// TrainingDirectory is a top directory, such as "train/", that seems to hold the
	// training images. It is empty if there is none.
	TrainingDirectory string
}

func (NoSplitError) Error() string { return "the source is not ready-split, and no split is given" }

func (s *splitter) newNoSplitError() NoSplitError {
	for _, e := range s.entries {
		if directory := trainingDirectory.FindString(e.Rel); directory != "" && directory != e.Label+"/" {
			return NoSplitError{directory}
		}
	}
	return NoSplitError{}
}

func (s *splitter) formatPatternHint() string {
	return "patterns are searched for in paths inside the source, such as " + s.entries[0].Rel
}

// dropCopies lets an image be drawn once, however many names it has in its
// class; otherwise folds would never test it.
func (s *splitter) dropCopies() {
	for class, pool := range s.pools {
		first := map[digest]int{}
		s.pools[class] = slices.DeleteFunc(pool, func(i int) bool {
			original, seen := first[s.entries[i].digest]
			if !seen {
				first[s.entries[i].digest] = i
				return false
			}
			s.notes.addf("%s is a copy of %s: left out", s.entries[i].Rel, s.entries[original].Rel)
			for _, members := range s.tested {
				members[i] = false
			}
			return true
		})
	}
}

func (s *splitter) withholdImpostors() {
	impostors := 0
	for _, pool := range s.pools {
		if len(pool) == 0 {
			impostors++
		}
	}
	if impostors > 0 {
		s.notes.addf("the impostors are the classes with nothing to train on: %d of %d", impostors, len(s.pools))
		return
	}
	for class := 1; class < len(s.pools); class += 2 {
		s.pools[class] = nil
	}
}

// countTrainingImages returns how many of a class's pool to train on, short of what the protocol
// asks where that would leave the class untested.
func (s *splitter) countTrainingImages(class, size int) int {
	pool := s.pools[class]
	n := len(pool)
	switch {
	case s.Fraction > 0:
		size = max(int(math.Round(s.Fraction*float64(n))), 1)
	case size == 0:
		return n
	}
	if size >= n && n > 1 && s.isTestedOnlyFromPool(class) {
		return n - 1
	}
	return min(size, n)
}

// isTestedOnlyFromPool reports whether the class has test images, and all of them are
// in its pool.
func (s *splitter) isTestedOnlyFromPool(class int) (only bool) {
	for _, i := range s.members[class] {
		if slices.ContainsFunc(s.tested, func(members []bool) bool { return members[i] }) {
			if _, only = slices.BinarySearch(s.pools[class], i); !only {
				return false
			}
		}
	}
	return only
}

func (s *splitter) noteSmallClasses(size int) error {
	labelsByAction := map[string][]string{} // labels, by what is done with them
	hasFullClass := size == 0
	for class, pool := range s.pools {
		var action string
		switch n := s.countTrainingImages(class, size); {
		case n == 0:
		case len(pool) == 1 && s.selectsSubset() && s.isTestedOnlyFromPool(class):
			action = "trained on one image and never tested"
		case n < size:
			action = fmt.Sprintf("trained on %d of %d images", n, len(s.members[class]))
		case n < s.Folds:
			action = fmt.Sprintf("tested in only %d of the folds", n)
		default:
			hasFullClass = true
		}
		if action != "" {
			labelsByAction[action] = append(labelsByAction[action], s.labels[class])
		}
	}
	if !hasFullClass && s.OpenSet {
		return usererror.Hint(fmt.Errorf("apart from the impostors, no class has enough images to train on %d and test", size),
			"ask for fewer per class; an open set keeps some classes out of training, as impostors")
	}
	if !hasFullClass {
		return usererror.Hint(fmt.Errorf("no class has enough images to train on %d and test", size), "ask for fewer per class")
	}
	requested := "the split"
	if size > 0 {
		requested = fmt.Sprintf("%d per class", size)
	}
	for _, action := range slices.Sorted(maps.Keys(labelsByAction)) {
		s.notes.addf("too small for %s, so %s: %s", requested, action, strings.Join(labelsByAction[action], ", "))
	}
	return nil
}

// drawSplit draws the split of that size and number.
func (s *splitter) drawSplit(size, number int) split {
	out := split{splitSize: splitSize{size, s.Fraction}, number: number}
	trained := make([]bool, len(s.entries))
	assignedCount := 0 // it continues across classes, which keeps the folds equal in size
	for class, pool := range s.pools {
		pool = slices.Clone(pool)
		if !s.First {
			// A stream per class: its draw stays when other classes come or go,
			// and a larger size extends a smaller one.
			random := newRandom(s.seed, number/max(s.Folds, 1), s.labels[class])
			random.Shuffle(len(pool), func(i, j int) { pool[i], pool[j] = pool[j], pool[i] })
		}
		for _, i := range pool[:s.countTrainingImages(class, size)] {
			trained[i] = s.Folds == 0 || len(pool) == 1 || assignedCount%s.Folds != number%s.Folds
			assignedCount += min(len(pool)-1, 1)
		}
	}
	out.tests = make([][]int, len(s.tested))
	for i := range s.entries {
		if trained[i] {
			out.train = append(out.train, i)
			continue
		}
		for t, members := range s.tested {
			if members[i] {
				out.tests[t] = append(out.tests[t], i)
			}
		}
	}
	return out
}

// newRandom returns random numbers that depend on its arguments alone.
func newRandom(seed uint64, draw int, name string) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%d %d %s", seed, draw, name))))
}

// filterTests removes from a split's tests the copies of training images and, in a closed
// set, the untrained classes. It returns an error if a test has nothing left to measure.
func (s *splitter) filterTests(sp *split) error {
	enrolled, originals := s.countByClass(sp.train), map[digest]int{}
	for _, i := range sp.train {
		originals[s.entries[i].digest] = i
	}
	isExcluded := func(i int) bool {
		e := s.entries[i]
		if enrolled[e.class] == 0 && !s.OpenSet {
			s.notes.addf("%s has nothing to train on: left out", s.labels[e.class])
			return true
		}
		original, copied := originals[e.digest]
		keep := s.AsPublished || s.isPresplit()
		if copied && keep {
			s.notes.addf("test image %s is a copy of training image %s: kept, as published", e.Rel, s.entries[original].Rel)
		} else if copied {
			s.notes.addf("test image %s is a copy of training image %s: left out", e.Rel, s.entries[original].Rel)
		}
		return copied && !keep
	}
	for t, test := range s.listTests() {
		sp.tests[t] = slices.DeleteFunc(sp.tests[t], isExcluded)
		known := 0
		for _, i := range sp.tests[t] {
			if enrolled[s.entries[i].class] > 0 {
				known++
			}
		}
		if known == 0 {
			return usererror.Hint(fmt.Errorf("test %q has no image of a trained class that is not itself trained on", test.Name),
				"train on less; %s", s.formatPatternHint())
		}
		if s.OpenSet && known == len(sp.tests[t]) {
			return usererror.Hint(errors.New("an open-set test needs impostors, and there are none"), "give at least two classes")
		}
	}
	return nil
}
