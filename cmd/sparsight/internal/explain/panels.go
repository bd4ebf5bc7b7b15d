package explain

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"path/filepath"
	"slices"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline"
)

func newImagePanel(title string, img image.Image, width int) panel {
	return panel{title, width, func(c *canvas, area image.Rectangle) { c.drawImage(img, area) }}
}

// newBlocksPanel tints each block: orange if it fits the best class far worse than the
// others do, and otherwise the bluer the better it fits.
func newBlocksPanel(e pipeline.Explanation, width int) panel {
	return panel{"Fit to the best class", width, func(c *canvas, area image.Rectangle) {
		frame := c.drawImage(e.Subject, area)
		best := slices.MaxFunc(e.Blocks, func(a, b pipeline.Block) int { return cmp.Compare(a.Fit, b.Fit) }).Fit
		for _, b := range e.Blocks {
			tint := withOpacity(blue, 0.06+0.34*max(b.Fit, 0)/max(best, 1e-6))
			if b.Covered {
				tint = withOpacity(orange, 0.52)
			}
			cell := locateRegion(frame, b.Region)
			c.fillRectangle(cell, tint)
			c.drawGridLines(cell, withOpacity(backgroundColour, 0.45))
		}
		x := area.Min.X
		for _, key := range []struct {
			name   string
			colour color.NRGBA
		}{{"fits", blue}, {"fits badly", orange}} {
			c.fillRectangle(image.Rect(x, area.Max.Y+12, x+11, area.Max.Y+23), key.colour)
			x += 30 + c.drawText(c.plain, mutedColour, key.name, x+16, area.Max.Y+23, width)
		}
	}}
}

func newNeighboursPanel(closest []pipeline.Neighbour) panel {
	const maxCount, width, gap = 3, 114, 10
	closest = closest[:min(len(closest), maxCount)]
	return panel{"Closest enrolled", len(closest)*(width+gap) - gap, func(c *canvas, area image.Rectangle) {
		for i, n := range closest {
			x := area.Min.X + i*(width+gap)
			below := c.drawImage(n.Image, image.Rect(x, area.Min.Y, x+width, area.Min.Y+152)).Max.Y
			c.drawText(c.strong, textColour, n.Label, x, below+22, width)
			c.drawText(c.plain, mutedColour, filepath.Base(n.Name), x, below+42, width)
		}
	}}
}

// newScoresPanel draws a bar a class, from zero or from the lowest score if that is
// below it, and the threshold across them. A threshold of 0 means that the scores only rank.
func newScoresPanel(candidates []pipeline.Candidate, threshold float32) panel {
	bars := sliceutil.Map(candidates[:min(len(candidates), maxBarCount)], func(candidate pipeline.Candidate) bar {
		if threshold != 0 && candidate.Score >= threshold || candidate.Confidence >= 0.5 {
			return bar{candidate.Label, candidate.Score, blue}
		}
		return bar{candidate.Label, candidate.Score, inactiveColour}
	})
	low := min(0, threshold, bars[len(bars)-1].value)
	high := low + 1.04*(max(threshold, bars[0].value)-low)
	barsPanel := newBarsPanel("Best classes", bars, low, high)
	if threshold == 0 {
		return barsPanel
	}
	return panel{barsPanel.title, barWidth, func(c *canvas, area image.Rectangle) {
		barsPanel.draw(c, area)
		x := area.Min.X + computeBarLength(threshold, low, high)
		for i := range bars {
			y := area.Min.Y + i*barPitch
			c.fillRectangle(image.Rect(x-1, y+18, x+1, y+36), textColour)
		}
		c.fillRectangle(image.Rect(area.Min.X, area.Max.Y+9, area.Min.X+2, area.Max.Y+27), textColour)
		c.drawText(c.plain, mutedColour, fmt.Sprintf("threshold %.3f", threshold), area.Min.X+9, area.Max.Y+23, barWidth)
	}}
}

// newGroupsPanel draws each feature group's term in the best score as a bar.
func newGroupsPanel(groups []pipeline.GroupScore) panel {
	bars := sliceutil.Map(groups, func(g pipeline.GroupScore) bar { return bar{g.Name, g.Score, blue} })
	var total float32
	for _, group := range groups {
		total += max(group.Score, 0)
	}
	return newBarsPanel("Score by feature group", bars, 0, total)
}

// newAtomsPanel draws the probe's cosine with each atom, and highlights the first.
func newAtomsPanel(atoms []pipeline.AtomFit) panel {
	bars := sliceutil.Map(atoms, func(a pipeline.AtomFit) bar { return bar{a.View, a.Cosine, inactiveColour} })
	bars[0].colour = blue
	return newBarsPanel("Nearest atom (cosine)", bars, 0, 1)
}

// A bar is one labelled value of a bar chart.
type bar struct {
	label  string
	value  float32
	colour color.NRGBA
}

const maxBarCount, barWidth, barPitch = 5, 220, 44

// newBarsPanel draws bars on a scale from low to high.
func newBarsPanel(title string, bars []bar, low, high float32) panel {
	return panel{title, barWidth, func(c *canvas, area image.Rectangle) {
		for i, b := range bars[:min(len(bars), maxBarCount)] {
			x, y := area.Min.X, area.Min.Y+i*barPitch
			c.drawText(c.plain, textColour, b.label, x, y+13, barWidth-64)
			c.drawTextRight(c.plain, mutedColour, fmt.Sprintf("%.3f", b.value), area.Max.X, y+13, 60)
			c.fillRectangle(image.Rect(x, y+21, area.Max.X, y+33), bandColour)
			c.fillRectangle(image.Rect(x, y+21, x+computeBarLength(b.value, low, high), y+33), b.colour)
		}
	}}
}

func computeBarLength(value, low, high float32) int {
	return int(barWidth * min(max((value-low)/(high-low+1e-6), 0), 1))
}
