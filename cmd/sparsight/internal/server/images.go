package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"image"
	"image/jpeg"
	"strconv"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/cmd/sparsight/internal/explain"
	"github.com/sparsight/sparsight/cmd/sparsight/internal/server/api"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/decode"
)

const defaultPreviewSize, maxPreviewSize = 1600, 4096

// renderPreview returns an image as the pipeline sees it, upright, as a JPEG that any
// browser displays. Its headers give the size that boxes refer to.
func renderPreview(ctx context.Context, _ api.Backend, r *api.Request) (any, error) {
	size, sizeErr := r.Int("size", 1, maxPreviewSize, defaultPreviewSize)
	images, err := getImages(r)
	if err := cmp.Or(sizeErr, err); err != nil {
		return nil, err
	}
	if len(images) > 1 {
		return nil, usererror.Usagef("expected one image, got %d", len(images))
	}
	var encoded bytes.Buffer
	var bounds image.Rectangle
	err = decode.With(ctx, images[0].Data, func(img image.Image) error {
		if bounds = img.Bounds(); max(bounds.Dx(), bounds.Dy()) > size {
			img = imaging.Fit(img, size, size, imaging.Box)
		}
		return jpeg.Encode(&encoded, img, &jpeg.Options{Quality: 90})
	})
	if err != nil {
		return nil, api.NewUnusableError(images[0].Name, err)
	}
	response := api.NewFileResponse(jpegType, encoded.Bytes())
	response.Header.Set("Image-Width", strconv.Itoa(bounds.Dx()))
	response.Header.Set("Image-Height", strconv.Itoa(bounds.Dy()))
	return response, nil
}

func getSampleImage(ctx context.Context, b api.Backend, r *api.Request) (any, error) {
	id, err := parseID(r)
	if err != nil {
		return nil, err
	}
	return b.ReadSampleImage(ctx, id)
}

// encodeDataURL returns img as a PNG data URL, or "" for nil.
func encodeDataURL(img image.Image) string {
	if img == nil {
		return ""
	}
	return formatDataURL("image/png", explain.EncodePNG(img))
}

func formatDataURL(mediaType string, data []byte) string {
	return "data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(data)
}
