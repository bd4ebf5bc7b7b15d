package compreface

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"uuid"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/compat"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
)

// An example is CompreFace's term for a sample.
type example struct {
	ImageID uuid.UUID `json:"image_id"`
	Subject string    `json:"subject"`
}

// formatImageID returns a version 8 UUID whose last 62 bits are sampleID.
func formatImageID(sampleID int64) uuid.UUID {
	const versionByte, variantBit = 0x80, 1 << 63
	id := uuid.UUID{6: versionByte}
	binary.BigEndian.PutUint64(id[8:], variantBit|uint64(sampleID))
	return id
}

func newExample(sample pipeline.Sample) example {
	return example{formatImageID(sample.ID), sample.Label}
}

// findSamples returns the samples that have one of imageIDs, in the gallery's order.
func findSamples(ctx context.Context, b api.Backend, imageIDs ...string) (matches []pipeline.Sample, _ error) {
	requested := map[uuid.UUID]bool{}
	for _, text := range imageIDs {
		id, err := uuid.Parse(text)
		if err != nil {
			return nil, usererror.Usagef("the image ID %.64q is not a UUID", text)
		}
		requested[id] = true
	}
	samples, err := b.Samples(ctx, "")
	for _, sample := range samples {
		if requested[formatImageID(sample.ID)] {
			matches = append(matches, sample)
		}
	}
	return matches, err
}

func findSample(ctx context.Context, b api.Backend, imageID string) (pipeline.Sample, error) {
	samples, err := findSamples(ctx, b, imageID)
	if len(samples) == 0 {
		return pipeline.Sample{}, cmp.Or(err, fmt.Errorf("the image %s is %w", imageID, pipeline.ErrNotFound))
	}
	return samples[0], err
}

func (s *subjectService) addExample(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	label, labelErr := r.Label("subject")
	upload, err := getImage(r, "file")
	if err := cmp.Or(labelErr, err); err != nil {
		return nil, err
	}
	sampleID, err := compat.EnrollFace(ctx, b, upload, label)
	if err != nil {
		return nil, err
	}
	s.removeEmptySubject(label)
	return api.Response{Status: http.StatusCreated, Body: example{formatImageID(sampleID), label}}, nil
}

func listExamples(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	const defaultPageSize = 20
	page, pageErr := r.Int("page", 0, math.MaxInt32, 0)
	pageSize, err := r.Int("size", 1, math.MaxInt32, defaultPageSize)
	if err := cmp.Or(pageErr, err); err != nil {
		return nil, err
	}
	samples, err := b.Samples(ctx, r.Parameters.Get("subject"))
	if err != nil && !compat.IsNotEnrolled(err) {
		return nil, err
	}
	examples := []example{}
	for i := page * pageSize; i < min((page+1)*pageSize, len(samples)); i++ {
		examples = append(examples, newExample(samples[i]))
	}
	return map[string]any{
		"faces": examples, "page_number": page, "page_size": pageSize,
		"total_pages": (len(samples) + pageSize - 1) / pageSize, "total_elements": len(samples),
	}, nil
}

func getExampleImage(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	sample, err := findSample(ctx, b, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return b.ReadSampleImage(ctx, sample.ID)
}

func deleteExample(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	sample, err := findSample(ctx, b, r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return newExample(sample), b.RemoveSample(ctx, sample.ID)
}

// deleteExamples ignores the IDs that are not in the gallery.
func deleteExamples(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	var imageIDs []string
	if err := r.DecodeJSON(&imageIDs, fmt.Sprintf(`["%s"]`, formatImageID(1))); err != nil {
		return nil, err
	}
	samples, err := findSamples(ctx, b, imageIDs...)
	examples, sampleIDs := make([]example, len(samples)), make([]int64, len(samples))
	for i, sample := range samples {
		examples[i], sampleIDs[i] = newExample(sample), sample.ID
	}
	if err != nil || len(samples) == 0 {
		return examples, err
	}
	return examples, b.RemoveSample(ctx, sampleIDs...)
}

// deleteSubjectExamples succeeds for an unknown subject, which Double Take deletes before it trains.
func deleteSubjectExamples(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	if r.Parameters.Get("subject") == "" {
		_, sampleCount, err := removeAllClasses(ctx, b, r)
		return map[string]int{"deleted": sampleCount}, err
	}
	label, err := r.Label("subject")
	if err != nil {
		return nil, err
	}
	sampleCount, err := b.Remove(ctx, label)
	if compat.IsNotEnrolled(err) {
		err = nil
	}
	return map[string]int{"deleted": sampleCount}, err
}

// removeAllClasses requires all=true. The SDKs send the same request for "delete everyone"
// as for a subject whose name is empty by mistake.
func removeAllClasses(ctx context.Context, b api.Backend, r *api.Request) (classCount, sampleCount int, err error) {
	if confirmed, err := r.Bool("all"); !confirmed {
		return 0, 0, cmp.Or(err, usererror.Hint(usererror.Usagef("the request names no subject"), "to delete every subject, add the parameter all=true"))
	}
	labels, err := compat.ListLabels(ctx, b)
	if err != nil || len(labels) == 0 {
		return 0, 0, err
	}
	sampleCount, err = b.Remove(ctx, labels...)
	return len(labels), sampleCount, err
}
