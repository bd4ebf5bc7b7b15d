package evaluate

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func TestOpenSetAcceptsExactlyWhatAGalleryAccepts(t *testing.T) {
	directory := writeDataset(t, 16, 5, drawFace)
	for _, settings := range []classify.Settings{{}, {FalseAccept: 0.5}, {Method: "crc", FalseAccept: 0.3}} {
		report := mustRun(t, directory, Protocol{Train: `p[0-4]/[12]\.png`, OpenSet: true}, Options{Settings: settings})

		gallery, err := pipeline.Create(t.Context(), filepath.Join(t.TempDir(), "gallery.db"), pipeline.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer gallery.Close()
		_, enrollErr := gallery.Enroll(t.Context(), source.Open(directory, source.Options{Exclude: `p([5-9]|1\d)/|[345]\.png`}))
		_, trainErr := gallery.Train(t.Context(), settings)
		if err := errors.Join(enrollErr, trainErr); err != nil {
			t.Fatal(err)
		}
		counts := map[bool]int{}
		for _, p := range report.Results[0].Predictions {
			counts[p.Accepted]++
			for answer, err := range gallery.ClassifyAll(t.Context(), source.Open(filepath.Join(directory, p.Path), source.Options{}), pipeline.Query{}) {
				if err != nil || (answer.Status == pipeline.Match) != p.Accepted || answer.Candidates[0].Label != p.Label {
					t.Errorf("%+v: evaluate gives %+v; the gallery gives %s, %v, %v", settings, p, answer.Status, answer.Candidates, err)
				}
			}
		}
		if counts[true] == 0 || counts[false] == 0 {
			t.Errorf("%+v: %d probes are accepted and %d rejected; expected some of each", settings, counts[true], counts[false])
		}
	}
}
