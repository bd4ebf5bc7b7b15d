package pose

import (
	"flag"
	"image"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/internal/binenc"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/linalg"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/decode"
)

var fitOutputPath = flag.String("fit", "", "fit the aligner to ORL, and write it to this `file`")

const (
	fitStageCount   = 5
	fitSceneCount   = 1500 // for each occlusion, and of clutter
	startsPerScene  = 6
	stepRidge       = 0.05
	classifierRidge = 0.03
)

// TestFitAligner makes data/aligner, by the command in data/README.md.
func TestFitAligner(t *testing.T) {
	if *fitOutputPath == "" {
		t.Skip("-fit is not given")
	}
	set := newTrainingSet(loadORL(t))
	var w binenc.Writer
	w.Int(fitStageCount)
	for range fitStageCount {
		r := set.fitStage(t)
		w.Matrix(r.classifier)
		for _, regressor := range r.regressors {
			w.Matrix(regressor)
		}
	}
	w.Matrix(set.fitVerifier(t))
	if err := os.WriteFile(*fitOutputPath, w, 0o644); err != nil {
		t.Fatal(err)
	}
}

// loadORL returns the ORL faces whose pupils are located consistently.
func loadORL(t *testing.T) (faces []labelledFace) {
	dir := realdata.Path(t, "orl")
	paths, _ := filepath.Glob(filepath.Join(dir, "s*", "*.pgm"))
	if len(paths) != 400 {
		t.Fatalf("%s has %d faces, not 400", dir, len(paths))
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		img, err := decode.Image(content)
		if err != nil {
			t.Fatal(err)
		}
		p := NewPyramid(img.(*image.Gray))
		initial := mergeHits(p.scan(scanConfig{minSize: 60, stride: 0.1, rolls: []float64{0}, slack: 1, treeCount: cascadeTreeCount}), 0.3)[0]
		pose, _ := p.alignByPupils(initial.Pose)
		if pose, spread := p.alignByPupils(pose); spread < 0.012 {
			faces = append(faces, labelledFace{p, pose})
		}
	}
	return faces
}

// example is a training image and the current estimate of its pose.
type example struct {
	labelledFace
	estimate Pose
}

// trainingSet holds a group for each occlusion, and a last one in which there is no face.
type trainingSet struct {
	augmenter
	groups [occlusionCount + 1][]example
}

func newTrainingSet(faces []labelledFace) *trainingSet {
	set := &trainingSet{augmenter: augmenter{rand.New(rand.NewPCG(1, 1))}}
	add := func(group occlusion, scene labelledFace, estimate Pose) {
		set.groups[group] = append(set.groups[group], example{scene, estimate})
	}
	for i := range fitSceneCount {
		for o := range occlusionCount {
			scene := set.augment(faces[i%len(faces)], o)
			for range startsPerScene {
				add(o, scene, set.perturbPose(scene.groundTruth, 1))
			}
			// A part of a face is not a face.
			add(occlusionCount, scene, scene.groundTruth.apply(step{set.uniform(-0.5, 0.5), set.uniform(-0.5, 0.5), set.uniform(-1.2, -0.6), 0}))
		}
		clutter := labelledFace{Pyramid: NewPyramid(set.drawNegative())}
		proposals := append(clutter.proposePortraits(), mergeHits(clutter.scan(newSparseScan(32)), 0.5)...)
		for _, d := range proposals[:min(len(proposals), 22)] {
			add(occlusionCount, clutter, d.Pose)
		}
	}
	return set
}

// perturbPose perturbs a pose by a fraction of the cascade's error on occluded faces.
func (p augmenter) perturbPose(pose Pose, fraction float64) Pose {
	noise := func(deviation float64) float64 { return fraction * deviation * p.NormFloat64() }
	return pose.apply(step{noise(0.055), noise(0.08), noise(0.17), noise(0.17)})
}

