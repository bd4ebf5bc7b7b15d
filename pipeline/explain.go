package pipeline

import (
	"context"
	"image"
	"iter"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/raster"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

// Explanation is the evidence behind an answer. It concerns the best candidate,
// whether or not that is a match.
type Explanation struct {
	Answer    Answer       `json:"answer"`
	Threshold float32      `json:"threshold"`
	Subject   image.Image  `json:"-"`       // the aligned crop; nil if there is none
	Groups    []GroupScore `json:"groups"`  // each feature group's part in the best candidate's score
	Blocks    []Block      `json:"blocks"`  // empty unless the features are local
	Closest   []Neighbour  `json:"closest"` // the best class's first, then the runners-up's

	// For pixels and random faces: the mixture of the best class's crops whose
	// features are nearest to the query's, and the size of its error.
	Reconstruction image.Image `json:"-"`
	Residual       image.Image `json:"-"`
}

// GroupScore is one feature group's term in a fused score.
type GroupScore struct {
	Name  string    `json:"name"`
	Score float32   `json:"score"`           // times the group's weight
	Atoms []AtomFit `json:"atoms,omitempty"` // of an embedding, nearest first
}

// AtomFit is the cosine between a probe and the best class's atom for one view of its
// samples, such as "plain" or "sunglasses".
type AtomFit = classify.AtomFit

// Block is how well the best class accounts for one part of the subject.
type Block struct {
	Region  features.Region `json:"region"`
	Fit     float32         `json:"fit"`
	Covered bool            `json:"covered"`
}

// Neighbour is an enrolled sample that resembles the query.
type Neighbour struct {
	Sample     int64       `json:"sample"`
	Name       string      `json:"name"`
	Label      string      `json:"label"`
	Similarity float32     `json:"similarity"` // the cosine between their features
	Image      image.Image `json:"-"`          // nil for a vector
}

// Explain is [Gallery.ClassifyAll] with the evidence for each answer.
func (g *Gallery) Explain(ctx context.Context, src source.Source, q Query) iter.Seq2[Explanation, error] {
	return streamResults(ctx, g, src, q, func(m *fittedModel, r recognize.Result) (Explanation, error) { return m.explainResult(ctx, r, q) })
}

// neighbourCounts is the number of samples that are shown of each leading class.
var neighbourCounts = []int{3, 1, 1}

const (
	maxComparedSamples = 512 // of a class; a larger one is sampled evenly
	maxMixedSamples    = 32  // in a reconstruction
)

func (m *fittedModel) explainResult(ctx context.Context, r recognize.Result, q Query) (e Explanation, err error) {
	e = Explanation{Answer: r.Answer, Threshold: m.Model().Threshold(m.GetRate(q)), Groups: []GroupScore{}, Blocks: []Block{}, Closest: []Neighbour{}}
	if r.Crop.Image != nil {
		e.Subject = r.Crop.Subject()
	}
	if len(r.Scores.Ranking) == 0 {
		return e, nil
	}
	evidence, err := m.Explain(ctx, r, r.Candidates[0].Label)
	if err != nil {
		return e, err
	}
	for i, group := range m.Model().Groups() {
		e.Groups = append(e.Groups, GroupScore{group.Name, evidence[i].Score, evidence[i].Atoms})
		for block, fit := range evidence[i].Fit {
			e.Blocks = append(e.Blocks, Block{group.Regions[block], fit, evidence[i].Occluded[block]})
		}
	}
	probe := slices.Clone(r.Probe.Views[0].Row(0))
	kernel.Normalize(probe)
	kind := m.preprocessor.Config().Features
	for rank, candidate := range r.Candidates[:min(len(r.Candidates), len(neighbourCounts))] {
		count, reconstructs := neighbourCounts[rank], rank == 0 && (kind == features.Pixels || kind == features.RandomFaces)
		if reconstructs {
			count = maxMixedSamples
		}
		neighbours, rows, err := m.findNeighbours(ctx, probe, candidate.Label, count)
		if err == nil && reconstructs && len(neighbours) > 0 {
			err = e.reconstruct(ctx, probe, neighbours, rows)
		}
		if err != nil {
			return e, err
		}
		e.Closest = append(e.Closest, neighbours[:min(len(neighbours), neighbourCounts[rank])]...)
	}
	return e, nil
}

// findNeighbours returns the count samples of a class that are most similar to a unit
// probe in the first feature group, and their features at unit length.
func (s *snapshot) findNeighbours(ctx context.Context, probe []float32, label string, count int) ([]Neighbour, matrix.Matrix, error) {
	class, err := findClass(s.Classes, label)
	if err != nil {
		return nil, matrix.Matrix{}, err
	}
	views, samples, err := s.loadFirstViews(ctx, sliceutil.SampleEvenly(listSamples([]datastore.Class{class}), maxComparedSamples))
	if err != nil {
		return nil, matrix.Matrix{}, err
	}
	rows := views[0]
	kernel.NormalizeRows(rows)
	cosines := make([]float32, rows.Rows)
	for i := range cosines {
		cosines[i] = kernel.Dot(probe, rows.Row(i))
	}
	order := sliceutil.SelectTop(cosines, count)
	neighbours := make([]Neighbour, len(order))
	for j, i := range order {
		neighbours[j] = Neighbour{Sample: samples[i].ID, Name: samples[i].Name, Label: label, Similarity: cosines[i]}
		if c, err := s.loadCrop(ctx, samples[i]); err != nil {
			return nil, matrix.Matrix{}, err
		} else if c.Image != nil {
			neighbours[j].Image = c.Subject()
		}
	}
	return neighbours, rows.Pick(order), nil
}

// reconstruct codes the query over its neighbours' features. Those are linear in
// the pixels, so the same code mixes their pictures into the query's.
func (e *Explanation) reconstruct(ctx context.Context, probe []float32, neighbours []Neighbour, rows matrix.Matrix) error {
	code, err := sparse.Encode(ctx, sparse.Ridge{Lambda: 1e-3}, rows, matrix.From(1, len(probe), probe))
	if err != nil {
		return err
	}
	var subject, grey matrix.Matrix
	raster.Grey(&subject, e.Subject)
	mixture, resized := matrix.New(subject.Rows, subject.Cols), matrix.New(subject.Rows, subject.Cols)
	for i, neighbour := range neighbours {
		if neighbour.Image != nil {
			raster.Grey(&grey, neighbour.Image)
			raster.Resize(resized, grey)
			kernel.Normalize(resized.Data)
			kernel.Axpy(code.At(0, i), resized.Data, mixture.Data)
		}
	}
	// Least squares restores the brightness, which scaling to unit length lost.
	kernel.Normalize(mixture.Data)
	kernel.Scale(kernel.Dot(mixture.Data, subject.Data), mixture.Data)
	for i, level := range mixture.Data {
		subject.Data[i] = max(subject.Data[i]-level, level-subject.Data[i])
	}
	e.Reconstruction, e.Residual = raster.Image(mixture), raster.Image(subject)
	return nil
}
