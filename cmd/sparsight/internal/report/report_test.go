package report

import (
	"image"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/pipeline/evaluate"
)

func newResult(method string, size int, test string, accuracy float64) evaluate.Result {
	return evaluate.Result{
		Method: method, Features: "pixels", PerClass: size, Test: test, Accuracy: accuracy, Std: 0.01,
		Splits: 2, TopK: []float64{accuracy, 1}, TrainSeconds: float64(size), QueryMillis: 0.5,
	}
}

func TestComparisonBySize(t *testing.T) {
	actual := TabulateComparison([]evaluate.Result{
		newResult("src", 1, "eyes", 0.1), newResult("src", 1, "mouth", 0.2), newResult("src", 2, "eyes", 0.9), newResult("src", 2, "mouth", 0.4),
		newResult("crc", 1, "eyes", 0.5), newResult("crc", 1, "mouth", 0.2), newResult("crc", 2, "eyes", 0.7), newResult("crc", 2, "mouth", 0.8),
	}).Markdown()
	const expected = `| Test | Method | Features | 1 per class | 2 per class | Train (s) | Query (ms) |
| :-- | :-- | :-- | --: | --: | --: | --: |
| eyes | src | pixels | 10.00 ± 1.00 | **90.00 ± 1.00** | 1.50 | 0.50 |
| eyes | crc | pixels | **50.00 ± 1.00** | 70.00 ± 1.00 | 1.50 | 0.50 |
| mouth | src | pixels | **20.00 ± 1.00** | 40.00 ± 1.00 | 1.50 | 0.50 |
| mouth | crc | pixels | **20.00 ± 1.00** | **80.00 ± 1.00** | 1.50 | 0.50 |
`
	if actual != expected {
		t.Errorf("got\n%swant\n%s", actual, expected)
	}
}

func TestNamesStayTextInMarkup(t *testing.T) {
	table := TabulateComparison([]evaluate.Result{newResult("src", 1, "<b>|a_1\n", 0.5), newResult("src", 1, `[\input{x}&5%`, 1)})
	if actual, expected := table.Markdown(), `| \<b\>\|a\_1\\n | \[\\input{x}\&5% |`; !strings.Contains(actual, expected) {
		t.Errorf("got\n%swant in it %s", actual, expected)
	}
	const expected = `\begin{tabular}{llrrrr}
\hline
Method & Features & \textless{}b\textgreater{}\textbar{}a\_1\textbackslash{}n & {[}\textbackslash{}input\{x\}\&5\% & Train (s) & Query (ms) \\
\hline
src & pixels & 50.00 $\pm$ 1.00 & 100.00 $\pm$ 1.00 & 1.00 & 0.50 \\
\hline
\end{tabular}
`
	if actual := table.LaTeX(); actual != expected {
		t.Errorf("got\n%swant\n%s", actual, expected)
	}
}

func TestChartsFitTheResults(t *testing.T) {
	var results []evaluate.Result
	for _, size := range []int{4, 2} {
		for _, fraction := range []float64{0.5, 0.25} {
			o := evaluate.Occlusion{Kind: "eyes", Fraction: fraction}
			r := newResult("src", size, "rest+"+o.String(), 1-fraction)
			r.Occlusion, r.OpenSet = o, &evaluate.OpenSet{}
			results = append(results, r)
		}
	}
	all := buildCharts(results)
	var titles []string
	for _, chart := range all {
		titles = append(titles, chart.Title)
	}
	if expected := []string{
		"Accuracy against training size: rest+eyes:0.5", "Accuracy against training size: rest+eyes:0.25",
		"Accuracy against occlusion: rest, eyes, 2 per class",
		"CMC: rest+eyes:0.5, 2 per class", "ROC: rest+eyes:0.5, 2 per class",
		"CMC: rest+eyes:0.25, 2 per class", "ROC: rest+eyes:0.25, 2 per class",
	}; !slices.Equal(titles, expected) {
		t.Fatalf("got %q", titles)
	}
	if line := all[2].Series[0]; !slices.Equal(line.X, []float64{25, 50}) || !slices.Equal(line.Y, []float64{75, 50}) {
		t.Errorf("against occlusion: %v", line)
	}
}

func TestPageIsSelfContainedAndKeepsTextAsText(t *testing.T) {
	const name = `"><b>x</b>`
	r, thumbnail := newResult("src", 1, name, 0.5), image.NewGray(image.Rect(0, 0, 2, 2))
	r.Predictions = []evaluate.Prediction{{Path: name, Truth: name, Label: "Sánchez"}, {Truth: "Sánchez", Label: "Sánchez", Rank: 1}}
	r.Mistakes = []evaluate.Mistake{{Prediction: r.Predictions[0], Query: thumbnail, Named: thumbnail, True: thumbnail}}
	var out strings.Builder
	err := Page{Title: name, Command: name, Version: "v9", Report: &evaluate.Report{
		Results: []evaluate.Result{r}, Seed: 77, Notes: []string{name}, Failed: []evaluate.Failure{{Path: name, Error: name}},
		Protocol: evaluate.Protocol{About: name},
	}}.WriteHTML(&out)
	if err != nil {
		t.Fatal(err)
	}
	page := out.String()
	if found := regexp.MustCompile(`<b>|<script|href=|src="[^d]|ZgotmplZ`).FindString(page); found != "" {
		t.Errorf("the page holds %s", found)
	}
	for _, expected := range []string{"&lt;b&gt;x&lt;/b&gt; named Sánchez: 1", "<dd>77</dd>", "sparsight v9", "data:image/jpeg"} {
		if !strings.Contains(page, expected) {
			t.Errorf("the page lacks %s", expected)
		}
	}
}

func TestOpenSetMatrixAgreesWithItsHeading(t *testing.T) {
	r := newResult("src", 1, "rest", 0.75)
	r.OpenSet = &evaluate.OpenSet{AtThreshold: evaluate.OperatingPoint{FalseAccept: 0.5, NamedRight: 0.25}, ROC: []evaluate.OperatingPoint{{FalseAccept: 0.5}}}
	r.Predictions = []evaluate.Prediction{
		{Truth: "a", Label: "a", Rank: 1, Accepted: true},
		{Truth: "a", Label: "a", Rank: 1},
		{Truth: "b", Label: "a", Rank: 2},
		{Truth: "b", Label: "b", Rank: 1},
		{Truth: "x", Label: "c", Stranger: true, Accepted: true},
		{Truth: "y", Label: "a", Stranger: true},
	}
	var page strings.Builder
	if err := (Page{Report: &evaluate.Report{Results: []evaluate.Result{r}}}).WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	var cells []string
	for _, match := range regexp.MustCompile(`class="(\w+)" opacity="[\d.]+"><title>([^<]+)`).FindAllStringSubmatch(page.String(), -1) {
		cells = append(cells, match[2]+" "+match[1])
	}
	if expected := []string{
		"a named unknown: 1 unknown", "a named a: 1 correct", "b named unknown: 2 unknown",
		"impostors named unknown: 1 correct", "impostors named c: 1 wrong",
	}; !slices.Equal(cells, expected) {
		t.Errorf("cells = %q, expected %q", cells, expected)
	}
	if expected := "<strong>25.00%</strong> named right and 50.00% of impostors accepted</summary>"; !strings.Contains(page.String(), expected) {
		t.Errorf("the page lacks the heading %s", expected)
	}
}
