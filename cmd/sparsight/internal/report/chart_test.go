package report

import (
	"bytes"
	"encoding/xml"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestChartTextStaysText(t *testing.T) {
	const name = `<script>&"x"`
	chart := Chart{Title: "T", Series: []Series{{Name: name, X: []float64{1, 2}, Y: []float64{3, 4}, Spread: []float64{0, 1}}}}
	data, err := chart.Render("svg")
	if err != nil {
		t.Fatal(err)
	}
	var svg struct {
		Texts []string `xml:"g>text"`
	}
	if err := xml.Unmarshal(data, &svg); err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(svg.Texts, name) {
		t.Errorf("the legend lacks %q: %q", name, svg.Texts)
	}
}

func TestHistogramIsAPicture(t *testing.T) {
	chart := Chart{Bins: NewBins([]int{1, 5, 2, 0}, 0, 1), Marks: []Mark{{"bound", 0.3}}}
	if actual, expected := chart.Bins[1], (Bin{0.25, 0.5, 5}); actual != expected {
		t.Errorf("second bin is %v, expected %v", actual, expected)
	}
	data, err := chart.Render("png")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := png.Decode(bytes.NewReader(data)); err != nil {
		t.Error(err)
	}
}

func TestChartEdges(t *testing.T) {
	one := Chart{LogX: true, Series: []Series{{X: []float64{1}, Y: []float64{1}}}}
	for name, chart := range map[string]Chart{"empty": {}, "one point on a log axis": one} {
		if _, err := chart.Render("svg"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := (Chart{Series: []Series{{X: []float64{1}, Y: []float64{math.NaN()}}}}).Render("svg"); err == nil || !strings.Contains(err.Error(), "NaN") {
		t.Errorf("got %v, expected an error about NaN", err)
	}
}

func TestTicksAreRound(t *testing.T) {
	for span, expected := range map[[2]float64][]string{
		{80.6, 100}:   {"85", "90", "95", "100"},
		{-0.01, 0.3}:  {"0", "0.05", "0.1", "0.15", "0.2", "0.25", "0.3"},
		{0, 123456.0}: {"0", "20000", "40000", "60000", "80000", "100000", "120000"},
	} {
		var actual []string
		for _, tick := range listRoundTicks(span[0], span[1]) {
			actual = append(actual, tick.Label)
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("%v has ticks %q", span, actual)
		}
	}
}
