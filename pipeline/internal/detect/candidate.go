package detect

import (
	"cmp"
	"image"
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

// candidate is one output cell of the network, in the image's pixels.
type candidate struct {
	pose.Pose          // the box's centre and geometric mean side, and the landmarks' roll
	aspect     float64 // of the upright box: height over width
	landmarks  features.Landmarks
	confidence float32
}

func (c candidate) getBox() image.Rectangle {
	height := math.Sqrt(c.aspect)
	return c.Box(pose.Frame{Left: -0.5 / height, Top: -0.5 * height, Width: 1 / height, Height: height})
}

// isUpright reports whether c's roll is within 60 degrees of quarterTurns.
func (c candidate) isUpright(quarterTurns int) bool {
	return math.Cos(c.Roll-float64(quarterTurns)*math.Pi/2) > 0.5
}

// getRank returns c's confidence, adjusted for the prior that most photos are upright.
// A face that is not upright must be nearly certain, and loses a close comparison.
func (c candidate) getRank() float32 {
	const rotationPenalty = 0.01
	switch {
	case c.isUpright(0):
		return c.confidence
	case c.confidence < highConfidence:
		return 0
	}
	return c.confidence - rotationPenalty
}

// suppressNonMaxima sorts candidates by descending confidence, and drops each one that
// overlaps a better one.
func suppressNonMaxima(candidates []candidate) (kept []candidate) {
	slices.SortStableFunc(candidates, compareConfidence)
	for _, c := range candidates {
		if !slices.ContainsFunc(kept, func(better candidate) bool { return better.Overlaps(c.Pose) }) {
			kept = append(kept, c)
		}
	}
	return kept
}

func compareConfidence(a, b candidate) int { return cmp.Compare(b.confidence, a.confidence) }

// fuseCandidates returns the most confident of one face's candidates, with the mean
// landmarks of those that are nearly as confident. A single cell's landmarks are noisy.
func fuseCandidates(candidates []candidate) candidate {
	const confidenceRange = 0.1
	best := slices.MinFunc(candidates, compareConfidence)
	candidates = sliceutil.Filter(candidates, func(c candidate) bool { return c.confidence > best.confidence-confidenceRange })
	best.landmarks = features.Landmarks{}
	for _, c := range candidates {
		for i, point := range c.landmarks {
			best.landmarks[i].X += point.X / float32(len(candidates))
			best.landmarks[i].Y += point.Y / float32(len(candidates))
		}
	}
	best.Roll = pose.FitLandmarks(best.landmarks).Roll
	return best
}
