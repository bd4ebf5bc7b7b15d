package pipeline

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"slices"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/datastore"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/matrixfile"
	"github.com/sparsight/sparsight/pipeline/source"
)

// Info sums up a gallery.
type Info struct {
	FeatureConfig FeatureConfig     `json:"recipe"`
	Settings      classify.Settings `json:"settings"` // of the last training
	Classes       int               `json:"classes"`
	Samples       int               `json:"samples"`
	Model         *ModelInfo        `json:"model"` // nil if the next query has to fit one
}

// Info describes the gallery as it is. It fits nothing.
func (g *Gallery) Info(ctx context.Context) (Info, error) {
	counts, err := g.loadCounts(ctx)
	if err != nil {
		return Info{}, err
	}
	info := Info{Classes: counts.ClassCount, Samples: counts.SampleCount}
	if info.FeatureConfig, info.Settings, err = g.parseState(counts.State); err != nil {
		return Info{}, err
	}
	if f := g.current.Load(); f != nil && f.Revision == counts.Revision {
		info.Model = new(f.getInfo())
		return info, nil
	}
	s, stored, err := g.loadStored(ctx)
	if errors.Is(err, ErrEmpty) || errors.Is(err, ErrUnregistered) || errors.Is(err, features.ErrFaceModelUnreadable) {
		return info, nil
	} else if err != nil {
		return Info{}, err
	}
	if r := s.restoreRecognizer(stored); r != nil && len(stored.ClassRecords) == len(s.Classes) {
		info.Model = new((&fittedModel{r, s, stored}).getInfo())
	}
	return info, nil
}

// Class is a person or an object.
type Class struct {
	Label   string `json:"label"`
	Samples int    `json:"samples"`
	Cover   int64  `json:"cover"` // the ID of its first sample

	ID       int64 `json:"id"`       // never reused, and kept by a rename
	Revision int64 `json:"revision"` // increases when the label or the samples change
}

// List returns the classes, in natural order of their labels.
func (g *Gallery) List(ctx context.Context) ([]Class, error) {
	store, err := g.getStore(ctx)
	if errors.Is(err, ErrEmpty) {
		return []Class{}, nil
	} else if err != nil {
		return nil, err
	}
	summaries, err := store.ListClasses(ctx)
	list := make([]Class, len(summaries))
	for i, s := range summaries {
		list[i] = Class{Label: s.Label, Samples: s.SampleCount, Cover: s.FirstSampleID, ID: s.ID, Revision: s.Revision}
	}
	slices.SortFunc(list, func(a, b Class) int { return source.NaturalCompare(a.Label, b.Label) })
	return list, err
}

// Sample is one enrolled image or vector. Its ID is never given to another.
type Sample struct {
	ID    int64  `json:"id"`
	Label string `json:"label"`
	Name  string `json:"name"` // where it came from
}

// Samples returns a class's samples, oldest first, or every class's if the label
// is empty.
func (g *Gallery) Samples(ctx context.Context, label string) ([]Sample, error) {
	store, err := g.getStore(ctx)
	switch {
	case errors.Is(err, ErrEmpty) && label == "":
		return []Sample{}, nil
	case errors.Is(err, ErrEmpty):
		_, err = findClass(nil, label)
	}
	if err != nil {
		return nil, err
	}
	if label == "" {
		catalog, err := store.Catalog(ctx)
		slices.SortFunc(catalog.Classes, func(a, b datastore.Class) int { return source.NaturalCompare(a.Label, b.Label) })
		return listSamples(catalog.Classes), err
	}
	if label, err = source.CleanLabel(label); err != nil {
		return nil, err
	}
	class, err := store.FindClass(ctx, label)
	return listSamples([]datastore.Class{class}), err
}

// Crop returns what the gallery keeps of a sample's image.
func (g *Gallery) Crop(ctx context.Context, id int64) (image.Image, error) {
	store, err := g.getStore(ctx)
	if err != nil {
		return nil, err
	}
	contents, err := store.Contents(ctx, id)
	if err != nil {
		return nil, err
	}
	var c Crop
	if c.UnmarshalBinary(contents[0]) != nil {
		return nil, fmt.Errorf("an image of sample %d is %w", id, ErrNotFound)
	}
	return c.Subject(), nil
}

