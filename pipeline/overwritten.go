package pipeline

import (
	"context"
	"path"
	"strings"

	"github.com/sparsight/sparsight/datastore"
)

// Overwrite is a sample whose file was enrolled again, under the same name and
// label, with other content. The gallery keeps both until one is removed.
type Overwrite struct {
	Older   Sample `json:"older"`
	NewerID int64  `json:"newer_id"`
}

// findOverwrites pairs each sample with the newest one of its class that has its name.
func findOverwrites(classes []datastore.Class) (overwrites []Overwrite) {
	for _, class := range classes {
		newestIDs := make(map[string]int64, len(class.Samples))
		for _, sample := range class.Samples {
			newestIDs[sample.Name] = sample.ID
		}
		for _, sample := range class.Samples {
			if newestID := newestIDs[sample.Name]; newestID != sample.ID && isFileName(sample.Name, class.Label) {
				overwrites = append(overwrites, Overwrite{Sample{ID: sample.ID, Label: class.Label, Name: sample.Name}, newestID})
			}
		}
	}
	return overwrites
}

// listOverwrites returns the samples from before this enrolment that have the name of one that it added.
func (e *enroller) listOverwrites(ctx context.Context) (overwrites []Overwrite, err error) {
	if e.existing == nil || e.Added == 0 {
		return nil, nil
	}
	isAdded := make(map[int64]bool, e.Added)
	for _, result := range e.Results {
		isAdded[result.SampleID] = isAdded[result.SampleID] || result.Added
	}
	classes, err := e.existing.ListChangedClasses(ctx, e.initial.Revision)
	for _, overwrite := range findOverwrites(classes) {
		if isAdded[overwrite.NewerID] && !isAdded[overwrite.Older.ID] {
			overwrites = append(overwrites, overwrite)
		}
	}
	return overwrites, err
}

// isFileName is false for the placeholder that names an image in memory or a request's body.
func isFileName(name, label string) bool {
	return path.Ext(name) != "" && !strings.HasPrefix(name, label+"#")
}
