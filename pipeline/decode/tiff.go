package decode

import (
	"bytes"
	"image"
	"math/bits"
	"slices"

	"github.com/hhrutter/tiff"
)

// Tags of TIFF 6.0, TIFF/EP and DNG.
const (
	tagSubfileType     = 254
	tagCompression     = 259
	tagPhotometric     = 262
	tagFillOrder       = 266
	tagMake            = 271
	tagStripOffsets    = 273
	tagOrientation     = 274
	tagSamplesPerPixel = 277
	tagStripByteCounts = 279
	tagPlanar          = 284
	tagTileOffsets     = 324
	tagTileByteCounts  = 325
	tagSampleFormat    = 339
	tagCFAPattern      = 33422
	tagDNGVersion      = 50706
)

// reducedResolution is the bit of the subfile type that marks a thumbnail.
const reducedResolution = 1

// configTIFF rejects the variants that the library would misread, or reject by a tag number.
func configTIFF(data []byte) (image.Config, error) {
	tags := readFirstIFD(data)
	var variant string
	switch photometric := tags.first(tagPhotometric); {
	case isCameraRaw(tags):
		return image.Config{}, newUnsupportedError(cameraRaw)
	case tags.first(tagSubfileType)&reducedResolution != 0:
		variant = "thumbnail-first"
	case tags.first(tagPlanar) == 2 && tags.first(tagSamplesPerPixel) > 1:
		variant = "planar"
	case tags.first(tagSamplesPerPixel) == 2:
		variant = "grey-with-alpha"
	case tags.first(tagSampleFormat) == 2:
		variant = "signed-integer"
	case tags.first(tagSampleFormat) == 3:
		variant = "floating-point"
	case 8 <= photometric && photometric <= 10:
		variant = "Lab-colour"
	default:
		return tiff.DecodeConfig(bytes.NewReader(data))
	}
	return image.Config{}, newUnsupportedError(variant + " TIFF")
}

// isCameraRaw recognises the raw formats that are TIFF files with a preview as their first image.
func isCameraRaw(tags ifd) bool {
	const colorFilterArray, linearRaw = 32803, 34892
	photometric := tags.first(tagPhotometric)
	return tags.has(tagDNGVersion) || tags.has(tagCFAPattern) || photometric == colorFilterArray || photometric == linearRaw ||
		tags.first(tagSubfileType)&reducedResolution != 0 && tags.has(tagMake)
}

// decodeTIFF applies FillOrder 2, which the library does only for CCITT compression. It does not apply to JPEG.
func decodeTIFF(data []byte, _ image.Config) (image.Image, error) {
	tags := readFirstIFD(data)
	if tags.first(tagFillOrder) == 2 && !slices.Contains([]uint32{2, 3, 4, 6, 7}, tags.first(tagCompression)) {
		data = reverseBits(data,
			append(tags.values(tagStripOffsets), tags.values(tagTileOffsets)...),
			append(tags.values(tagStripByteCounts), tags.values(tagTileByteCounts)...))
	}
	return tiff.Decode(bytes.NewReader(data))
}

// reverseBits returns a copy of data with the bits of each byte reversed in the given ranges.
func reverseBits(data []byte, offsets, lengths []uint32) []byte {
	reversed, size := bytes.Clone(data), uint64(len(data))
	budget := size // ranges that overlap must not multiply the work
	for i := range min(len(offsets), len(lengths)) {
		start := min(uint64(offsets[i]), size)
		length := min(uint64(lengths[i]), size-start, budget)
		for j := start; j < start+length; j++ {
			reversed[j] = bits.Reverse8(data[j])
		}
		budget -= length
	}
	return reversed
}
