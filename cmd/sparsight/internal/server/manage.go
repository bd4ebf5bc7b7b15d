package server

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
)

func parseID(r *api.Request) (int64, error) {
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		return 0, usererror.Usagef("%.64q is not an ID", r.PathValue("id"))
	}
	return id, nil
}

// parseClassVersion returns the class's ID, and the revision at which the client saw it.
func parseClassVersion(r *api.Request) (id, revision int64, err error) {
	if revision, err = strconv.ParseInt(r.Parameters.Get("revision"), 10, 64); err != nil {
		return 0, 0, usererror.Usagef("revision must be the integer that GET /classes gives")
	}
	id, err = parseID(r)
	return id, revision, err
}

func listClasses(ctx context.Context, b api.Backend, _ *api.Request) (any, error) {
	info, err := b.Info(ctx)
	if err != nil {
		return nil, err
	}
	classes, err := b.List(ctx)
	return map[string]any{"gallery": info, "classes": classes}, err
}

func listSamples(ctx context.Context, b api.Backend, r *api.Request) (_ any, err error) {
	var label string
	if r.Parameters.Has("label") {
		if label, err = r.Label("label"); err != nil {
			return nil, err
		}
	}
	samples, err := b.Samples(ctx, label)
	return map[string]any{"samples": samples}, err
}

type renameBody struct {
	From  string `json:"from"`
	To    string `json:"to"`
	Merge bool   `json:"merge"`
}

func renameClassByLabel(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	var body renameBody
	if err := r.DecodeJSON(&body, `{"from": "alise", "to": "alice"}`); err != nil {
		return nil, err
	}
	from, fromErr := api.CleanLabel("from", body.From)
	to, toErr := api.CleanLabel("to", body.To)
	if err := cmp.Or(fromErr, toErr); err != nil {
		return nil, err
	}
	return reportRename(to, b.Rename(ctx, from, to, body.Merge))
}

func renameClassByID(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	id, revision, err := parseClassVersion(r)
	to, toErr := r.Label("to")
	merge, mergeErr := r.Bool("merge")
	if err := cmp.Or(err, toErr, mergeErr); err != nil {
		return nil, err
	}
	return reportRename(to, b.RenameClass(ctx, id, revision, to, merge))
}

func reportRename(label string, err error) (any, error) {
	if errors.Is(err, pipeline.ErrExists) {
		err = usererror.Hint(err, "set merge to true to make the two one class")
	}
	return map[string]string{"label": label}, err
}

func removeClassByLabel(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	label, err := r.Label("label")
	if err != nil {
		return nil, err
	}
	return reportRemoval(b.Remove(ctx, label))
}

func removeClassByID(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	id, revision, err := parseClassVersion(r)
	if err != nil {
		return nil, err
	}
	return reportRemoval(b.RemoveClass(ctx, id, revision))
}

func removeSample(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	id, err := parseID(r)
	if err != nil {
		return nil, err
	}
	return reportRemoval(1, b.RemoveSample(ctx, id))
}

func reportRemoval(sampleCount int, err error) (any, error) {
	return map[string]int{"removed": sampleCount}, err
}
