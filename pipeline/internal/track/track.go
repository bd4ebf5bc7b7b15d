// Package track associates the faces of consecutive video frames, by appearance and position.
package track

import (
	"cmp"
	"image"
	"math"
	"slices"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/sliceutil"
)

const (
	// MaxMissCount is the number of consecutive frames without its face that a track survives.
	MaxMissCount = 24
	// minStableCount is the number of observations below which a track may be a fragment of another.
	minStableCount = 3
	// descriptorMomentum is the weight of a track's descriptor against a new observation's.
	descriptorMomentum = 0.8
	// minThumbnailCorrelation is reached by most consecutive frames of one face. Two people under
	// the same light can reach it too, so it applies only to a track that has just been seen.
	minThumbnailCorrelation = 0.92
)

// Observation is one face in one frame.
type Observation struct {
	Box        image.Rectangle // empty if the face is the whole frame
	Descriptor []float32       // of unit length
	Thumbnail  []float32       // the aligned face's pixels, with zero mean and unit length; may be nil
	Thresholds
}

// Thresholds are the least cosines between descriptors at which an observation continues a track.
type Thresholds struct {
	Unchanged float32 // near the track, and with a thumbnail like the track's
	Near      float32 // near the track
	Far       float32 // anywhere in the frame
}

// Track is one face over consecutive frames. State is the caller's.
type Track[State any] struct {
	ID                    int // from 1, in order of appearance
	FirstFrame, LastFrame int
	ObservationCount      int
	// IsFragment is set if the track has a few observations only, which lie within a
	// gap in another track at the same position: most likely blurred frames of that face.
	IsFragment bool
	// MergedInto is set if the track ended because another turned out to show the same face.
	MergedInto *Track[State]
	State      State

	box                   image.Rectangle
	descriptor, thumbnail []float32 // moving averages, at unit length
	missedIDs             []int     // of the tracks that were active at this one's start, and were never seen with it
	missCount             int
}

// Tracker holds the active tracks of one video. The zero value is ready for use.
type Tracker[State any] struct {
	active []*Track[State]
	lastID int
}

// Update assigns the observations of the next frame to tracks, greedily by similarity. It
// returns each one's track, and the tracks that have ended.
func (t *Tracker[State]) Update(frame int, observations []Observation) (assigned, ended []*Track[State]) {
	assigned = make([]*Track[State], len(observations))
	for _, p := range t.listPairs(observations) {
		if assigned[p.observation] == nil && !slices.Contains(assigned, p.track) {
			assigned[p.observation] = p.track
			t.markFragments(p.track)
		}
	}
	var missedIDs []int
	for _, track := range t.active {
		if track.missCount++; !slices.Contains(assigned, track) {
			missedIDs = append(missedIDs, track.ID)
		}
	}
	for i, o := range observations {
		if assigned[i] == nil {
			t.lastID++
			assigned[i] = &Track[State]{ID: t.lastID, FirstFrame: frame, descriptor: slices.Clone(o.Descriptor), thumbnail: slices.Clone(o.Thumbnail), missedIDs: slices.Clone(missedIDs)}
			t.active = append(t.active, assigned[i])
		}
		assigned[i].observe(frame, o)
		assigned[i].missedIDs = slices.DeleteFunc(assigned[i].missedIDs, func(id int) bool { return !slices.Contains(missedIDs, id) })
	}
	for i, o := range observations {
		t.mergeDuplicates(assigned[i], o.Far)
	}
	hasEnded := func(track *Track[State]) bool { return track.missCount > MaxMissCount || track.MergedInto != nil }
	ended, t.active = sliceutil.Filter(t.active, hasEnded), slices.DeleteFunc(t.active, hasEnded)
	return assigned, ended
}

// Active returns the tracks that have not ended, oldest first. The caller must not change the slice.
func (t *Tracker[State]) Active() []*Track[State] { return t.active }

// EndAll ends the active tracks, and returns them.
func (t *Tracker[State]) EndAll() (ended []*Track[State]) {
	ended, t.active = t.active, nil
	return ended
}

type pair[State any] struct {
	track       *Track[State]
	observation int
	similarity  float32
}

// listPairs returns the admissible pairs of a track and an observation, most similar first.
func (t *Tracker[State]) listPairs(observations []Observation) (pairs []pair[State]) {
	for _, track := range t.active {
		for i, o := range observations {
			threshold := track.getThreshold(o)
			if similarity := kernel.Dot(track.descriptor, o.Descriptor); similarity >= threshold {
				pairs = append(pairs, pair[State]{track, i, similarity - threshold})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair[State]) int { return cmp.Compare(b.similarity, a.similarity) })
	return pairs
}

func (t *Track[State]) getThreshold(o Observation) float32 {
	switch {
	case !isNear(t.box, o.Box):
		return o.Far
	case t.missCount <= 1 && kernel.Dot(t.thumbnail, o.Thumbnail) >= minThumbnailCorrelation:
		return o.Unchanged
	}
	// The longer the face has been missed, the likelier it is that somebody else has taken its position.
	return o.Near + (o.Far-o.Near)*float32(t.missCount)/MaxMissCount
}

// mergeDuplicates merges into seen the missed tracks at its position that have come to resemble
// it. A poor frame starts such a track, and averaging then reveals that the face is the same.
func (t *Tracker[State]) mergeDuplicates(seen *Track[State], minSimilarity float32) {
	for _, other := range t.active {
		startedApart := slices.Contains(seen.missedIDs, other.ID) || slices.Contains(other.missedIDs, seen.ID)
		if other.missCount > 0 && other.MergedInto == nil && startedApart && isNear(seen.box, other.box) &&
			kernel.Dot(seen.descriptor, other.descriptor) >= minSimilarity {
			other.MergedInto, seen.IsFragment = seen, false
			seen.ID, seen.FirstFrame = min(seen.ID, other.ID), min(seen.FirstFrame, other.FirstFrame)
			seen.ObservationCount += other.ObservationCount
		}
	}
}

// markFragments marks the short tracks that took resumed's position during its gap.
func (t *Tracker[State]) markFragments(resumed *Track[State]) {
	for _, other := range t.active {
		if other.FirstFrame > resumed.LastFrame && other.ObservationCount < minStableCount && isNear(other.box, resumed.box) {
			other.IsFragment = true
		}
	}
}

func (t *Track[State]) observe(frame int, o Observation) {
	t.ObservationCount++
	t.LastFrame, t.box, t.missCount = frame, o.Box, 0
	t.IsFragment = t.IsFragment && t.ObservationCount < minStableCount
	momentum := min(descriptorMomentum, 1-1/float32(t.ObservationCount)) // a plain mean at first
	updateAverage(t.descriptor, o.Descriptor, momentum)
	updateAverage(t.thumbnail, o.Thumbnail, momentum)
}

func updateAverage(average, vector []float32, momentum float32) {
	kernel.Scale(momentum, average)
	kernel.Axpy(1-momentum, vector, average)
	kernel.Normalize(average)
}

// isNear reports whether the centres of two boxes are at most one face size apart.
func isNear(a, b image.Rectangle) bool {
	twiceOffset := a.Min.Add(a.Max).Sub(b.Min.Add(b.Max))
	return math.Hypot(float64(twiceOffset.X), float64(twiceOffset.Y)) <= 2*float64(max(a.Dx(), a.Dy(), b.Dx(), b.Dy()))
}
