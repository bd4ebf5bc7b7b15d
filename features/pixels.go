package features

import (
	"context"
	"math"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/matrix"
)

var planePool = sync.Pool{New: func() any { return new(matrix.Matrix) }}

// pixels is the crop's grey levels at a fixed size.
type pixels struct {
	group         Group
	height, width int
}

// newPixels selects the 8:7 size nearest to o.Dims, as in the literature's 48x42 and 96x84 faces.
func newPixels(o Options) Extractor {
	height := int(math.Round(math.Sqrt(float64(o.Dims) * 8 / 7)))
	return newResizer(Pixels, height, (o.Dims+height/2)/height, o, nil)
}

// newResizer returns pixels of the given size, which transformer may map to other features.
func newResizer(name string, height, width int, o Options, transformer *Transformer) Extractor {
	group := newHolisticGroup(name, height*width, o)
	group.Transformer = transformer
	return pixels{group, height, width}
}

func (p pixels) Group() Group { return p.group }

func (p pixels) Extract(ctx context.Context, dst matrix.Matrix, crops []Crop) error {
	return extractEach(ctx, dst, crops, func(views matrix.Matrix, crop Crop) {
		raster.Stretch(matrix.From(p.height, p.width, views.Row(0)), crop.Subject())
	})
}

// The size from which random faces are projected. More pixels would add only noise and time.
const randomFaceHeight, randomFaceWidth = 96, 84

// randomFaces projects the whole image on random directions (Wright et al. 2009).
type randomFaces struct {
	group          Group
	loadProjection func() *kernel.Packed
}

func newRandomFaces(o Options) Extractor {
	return randomFaces{newHolisticGroup(RandomFaces, o.Dims, o), sync.OnceValue(func() *kernel.Packed {
		return kernel.Pack(newGaussianMatrix(randomFaceHeight*randomFaceWidth, o.Dims, o.Seed), false)
	})}
}

func (r randomFaces) Group() Group { return r.group }

func (r randomFaces) Extract(ctx context.Context, dst matrix.Matrix, crops []Crop) error {
	grey := planePool.Get().(*matrix.Matrix)
	defer planePool.Put(grey)
	grey.Resize(randomFaceHeight, randomFaceWidth)
	return extractEach(ctx, dst, crops, func(views matrix.Matrix, crop Crop) {
		raster.Stretch(*grey, crop.Subject())
		r.loadProjection().Mul(views, matrix.From(1, len(grey.Data), grey.Data))
		kernel.NormalizeRows(views)
	})
}
