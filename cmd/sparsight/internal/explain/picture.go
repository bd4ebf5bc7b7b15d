// Package explain draws the evidence behind an answer as one picture.
package explain

import (
	"fmt"
	"image"
	"image/color"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline"
)

// Blue against orange can be told apart with any common colour blindness.
var (
	backgroundColour = color.NRGBA{255, 255, 255, 255}
	bandColour       = color.NRGBA{243, 245, 248, 255}
	textColour       = color.NRGBA{28, 34, 44, 255}
	mutedColour      = color.NRGBA{100, 110, 124, 255}
	inactiveColour   = color.NRGBA{186, 194, 205, 255}
	blue             = color.NRGBA{20, 115, 230, 255}
	orange           = color.NRGBA{240, 110, 20, 255}
)

// The layout, in pixels: a heading over a row of titled panels.
const (
	margin      = 28
	headingSize = 84
	panelTop    = headingSize + 48
	panelHeight = 224
	height      = panelTop + panelHeight + 48
	minWidth    = 640
)

// A panel is one piece of evidence, which draws itself in the area it is given.
type panel struct {
	title string
	width int
	draw  func(c *canvas, area image.Rectangle)
}

// DrawPicture draws the decision above whatever evidence there is: the aligned query,
// the fit of its blocks or its reconstruction, each feature group's score, the
// nearest atoms, the closest enrolled images, and the best classes' scores.
func DrawPicture(e pipeline.Explanation) image.Image {
	panels := listPanels(e)
	width := margin
	for _, p := range panels {
		width += p.width + margin
	}
	size := image.Pt(max(width, minWidth), height)
	if len(panels) == 0 {
		size.Y = headingSize
	}
	c := newCanvas(size)
	drawHeading(c, e)
	x := margin
	for _, p := range panels {
		c.drawText(c.strong, textColour, p.title, x, panelTop-14, p.width+margin/2)
		p.draw(c, image.Rect(x, panelTop, x+p.width, panelTop+panelHeight))
		x += p.width + margin
	}
	return c.RGBA
}

func listPanels(e pipeline.Explanation) (panels []panel) {
	if e.Subject != nil {
		size := e.Subject.Bounds().Size()
		width := min(max(panelHeight*size.X/size.Y, 160), 280)
		panels = append(panels, newImagePanel("Query", e.Subject, width))
		if len(e.Blocks) > 1 {
			panels = append(panels, newBlocksPanel(e, width))
		}
		if e.Reconstruction != nil {
			panels = append(panels, newImagePanel("Reconstruction", e.Reconstruction, width), newImagePanel("Error", e.Residual, width))
		}
	}
	if len(e.Groups) > 1 {
		panels = append(panels, newGroupsPanel(e.Groups))
	}
	for _, group := range e.Groups {
		if len(group.Atoms) > 1 {
			panels = append(panels, newAtomsPanel(group.Atoms))
		}
	}
	closest := sliceutil.Filter(e.Closest, func(n pipeline.Neighbour) bool { return n.Image != nil })
	if len(closest) > 0 {
		panels = append(panels, newNeighboursPanel(closest))
	}
	if len(e.Answer.Candidates) > 0 {
		panels = append(panels, newScoresPanel(e.Answer.Candidates, e.Threshold))
	}
	return panels
}

func drawHeading(c *canvas, e pipeline.Explanation) {
	width := c.Bounds().Dx()
	decision, detail, colour := describeDecision(e)
	c.fillRectangle(image.Rect(0, 0, width, headingSize), bandColour)
	c.fillRectangle(image.Rect(0, 0, 6, headingSize), colour)
	used := c.drawText(c.large, textColour, decision, margin, 40, width/2)
	c.drawText(c.plain, mutedColour, detail, margin, 66, width-2*margin)
	c.drawTextRight(c.plain, mutedColour, e.Answer.Path, width-margin, 38, width-used-3*margin)
}

func describeDecision(e pipeline.Explanation) (decision, detail string, colour color.NRGBA) {
	a := e.Answer
	if len(a.Candidates) == 0 && a.Status == pipeline.Unknown {
		return "Unknown", "The image is blank", orange
	} else if len(a.Candidates) == 0 {
		return "No face", "Nothing in the image could be compared with the gallery", inactiveColour
	}
	best := a.Candidates[0]
	switch {
	case e.Threshold == 0 && a.Status == pipeline.Match:
		return a.Label, fmt.Sprintf("Match with a confidence of %.2f", best.Confidence), blue
	case e.Threshold == 0:
		return "Unknown", fmt.Sprintf("The best class has a confidence of %.2f, and a match needs 0.5", best.Confidence), orange
	case a.Status != pipeline.Match && best.Score >= e.Threshold:
		return "Unknown", fmt.Sprintf("The best score, %.3f, passes the threshold of %.3f, but fails the test against that class alone", best.Score, e.Threshold), orange
	case a.Status != pipeline.Match:
		return "Unknown", fmt.Sprintf("The best score, %.3f, is under the threshold of %.3f", best.Score, e.Threshold), orange
	case best.Score < e.Threshold:
		return a.Label, fmt.Sprintf("Named as the best of a closed set: its score, %.3f, is under the threshold of %.3f", best.Score, e.Threshold), orange
	}
	return a.Label, fmt.Sprintf("Match with a confidence of %.2f: the score, %.3f, passes the threshold of %.3f", best.Confidence, best.Score, e.Threshold), blue
}
