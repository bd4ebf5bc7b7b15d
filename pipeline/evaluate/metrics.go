package evaluate

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/source"
)

// Result is one entry of the comparison. Its rates are fractions, and means over
// the splits.
type Result struct {
	Method   string `json:"method"`
	Features string `json:"features"`
	// PerClass is the number asked for, or else that of the median class.
	PerClass int `json:"per_class"`
	// Test is the test's name, with "+KIND:FRACTION" after it under an occlusion.
	Test string `json:"test"`
	// Accuracy is the fraction of test images named right; the mean of the classes'
	// fractions if the protocol says so; and in an open set, the fraction of the
	// enrolled classes' images named right at [OpenSet.FalseAccept].
	Accuracy float64 `json:"accuracy"`
	Std      float64 `json:"std"` // the sample standard deviation; 0 for one split

	Combination
	// Tuned is what cross-validation chose for each split, under [Options.Tune].
	Tuned []Choice `json:"tuned,omitempty"`

	Fraction   float64   `json:"fraction,omitempty"` // of each class that was trained on
	Folds      int       `json:"folds,omitempty"`
	Occlusion  Occlusion `json:"occlusion,omitzero"`
	Crop       string    `json:"crop,omitempty"` // the framing chosen for the first split
	Splits     int       `json:"splits"`
	Queries    int       `json:"queries"`    // in all splits together
	Accuracies []float64 `json:"accuracies"` // of each split
	// TopK[k-1] is the fraction of images whose class is among the best k.
	TopK    []float64 `json:"top_k"`
	OpenSet *OpenSet  `json:"open_set,omitempty"`

	// Elapsed times: to fit a model to features, and to read, describe and rank an image.
	TrainSeconds float64 `json:"train_seconds"`
	QueryMillis  float64 `json:"query_ms"`

	Predictions []Prediction `json:"-"`
	Mistakes    []Mistake    `json:"-"`
}

// Prediction is one model's answer for one test image.
type Prediction struct {
	Split int     `json:"split"` // from 1
	Path  string  `json:"path"`
	Truth string  `json:"truth"`
	Label string  `json:"label"` // the best class; empty if no face was found
	Score float32 `json:"score"`
	Rank  int     `json:"rank"` // of the true class, from 1; 0 if it was not ranked

	// Only in an open set:
	Stranger bool `json:"stranger,omitempty"` // the true class was not trained on
	Accepted bool `json:"accepted,omitempty"` // the score reaches the model's threshold

	entry int
}

// OpenSet is how well impostors are told from enrolled classes.
type OpenSet struct {
	FalseAccept float64 `json:"false_accept"` // the rate asked for
	// AtThreshold is what a user would get, since the model sets its threshold
	// from training images alone. The other figures move the threshold until the
	// test's own impostors pass at the given rate.
	AtThreshold OperatingPoint   `json:"at_threshold"`
	ROC         []OperatingPoint `json:"roc"`
}

// OperatingPoint is the fraction of impostors' images given a name, and the fraction
// of the others given the right one, at some threshold.
type OperatingPoint struct {
	FalseAccept float64 `json:"false_accept"`
	NamedRight  float64 `json:"named_right"`
}

var rocRates = []float64{0.001, 0.002, 0.003, 0.005, 0.007, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.2, 0.3, 0.5, 0.7, 1}

// predictionSet is the predictions of one split.
type predictionSet []Prediction

// computeFraction returns the fraction of the impostors, or of the other probes, that pass.
func (o predictionSet) computeFraction(impostors bool, pass func(Prediction) bool) float64 {
	passed, all := 0.0, 0.0
	for _, p := range o {
		if p.Stranger == impostors {
			all++
			if pass(p) {
				passed++
			}
		}
	}
	return passed / max(all, 1)
}

func (o predictionSet) computeTopK(k int) float64 {
	return o.computeFraction(false, func(p Prediction) bool { return p.Rank >= 1 && p.Rank <= k })
}

func (o predictionSet) computeClassMean() float64 {
	var recalls []float64
	for _, class := range computeClassScores(countConfusion(o, false, false)) {
		if class.Queries > 0 {
			recalls = append(recalls, class.Recall)
		}
	}
	return stat.Mean(recalls, nil)
}

// computeIdentificationRate sets the lowest threshold that at most the given share of the
// impostors pass. A tie with an impostor who must fail fails too.
func (o predictionSet) computeIdentificationRate(falseAccept float64) float64 {
	var scores []float32
	impostors := 0
	for _, p := range o {
		if p.Stranger {
			impostors++
			if p.Label != "" {
				scores = append(scores, p.Score)
			}
		}
	}
	slices.Sort(scores)
	threshold := float32(math.Inf(-1))
	// 0.07 * 100 is 7.000000000000001, and 0.29 * 100 is 28.999999999999996.
	if allowed := int(falseAccept*float64(impostors) + 1e-9); allowed < len(scores) {
		threshold = scores[len(scores)-1-allowed]
	}
	return o.computeFraction(false, func(p Prediction) bool { return p.Rank == 1 && p.Score > threshold })
}

