package align

import (
	"image"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

// sunglassesFrame covers dark glasses with their rims and shadows.
var sunglassesFrame = pose.Frame{Left: -0.5, Top: -0.21, Width: 1, Height: 0.32}

// DetectEyeOcclusion returns the horizontal band of c's window that dark glasses
// cover, in fractions of the window, or the zero Region.
func DetectEyeOcclusion(c features.Crop) features.Region {
	if !hasDarkEyes(c.Subject()) { // far cheaper than alignment
		return features.Region{}
	}
	face, found := pose.NewPyramid(c.Subject()).FindEyeOccludedPortrait()
	if !found {
		return features.Region{}
	}
	box, height := face.Box(sunglassesFrame), float64(c.Window.Dy())
	return features.Region{Top: float64(box.Min.Y) / height, Right: 1, Bottom: float64(box.Max.Y) / height}
}

// hasDarkEyes looks for two patches side by side, each darker than the cheek below it.
func hasDarkEyes(img image.Image) bool {
	const rows, columns, patchSide, cheekOffset = 32, 16, 4, 7 // in thumbnail pixels
	thumbnail := resizeLevels(img, image.Pt(columns, rows))
	sumPatch := func(top, left int) (sum float32) {
		for y := top; y < top+patchSide; y++ {
			for _, v := range thumbnail.Row(y)[left : left+patchSide] {
				sum += v
			}
		}
		return sum
	}
	isDark := func(top, left int) bool { return sumPatch(top, left) < 0.65*sumPatch(top+cheekOffset, left) }
	for top := rows / 5; top <= rows/2; top++ {
		if isDark(top, 3) && isDark(top, columns-3-patchSide) {
			return true
		}
	}
	return false
}
