package api

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"

	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/source"
)

// A Request is a parsed request, held in memory.
type Request struct {
	Parameters url.Values // from the query and from a form's fields
	Uploads    []Upload   // a multipart form's files
	Body       []byte     // any body but a multipart form
	MediaType  string
	PathValue  func(name string) string
}

// An Upload is one file of a request.
type Upload struct {
	Field, Name string
	Data        []byte
}

// Source returns the upload as an image with the given label.
func (u Upload) Source(label string) source.Source { return source.Bytes(u.Name, label, u.Data) }

const (
	// MaxUploads is the maximum number of images or vectors in a request.
	MaxUploads = 1000

	maxFormFields    = 64
	maxFileNameBytes = 1024
)

// ReadRequest reads the query and the whole body of r.
func ReadRequest(r *http.Request) (*Request, error) {
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, usererror.Hint(usererror.Usagef("cannot parse the query: %w", err), "percent-encode its values")
	}
	mediaType, options, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	request := &Request{Parameters: parameters, MediaType: mediaType, PathValue: r.PathValue}
	if mediaType == "multipart/form-data" {
		err = request.readForm(multipart.NewReader(r.Body, options["boundary"]))
	} else {
		request.Body, err = io.ReadAll(r.Body)
	}
	if err != nil {
		return nil, translateReadError(err)
	}
	return request, nil
}

func (r *Request) readForm(form *multipart.Reader) error {
	for fieldCount := 0; ; {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF means a truncated form
			return nil
		} else if err != nil {
			return err
		}
		data, err := io.ReadAll(part)
		switch name := part.FileName(); {
		case err != nil:
			return err
		case name == "" && fieldCount == maxFormFields:
			return usererror.Usagef("a form may have up to %d fields without a file name", maxFormFields)
		case name == "":
			r.Parameters.Add(part.FormName(), string(data))
			fieldCount++
		case len(name) > maxFileNameBytes:
			return usererror.Usagef("a file name may have up to %d bytes", maxFileNameBytes)
		case len(r.Uploads) == MaxUploads:
			return fmt.Errorf("%w: it may have up to %d images", ErrTooLarge, MaxUploads)
		default:
			r.Uploads = append(r.Uploads, Upload{part.FormName(), name, data})
		}
	}
}

func translateReadError(err error) error {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return NewBodyTooLargeError(tooLarge.Limit)
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return context.DeadlineExceeded
	case errors.Is(err, ErrTooLarge), errors.Is(err, ErrOverloaded), usererror.IsUsage(err):
		return err
	}
	return usererror.Usagef("cannot read the body: %w", err)
}

// Upload returns the only file in a form field.
func (r *Request) Upload(field string) (Upload, error) {
	var matches []Upload
	for _, upload := range r.Uploads {
		if upload.Field == field {
			matches = append(matches, upload)
		}
	}
	if len(matches) != 1 {
		return Upload{}, usererror.Usagef("expected one image in the field %s, got %d", field, len(matches))
	}
	return matches[0], nil
}

// DecodeJSON decodes the body into dst. The error's hint shows example as a valid body.
func (r *Request) DecodeJSON(dst any, example string) error {
	if err := json.Unmarshal(r.Body, dst, json.RejectUnknownMembers(true)); err != nil {
		return usererror.Hint(usererror.Usagef("cannot parse the body: %w", err), "send JSON such as %s", example)
	}
	return nil
}
