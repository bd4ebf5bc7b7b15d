// Package report presents results: as charts, as tables for Markdown and
// LaTeX, and as one self-contained web page.
package report

import (
	"bytes"
	"fmt"
	"image/color"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Chart is a plot of lines, over a histogram if it has Bins.
type Chart struct {
	Title, XLabel, YLabel string
	Series                []Series
	Bins                  []Bin
	Marks                 []Mark
	LogX                  bool // every X must then be positive
}

// Series is one line. Spread, if given, is half the height of each point's
// error bar.
type Series struct {
	Name         string
	X, Y, Spread []float64
}

// Bin is one bar of a histogram.
type Bin struct{ Min, Max, Height float64 }

// Mark is a named vertical line, such as a bound or a threshold.
type Mark struct {
	Name string
	X    float64
}

// NewBins arranges counts as bars of equal width that span low to high.
func NewBins(counts []int, low, high float64) []Bin {
	bins := make([]Bin, len(counts))
	width := (high - low) / float64(len(counts))
	for i, n := range counts {
		bins[i] = Bin{low + float64(i)*width, low + float64(i+1)*width, float64(n)}
	}
	return bins
}

// palette is Okabe and Ito's, whose colours stay apart for colour-blind readers.
var palette = []color.RGBA{
	{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255},
	{230, 159, 0, 255}, {86, 180, 233, 255}, {0, 0, 0, 255},
}

const (
	chartWidth, chartHeight = 400, 260 // points, without the legend
	legendLineHeight        = 13
	maxMarkers              = 25 // more would hide their line
	maxDataTicks            = 12
)

// Render draws the chart as "svg" or "png".
func (c Chart) Render(format string) ([]byte, error) {
	p := c.newPlot()
	legend := plot.NewLegend()
	legend.Left, legend.Top, legend.XOffs = true, true, 40
	legend.TextStyle.Font = newSansFont(9)
	legendCount := 0
	for i, s := range slices.Concat(c.Series, c.convertMarksToLines()) {
		line, err := addLine(p, s, i)
		if err != nil {
			return nil, fmt.Errorf("chart %q: %w", c.Title, err)
		}
		if s.Name != "" {
			legend.Add(s.Name, line)
			legendCount++
		}
	}
	if c.LogX {
		p.X.Min *= 0.9 // keeps the first tick despite rounding, and a lone point off zero
	}
	// The legend goes under the axes, where it can cover no data.
	legendHeight := vg.Length(legendCount * legendLineHeight)
	canvas, err := draw.NewFormattedCanvas(chartWidth, chartHeight+legendHeight, format)
	if err != nil {
		return nil, err
	}
	area := draw.New(canvas)
	p.Draw(draw.Crop(area, 4, -8, legendHeight+4, -4))
	legend.Padding = legendLineHeight - legend.TextStyle.Height("M")
	legend.Draw(draw.Crop(area, 0, 0, 0, -chartHeight))
	var out bytes.Buffer
	_, err = canvas.WriteTo(&out)
	return out.Bytes(), err
}

func newSansFont(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

// newPlot returns the plot with all but its lines.
func (c Chart) newPlot() *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = c.Title, c.XLabel, c.YLabel
	p.Title.TextStyle.Font, p.Title.Padding = newSansFont(11), 6
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = newSansFont(10), newSansFont(9)
		axis.Tick.Length, axis.Tick.Marker = 5, plot.TickerFunc(listRoundTicks)
	}
	if c.LogX {
		p.X.Scale, p.X.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	} else if ticks := c.listDataTicks(); ticks != nil {
		p.X.Tick.Marker = ticks
	}
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 230}, color.Gray{Y: 230}
	p.Add(grid)
	if len(c.Bins) > 0 {
		bars := &plotter.Histogram{FillColor: color.Gray{Y: 170}, LineStyle: draw.LineStyle{Color: color.White, Width: 0.5}}
		for _, b := range c.Bins {
			bars.Bins = append(bars.Bins, plotter.HistogramBin{Min: b.Min, Max: b.Max, Weight: b.Height})
		}
		p.Add(bars)
	}
	return p
}

// listRoundTicks steps by 1, 2 or 5 times a power of ten, where the library would
// label an axis 81, 90, 99.
func listRoundTicks(low, high float64) (ticks []plot.Tick) {
	const maxIntervals = 7
	step := math.Pow(10, math.Floor(math.Log10((high-low)/maxIntervals)))
	for _, factor := range []float64{2, 2.5, 2} {
		if (high-low)/step > maxIntervals {
			step *= factor
		}
	}
	first := math.Ceil(low / step)
	for n := range maxIntervals + 1 {
		if value := (first + float64(n)) * step; value <= high+step/1e6 {
			ticks = append(ticks, plot.Tick{Value: value, Label: strconv.FormatFloat(value, 'g', 7, 64)})
		}
	}
	return ticks
}

// listDataTicks puts a tick at each X that was measured, if there are only a few.
func (c Chart) listDataTicks() (ticks plot.ConstantTicks) {
	var xs []float64
	for _, s := range c.Series {
		xs = append(xs, s.X...)
	}
	slices.Sort(xs)
	if xs = slices.Compact(xs); len(xs) > maxDataTicks || len(c.Bins) > 0 {
		return nil
	}
	for _, x := range xs {
		ticks = append(ticks, plot.Tick{Value: x, Label: strconv.FormatFloat(x, 'g', 4, 64)})
	}
	return ticks
}

// convertMarksToLines turns the marks into lines as tall as the data.
func (c Chart) convertMarksToLines() (lines []Series) {
	top := 0.0
	for _, b := range c.Bins {
		top = math.Max(top, b.Height)
	}
	for _, s := range c.Series {
		for _, y := range s.Y {
			top = math.Max(top, y)
		}
	}
	for _, m := range c.Marks {
		lines = append(lines, Series{Name: m.Name, X: []float64{m.X, m.X}, Y: []float64{0, top}})
	}
	return lines
}

// addLine draws s in the nth style, and returns its legend entry.
func addLine(p *plot.Plot, s Series, n int) (plot.Thumbnailer, error) {
	var data plotutil.ErrorPoints
	for i, x := range s.X {
		data.XYs = append(data.XYs, plotter.XY{X: x, Y: s.Y[i]})
	}
	for _, spread := range s.Spread {
		data.YErrors = append(data.YErrors, struct{ Low, High float64 }{spread, spread})
	}
	line, points, err := plotter.NewLinePoints(data.XYs)
	if err != nil {
		return nil, err
	}
	lineColor := palette[n%len(palette)]
	line.Color, line.Width, line.Dashes = lineColor, 1.4, plotutil.Dashes(n/len(palette))
	p.Add(line)
	if len(s.X) <= maxMarkers {
		points.GlyphStyle = draw.GlyphStyle{Color: lineColor, Radius: 2, Shape: draw.CircleGlyph{}}
		p.Add(points)
	}
	if s.Spread != nil {
		bars, err := plotter.NewYErrorBars(data)
		if err != nil {
			return nil, err
		}
		bars.Color, bars.Width = lineColor, 0.7
		p.Add(bars)
	}
	return line, nil
}
