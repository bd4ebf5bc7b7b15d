package evaluate

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/internal/usererror"
)

// Protocol says how a labelled source is divided and tested. Its JSON is the
// protocol file. Patterns are regular expressions, searched for in an image's
// slash-separated path inside its source.
//
// At most one of PerClass, Fraction and Folds is set. With none of them, all
// that Train matches is trained on; without Train too, the source must be a
// ready-split matrix file.
type Protocol struct {
	About string `json:"about,omitempty"`

	// LabelFrom and Exclude are the options to open the source with.
	LabelFrom string `json:"label_from,omitempty"`
	Exclude   string `json:"exclude,omitempty"`
	// Classes is "odd" to keep the 1st, 3rd, 5th... class in natural order, or
	// "even" for the others: one half to develop on and one to report.
	Classes string         `json:"classes,omitempty"`
	Resize  *Size          `json:"resize,omitempty"` // applied before anything else
	Dims    map[string]int `json:"dims,omitempty"`   // by kind of features

	Train    string  `json:"train,omitempty"`     // the images that may be trained on
	PerClass []int   `json:"per_class,omitempty"` // a result for each size
	Fraction float64 `json:"fraction,omitempty"`  // of each class
	Folds    int     `json:"folds,omitempty"`
	First    bool    `json:"first,omitempty"`  // in natural order, not at random
	Splits   int     `json:"splits,omitempty"` // how often what is random is drawn
	Tests    []Test  `json:"tests,omitempty"`  // none: all that is not trained on

	Occlude []Occlusion `json:"occlude,omitempty"` // a result for each
	// OpenSet makes impostors of the classes with nothing to train on or, if
	// there are none, of every other class.
	OpenSet bool `json:"open_set,omitempty"`
	// ClassMean scores by the mean of the classes' accuracies.
	ClassMean bool `json:"class_mean,omitempty"`
	// AsPublished reports copies of training images among the test images, but
	// leaves them there.
	AsPublished bool `json:"as_published,omitempty"`

	// Saved, if present, is replayed instead of dividing the source afresh.
	Saved []SavedSplit `json:"saved,omitempty"`
}

// Test names the images that match a pattern and were not trained on.
type Test struct {
	Name  string `json:"name"`
	Match string `json:"match,omitempty"`
}

// Size is that of an image, in pixels.
type Size struct {
	Width  int `json:"width"`
	Height int `json:"height"`
}

// Limits on a protocol, far above those of any published experiment.
const (
	maxSplits        = 1000
	maxSide          = 4096
	maxProtocolBytes = 256 << 20 // saved splits name every image
)

const defaultSplits = 5

//go:embed protocols/*.json
var builtIn embed.FS

// Protocols names the built-in protocols.
func Protocols() []string {
	files, _ := builtIn.ReadDir("protocols") // embedded, so it is there
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(file.Name(), ".json")
	}
	return names
}

// LoadProtocol returns the built-in protocol of that name, or else reads the
// file at that path.
func LoadProtocol(name string) (Protocol, error) {
	file, err := builtIn.Open("protocols/" + name + ".json")
	if err != nil {
		file, err = os.Open(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return Protocol{}, usererror.Hint(usererror.Usagef("no protocol or file is named %q", name),
			"the protocols are %s", strings.Join(Protocols(), ", "))
	}
	if err != nil {
		return Protocol{}, err
	}
	defer file.Close()
	p, err := readProtocol(file)
	if err != nil {
		return Protocol{}, usererror.Hint(fmt.Errorf("protocol %s: %w", name, err),
			`a protocol is a JSON object, such as {"per_class": [2, 4], "splits": 10}`)
	}
	return p, nil
}

func readProtocol(r io.Reader) (p Protocol, err error) {
	limited := &io.LimitedReader{R: r, N: maxProtocolBytes}
	decoder := json.NewDecoder(limited)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&p)
	switch {
	case limited.N == 0:
		return p, fmt.Errorf("it is over the limit of %d MB", maxProtocolBytes>>20)
	case err != nil:
		return p, err
	case decoder.More():
		return p, errors.New("there is more after its closing brace")
	}
	return p, p.validate()
}

func (p Protocol) validate() error {
	switch {
	case len(p.PerClass) > 0 && (p.Fraction != 0 || p.Folds != 0) || p.Fraction != 0 && p.Folds != 0:
		return usererror.Usagef("give only one of a number per class, a fraction and folds")
	case len(p.PerClass) > 0 && slices.Min(p.PerClass) < 1:
		return usererror.Usagef("the number per class must be at least 1")
	case hasDuplicates(p.PerClass) || hasDuplicates(p.Occlude):
		return usererror.Usagef("a number per class or an occlusion is given twice")
	case !(p.Fraction >= 0 && p.Fraction < 1):
		return usererror.Usagef("the fraction must be above 0 and below 1")
	case p.Folds < 0 || p.Folds == 1 || p.Folds > maxSplits:
		return usererror.Usagef("folds must be from 2 to %d", maxSplits)
	case p.Splits < 0 || p.Splits > maxSplits || p.Splits*p.Folds > maxSplits:
		return usererror.Usagef("splits must be from 1 to %d, folds included", maxSplits)
	case !slices.Contains([]string{"", "odd", "even"}, p.Classes):
		return usererror.Usagef("classes must be odd or even, not %q", p.Classes)
	case p.Resize != nil && (min(p.Resize.Width, p.Resize.Height) < 1 || max(p.Resize.Width, p.Resize.Height) > maxSide):
		return usererror.Usagef("a resized image must be from 1 to %d pixels a side", maxSide)
	}
	for _, o := range p.Occlude {
		if err := o.validate(); err != nil {
			return err
		}
	}
	return p.validatePatterns()
}

func (p Protocol) validatePatterns() error {
	var names []string
	for _, test := range p.Tests {
		names = append(names, test.Name)
	}
	if hasDuplicates(names) || slices.Contains(names, "") {
		return usererror.Usagef("each test needs a name of its own")
	}
	for _, test := range append([]Test{{"training", p.Train}}, p.Tests...) {
		if _, err := regexp.Compile(test.Match); err != nil {
			return usererror.Usagef("the pattern for %s: %w", test.Name, err)
		}
	}
	return nil
}

func hasDuplicates[T comparable](values []T) bool {
	seen := map[T]bool{}
	for _, v := range values {
		seen[v] = true
	}
	return len(seen) < len(values)
}

// selectsSubset reports whether only some of the images matching Train are trained on.
func (p Protocol) selectsSubset() bool { return len(p.PerClass) > 0 || p.Fraction > 0 || p.Folds > 0 }

// isPresplit reports whether the division is left to the source.
func (p Protocol) isPresplit() bool { return !p.selectsSubset() && p.Train == "" }

// countDraws is how often the division, or else the occluders, are drawn.
func (p Protocol) countDraws() int {
	random := p.selectsSubset() && !p.First
	switch {
	case random && p.Folds == 0:
		return cmp.Or(p.Splits, defaultSplits)
	case random || len(p.Occlude) > 0:
		return cmp.Or(p.Splits, 1)
	}
	return 1
}

func (p Protocol) listTests() []Test {
	switch {
	case len(p.Tests) > 0:
		return p.Tests
	case p.isPresplit():
		return []Test{{Name: "test"}}
	}
	return []Test{{Name: "rest"}}
}

// listOcclusions is Occlude, or the one occlusion that covers nothing.
func (p Protocol) listOcclusions() []Occlusion {
	if len(p.Occlude) == 0 {
		return []Occlusion{{}}
	}
	return p.Occlude
}
