// Package features turns crops into named feature groups.
//
// An [Extractor] depends only on its [Options], so its output can be cached and
// shared between splits. Whatever is learned from training images is a
// [Transform], applied afterwards.
package features

import (
	"context"
	"encoding"

	"github.com/sparsight/sparsight/matrix"
)

// Extractor computes one feature group. It is safe for concurrent use.
type Extractor interface {
	Group() Group
	// Extract writes the first dst.Rows/len(crops) views of each crop to consecutive
	// rows of dst. An error is about the extractor, such as a missing network, and
	// never about one crop.
	Extract(ctx context.Context, dst matrix.Matrix, crops []Crop) error
}

// GroupKind is the geometry of a group's features. It selects the scorer of the
// methods that fit each class separately.
type GroupKind int

// The group kinds.
const (
	Holistic  GroupKind = iota // one vector, coded over the atoms of all classes
	Blockwise                  // local blocks, any of which may be occluded
	Embedding                  // a unit vector from a network
	Vector                     // a point in Euclidean space, with its sign and length
	Tokens                     // a transformer's class token, and then its patch tokens
)

// Group describes an extractor's output. One row of it is a view: BlockCount
// blocks of BlockDims values. The first view is of the unmodified crop.
type Group struct {
	Name string
	// Version changes whenever the output does, which invalidates cached features.
	Version               string
	BlockCount, BlockDims int
	Weight                float32 // in the fused score
	Kind                  GroupKind

	// SampleViews names the views of a training sample. Nil means the first only.
	SampleViews []string
	// Shifts lists the views of a probe. Its zero value means the first only.
	Shifts Shifts
	// Regions locates each block. It is nil if the features are not local.
	Regions []Region
	// LoadPrior returns the statistics of a Blockwise group. It may be nil.
	LoadPrior func() *BlockPrior
	// Transformer, if not nil, is fitted to the training samples and applied before scoring.
	Transformer *Transformer

	// DegradedDirection is the unit vector toward which an embedding drifts, whatever
	// its subject, as the image degrades. It is nil if unknown.
	DegradedDirection []float32
}

// Width is the length of one view.
func (g Group) Width() int { return g.BlockCount * g.BlockDims }

// SampleViewCount is the number of views of a training sample.
func (g Group) SampleViewCount() int { return max(len(g.SampleViews), 1) }

// SampleWidth is the length of a training sample's views, side by side.
func (g Group) SampleWidth() int { return g.SampleViewCount() * g.Width() }

// Shifts holds the prior weights of a probe's shifted views. The views are ordered
// as Wide, and are followed by the same shifts of the mirror image.
type Shifts struct {
	Near []float32 // of the first few shifts, which each block may take independently
	Wide []float32 // of all shifts, in deformable matching
}

// NearViewCount is the number of views that every probe has.
func (s Shifts) NearViewCount() int { return max(len(s.Near), 1) }

// WideViewCount is the number of views for deformable matching.
func (s Shifts) WideViewCount() int { return max(2*len(s.Wide), s.NearViewCount()) }

// Region is a rectangle in fractions of an image's width and height.
type Region struct {
	Left   float64 `json:"left"`
	Top    float64 `json:"top"`
	Right  float64 `json:"right"`
	Bottom float64 `json:"bottom"`
}

// Overlaps reports whether the regions have a common area.
func (r Region) Overlaps(other Region) bool {
	return r.Left < other.Right && other.Left < r.Right && r.Top < other.Bottom && other.Top < r.Bottom
}

// BlockPrior holds gallery-independent statistics of a Blockwise group.
type BlockPrior struct {
	Mean []float32
	// Featureless, if not nil, is the expected features of pure noise.
	Featureless []float32
	Covariances []matrix.Matrix // of each block
	Weights     []float32       // of each block in the score, in (0, 1]

	// NoiseVariance is the ridge against which an atom's variance is weighed, in samples.
	NoiseVariance float32
	// DOFExponent is the power with which impostor scores grow with a class's effective
	// degrees of freedom.
	DOFExponent float32
	// SizePenalty is the further exponent by which a class with more effective degrees of
	// freedom than the gallery's mean is scaled down, and one with fewer is scaled up.
	SizePenalty float32
	// OutlierLimit, unless it is 0, masks a sample's block whose squared distance from Mean
	// exceeds so many times the block's total variance.
	OutlierLimit float32
	// CameraSensitivity is the slope with which a class's threshold rises as the gallery's
	// mean ceases to describe it better than Mean does.
	CameraSensitivity float32
}

// Transformer learns a [Transform].
type Transformer struct {
	Dims int // of the transform's output
	// Overfits says that the transform preserves its training samples better than
	// other images, so that cross-validation has to refit it in each fold.
	Overfits bool
	Fit      func(ctx context.Context, samples matrix.Matrix) (Transform, error)
	Load     func(data []byte) (Transform, error)
}

// Transform maps an extractor's output to the features that a model scores.
type Transform interface {
	Apply(ctx context.Context, samples matrix.Matrix) (matrix.Matrix, error)
	encoding.BinaryMarshaler
}

// extractEach implements [Extractor.Extract] for an extractor that takes one crop at a time.
func extractEach(ctx context.Context, dst matrix.Matrix, crops []Crop, extract func(views matrix.Matrix, crop Crop)) error {
	for i, crop := range crops {
		if err := ctx.Err(); err != nil {
			return err
		}
		viewCount := dst.Rows / len(crops)
		extract(dst.RowRange(i*viewCount, (i+1)*viewCount), crop)
	}
	return nil
}
