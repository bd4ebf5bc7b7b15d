package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"
	"slices"

	"github.com/gen2brain/gav1d/avif"
	"github.com/gen2brain/h265/heic"
)

func configHEIC(data []byte) (image.Config, error) {
	config, err := heic.DecodeConfig(bytes.NewReader(data))
	return config, detectTruncation(data, err)
}

// Both decoders apply the container's crop, rotation and mirroring, which EXIF only repeats.

func decodeHEIC(data []byte, _ image.Config) (image.Image, error) {
	img, err := heic.Decode(bytes.NewReader(data), heic.Options{AutoRotate: true, FrameSizeLimit: MaxPixels})
	if errors.Is(err, heic.ErrUnsupported) {
		err = newUnsupportedError("this variant of HEIC")
	}
	return img, detectTruncation(data, err)
}

// detectTruncation replaces a decoder's error by [io.ErrUnexpectedEOF] if a top-level box
// extends past the end of data.
func detectTruncation(data []byte, err error) error {
	const headerSize, largeHeaderSize = 8, 16
	if err == nil {
		return nil
	}
	for len(data) >= headerSize {
		size := uint64(binary.BigEndian.Uint32(data))
		if size == 1 && len(data) >= largeHeaderSize {
			size = binary.BigEndian.Uint64(data[headerSize:])
		}
		switch {
		case size > uint64(len(data)):
			return io.ErrUnexpectedEOF
		case size < headerSize, size == uint64(len(data)): // a size of 0 extends to the end
			return err
		}
		data = data[size:]
	}
	return io.ErrUnexpectedEOF
}

func decodeAVIF(data []byte, _ image.Config) (image.Image, error) {
	return avif.Decode(bytes.NewReader(data), avif.Options{AutoRotate: true, FrameSizeLimit: MaxPixels})
}

// brandFormats maps the brands of an ISO media file's ftyp box to image formats.
var brandFormats = map[string]string{
	"avif": "AVIF", "avis": "AVIF",
	"heic": "HEIC", "heix": "HEIC", "heim": "HEIC", "heis": "HEIC", "hevc": "HEIC", "hevx": "HEIC", "hevm": "HEIC", "hevs": "HEIC",
}

// sniffBrands returns the format of the first brand that names a codec. The
// generic HEIF brands, mif1 and msf1, leave that to the compatible brands.
func sniffBrands(head []byte) string {
	if len(head) < 12 || string(head[4:8]) != "ftyp" {
		return ""
	}
	major := string(head[8:12])
	if major != "mif1" && major != "msf1" && major != "miaf" {
		return brandFormats[major]
	}
	end := min(max(int64(binary.BigEndian.Uint32(head)), 12), int64(len(head)))
	for brand := range slices.Chunk(head[12:end], 4) {
		if format := brandFormats[string(brand)]; format != "" {
			return format
		}
	}
	return "HEIC"
}
