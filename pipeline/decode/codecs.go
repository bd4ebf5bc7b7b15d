package decode

import (
	"bytes"
	"errors"
	"image"
	"image/draw"
	"image/gif"
	"image/png"
	"io"

	"github.com/gen2brain/gav1d/avif"
	"github.com/jsummers/gobmp"
	"golang.org/x/image/webp"

	"github.com/sparsight/sparsight/pipeline/internal/jpeg"
	"github.com/sparsight/sparsight/pipeline/internal/netpbm"
)

type codec struct {
	config func([]byte) (image.Config, error)
	decode func([]byte, image.Config) (image.Image, error)
}

// codecs are called by name, because several libraries register the same
// formats with package image, where the import order decides between them.
var codecs = map[string]codec{
	"JPEG":   {configJPEG, decodeJPEG},
	"PNG":    {adaptConfig(png.DecodeConfig), adaptDecode(png.Decode)},
	"BMP":    {adaptConfig(gobmp.DecodeConfig), decodeBMP},
	"GIF":    {adaptConfig(gif.DecodeConfig), decodeGIF},
	"TIFF":   {configTIFF, decodeTIFF},
	"WebP":   {configWebP, decodeWebP},
	"Netpbm": {adaptConfig(netpbm.DecodeConfig), adaptDecode(netpbm.Decode)},
	"HEIC":   {configHEIC, decodeHEIC},
	"AVIF":   {adaptConfig(avif.DecodeConfig), decodeAVIF},
}

func adaptConfig(read func(io.Reader) (image.Config, error)) func([]byte) (image.Config, error) {
	return func(data []byte) (image.Config, error) { return read(bytes.NewReader(data)) }
}

func adaptDecode(read func(io.Reader) (image.Image, error)) func([]byte, image.Config) (image.Image, error) {
	return func(data []byte, _ image.Config) (image.Image, error) { return read(bytes.NewReader(data)) }
}

func configJPEG(data []byte) (image.Config, error) {
	config, err := jpeg.DecodeConfig(data)
	if variant, ok := errors.AsType[jpeg.UnsupportedError](err); ok {
		err = newUnsupportedError(string(variant))
	} else if jpeg.IsSequence(data) {
		err = ErrVideo
	}
	return image.Config{Width: config.Width, Height: config.Height}, err
}

func decodeJPEG(data []byte, _ image.Config) (image.Image, error) { return jpeg.Decode(data) }

// decodeGIF returns the first frame, which need not fill the canvas.
func decodeGIF(data []byte, config image.Config) (image.Image, error) {
	frame, err := gif.Decode(bytes.NewReader(data))
	bounds := image.Rect(0, 0, config.Width, config.Height)
	if err != nil || frame.Bounds() == bounds {
		return frame, err
	}
	canvas := image.NewRGBA(bounds)
	draw.Draw(canvas, frame.Bounds(), normalize(frame), frame.Bounds().Min, draw.Src)
	return canvas, nil
}

func configWebP(data []byte) (image.Config, error) {
	const flags, animated = 20, 0x02 // in the VP8X chunk
	if len(data) > flags && string(data[12:16]) == "VP8X" && data[flags]&animated != 0 {
		return image.Config{}, newUnsupportedError("animated WebP")
	}
	return webp.DecodeConfig(bytes.NewReader(data))
}

// decodeWebP widens lossy WebP's video range, 16 to 235, to the full range
// that image.YCbCr is taken to have.
func decodeWebP(data []byte, _ image.Config) (image.Image, error) {
	img, err := webp.Decode(bytes.NewReader(data))
	planes, _ := img.(*image.YCbCr)
	if withAlpha, ok := img.(*image.NYCbCrA); ok {
		planes = &withAlpha.YCbCr
	}
	if planes != nil {
		rescaleLevels(planes.Y, 16, 219, 0)
		rescaleLevels(planes.Cb, 128, 224, 128)
		rescaleLevels(planes.Cr, 128, 224, 128)
	}
	return img, err
}

// rescaleLevels maps each level v to (v-from)*255/span + to, clamped to [0, 255].
func rescaleLevels(plane []byte, from, span, to float64) {
	var table [256]byte
	for v := range table {
		table[v] = byte(min(max((float64(v)-from)*255/span+to+0.5, 0), 255))
	}
	for i, v := range plane {
		plane[i] = table[v]
	}
}
