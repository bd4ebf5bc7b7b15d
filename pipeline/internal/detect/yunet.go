package detect

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/nn"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

const (
	// minConfidence is the detector's threshold, on a verified face.
	minConfidence = 0.75
	// minProposalConfidence is low, because proposals come from a reduced image.
	minProposalConfidence = 0.15
	// highConfidence is required of a face that is rotated or was a weak proposal, as both have
	// many more chances of a false positive. It ends the search at other rotations.
	highConfidence = 0.89
	// weakProposalConfidence is less than the proposals of all but the smallest faces have.
	weakProposalConfidence = 0.35
	// minProposalWidth is the width in view pixels of the smallest face that YuNet proposes.
	minProposalWidth = 12
	// A proposal is verified in a square view of patchSide pixels, in which it measures patchFaceSize.
	patchSide, patchFaceSize = 128, 96
)

// runFunc evaluates the network.
type runFunc func(ctx context.Context, input nn.Tensor) (map[string]nn.Tensor, error)

type yunet struct{ loadNetwork hub.Loader[nn.Graph] }

// NewYuNet returns the YuNet detector (Wu, Peng and Yu, 2023). It loads its network from
// models at the first call.
//
// The network runs in two stages. It proposes faces in reduced tiles of the image, and
// then verifies each proposal in a small upright patch. The confidence and landmarks are
// the second stage's, so they depend little on a face's size and roll.
func NewYuNet(models hub.Store) Detector {
	return &yunet{hub.NewLoader(models, hub.YuNet, func(_ context.Context, path string) (*nn.Graph, error) { return nn.LoadONNX(path) })}
}

func (y *yunet) Detect(ctx context.Context, img image.Image, options Options) ([]Detection, error) {
	graph, err := y.loadNetwork(ctx)
	bounds := img.Bounds()
	if err != nil || bounds.Empty() {
		return nil, err
	}
	s := search{run: graph.Run, pyramids: pose.NewPyramids(img), size: bounds.Size(), options: options}
	s.options.MinFaceSize = max(cmp.Or(options.MinFaceSize, DefaultMinFaceSize), minProposalWidth)
	if err := s.findFaces(ctx); err != nil {
		return nil, err
	}
	var detections []Detection
	for _, face := range s.faces {
		for i := range face.landmarks {
			face.landmarks[i].X += float32(bounds.Min.X)
			face.landmarks[i].Y += float32(bounds.Min.Y)
		}
		if box := face.getBox().Add(bounds.Min); box.Overlaps(bounds) {
			detections = append(detections, Detection{box.Intersect(bounds), face.landmarks, face.confidence})
		}
	}
	return detections, nil
}

// search is the state of one call of Detect.
type search struct {
	run      runFunc
	pyramids []*pose.Pyramid
	size     image.Point
	options  Options
	faces    []candidate // verified, by descending confidence
}

// findFaces scans the image at each quarter turn, until the best face has a high
// confidence and is upright at that turn.
func (s *search) findFaces(ctx context.Context) error {
	for _, quarterTurns := range [...]int{0, 1, -1, 2} {
		var proposals []candidate
		for _, v := range listViews(s.size, float64(s.options.MinFaceSize)/minProposalWidth, quarterTurns) {
			candidates, err := s.evaluateView(ctx, v, minProposalConfidence)
			if err != nil {
				return err
			}
			proposals = append(proposals, suppressNonMaxima(candidates)...)
		}
		slices.SortStableFunc(proposals, compareConfidence)
		for _, proposal := range proposals {
			if slices.ContainsFunc(s.faces, func(f candidate) bool { return f.confidence >= highConfidence && f.Overlaps(proposal.Pose) }) {
				continue
			}
			face, err := s.verifyProposal(ctx, proposal.Pose, quarterTurns)
			if err != nil {
				return err
			}
			threshold := float32(minConfidence)
			if quarterTurns != 0 || proposal.confidence < weakProposalConfidence {
				threshold = highConfidence
			}
			if box := face.getBox(); face.confidence >= threshold && max(box.Dx(), box.Dy()) >= s.options.MinFaceSize {
				s.faces = append(s.faces, face)
			}
		}
		s.faces = suppressNonMaxima(s.faces)
		if s.options.SinglePass || len(s.faces) > 0 && s.faces[0].confidence >= highConfidence && s.faces[0].isUpright(quarterTurns) {
			break
		}
	}
	return nil
}

