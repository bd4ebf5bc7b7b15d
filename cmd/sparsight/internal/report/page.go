package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/jpeg"
	"io"
	"slices"

	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/pipeline/evaluate"
)

//go:embed page.html
var pageTemplate string

// Page is an evaluation, and what a reader needs in order to repeat it.
type Page struct {
	*evaluate.Report
	Title, Command, Version string
}

// WriteHTML writes the page as one file that loads nothing else and runs no script.
func (p Page) WriteHTML(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"comparison": TabulateComparison,
		"cells":      Table.formatCells,
		"charts":     buildCharts,
		"matrix":     newConfusionMatrix,
		"lowest":     findLowestAccuracy,
		"svg":        encodeSVGURL,
		"jpeg":       encodeJPEGURL,
		"count":      sanitize.Count,
		"recognizer": func(r evaluate.Result) string { return formatRecognizer(&r) },
		"size":       func(r evaluate.Result) string { return formatSize(&r) },
		"tuned":      formatTuned,
		"rate":       func(v float64) Rate { return Rate(v) },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	return t.Execute(w, p)
}

// A chart is shown as an image, in which a browser runs nothing.
func encodeSVGURL(c Chart) (template.URL, error) {
	data, err := c.Render("svg")
	return encodeDataURL("image/svg+xml", data), err
}

func encodeJPEGURL(img image.Image) (template.URL, error) {
	var data bytes.Buffer
	err := jpeg.Encode(&data, img, &jpeg.Options{Quality: 85})
	return encodeDataURL("image/jpeg", data.Bytes()), err
}

func encodeDataURL(mediaType string, data []byte) template.URL {
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(data))
}

// findLowestAccuracy returns the index of the result that the page expands: the first
// recognizer's lowest.
func findLowestAccuracy(results []evaluate.Result) (index int) {
	for i, r := range results {
		if formatRecognizer(&r) == formatRecognizer(&results[0]) && r.Accuracy < results[index].Accuracy {
			index = i
		}
	}
	return index
}

// buildCharts returns every plot that the results have the data for.
func buildCharts(results []evaluate.Result) (all []Chart) {
	// Curves are drawn at the smallest size, where they differ most.
	smallest := results
	if hasSeveralSizes(results) {
		smallest = slices.MinFunc(groupBy(results, formatSize), func(a, b []evaluate.Result) int { return a[0].PerClass - b[0].PerClass })
		for _, group := range groupBy(results, getTestName) {
			all = append(all, plotAccuracy(group, "Accuracy against training size: "+group[0].Test, "Training images per class",
				func(r *evaluate.Result) float64 { return float64(r.PerClass) }))
		}
	}
	formatOcclusionSeries := func(r *evaluate.Result) string {
		return r.Unoccluded() + ", " + r.Occlusion.Kind + ", " + formatSize(r)
	}
	for _, group := range groupBy(smallest, formatOcclusionSeries) {
		if len(groupBy(group, getTestName)) > 1 {
			all = append(all, plotAccuracy(group, "Accuracy against occlusion: "+formatOcclusionSeries(&group[0]), "Area covered (%)",
				func(r *evaluate.Result) float64 { return 100 * r.Occlusion.Fraction }))
		}
	}
	for _, group := range groupBy(smallest, getTestName) {
		all = append(all, plotCMC(group))
		if group[0].OpenSet != nil {
			all = append(all, plotROC(group))
		}
	}
	return all
}

// plotAccuracy plots accuracy against x, with a line for each recognizer.
func plotAccuracy(results []evaluate.Result, title, xLabel string, x func(*evaluate.Result) float64) Chart {
	chart := Chart{Title: title, XLabel: xLabel, YLabel: "Accuracy (%)"}
	for _, group := range groupBy(results, formatRecognizer) {
		slices.SortFunc(group, func(a, b evaluate.Result) int { return cmp.Compare(x(&a), x(&b)) })
		line := Series{Name: formatRecognizer(&group[0])}
		for _, r := range group {
			line.X, line.Y = append(line.X, x(&r)), append(line.Y, 100*r.Accuracy)
			if r.Splits > 1 {
				line.Spread = append(line.Spread, 100*r.Std)
			}
		}
		if len(line.Spread) < len(line.X) {
			line.Spread = nil
		}
		chart.Series = append(chart.Series, line)
	}
	return chart
}

// plotCMC plots the cumulative match characteristic.
func plotCMC(results []evaluate.Result) Chart {
	chart := Chart{Title: fmt.Sprintf("CMC: %s, %s", results[0].Test, formatSize(&results[0])), XLabel: "Rank", YLabel: "True class within rank (%)"}
	for _, r := range results {
		line := Series{Name: formatRecognizer(&r)}
		for k, rate := range r.TopK {
			line.X, line.Y = append(line.X, float64(k+1)), append(line.Y, 100*rate)
		}
		chart.Series = append(chart.Series, line)
	}
	return chart
}

func plotROC(results []evaluate.Result) Chart {
	chart := Chart{
		Title:  fmt.Sprintf("ROC: %s, %s", results[0].Test, formatSize(&results[0])),
		XLabel: "Impostors accepted (%)", YLabel: "Enrolled named right (%)", LogX: true,
	}
	for _, r := range results {
		line := Series{Name: formatRecognizer(&r)}
		for _, point := range r.OpenSet.ROC {
			line.X, line.Y = append(line.X, 100*point.FalseAccept), append(line.Y, 100*point.NamedRight)
		}
		chart.Series = append(chart.Series, line)
	}
	return chart
}
