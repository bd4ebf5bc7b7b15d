package pipeline_test

import (
	"fmt"
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func expectFindings(t *testing.T, g *pipeline.Gallery, expected ...string) []pipeline.Finding {
	t.Helper()
	findings, err := g.Check(t.Context())
	must(t, err)
	if got := sliceutil.Map(findings, func(f pipeline.Finding) string { return fmt.Sprint(f.Kind, " ", f.Sample.Label) }); !slices.Equal(got, expected) {
		t.Fatalf("found %v, expected %q", findings, expected)
	}
	return findings
}

func TestCheckFindsBadSamples(t *testing.T) {
	g := open(t, newPath(t), small)
	enroll(t, g, drawPeople(1, 6, 3))
	brighter, dark := drawPattern(3, 0), image.NewGray(image.Rect(0, 0, 24, 32))
	for i := range brighter.Pix {
		brighter.Pix[i] += 10
	}
	dark.Pix[100] = 1
	enroll(t, g,
		source.Bytes("other.png", label(1), synth.PNG(drawPattern(2, 7))),
		source.Bytes("copy.png", label(3), synth.PNG(brighter)),
		source.Bytes("dark.png", label(4), synth.PNG(dark)))
	findings := expectFindings(t, g, "unusable person-4", "duplicate person-3", "mislabelled person-1")
	if names := sliceutil.Map(findings, func(f pipeline.Finding) string { return f.Sample.Name }); !slices.Equal(names, []string{"dark.png", "copy.png", "other.png"}) {
		t.Errorf("the samples are %q", names)
	}
}

func TestCheckFindsOneSubjectUnderTwoLabels(t *testing.T) {
	// The larger gallery has more classes than a sample is scored against.
	for classCount, shotCount := range map[int]int{6: 3, 160: 1} {
		g := open(t, newPath(t), small)
		enroll(t, g, drawPeople(1, classCount, shotCount))
		for shot := range shotCount {
			enroll(t, g, source.Images("alias", drawPattern(2, 10+shot)))
		}
		if detail := expectFindings(t, g, "same-subject person-2")[0].Detail; !strings.Contains(detail, `"person-2" and "alias"`) {
			t.Errorf("the detail is %q", detail)
		}
	}
}

func TestOverwrittenFileIsReported(t *testing.T) {
	g := open(t, newPath(t), small)
	newFile := func(name string, person, shot int) source.Source {
		return source.Bytes(name, label(1), synth.PNG(drawPattern(person, shot)))
	}
	enroll(t, g, newFile("a.png", 9, 0), newFile("b.png", 1, 1), drawPeople(2, 3, 2))
	result := enroll(t, g, newFile("a.png", 1, 0), newFile("b.png", 1, 1))
	expected := pipeline.Overwrite{Older: pipeline.Sample{ID: 1, Label: label(1), Name: "a.png"}, NewerID: 7}
	if !slices.Equal(result.Overwritten, []pipeline.Overwrite{expected}) {
		t.Errorf("got %v, expected %v", result.Overwritten, expected)
	}
	if result := enroll(t, g, newFile("c.png", 1, 2)); result.Overwritten != nil {
		t.Errorf("a later enrolment reports %v", result.Overwritten)
	}
	expectFindings(t, g, "overwritten person-1")
	must(t, g.RemoveSample(t.Context(), 1))
	expectFindings(t, g)
}
