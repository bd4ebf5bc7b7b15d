package pose

import (
	_ "embed"
	"sync"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/matrix"
)

// Face is a scored pose.
type Face struct {
	Pose
	Score     float64 // after alignment, above 1 for most faces and below 0 for most clutter
	occlusion occlusion
}

// occlusion says which part of a face is hidden.
type occlusion int

const (
	unoccluded occlusion = iota
	eyesOccluded
	mouthOccluded
	occlusionCount
)

// stage is one iteration of supervised descent (Xiong and De la Torre, 2013). The rows
// of its matrices are linear functions of the descriptor.
type stage struct {
	classifier matrix.Matrix                 // a row per occlusion: near 1 for such a face, near 0 for clutter
	regressors [occlusionCount]matrix.Matrix // a row per element of a step
}

// alignerData holds the stages, and a verifier with a row per occlusion that is above
// 1 for an aligned face and below -1 for clutter. See data/README.md.
//
//go:embed data/aligner
var alignerData []byte

var loadAligner = sync.OnceValues(func() (stages []stage, verifier matrix.Matrix) {
	r := binenc.NewReader(alignerData)
	for range r.Int() {
		stages = append(stages, stage{r.Matrix(), [...]matrix.Matrix{r.Matrix(), r.Matrix(), r.Matrix()}})
	}
	return stages, r.Matrix()
})

// classifyOcclusion returns the occlusion with the highest score for descriptor.
func (s stage) classifyOcclusion(descriptor []float32) (best occlusion, bestScore float64) {
	for o := range occlusionCount {
		if score := float64(kernel.Dot(s.classifier.Row(int(o)), descriptor)); o == 0 || score > bestScore {
			best, bestScore = o, score
		}
	}
	return best, bestScore
}

func (s stage) predictStep(descriptor []float32, o occlusion) (predicted step) {
	for i := range predicted {
		predicted[i] = float64(kernel.Dot(s.regressors[o].Row(i), descriptor))
	}
	return predicted
}

// stageRejectThresholds reject most clutter within two stages. The last applies to later stages too.
var stageRejectThresholds = [...]float64{0.2, 0.22, 0.26}

// align moves pose onto the nearby face. It reports false if there is none.
func (p *Pyramid) align(pose Pose) (Face, bool) {
	face, ok := p.regress(pose)
	if ok {
		// The cascade was trained on far more people than the aligner. It penalises
		// occluded faces, but less than clutter.
		face.Score += 0.035 * (p.computeCascadeMargin(face.Pose) + 6)
	}
	return face, ok
}

// regress is align without the cascade's part of the score.
func (p *Pyramid) regress(pose Pose) (Face, bool) {
	stages, verifier := loadAligner()
	descriptor := make([]float32, descriptorLength)
	o, score := unoccluded, 0.0
	for i, s := range stages {
		p.computeDescriptor(descriptor, pose)
		if o, score = s.classifyOcclusion(descriptor); score < stageRejectThresholds[min(i, len(stageRejectThresholds)-1)] {
			return Face{}, false
		}
		pose = pose.apply(s.predictStep(descriptor, o))
	}
	// The verifier has the larger margin, but the last stage generalises better to unseen occluders.
	p.computeDescriptor(descriptor, pose)
	score = float64(kernel.Dot(verifier.Row(int(o)), descriptor)) + 1.5*(score-0.5)
	if score < -1 || !p.containsFace(pose) {
		return Face{}, false
	}
	return Face{pose, score, o}, true
}

// containsFace reports whether the eyes and mouth at pose are inside the image. The
// repeated edge outside it causes false positives.
func (p *Pyramid) containsFace(pose Pose) bool {
	size, maxSize := p.size(), 2*float64(p.size().X)
	if 8*size.X >= 9*size.Y { // too wide to be a tight crop
		maxSize = 1.2 * float64(size.Y)
	}
	return pose.Size < maxSize && pose.Box(Frame{Left: -eyeX, Top: eyeY - 0.03, Width: 2 * eyeX, Height: 0.45}).In(p.levels[0].Rect)
}

// Refine aligns a face from several perturbations of initial and returns the mean
// result, which depends little on initial. If all diverge, it returns initial.
func (p *Pyramid) Refine(initial Pose) Pose {
	const shift, scale, roll, minIoU = 0.03, 0.06, 0.06, 0.6
	var sum step
	var count float64
	for _, sign := range [...]step{{}, {1, 1, 1, 1}, {-1, 1, -1, -1}, {1, -1, 1, -1}, {-1, -1, -1, 1}, {1, 1, -1, 1}, {-1, -1, 1, -1}} {
		f, ok := p.regress(initial.apply(step{sign[0] * shift, sign[1] * shift, sign[2] * scale, sign[3] * roll}))
		if !ok || f.iou(initial) <= minIoU {
			continue
		}
		for i, v := range initial.stepTo(f.Pose) {
			sum[i] += v
		}
		count++
	}
	if count == 0 {
		return initial
	}
	return initial.apply(step{sum[0] / count, sum[1] / count, sum[2] / count, sum[3] / count})
}