func averageSplits(splits []predictionSet, compute func(predictionSet) float64) float64 {
	return stat.Mean(sliceutil.Map(splits, compute), nil)
}

// setRates fills in the result's rates, with accuracy as the headline.
func (r *Result) setRates(splits []predictionSet, rankCount int, accuracy func(predictionSet) float64) {
	r.Predictions = slices.Concat(splits...)
	r.Splits, r.Queries = len(splits), len(r.Predictions)
	r.Accuracies = sliceutil.Map(splits, accuracy)
	r.Accuracy = stat.Mean(r.Accuracies, nil)
	if len(splits) > 1 {
		r.Std = stat.StdDev(r.Accuracies, nil)
	}
	for k := 1; k <= rankCount; k++ {
		r.TopK = append(r.TopK, averageSplits(splits, func(o predictionSet) float64 { return o.computeTopK(k) }))
	}
}

func computeOpenSetRates(splits []predictionSet, falseAccept float64) *OpenSet {
	open := &OpenSet{FalseAccept: falseAccept, AtThreshold: OperatingPoint{
		FalseAccept: averageSplits(splits, func(o predictionSet) float64 {
			return o.computeFraction(true, func(p Prediction) bool { return p.Accepted })
		}),
		NamedRight: averageSplits(splits, func(o predictionSet) float64 {
			return o.computeFraction(false, func(p Prediction) bool { return p.Accepted && p.Rank == 1 })
		}),
	}}
	for _, rate := range rocRates {
		open.ROC = append(open.ROC, OperatingPoint{rate, averageSplits(splits, func(o predictionSet) float64 { return o.computeIdentificationRate(rate) })})
	}
	return open
}

// Unoccluded is the name of the test, without its occlusion.
func (r *Result) Unoccluded() string { return strings.TrimSuffix(r.Test, "+"+r.Occlusion.String()) }

// Top returns the fraction of images whose class is among the best k, or among all
// that were ranked if those are fewer.
func (r *Result) Top(k int) float64 { return r.TopK[min(k, len(r.TopK))-1] }

// ClassScore is the precision and recall of one class. A rate with nothing to count is 0.
type ClassScore struct {
	Label     string  `json:"label"`
	Queries   int     `json:"queries"`   // test images of the class
	Predicted int     `json:"predicted"` // test images given its name
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
}

// Classes scores each class over all splits together, impostors aside.
func (r *Result) Classes() []ClassScore { return computeClassScores(r.Confusion()) }

func computeClassScores(cells []Confusion) []ClassScore {
	queries, predicted, right := map[string]int{}, map[string]int{}, map[string]int{}
	for _, cell := range cells {
		queries[cell.Truth] += cell.Count
		if cell.Label != "" {
			predicted[cell.Label] += cell.Count
			queries[cell.Label] += 0 // listed even if never tested
		}
		if cell.Label == cell.Truth {
			right[cell.Label] = cell.Count
		}
	}
	var scores []ClassScore
	for _, label := range slices.SortedFunc(maps.Keys(queries), source.NaturalCompare) {
		scores = append(scores, ClassScore{
			Label: label, Queries: queries[label], Predicted: predicted[label],
			Precision: float64(right[label]) / float64(max(predicted[label], 1)),
			Recall:    float64(right[label]) / float64(max(queries[label], 1)),
		})
	}
	return scores
}

// Confusion is a cell of the confusion matrix.
type Confusion struct {
	Truth string `json:"truth"`
	Label string `json:"label"` // empty if no name was given
	Count int    `json:"count"`
}

// Confusion returns the cells that are not zero, row by row, over all splits
// together and without impostors. In an open set, only accepted probes have a Label.
func (r *Result) Confusion() []Confusion {
	return countConfusion(r.Predictions, r.OpenSet != nil, false)
}

// ImpostorConfusion is [Result.Confusion] for the impostors, as one row whose Truth is empty.
func (r *Result) ImpostorConfusion() []Confusion { return countConfusion(r.Predictions, true, true) }

func countConfusion(predictions []Prediction, isOpenSet, countsImpostors bool) (cells []Confusion) {
	counts := map[[2]string]int{}
	for _, p := range predictions {
		if isOpenSet && !p.Accepted {
			p.Label = ""
		}
		if p.Stranger {
			p.Truth = ""
		}
		if p.Stranger == countsImpostors {
			counts[[2]string{p.Truth, p.Label}]++
		}
	}
	for pair, n := range counts {
		cells = append(cells, Confusion{pair[0], pair[1], n})
	}
	slices.SortFunc(cells, func(a, b Confusion) int {
		return cmp.Or(source.NaturalCompare(a.Truth, b.Truth), source.NaturalCompare(a.Label, b.Label))
	})
	return cells
}
