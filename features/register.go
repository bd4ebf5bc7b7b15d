package features

import (
	"fmt"
	"slices"
)

// Kind is a program's own kind of features.
type Kind struct {
	Name string
	// DefaultDims and MaxDims bound [Options.Dims]. Leave both 0 if the extractor has no such option.
	DefaultDims, MaxDims int
	// NewExtractor is also called to validate options, so it should defer costly work to
	// [Extractor.Extract]. The extractor's group needs a Name, a Version, a size and a Weight.
	NewExtractor func(Options) (Extractor, error)
}

// Register adds a kind to [Kinds]. Call it from an init function. It panics if the name is
// empty or taken, or if NewExtractor is nil.
func Register(k Kind) {
	if k.Name == "" || k.Name == Matrix || slices.Contains(Kinds(), k.Name) || k.NewExtractor == nil {
		panic(fmt.Sprintf("features: kind %q needs an unused name and an extractor", k.Name))
	}
	kinds = append(kinds, kind{name: k.Name, defaultDims: k.DefaultDims, maxDims: k.MaxDims, build: func(o Options) (Set, error) {
		extractor, err := k.NewExtractor(o)
		if err != nil {
			return Set{}, fmt.Errorf("%s features: %w", k.Name, err)
		}
		if g := extractor.Group(); g.Name == "" || g.Version == "" || g.BlockCount < 1 || g.BlockDims < 1 || !(g.Weight > 0) {
			return Set{}, fmt.Errorf("%s features: the group needs a Name, a Version, and a positive BlockCount, BlockDims and Weight", k.Name)
		}
		return Set{Extractors: []Extractor{extractor}}, nil
	}})
}
