package server

import (
	"bytes"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/source"
)

// getImages returns a form's files, or else the body as one image. The media type is
// ignored, since curl declares any body as a URL-encoded form.
func getImages(r *api.Request) ([]api.Upload, error) {
	switch {
	case len(r.Body) > 0:
		return []api.Upload{{Name: api.BodyName, Data: r.Body}}, nil
	case len(r.Uploads) > 0:
		return r.Uploads, nil
	}
	return nil, usererror.Hint(usererror.Usagef("there is no image in the request"),
		"send one as the body (curl --data-binary @FILE), or several as a form (curl -F image=@FILE)")
}

func getImageSource(r *api.Request, label string) (source.Source, error) {
	images, err := getImages(r)
	sources := make([]source.Source, len(images))
	for i, upload := range images {
		sources[i] = upload.Source(label)
	}
	return source.Join(sources...), err
}

// getInputs returns the request's images, or the vectors in its JSON body. No image
// format starts with a brace.
func getInputs(r *api.Request, label string) (source.Source, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(r.Body), []byte("{")) {
		return getImageSource(r, label)
	}
	var body struct {
		Vectors vectorList `json:"vectors"`
	}
	const example = `{"vectors": [[0.1, -0.4, 0.2]]}`
	if err := r.DecodeJSON(&body, example); err != nil {
		return source.Source{}, err
	}
	if len(body.Vectors) == 0 {
		return source.Source{}, usererror.Hint(usererror.Usagef("there is no vector in the request"), "send JSON such as %s", example)
	}
	return source.Vectors(label, body.Vectors...), nil
}

// A vectorList rejects what plain decoding would accept: a null, which would become 0,
// an empty vector, and more than [api.MaxUploads] vectors.
type vectorList [][]float32

func (l *vectorList) UnmarshalJSON(data []byte) error {
	// Valid data holds only numbers and brackets, so its text can be searched.
	if bytes.Contains(data, []byte("null")) {
		return errors.New("a vector holds null in place of a number")
	}
	if bytes.Count(data, []byte("[")) > 1+api.MaxUploads {
		return fmt.Errorf("%w: it may have up to %d vectors", api.ErrTooLarge, api.MaxUploads)
	}
	if err := json.Unmarshal(data, (*[][]float32)(l)); err != nil {
		return err
	}
	if index := slices.IndexFunc(*l, func(vector []float32) bool { return len(vector) == 0 }); index >= 0 {
		return fmt.Errorf("vector %d is empty", index+1)
	}
	return nil
}
