package explain

import (
	"fmt"
	"image"
	"image/color"
	"strings"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/gomedium"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/sanitize"
)

// A canvas is a picture being drawn. It has font faces of its own, because they
// cannot be shared between goroutines.
type canvas struct {
	*image.RGBA
	plain, strong, large font.Face
}

func newCanvas(size image.Point) *canvas {
	c := &canvas{
		RGBA:   image.NewRGBA(image.Rectangle{Max: size}),
		plain:  newFontFace(goregular.TTF, 15),
		strong: newFontFace(gomedium.TTF, 15),
		large:  newFontFace(gomedium.TTF, 28),
	}
	c.fillRectangle(c.Bounds(), backgroundColour)
	return c
}

func newFontFace(ttf []byte, size float64) font.Face {
	parsed, err := opentype.Parse(ttf)
	if err != nil {
		panic(err) // the fonts are compiled in
	}
	face, err := opentype.NewFace(parsed, &opentype.FaceOptions{Size: size, DPI: 72})
	if err != nil {
		panic(err)
	}
	return face
}

func withOpacity(colour color.NRGBA, opacity float32) color.NRGBA {
	colour.A = uint8(255 * opacity)
	return colour
}

func (c *canvas) fillRectangle(r image.Rectangle, colour color.NRGBA) {
	draw.Draw(c.RGBA, r, image.NewUniform(colour), image.Point{}, draw.Over)
}

// drawGridLines draws the right and lower sides of r, which is enough for a grid.
func (c *canvas) drawGridLines(r image.Rectangle, colour color.NRGBA) {
	c.fillRectangle(image.Rect(r.Max.X-1, r.Min.Y, r.Max.X, r.Max.Y-1), colour)
	c.fillRectangle(image.Rect(r.Min.X, r.Max.Y-1, r.Max.X, r.Max.Y), colour)
}

// drawImage draws img as large as fits in the area, and returns the part it took.
func (c *canvas) drawImage(img image.Image, area image.Rectangle) image.Rectangle {
	size := img.Bounds().Size()
	fitted := image.Pt(min(area.Dx(), area.Dy()*size.X/size.Y), min(area.Dy(), area.Dx()*size.Y/size.X))
	frame := image.Rectangle{area.Min, area.Min.Add(fitted)}
	draw.CatmullRom.Scale(c.RGBA, frame, img, img.Bounds(), draw.Src, nil)
	return frame
}

// locateRegion finds a block's region in the frame of its image.
func locateRegion(frame image.Rectangle, r features.Region) image.Rectangle {
	w, h := float64(frame.Dx()), float64(frame.Dy())
	return image.Rect(int(r.Left*w+0.5), int(r.Top*h+0.5), int(r.Right*w+0.5), int(r.Bottom*h+0.5)).Add(frame.Min)
}

// drawText draws line from x on the baseline y, shortened to maxWidth pixels, and
// returns its width.
func (c *canvas) drawText(face font.Face, colour color.NRGBA, line string, x, y, maxWidth int) int {
	d := font.Drawer{Dst: c.RGBA, Src: image.NewUniform(colour), Face: face, Dot: fixed.P(x, y)}
	d.DrawString(fitText(face, line, maxWidth))
	return d.Dot.X.Ceil() - x
}

// drawTextRight is drawText for a line that ends at x.
func (c *canvas) drawTextRight(face font.Face, colour color.NRGBA, line string, x, y, maxWidth int) {
	c.drawText(face, colour, line, x-font.MeasureString(face, fitText(face, line, maxWidth)).Ceil(), y, maxWidth)
}

// fitText spells out the characters that the font lacks, which would all look
// alike, and drops the middle of a line that is too long.
func fitText(face font.Face, line string, maxWidth int) string {
	var spelled strings.Builder
	for _, r := range sanitize.Terminal(line) {
		if _, ok := face.GlyphAdvance(r); ok {
			spelled.WriteRune(r)
		} else {
			fmt.Fprintf(&spelled, "[%X]", r)
		}
	}
	line = spelled.String()
	runes := []rune(line)
	// No character is narrower than 3 pixels, so longer ends cannot fit.
	for keep := min(len(runes)/2, maxWidth/6); keep >= 0 && font.MeasureString(face, line).Ceil() > maxWidth; keep-- {
		line = string(runes[:keep]) + "…" + string(runes[len(runes)-keep:])
	}
	return line
}
