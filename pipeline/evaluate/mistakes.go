package evaluate

import (
	"cmp"
	"context"
	"image"
	"slices"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

// Mistake is a wrong answer, with thumbnails.
type Mistake struct {
	Prediction
	Query image.Image // as it was given to the model
	Named image.Image // a training image of the class that it named
	True  image.Image // and of the true class, unless that is an impostor
}

// listMistakes returns the wrong names that were given with the highest scores, each image once.
func (e *evaluation) listMistakes(ctx context.Context, r *Result, jobs []*job) (mistakes []Mistake) {
	if e.Mistakes == 0 || e.hasVectors() {
		return nil
	}
	wrong := slices.DeleteFunc(slices.Clone(r.Predictions), func(p Prediction) bool {
		return p.Rank == 1 || p.Label == "" || e.protocol.OpenSet && !p.Accepted
	})
	slices.SortStableFunc(wrong, func(a, b Prediction) int { return cmp.Compare(b.Score, a.Score) })
	for _, p := range wrong {
		if len(mistakes) == e.Mistakes {
			break
		}
		if slices.ContainsFunc(mistakes, func(m Mistake) bool { return m.entry == p.entry }) {
			continue
		}
		j := jobs[p.Split-1]
		loadExample := func(label string) image.Image {
			if n := slices.IndexFunc(j.split.train, func(i int) bool { return e.entries[i].Label == label }); n >= 0 {
				return e.loadThumbnail(ctx, probe{entry: j.split.train[n]}, j.preprocessor)
			}
			return nil
		}
		m := Mistake{p, e.loadThumbnail(ctx, newProbe(p.entry, r.Occlusion, j.split), j.preprocessor), loadExample(p.Label), loadExample(p.Truth)}
		if m.Query != nil && m.Named != nil {
			mistakes = append(mistakes, m)
		}
	}
	return mistakes
}

// loadThumbnail returns nil for a file that can no longer be read.
func (e *evaluation) loadThumbnail(ctx context.Context, p probe, preprocessor *recognize.Preprocessor) (thumbnail image.Image) {
	const side = 128
	err := e.withInput(ctx, p, preprocessor, func(in recognize.Input) error {
		thumbnail = imaging.Fit(imaging.Crop(in.Image, findSubject(ctx, in.Image, preprocessor)), side, side, imaging.Linear)
		return nil
	})
	if err != nil {
		e.recordFailure(e.entries[p.entry].Name, err)
	}
	return thumbnail
}
