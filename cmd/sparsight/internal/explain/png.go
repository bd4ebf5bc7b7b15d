package explain

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/png"
)

// EncodePNG returns a picture as a file, compressed for speed.
func EncodePNG(img image.Image) []byte {
	if rgba, ok := img.(*image.RGBA); ok && !rgba.Rect.Empty() && rgba.Opaque() {
		return encodeWithUpFilter(rgba)
	}
	var file bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.BestSpeed}
	_ = encoder.Encode(&file, img) // only an empty image or the writer can fail
	return file.Bytes()
}

// encodeWithUpFilter returns an opaque image as a PNG file. Package png tries five
// filters on each row, which takes longer than recognising and drawing the picture.
func encodeWithUpFilter(img *image.RGBA) []byte {
	const upFilter, bitDepth, trueColour = 2, 8, 2
	size := img.Rect.Size()
	var pixels bytes.Buffer
	compressor, _ := zlib.NewWriterLevel(&pixels, zlib.BestSpeed) // the level is valid, and a buffer cannot fail
	above, filtered := make([]byte, 4*size.X), append([]byte{upFilter}, make([]byte, 3*size.X)...)
	for y := range size.Y {
		row := img.Pix[y*img.Stride:][:4*size.X]
		for x := range size.X {
			dst, pixel, previous := filtered[1+3*x:][:3], row[4*x:][:3], above[4*x:][:3]
			dst[0], dst[1], dst[2] = pixel[0]-previous[0], pixel[1]-previous[1], pixel[2]-previous[2]
		}
		_, _ = compressor.Write(filtered)
		above = row
	}
	_ = compressor.Close()
	header := binary.BigEndian.AppendUint64(nil, uint64(size.X)<<32|uint64(size.Y))
	file := appendChunk([]byte("\x89PNG\r\n\x1a\n"), "IHDR", append(header, bitDepth, trueColour, 0, 0, 0))
	return appendChunk(appendChunk(file, "IDAT", pixels.Bytes()), "IEND", nil)
}

func appendChunk(file []byte, name string, data []byte) []byte {
	file = binary.BigEndian.AppendUint32(file, uint32(len(data)))
	start := len(file)
	file = append(append(file, name...), data...)
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(file[start:]))
}
