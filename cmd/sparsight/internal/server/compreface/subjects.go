package compreface

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/compat"
	"github.com/sparsight/sparsight/pipeline/source"
)

const maxEmptySubjects = 10_000

var errSubjectExists = errors.New("the subject already exists")

// A subjectService manages subjects. A gallery has no class without samples, so a subject
// that is created ahead of its first example is kept in memory.
type subjectService struct {
	mutex         sync.Mutex
	emptySubjects map[string]bool
}

func (s *subjectService) addEmptySubject(label string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.emptySubjects) >= maxEmptySubjects {
		return fmt.Errorf("%w: %d subjects have no example yet", api.ErrTooLarge, maxEmptySubjects)
	}
	s.emptySubjects[label] = true
	return nil
}

func (s *subjectService) removeEmptySubject(label string) (existed bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	existed = s.emptySubjects[label]
	delete(s.emptySubjects, label)
	return existed
}

func (s *subjectService) listLabels(ctx context.Context, b api.Backend) ([]string, error) {
	labels, err := compat.ListLabels(ctx, b)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	labels = slices.AppendSeq(labels, maps.Keys(s.emptySubjects))
	slices.SortFunc(labels, source.NaturalCompare)
	return slices.Compact(labels), err
}

func parseSubjectBody(r *api.Request) (label string, err error) {
	var body struct {
		Subject  string `json:"subject"`
		Endpoint string `json:"api_endpoint"` // the Python SDK repeats the path's name here
	}
	if err := r.DecodeJSON(&body, `{"subject": "alice"}`); err != nil {
		return "", err
	}
	return api.CleanLabel("subject", body.Subject)
}

func (s *subjectService) listSubjects(ctx context.Context, b api.Backend, _ *api.Request) (any, error) {
	labels, err := s.listLabels(ctx, b)
	return map[string]any{"subjects": labels}, err
}

func (s *subjectService) addSubject(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	label, labelErr := parseSubjectBody(r)
	labels, err := s.listLabels(ctx, b)
	if err := cmp.Or(labelErr, err); err != nil {
		return nil, err
	}
	if slices.Contains(labels, label) {
		return nil, fmt.Errorf("%w: %q", errSubjectExists, label)
	}
	return api.Response{Status: http.StatusCreated, Body: map[string]string{"subject": label}}, s.addEmptySubject(label)
}

// renameSubject merges two subjects if the new name exists.
func (s *subjectService) renameSubject(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	from, fromErr := api.CleanLabel("subject", r.PathValue("name"))
	to, toErr := parseSubjectBody(r)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	wasEmpty := s.removeEmptySubject(from)
	err := b.Rename(ctx, from, to, true)
	if wasEmpty && compat.IsNotEnrolled(err) {
		err = s.addEmptySubject(to)
	}
	return map[string]bool{"updated": true}, err
}

func (s *subjectService) deleteSubject(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	label, err := api.CleanLabel("subject", r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	wasEmpty := s.removeEmptySubject(label)
	if _, err = b.Remove(ctx, label); wasEmpty && compat.IsNotEnrolled(err) {
		err = nil
	}
	return map[string]string{"subject": label}, err
}

func (s *subjectService) deleteAllSubjects(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	classCount, _, err := removeAllClasses(ctx, b, r)
	if err != nil {
		return nil, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	classCount += len(s.emptySubjects)
	clear(s.emptySubjects)
	return map[string]int{"deleted": classCount}, nil
}
