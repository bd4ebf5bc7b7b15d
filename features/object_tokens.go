package features

import (
	"context"
	"fmt"
	"hash/crc32"
	"image"
	"math"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/nn"
	"github.com/sparsight/sparsight/internal/tokenmatch"
	"github.com/sparsight/sparsight/matrix"
)

const (
	// tokenRevision changes whenever the window or the views do.
	tokenRevision = 2
	// An object is encoded again in a window of its own if that covers at most maxWindowArea of
	// the image. The window's sides are at least minWindowSide of the image's shorter one.
	maxWindowArea, minWindowSide = 0.6, 0.25
)

// objectViews are the in-plane rotations of a training sample.
var objectViews = []struct {
	name    string
	degrees float64
}{{"plain", 0}, {"rotated clockwise", 25}, {"rotated anticlockwise", -25}}

// tokenExtractor is the [Extractor] of encoded [tokenmatch.View] values.
type tokenExtractor struct{ embedder ObjectEmbedder }

func (e tokenExtractor) Group() Group {
	group := e.embedder.Group()
	group.Name, group.Kind = "tokens", Tokens
	group.Version += fmt.Sprintf(" tokens=v%d axes=%08x", tokenRevision, crc32.ChecksumIEEE(tokenAxesData))
	group.BlockDims += tokenmatch.GridWidth
	for _, view := range objectViews {
		group.SampleViews = append(group.SampleViews, view.name)
	}
	for i := range tokenmatch.CellCount {
		const n = tokenmatch.GridSize
		x, y := float64(i%n), float64(i/n)
		group.Regions = append(group.Regions, Region{x / n, y / n, (x + 1) / n, (y + 1) / n})
	}
	return group
}

func (e tokenExtractor) Extract(ctx context.Context, dst matrix.Matrix, crops []Crop) error {
	viewCount, view := dst.Rows/max(len(crops), 1), tokenmatch.NewView(nn.DINOv2Small.Dims)
	for i, crop := range crops {
		if err := e.encodeView(ctx, view, crop.Subject()); err != nil {
			return err
		}
		bounds := crop.Window
		crop.Window = computeWindow(bounds, view.FindSubject())
		window, width, height := crop.Window.Sub(bounds.Min), float32(bounds.Dx()), float32(bounds.Dy())
		copy(view.Window, []float32{float32(window.Min.X) / width, float32(window.Min.Y) / height, float32(window.Max.X) / width, float32(window.Max.Y) / height})
		for j, rotation := range objectViews[:viewCount] {
			if rotation.degrees != 0 || crop.Window != bounds {
				if err := e.encodeView(ctx, view, rotateImage(crop.Subject(), rotation.degrees)); err != nil {
					return err
				}
			}
			view.Encode(dst.Row(i*viewCount + j))
		}
	}
	return nil
}

// encodeView sets all of view but its window.
func (e tokenExtractor) encodeView(ctx context.Context, view tokenmatch.View, img image.Image) error {
	last, middle, err := e.embedder.EncodeLayers(ctx, view.Saliency, img)
	if err != nil {
		return err
	}
	copy(view.ClassToken, last.Row(0))
	kernel.Scale(tokenmatch.CellCount, view.Saliency)
	projections := getTokenProjections()
	projections[0].apply(view.Tokens, last.RowRange(1, last.Rows))
	projections[1].apply(view.Details, middle.RowRange(1, middle.Rows))
	for channel, plane := range resizeToPlanes(img, tokenmatch.GridSize) {
		for cell, level := range plane.Data {
			view.Colours.Set(cell, channel, level)
		}
	}
	return nil
}

// computeWindow returns the pixels around a rectangle of cells, with a margin of half a cell, as
// nearly square as bounds allows. It returns bounds if that would not be much smaller.
func computeWindow(bounds, cells image.Rectangle) image.Rectangle {
	const n = tokenmatch.GridSize
	size := bounds.Size()
	side := max((cells.Dx()+1)*size.X/n, (cells.Dy()+1)*size.Y/n, int(math.Ceil(minWindowSide*float64(min(size.X, size.Y)))))
	width, height := min(side, size.X), min(side, size.Y)
	if float64(width*height) > maxWindowArea*float64(size.X*size.Y) {
		return bounds
	}
	left := min(max(((cells.Min.X+cells.Max.X)*size.X/n-width)/2, 0), size.X-width)
	top := min(max(((cells.Min.Y+cells.Max.Y)*size.Y/n-height)/2, 0), size.Y-height)
	return image.Rect(left, top, left+width, top+height).Add(bounds.Min)
}

// rotateImage rotates img clockwise about its centre. The corners that the rotated
// image does not reach keep their pixels, which are most likely background.
func rotateImage(img image.Image, degrees float64) image.Image {
	if degrees == 0 {
		return img
	}
	bounds := img.Bounds()
	rotated := image.NewRGBA(bounds)
	draw.Draw(rotated, bounds, img, bounds.Min, draw.Src)
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	x, y := float64(bounds.Min.X+bounds.Max.X)/2, float64(bounds.Min.Y+bounds.Max.Y)/2
	draw.ApproxBiLinear.Transform(rotated, f64.Aff3{cos, -sin, x - cos*x + sin*y, sin, cos, y - sin*x - cos*y}, img, bounds, draw.Src, nil)
	return rotated
}
