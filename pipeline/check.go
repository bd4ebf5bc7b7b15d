package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/matrix"
)

// The kinds of finding. The first two are certain; the others are for a person
// to review.
const (
	Damaged     = "damaged"      // the file's structure
	Unusable    = "unusable"     // a sample that cannot be read, or is blank
	Overwritten = "overwritten"  // a newer sample of its class has the same name; see [Overwrite]
	Duplicate   = "duplicate"    // the same picture as an earlier sample, in another file
	SameSubject = "same-subject" // the sample's class and another match each other
	Mislabelled = "mislabelled"  // held out of training, it matches another class
)

// Finding is a fault of a gallery, or a probable one.
type Finding struct {
	Kind   string `json:"kind"`
	Sample Sample `json:"sample,omitzero"` // zero if it concerns the whole file
	Detail string `json:"detail"`
}

// Check reads the whole file and tests its integrity. If that holds, it returns the
// other kinds of finding. It runs no network on a sample whose features are stored.
func (g *Gallery) Check(ctx context.Context) ([]Finding, error) {
	store, err := g.getStore(ctx)
	if err != nil {
		return nil, err
	}
	faults, err := store.CheckIntegrity(ctx)
	c := checker{gallery: g, findings: []Finding{}}
	for _, fault := range faults {
		c.addFinding(Damaged, Sample{}, "%s", fault)
	}
	if err != nil || len(faults) > 0 {
		return c.findings, err
	}
	if c.snapshot, err = g.takeSnapshot(ctx); errors.Is(err, ErrEmpty) {
		return c.findings, nil
	} else if err != nil {
		return nil, err
	}
	usable, thumbnails, err := c.inspectContents(ctx)
	if err != nil {
		return nil, err
	}
	for _, o := range findOverwrites(c.Classes) {
		c.addFinding(Overwritten, o.Older, "a file of this name was enrolled again with other content, as sample %d", o.NewerID)
	}
	for i, original := range findDuplicates(thumbnails) {
		if original != i {
			c.addFinding(Duplicate, usable[i], "the same picture as sample %d of %q (%s)", usable[original].ID, usable[original].Label, usable[original].Name)
		}
	}
	err = c.checkLabels(ctx, usable)
	return c.findings, err
}

type checker struct {
	*snapshot
	gallery  *Gallery
	findings []Finding
}

func (c *checker) addFinding(kind string, sample Sample, format string, args ...any) {
	c.findings = append(c.findings, Finding{kind, sample, fmt.Sprintf(format, args...)})
}

// inspectContents returns the samples that can be used and, unless they are vectors, their thumbnails.
func (c *checker) inspectContents(ctx context.Context) (usable []Sample, thumbnails matrix.Matrix, err error) {
	const minContrast = 0.5 // in grey levels of 255: the dimmest usable pictures have several
	var rows [][]float32
	done := 0
	for batch := range slices.Chunk(c.samples, batchSize) {
		contents, err := c.store.Contents(ctx, listIDs(batch)...)
		if err != nil {
			return nil, thumbnails, err
		}
		batchRows, faults := make([][]float32, len(batch)), make([]string, len(batch))
		parallel.Each(len(batch), func(_, i int) {
			var contrast float32
			if content, err := c.preprocessor.UnmarshalContent(contents[i]); err != nil {
				faults[i] = "its stored content is missing or damaged"
			} else if content.Vector == nil {
				if batchRows[i], contrast = computeThumbnail(content.Crop.Subject()); contrast < minContrast {
					faults[i] = "the picture is all but blank"
				}
			}
		})
		for i, sample := range batch {
			if faults[i] != "" {
				c.addFinding(Unusable, sample, "%s", faults[i])
			} else if usable = append(usable, sample); batchRows[i] != nil {
				rows = append(rows, batchRows[i])
			}
		}
		done += len(batch)
		c.gallery.reportProgress("reading", done, len(c.samples))
	}
	return usable, matrix.FromRows(rows), nil
}