// fitStage fits the next stage to the examples, and applies it to them.
func (set *trainingSet) fitStage(t *testing.T) stage {
	var r stage
	var descriptors [occlusionCount + 1]matrix.Matrix
	all := newRegression(int(occlusionCount))
	for g, group := range set.groups {
		x := computeDescriptors(group)
		descriptors[g] = x
		gram := computeGram(x)
		oneHot, steps := matrix.New(len(group), int(occlusionCount)), matrix.New(len(group), 4)
		if occlusion(g) < occlusionCount {
			for i, e := range group {
				oneHot.Set(i, g, 1)
				for j, v := range e.estimate.stepTo(e.groundTruth) {
					steps.Set(i, j, float32(v))
				}
			}
			own := newRegression(4)
			own.add(gram, x, steps)
			r.regressors[g] = own.solve(t, stepRidge)
		}
		all.add(gram, x, oneHot)
	}
	r.classifier = all.solve(t, classifierRidge)

	for g, group := range set.groups {
		for i := range group {
			o, _ := r.classifyOcclusion(descriptors[g].Row(i))
			// The training faces are few, so extra noise keeps the next stage from overfitting.
			group[i].estimate = group[i].estimate.apply(r.predictStep(descriptors[g].Row(i), o))
			if occlusion(g) < occlusionCount {
				group[i].estimate = set.perturbPose(group[i].estimate, 0.15)
			}
		}
	}
	return r
}

// regression gathers the normal equations of a least-squares fit to descriptors.
type regression struct {
	gram, moments matrix.Matrix
	samples       int
}

func newRegression(outputs int) *regression {
	return &regression{gram: matrix.New(descriptorLength, descriptorLength), moments: matrix.New(outputs, descriptorLength)}
}

// add accumulates the samples x, whose x'x is gram, and their targets y.
func (r *regression) add(gram, x, y matrix.Matrix) {
	kernel.Axpy(1, gram.Data, r.gram.Data)
	kernel.Gemm(true, false, 1, y, x, 1, r.moments)
	r.samples += x.Rows
}

func (r *regression) solve(t *testing.T, ridge float64) matrix.Matrix {
	r.gram.AddDiagonal(float32(ridge * float64(r.samples)))
	inverse, err := linalg.Inverse(r.gram)
	if err != nil {
		t.Fatal("the normal equations are singular")
	}
	weights := matrix.New(r.moments.Rows, descriptorLength)
	kernel.Mul(weights, r.moments, inverse)
	return weights
}

func computeDescriptors(group []example) matrix.Matrix {
	x := matrix.New(len(group), descriptorLength)
	parallel.Each(len(group), func(_, i int) { group[i].computeDescriptor(x.Row(i), group[i].estimate) })
	return x
}

// fitVerifier separates aligned faces under each occlusion, at 1, from whatever
// else alignment ends on, at -1. Refitting to the samples that violate
// the margin is Newton's method for the squared hinge loss.
func (set *trainingSet) fitVerifier(t *testing.T) matrix.Matrix {
	verifier := matrix.New(int(occlusionCount), descriptorLength)
	others := computeDescriptors(set.groups[occlusionCount])
	for o := range int(occlusionCount) {
		faces := computeDescriptors(slices.DeleteFunc(set.groups[o], func(e example) bool { return e.estimate.iou(e.groundTruth) < 0.75 }))
		for range 6 {
			fit := newRegression(1)
			fit.addViolators(faces, verifier.Row(o), 1)
			fit.addViolators(others, verifier.Row(o), -1)
			fit.samples = faces.Rows
			copy(verifier.Row(o), fit.solve(t, 0.02).Data)
		}
	}
	return verifier
}

// addViolators adds the samples whose margin under weights is below 1, for a label of 1 or -1.
func (r *regression) addViolators(x matrix.Matrix, weights []float32, label float32) {
	var violators []int
	for i := range x.Rows {
		if label*kernel.Dot(weights, x.Row(i)) < 1 {
			violators = append(violators, i)
		}
	}
	x = x.Pick(violators)
	r.add(computeGram(x), x, matrix.From(x.Rows, 1, slices.Repeat([]float32{label}, x.Rows)))
}

func computeGram(x matrix.Matrix) matrix.Matrix {
	g := matrix.New(x.Cols, x.Cols)
	kernel.TMul(g, x, x)
	return g
}
