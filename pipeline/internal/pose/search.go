package pose

import (
	"cmp"
	"math"
	"slices"
)

// MinScore is the lowest [Face.Score] of a detected face.
const MinScore = 0.3

const (
	// confidentScore is the score above which a face needs no further proposal or scan.
	confidentScore = 0.8
	// minPortraitScore is the lowest score of an occluded or tightly cropped portrait.
	minPortraitScore = -0.1
	// A scan ends after this many consecutive proposals without a new face, or sooner
	// once there are faces.
	maxFailedProposals        = 200
	maxFailedProposalsPerFace = 32
)

// FindFaces returns the faces of about minSize pixels or more, by descending score.
//
// Only the cascade's first trees score proposals. They test the coarse shape of a
// face and pass nearly all occluded ones, whereas the rest require eyes and a mouth.
func (p *Pyramid) FindFaces(minSize float64) []Face {
	faces := p.alignProposals(nil, mergeHits(p.scan(newSparseScan(minSize)), 0.5), minSize)
	if countConfident(faces) == 0 {
		dense := scanConfig{minSize: 1.75 * minSize, stride: 0.1, rolls: []float64{0, -0.5, 0.5}, slack: 1, treeCount: 18}
		faces = p.alignProposals(faces, mergeHits(p.scan(dense), 0.5), minSize)
	}
	if len(faces) == 0 {
		faces = p.findUnalignedFace(1.75 * minSize)
	}
	if len(faces) == 0 {
		faces = p.findTightPortrait(minSize)
	}
	slices.SortStableFunc(faces, compareScores)
	return faces
}

// findTightPortrait returns a centred, upright face that is too large for the cascade's window
// to fit in the image, if any. It accepts minPortraitScore, since there are only three proposals.
func (p *Pyramid) findTightPortrait(minSize float64) []Face {
	const minRelativeSize, maxOffset, maxRoll = 1.2, 0.1, 0.15 // in image widths; in image widths; in radians
	f, w, h := p.FindPortrait(), float64(p.size().X), float64(p.size().Y)
	isCentred := math.Hypot(f.X-w/2, f.Y-h/2) <= maxOffset*w && math.Abs(f.Roll) <= maxRoll
	if f.Score < minPortraitScore || f.Size < max(minSize, minRelativeSize*w) || !isCentred {
		return nil
	}
	f.Score = max(f.Score, MinScore)
	return []Face{f}
}

// findUnalignedFace returns the whole cascade's best detection, if any. The cascade
// finds some bare faces on which the aligner diverges, such as those with a large yaw.
func (p *Pyramid) findUnalignedFace(minSize float64) []Face {
	const minMargin = 15
	hits := mergeHits(p.scan(scanConfig{minSize: minSize, stride: 0.1, rolls: []float64{0}, treeCount: cascadeTreeCount}), 0.3)
	if len(hits) == 0 || hits[0].Score <= minMargin {
		return nil
	}
	return []Face{{Pose: hits[0].Pose, Score: MinScore}}
}

func newSparseScan(minSize float64) scanConfig {
	return scanConfig{minSize: minSize, stride: 0.135, rolls: []float64{0}, slack: 0.5, treeCount: 48}
}

// alignProposals adds to faces those that the proposals converge to.
func (p *Pyramid) alignProposals(faces, proposals []Face, minSize float64) []Face {
	failedCount, confidentCount := 0, 0
	for _, proposal := range proposals {
		// A much larger proposal is still aligned: the confident face may be a part of it.
		if slices.ContainsFunc(faces, func(f Face) bool {
			return f.Score >= confidentScore && f.Overlaps(proposal.Pose) && proposal.Size < 2*f.Size
		}) {
			continue
		}
		if failedCount++; failedCount > min(cmp.Or(confidentCount*maxFailedProposalsPerFace, maxFailedProposals), maxFailedProposals) {
			break
		}
		if f, ok := p.align(proposal.Pose); ok && f.Score >= MinScore && f.Size >= minSize*2/3 {
			faces = insertWithNMS(faces, f)
			if count := countConfident(faces); count > confidentCount {
				failedCount, confidentCount = 0, count
			}
		}
	}
	return faces
}

// insertWithNMS replaces the faces that overlap f by f, unless one has a higher score.
func insertWithNMS(faces []Face, f Face) []Face {
	if slices.ContainsFunc(faces, func(g Face) bool { return g.Overlaps(f.Pose) && g.Score >= f.Score }) {
		return faces
	}
	return append(slices.DeleteFunc(faces, func(g Face) bool { return g.Overlaps(f.Pose) }), f)
}

func countConfident(faces []Face) (count int) {
	for _, f := range faces {
		count += int(toBit(f.Score >= confidentScore))
	}
	return count
}

// proposePortraits proposes faces that fill the image, loosely or so tightly that the
// cascade's window would not fit.
func (p *Pyramid) proposePortraits() []Face {
	w, h := float64(p.size().X), float64(p.size().Y)
	side := min(w, h)
	return []Face{{Pose: Pose{w / 2, h / 2, 0.9 * side, 0}}, {Pose: Pose{w / 2, h / 2, 1.25 * side, 0}}, {Pose: Pose{w / 2, 0.4 * h, 1.6 * side, 0}}}
}

// FindPortrait returns the best face that about fills the image, however low its
// score, or a score of -1. It costs a fraction of [Pyramid.FindFaces].
func (p *Pyramid) FindPortrait() Face {
	best := Face{Score: -1}
	for _, proposal := range p.proposePortraits() {
		if f, ok := p.align(proposal.Pose); ok && f.Score > best.Score {
			best = f
		}
	}
	return best
}

// FindEyeOccludedPortrait returns the result of [Pyramid.FindPortrait] if that is a
// face with occluded eyes. The first stage alone rules out most images.
func (p *Pyramid) FindEyeOccludedPortrait() (Pose, bool) {
	stages, _ := loadAligner()
	descriptor := make([]float32, descriptorLength)
	if !slices.ContainsFunc(p.proposePortraits(), func(proposal Face) bool {
		p.computeDescriptor(descriptor, proposal.Pose)
		o, _ := stages[0].classifyOcclusion(descriptor)
		return o == eyesOccluded
	}) {
		return Pose{}, false
	}
	f := p.FindPortrait()
	return f.Pose, f.occlusion == eyesOccluded && f.Score >= minPortraitScore
}
