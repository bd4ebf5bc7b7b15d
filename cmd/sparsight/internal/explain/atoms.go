package explain

import (
	"image"
	"math"
	"slices"

	"golang.org/x/image/draw"

	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/matrix"
)

// DrawAtoms draws a dictionary as a grid of tiles, each an atom folded into rows of
// the given width and stretched from black to white. A width of 0 makes tiles
// nearly square. Of a large dictionary it draws atoms at even intervals.
func DrawAtoms(atoms matrix.Matrix, width int) image.Image {
	const maxTileCount, side, gap = 400, 48, 3 // tiles, and pixels
	if width == 0 {
		width = findSquarestWidth(atoms.Cols)
	}
	width = min(width, atoms.Cols)
	grey := matrix.New((atoms.Cols+width-1)/width, width)
	longest := max(grey.Rows, grey.Cols)
	zoom := max(float64(side/longest), min(1, 2*side/float64(longest)))
	size := image.Pt(int(math.Ceil(zoom*float64(grey.Cols))), int(math.Ceil(zoom*float64(grey.Rows))))

	shown := min(atoms.Rows, maxTileCount)
	across := int(math.Ceil(math.Sqrt(float64(shown))))
	pitch := size.Add(image.Pt(gap, gap))
	canvas := image.NewGray(image.Rect(0, 0, across*pitch.X+gap, (shown+across-1)/across*pitch.Y+gap))
	draw.Draw(canvas, canvas.Bounds(), image.White, image.Point{}, draw.Src)
	for n, atom := range sliceutil.SampleIndices(atoms.Rows, shown) {
		stretchLevels(grey.Data, atoms.Row(atom))
		corner, tile := image.Pt(n%across*pitch.X+gap, n/across*pitch.Y+gap), raster.Image(grey)
		draw.NearestNeighbor.Scale(canvas, image.Rectangle{corner, corner.Add(size)}, tile, tile.Bounds(), draw.Src, nil)
	}
	return canvas
}

// findSquarestWidth returns the width of the squarest upright rectangle of n cells, which
// is that of the usual face crops, or of a padded square if there is none.
func findSquarestWidth(n int) int {
	root := int(math.Sqrt(float64(n)))
	for width := root; 2*width > root; width-- {
		if n%width == 0 {
			return width
		}
	}
	return root
}

// stretchLevels maps the range of an atom's values to the range from 0 to 1.
func stretchLevels(dst, atom []float32) {
	low, high := slices.Min(atom), slices.Max(atom)
	for i, v := range atom {
		if dst[i] = 0.5; high > low {
			dst[i] = (v - low) / (high - low)
		}
	}
}