// Rename gives a class another label. If that is taken, the two classes become
// one when merge is set, and otherwise the error is [ErrExists].
func (g *Gallery) Rename(ctx context.Context, from, to string, merge bool) error {
	return g.edit(ctx, []string{from, to}, func(store *datastore.Store, labels []string) error {
		return store.Rename(ctx, labels[0], labels[1], merge)
	})
}

// RenameClass is [Gallery.Rename] for a class as [Gallery.List] returned it. It
// fails with [ErrStale] if the class has changed since, and with [ErrNotFound] if
// it is gone.
func (g *Gallery) RenameClass(ctx context.Context, id, revision int64, to string, merge bool) error {
	return g.edit(ctx, []string{to}, func(store *datastore.Store, labels []string) error {
		return store.RenameClass(ctx, datastore.ClassVersion{ID: id, Revision: revision}, labels[0], merge)
	})
}

// RemoveClass is [Gallery.Remove] for a class as [Gallery.List] returned it, with
// the errors of [Gallery.RenameClass].
func (g *Gallery) RemoveClass(ctx context.Context, id, revision int64) (sampleCount int, err error) {
	err = g.edit(ctx, nil, func(store *datastore.Store, _ []string) (err error) {
		sampleCount, err = store.RemoveClass(ctx, datastore.ClassVersion{ID: id, Revision: revision})
		return err
	})
	if err != nil {
		return 0, err
	}
	return sampleCount, nil
}

// Remove erases classes from the file, and returns how many samples they had.
// It removes nothing unless it finds them all.
func (g *Gallery) Remove(ctx context.Context, labels ...string) (samples int, err error) {
	err = g.edit(ctx, labels, func(store *datastore.Store, labels []string) (err error) {
		samples, err = store.Remove(ctx, labels...)
		return err
	})
	if err != nil {
		return 0, err
	}
	return samples, nil
}

// RemoveSample erases samples from the file, and any class that they leave
// empty. It removes nothing unless it finds them all.
func (g *Gallery) RemoveSample(ctx context.Context, ids ...int64) error {
	return g.edit(ctx, nil, func(store *datastore.Store, _ []string) error { return store.RemoveSamples(ctx, ids...) })
}

// edit makes a change, with labels spelled as they are stored.
func (g *Gallery) edit(ctx context.Context, labels []string, change func(*datastore.Store, []string) error) error {
	store, err := g.getStore(ctx)
	if err != nil {
		return err
	}
	clean := make([]string, len(labels))
	for i, label := range labels {
		if clean[i], err = source.CleanLabel(label); err != nil {
			return err
		}
	}
	return change(store, clean)
}

// Backup copies the gallery to a new file, while others may go on using it.
func (g *Gallery) Backup(ctx context.Context, path string) error {
	store, err := g.getStore(ctx)
	if err != nil {
		return err
	}
	return store.Backup(ctx, path)
}

// Export writes a NumPy .npz archive. Its arrays features, labels and names have
// a row for each sample; atoms and atom_labels have one for each of the model's
// atoms. Those are of the first feature group; another's arrays have its name as a prefix.
func (g *Gallery) Export(ctx context.Context, w io.Writer) error {
	f, err := g.refreshModel(ctx)
	if err != nil {
		return err
	}
	views, samples, err := f.loadFirstViews(ctx, f.samples)
	if err != nil {
		return err
	}
	matrices, texts := map[string]matrix.Matrix{}, map[string][]string{}
	for _, s := range samples {
		texts["labels"], texts["names"] = append(texts["labels"], s.Label), append(texts["names"], s.Name)
	}
	for i, group := range f.Model().Groups() {
		prefix := ""
		if i > 0 {
			prefix = group.Name + "_"
		}
		matrices[prefix+"features"] = views[i].Clone()
		matrices[prefix+"atoms"], texts[prefix+"atom_labels"], _ = f.Model().Atoms(i)
	}
	return matrixfile.WriteNPZ(w, matrices, texts)
}
