package explain

import (
	"errors"
	"image"
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/font"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
)

func newScarfExplanation() pipeline.Explanation {
	return pipeline.Explanation{
		Answer: pipeline.Answer{
			Path: "q.png", Status: pipeline.Match, Label: "ann",
			Candidates: []pipeline.Candidate{{Label: "ann", Score: 0.4}, {Label: "bob", Score: -0.1}},
		},
		Threshold: 0.1,
		Subject:   synth.Face(1, 1, synth.Scarf),
		Blocks: []pipeline.Block{
			{Region: features.Region{Right: 1, Bottom: 0.5}, Fit: 0.8},
			{Region: features.Region{Top: 0.5, Right: 1, Bottom: 1}, Covered: true},
		},
		Closest: []pipeline.Neighbour{{Label: "ann", Image: synth.Face(1, 2, synth.None)}},
	}
}

func TestTheMapTintsBlocksWhereTheyLie(t *testing.T) {
	e := newScarfExplanation()
	e.Subject = image.NewGray(image.Rect(0, 0, 10, 10))
	c := newCanvas(image.Pt(100, 140))
	newBlocksPanel(e, 100).draw(c, image.Rect(0, 0, 100, 100))
	if top, bottom := c.RGBAAt(50, 25), c.RGBAAt(50, 75); top.B <= top.R || bottom.R <= bottom.B {
		t.Errorf("the fitting half is %v and the occluded half %v", top, bottom)
	}
}

func TestOnlyScoresThatPassTheThresholdAreBlue(t *testing.T) {
	for threshold, expected := range map[float32]bool{0.1: true, 0.5: false} {
		c := newCanvas(image.Pt(barWidth, 300))
		newScoresPanel(newScarfExplanation().Answer.Candidates, threshold).draw(c, image.Rect(0, 0, barWidth, panelHeight))
		if got := c.RGBAAt(5, 27) == color.RGBA(blue); got != expected {
			t.Errorf("at a threshold of %g, blue is %t", threshold, got)
		}
	}
}

func TestPanelsFollowTheEvidence(t *testing.T) {
	for expected, change := range map[string]func(*pipeline.Explanation){
		"Query, Fit to the best class, Closest enrolled, Best classes": func(*pipeline.Explanation) {},
		"Query, Reconstruction, Error, Closest enrolled, Best classes": func(e *pipeline.Explanation) {
			e.Blocks, e.Reconstruction, e.Residual = nil, e.Subject, image.NewGray(image.Rect(0, 0, 1, 900))
		},
		"Query, Fit to the best class, Score by feature group, Nearest atom (cosine), Closest enrolled, Best classes": func(e *pipeline.Explanation) {
			atoms := []pipeline.AtomFit{{View: "dark mask", Cosine: 0.6}, {View: "plain", Cosine: -0.1}}
			e.Groups = []pipeline.GroupScore{{Name: "embedding", Score: 0.3, Atoms: atoms}, {Name: "patches", Score: 0.1}}
		},
		"Best classes": func(e *pipeline.Explanation) { e.Subject, e.Closest[0].Image = nil, nil },
		"":             func(e *pipeline.Explanation) { *e = pipeline.Explanation{} },
	} {
		e := newScarfExplanation()
		change(&e)
		var titles []string
		for _, p := range listPanels(e) {
			titles = append(titles, p.title)
		}
		if got := strings.Join(titles, ", "); got != expected || DrawPicture(e).Bounds().Empty() {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
}

func TestAnyLabelIsLegible(t *testing.T) {
	face := newCanvas(image.Pt(1, 1)).plain
	for label, expected := range map[string]string{"Sánchez": "Sánchez", "김\n": `[AE40]\n`} {
		if got := fitText(face, label, 100); got != expected {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
	got := fitText(face, "a"+strings.Repeat("W", 500)+"z", 100)
	if font.MeasureString(face, got).Ceil() > 100 || !strings.HasPrefix(got, "aW") || !strings.HasSuffix(got, "Wz") {
		t.Errorf("a long label became %q", got)
	}
}

func TestEachQueryGetsAFileOfItsOwn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "why")
	broken := errors.New("the gallery broke")
	queries := func(yield func(pipeline.Explanation, error) bool) {
		for _, path := range []string{"a/1.png", "b/A/1.png", "../../x", "-", "bad"} {
			answer := pipeline.Answer{Path: path, Status: pipeline.NoFace}
			if path == "bad" {
				answer.Status = pipeline.Failed
			}
			yield(pipeline.Explanation{Answer: answer}, nil)
		}
		yield(pipeline.Explanation{}, broken)
	}
	var errs []error
	for _, err := range Save(dir, queries) {
		errs = append(errs, err)
	}
	if !slices.Equal(errs, []error{nil, nil, nil, nil, nil, broken}) {
		t.Errorf("errors: %v", errs)
	}
	entries, _ := os.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		got = append(got, strings.TrimSuffix(entry.Name(), ".explained.png"))
	}
	if expected := []string{"A_1_png.2", "_", "a_1_png", "x"}; !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func BenchmarkPNG(b *testing.B) {
	e := newScarfExplanation()
	for b.Loop() {
		EncodePNG(DrawPicture(e))
	}
}
