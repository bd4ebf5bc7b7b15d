package features

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/internal/hub"
	"github.com/sparsight/sparsight/internal/usererror"
)

// The kinds of features.
const (
	Hybrid        = "hybrid"
	EmbeddingOnly = "embedding"
	Patches       = "patches"
	RandomFaces   = "random-faces"
	Pixels        = "pixels"
	Eigenfaces    = "eigenfaces"
	Pyramid       = "pyramid"
)

// Matrix is the kind of features that are given as vectors. It has no extractor.
const Matrix = "matrix"

// Options select a [Set]. The zero value is patches for faces.
type Options struct {
	Kind    string // one of [Kinds]
	Dims    int    // length of a block; 0 for the kind's default
	Objects bool   // the images show objects, and not faces
	Seed    uint64 // of the random projection

	Models Models
	// FaceModel is the path of an ONNX face embedder that replaces the default.
	FaceModel string
}

// Models says where pretrained networks come from. The zero value reads them from
// $SPARSIGHT_MODELS if that is set, and otherwise downloads them on first use.
type Models = hub.Store

// Set is a kind of features: its extractors, and what is known of impostors' scores.
type Set struct {
	// Extractors are in order of increasing scoring cost.
	Extractors []Extractor
	Calibration
}

// Groups returns the group of each extractor.
func (s Set) Groups() []Group {
	groups := make([]Group, len(s.Extractors))
	for i, extractor := range s.Extractors {
		groups[i] = extractor.Group()
	}
	return groups
}

type kind struct {
	name                 string
	defaultDims, maxDims int
	usesNetwork          bool
	build                func(Options) (Set, error)
}

var kinds = []kind{
	{Hybrid, 72, blockCells * blockCells * orientationCount, true, buildNetworkSet},
	{EmbeddingOnly, 0, 0, true, buildNetworkSet},
	{Patches, 72, blockCells * blockCells * orientationCount, false, buildPatches},
	{RandomFaces, 540, 4096, false, buildSingle(newRandomFaces)},
	{Pixels, 48 * 42, 256 * 224, false, buildSingle(newPixels)},
	{Eigenfaces, 300, 1024, false, buildSingle(newEigenfaces)},
	{Pyramid, 8192, 32768, false, buildSingle(newPyramid)},
}

func buildNetworkSet(o Options) (Set, error) {
	if o.Objects {
		return buildObjectSet(o), nil
	}
	return buildFaceNetworkSet(o)
}

// buildSingle adapts the constructor of an extractor that is a kind on its own.
func buildSingle(newExtractor func(Options) Extractor) func(Options) (Set, error) {
	return func(o Options) (Set, error) { return Set{Extractors: []Extractor{newExtractor(o)}}, nil }
}

// Kinds lists the kinds of features.
func Kinds() []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.name
	}
	return names
}

// UsesNetwork reports whether a kind of features needs a pretrained network.
func UsesNetwork(name string) bool {
	return slices.ContainsFunc(kinds, func(k kind) bool { return k.name == name && k.usesNetwork })
}

// New returns the features that o selects. It loads no network but o.FaceModel.
func New(o Options) (Set, error) {
	o.Kind = cmp.Or(o.Kind, Patches)
	for _, k := range kinds {
		if k.name != o.Kind {
			continue
		}
		if k.maxDims == 0 && o.Dims != 0 {
			return Set{}, usererror.Usagef("%s features have a fixed number of dimensions", k.name)
		}
		if o.Dims = cmp.Or(o.Dims, k.defaultDims); o.Dims < min(2, k.maxDims) || o.Dims > k.maxDims {
			return Set{}, usererror.Hint(usererror.Usagef("%s features cannot have %d dimensions", k.name, o.Dims),
				"dims must be from %d to %d; the default is %d", min(2, k.maxDims), k.maxDims, k.defaultDims)
		}
		return k.build(o)
	}
	return Set{}, usererror.Hint(usererror.Usagef("unknown kind of features %q", o.Kind), "choose from %s", strings.Join(Kinds(), ", "))
}

// revision changes whenever the output of an extractor without a network does.
const revision = 7

// formatVersion returns the [Group.Version] of an extractor without a network.
func formatVersion(o Options) string {
	return fmt.Sprintf("v%d dims=%d objects=%t seed=%d", revision, o.Dims, o.Objects, o.Seed)
}

// newHolisticGroup returns a group of one block.
func newHolisticGroup(name string, width int, o Options) Group {
	return Group{Name: name, Version: formatVersion(o), BlockCount: 1, BlockDims: width, Weight: 1}
}
