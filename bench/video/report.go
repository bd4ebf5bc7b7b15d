package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/pipeline"
)

func printTracking(visits []visit, tracks [][]pipeline.Answer) {
	var missedCount, splitCount, mergedCount int
	for i, answers := range tracks {
		startsWithAnotherPerson := func(a pipeline.Answer) bool {
			first := a.Video.FirstFrame / *frameCount
			return first < i && (visits[i].label == "" || visits[first].label != visits[i].label)
		}
		switch {
		case len(answers) == 0:
			missedCount++
		case slices.ContainsFunc(answers, startsWithAnotherPerson):
			mergedCount++
		case len(answers) > 1:
			splitCount++
		}
	}
	fmt.Printf("visits with no track: %d; with several: %d; merged with another person's: %d\n", missedCount, splitCount, mergedCount)
}

// namingRates are percentages of the members' visits, and of the impostors'.
type namingRates struct{ named, misnamed, falseAccept float64 }

func (r namingRates) String() string {
	return fmt.Sprintf("members named %5.1f%%, misnamed %4.1f%%; impostors named %4.1f%%", r.named, r.misnamed, r.falseAccept)
}

// computeRates counts a visit as named by any of its answers.
func computeRates(visits []visit, answers [][]pipeline.Answer) namingRates {
	var memberCount, rightCount, wrongCount, falseAcceptCount float64
	for i, v := range visits {
		isRight := slices.ContainsFunc(answers[i], func(a pipeline.Answer) bool { return a.Status == pipeline.Match && a.Label == v.label })
		isWrong := slices.ContainsFunc(answers[i], func(a pipeline.Answer) bool { return a.Status == pipeline.Match && a.Label != v.label })
		switch {
		case v.label == "" && isWrong:
			falseAcceptCount++
		case v.label == "":
		case isWrong:
			memberCount, wrongCount = memberCount+1, wrongCount+1
		case isRight:
			memberCount, rightCount = memberCount+1, rightCount+1
		default:
			memberCount++
		}
	}
	return namingRates{100 * rightCount / memberCount, 100 * wrongCount / memberCount, 100 * falseAcceptCount / (float64(len(visits)) - memberCount)}
}

// selectBestFrames answers for each visit by the one of its frames that has the highest key.
func selectBestFrames(frames [][]pipeline.Answer, getKey func(pipeline.Answer) float32) [][]pipeline.Answer {
	best := make([][]pipeline.Answer, len(frames))
	for i, answers := range frames {
		if len(answers) > 0 {
			best[i] = append(best[i], slices.MaxFunc(answers, func(a, b pipeline.Answer) int { return cmp.Compare(getKey(a), getKey(b)) }))
		}
	}
	return best
}

func getDetectionConfidence(a pipeline.Answer) float32 { return a.Crop.Detection.Confidence }
func getMatchConfidence(a pipeline.Answer) float32     { return a.Candidates[0].Confidence }
