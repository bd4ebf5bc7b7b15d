// Package netpbm reads PBM, PGM, PPM and PAM images, and registers them with
// package image. The formats are described at https://netpbm.sourceforge.net/doc/.
package netpbm

import (
	"bufio"
	"errors"
	"fmt"
	"image"
	"image/color"
	"io"
)

func init() {
	for kind := '1'; kind <= '7'; kind++ {
		image.RegisterFormat("netpbm", "P"+string(kind), Decode, DecodeConfig)
	}
}

// DecodeConfig reads an image's size and colour model.
func DecodeConfig(r io.Reader) (image.Config, error) {
	h, err := readHeader(bufio.NewReaderSize(r, 64))
	if err != nil {
		return image.Config{}, wrapError(err)
	}
	return image.Config{ColorModel: h.colorModel(), Width: h.width, Height: h.height}, nil
}

// Decode reads the first image in r. Samples are scaled from the file's maxval
// to 8 bits when it is 1 or 255, and otherwise to 16, so no level is lost. As
// with the standard decoders, check an untrusted file's size first.
func Decode(r io.Reader) (image.Image, error) {
	in := bufio.NewReaderSize(r, 512)
	h, err := readHeader(in)
	if err != nil {
		return nil, wrapError(err)
	}
	samples, err := h.readSamples(in)
	if err != nil {
		return nil, wrapError(err)
	}
	return h.newImage(samples), nil
}

func wrapError(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("netpbm: %w", err)
}

// sampleSize is the bytes that a sample takes in the decoded image.
func (h header) sampleSize() int {
	if h.maxval == 1 || h.maxval == 255 {
		return 1
	}
	return 2
}

func (h header) colorModel() color.Model {
	return h.newImage(nil).ColorModel()
}

// readSamples returns the raster at full scale, in big-endian order.
func (h header) readSamples(in *bufio.Reader) ([]byte, error) {
	samples := make([]byte, h.width*h.height*h.depth*h.sampleSize())
	if h.kind >= '5' && (h.maxval == 255 || h.maxval == 65535) {
		_, err := io.ReadFull(in, samples)
		return samples, err
	}
	next := h.newSampleReader(in)
	for i := 0; i < len(samples); i += h.sampleSize() {
		v, err := next()
		if err != nil {
			return nil, err
		}
		if v > h.maxval {
			return nil, fmt.Errorf("sample %d is above the maxval of %d", v, h.maxval)
		}
		scaled := (uint32(v)*0xffff + uint32(h.maxval)/2) / uint32(h.maxval)
		samples[i+h.sampleSize()-1] = byte(scaled)
		samples[i] = byte(scaled >> 8)
	}
	return samples, nil
}

// newSampleReader returns a function that reads the next sample. In a PBM, unlike
// the rest, 1 is black.
func (h header) newSampleReader(in *bufio.Reader) func() (int, error) {
	switch h.kind {
	case '1':
		return func() (int, error) {
			c, err := skipSpace(in)
			if err == nil && c != '0' && c != '1' {
				err = fmt.Errorf("%q is not a bit", c)
			}
			return int('1') - int(c), err
		}
	case '2', '3':
		return func() (int, error) { return readNumber(in) }
	case '4':
		var bits byte
		x := 0
		return func() (v int, err error) {
			if x%8 == 0 { // each row starts on a new byte
				bits, err = in.ReadByte()
			}
			v = int(^bits>>(7-x%8)) & 1
			x = (x + 1) % h.width
			return v, err
		}
	}
	return func() (int, error) {
		high, err := in.ReadByte()
		if h.maxval < 256 || err != nil {
			return int(high), err
		}
		low, err := in.ReadByte()
		return int(high)<<8 | int(low), err
	}
}

func (h header) newImage(samples []byte) image.Image {
	bounds, size := image.Rect(0, 0, h.width, h.height), h.sampleSize()
	switch {
	case h.depth == 1 && size == 1:
		return &image.Gray{Pix: samples, Stride: h.width, Rect: bounds}
	case h.depth == 1:
		return &image.Gray16{Pix: samples, Stride: 2 * h.width, Rect: bounds}
	case size == 1:
		return &image.NRGBA{Pix: h.expandToRGBA(samples), Stride: 4 * h.width, Rect: bounds}
	}
	return &image.NRGBA64{Pix: h.expandToRGBA(samples), Stride: 8 * h.width, Rect: bounds}
}

// expandToRGBA widens grey with alpha, or RGB, to RGBA.
func (h header) expandToRGBA(samples []byte) []byte {
	if h.depth == 4 {
		return samples
	}
	size := h.sampleSize()
	wide := make([]byte, len(samples)/h.depth*4)
	for in, out := samples, wide; len(out) > 0; in, out = in[h.depth*size:], out[4*size:] {
		for b := range size {
			if h.depth == 2 {
				out[b], out[size+b], out[2*size+b], out[3*size+b] = in[b], in[b], in[b], in[size+b]
			} else {
				out[b], out[size+b], out[2*size+b], out[3*size+b] = in[b], in[size+b], in[2*size+b], 0xff
			}
		}
	}
	return wide
}
