package decode

import (
	"bytes"
	"encoding/binary"
	"image"
	"io"

	"github.com/jsummers/gobmp"
)

func decodeBMP(data []byte, config image.Config) (image.Image, error) {
	le := binary.LittleEndian
	const infoHeaderEnd = 54
	if len(data) < infoHeaderEnd || le.Uint32(data[14:]) < 40 || le.Uint16(data[28:]) != 24 || le.Uint32(data[30:]) != 0 {
		return gobmp.Decode(bytes.NewReader(data))
	}
	offset, topDown := le.Uint32(data[10:]), int32(le.Uint32(data[22:])) < 0
	return decodeBGR(data[min(uint64(offset), uint64(len(data))):], config.Width, config.Height, topDown)
}

// decodeBGR reads the rows of an uncompressed 24-bit BMP. Face data sets come
// in this form, and the libraries take several times as long over it.
func decodeBGR(rows []byte, width, height int, topDown bool) (image.Image, error) {
	stride := (3*width + 3) &^ 3
	if len(rows) < stride*(height-1)+3*width {
		return nil, io.ErrUnexpectedEOF
	}
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		in, out := rows[(height-1-y)*stride:], img.Pix[y*img.Stride:][:img.Stride]
		if topDown {
			in = rows[y*stride:]
		}
		for ; len(in) >= 8 && len(out) >= 8; in, out = in[6:], out[8:] {
			two := binary.BigEndian.Uint64(in) // BGRBGR and two bytes more
			binary.LittleEndian.PutUint64(out, two>>40|two>>16<<32|0xff000000_ff000000)
		}
		for ; len(out) > 0; in, out = in[3:], out[4:] {
			out[0], out[1], out[2], out[3] = in[2], in[1], in[0], 0xff
		}
	}
	return img, nil
}