// rotationRetries gives the highest confidence with which YuNet mistakes a face at each
// roll for an upright one. The landmarks are then wrong.
var rotationRetries = [...]struct {
	roll          float64
	maxConfidence float32
}{{math.Pi, 0.93}, {math.Pi / 2, 0.9}, {-math.Pi / 2, 0.9}}

// verifyProposal returns the best candidate in patches around proposal, or a confidence
// of 0. After the rotation retries, a doubtful or oblique face gets one more patch, which
// is fitted to the best result.
func (s *search) verifyProposal(ctx context.Context, proposal pose.Pose, quarterTurns int) (best candidate, err error) {
	const minRetryConfidence, maxOffset = 0.4, 0.35
	evaluatePatch := func(face pose.Pose) (found bool) {
		var candidates []candidate
		// YuNet overestimates the size of a face that the image truncates.
		face.Size = min(face.Size, float64(min(s.size.X, s.size.Y))) / patchFaceSize
		candidates, err = s.evaluateView(ctx, view{face, image.Pt(patchSide, patchSide)}, minRetryConfidence)
		candidates = slices.DeleteFunc(candidates, func(c candidate) bool { return math.Hypot(c.X-face.X, c.Y-face.Y) >= maxOffset*c.Size })
		if len(candidates) == 0 {
			return false
		}
		if c := fuseCandidates(candidates); c.getRank() > best.getRank() {
			best = c
		}
		return true
	}
	if proposal.Roll = float64(quarterTurns) * math.Pi / 2; !evaluatePatch(proposal) {
		return best, err
	}
	for _, retry := range rotationRetries {
		if err == nil && !s.options.SinglePass && best.confidence < retry.maxConfidence {
			evaluatePatch(pose.Pose{X: proposal.X, Y: proposal.Y, Size: proposal.Size, Roll: proposal.Roll + retry.roll})
		}
	}
	if err == nil && best.confidence > 0 && (best.confidence < highConfidence || math.Abs(math.Sin(2*best.Roll)) > 0.7) {
		evaluatePatch(best.Pose)
	}
	return best, err
}

// evaluateView runs the network on v, and decodes the cells of at least the given confidence.
func (s *search) evaluateView(ctx context.Context, v view, threshold float32) (candidates []candidate, err error) {
	canvas := canvasPool.Get().(*canvas)
	defer canvasPool.Put(canvas)
	outputs, err := s.run(ctx, canvas.render(v, s.pyramids, s.size))
	if err != nil {
		return nil, err
	}
	for stride := 8; stride <= maxStride; stride *= 2 {
		getOutput := func(name string) []float32 { return outputs[fmt.Sprintf("%s_%d", name, stride)].Data }
		objectness, boxes, keypoints := getOutput("obj"), getOutput("bbox"), getOutput("kps")
		columnCount := v.size.X / stride
		for cell, class := range getOutput("cls") {
			if class*objectness[cell] < threshold*threshold {
				continue
			}
			toPoint := func(offset []float32) features.Point {
				x, y := float64(cell%columnCount)+float64(offset[0]), float64(cell/columnCount)+float64(offset[1])
				return v.transform.ToPoint(x*float64(stride)-float64(v.size.X/2), y*float64(stride)-float64(v.size.Y/2))
			}
			box := boxes[4*cell:][:4]
			c := candidate{aspect: math.Exp(float64(box[3] - box[2])), confidence: float32(math.Sqrt(float64(class * objectness[cell])))}
			for i := range c.landmarks {
				c.landmarks[i] = toPoint(keypoints[10*cell+2*i:])
			}
			centre := toPoint(box)
			c.Pose = pose.Pose{
				X: float64(centre.X) + 0.5, Y: float64(centre.Y) + 0.5,
				Size: v.transform.Size * float64(stride) * math.Exp(float64(box[2]+box[3])/2),
				Roll: pose.FitLandmarks(c.landmarks).Roll,
			}
			candidates = append(candidates, c)
		}
	}
	return candidates, nil
}
