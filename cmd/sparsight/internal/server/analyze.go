package server

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func parseImages(r *api.Request) (source.Source, pipeline.Query, error) {
	query, queryErr := parseQuery(r)
	images, err := getImageSource(r, "")
	return images, query, cmp.Or(queryErr, err)
}

func detectFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	images, query, err := parseImages(r)
	if err != nil {
		return nil, err
	}
	var faces []pipeline.Face
	for face, err := range b.Analyzer.Detect(ctx, images, query) {
		if err != nil {
			return nil, err
		}
		face.Crop = nil
		faces = append(faces, face)
	}
	return map[string]any{"faces": faces}, checkAnyImageUsable(faces)
}

// checkAnyImageUsable is [checkAnyUsable] for faces.
func checkAnyImageUsable(faces []pipeline.Face) error {
	if slices.ContainsFunc(faces, func(face pipeline.Face) bool { return face.Err == nil }) {
		return nil
	}
	return api.NewUnusableError(faces[0].Path, faces[0].Err)
}

func compareFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	query, err := parseQuery(r)
	if err != nil {
		return nil, err
	}
	if len(r.Uploads) != 2 {
		return nil, usererror.Hint(usererror.Usagef("expected a form with two images, got %d", len(r.Uploads)), "send them as curl -F image=@A -F image=@B does")
	}
	return b.CompareUploads(ctx, r.Uploads[0], r.Uploads[1], query)
}

func clusterFaces(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	withCrops, cropsErr := r.Bool("crops")
	images, query, err := parseImages(r)
	if err := cmp.Or(cropsErr, err); err != nil {
		return nil, err
	}
	faces, err := b.Analyzer.Cluster(ctx, images, query)
	if err != nil {
		return nil, err
	}
	entries := make([]map[string]any, len(faces))
	for i, face := range faces {
		if entries[i], err = convertToJSONObject(face); err != nil {
			return nil, err
		}
		if withCrops && face.Crop != nil {
			entries[i]["crop"] = formatDataURL(jpegType, face.Crop)
		}
	}
	return map[string]any{"faces": entries}, checkAnyImageUsable(faces)
}

// convertToJSONObject lets a caller add keys to a value that has its own JSON encoding.
func convertToJSONObject(value json.Marshaler) (object map[string]any, err error) {
	encoded, err := value.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(encoded, &object)
	}
	return object, err
}
