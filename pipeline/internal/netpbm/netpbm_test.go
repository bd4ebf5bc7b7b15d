package netpbm

import (
	"bytes"
	"image"
	"image/color"
	"slices"
	"strings"
	"testing"
)

// listLevels returns each pixel's 16-bit red, green, blue and alpha.
func listLevels(img image.Image) (all [][4]uint16) {
	for y := range img.Bounds().Dy() {
		for x := range img.Bounds().Dx() {
			c := color.NRGBA64Model.Convert(img.At(x, y)).(color.NRGBA64)
			all = append(all, [4]uint16{c.R, c.G, c.B, c.A})
		}
	}
	return all
}

func expandGreys(values ...uint16) (all [][4]uint16) {
	for _, v := range values {
		all = append(all, [4]uint16{v, v, v, 0xffff})
	}
	return all
}

var files = map[string][][4]uint16{
	"P5 2 1 255\n#\x01":                        expandGreys('#'*257, 257),
	"P5 2 1 255\n \x01":                        expandGreys(' '*257, 257),
	"P5 2 1 255\n\n\x01":                       expandGreys('\n'*257, 257),
	"P5#one\n2#two\r\n# three\n1 255 \x00\xff": expandGreys(0, 0xffff),
	"P5 2 1 15\n\x05\x0f":                      expandGreys(0x5555, 0xffff),
	"P5 2 1 4095\n\x05\x55\x0f\xff":            expandGreys(0x5555, 0xffff),
	"P5 1 1 65535\n\x12\x34":                   expandGreys(0x1234),
	"P2 2 1 3\n1 # note\n 2":                   expandGreys(0x5555, 0xaaaa),
	"P1 3 1\n10 1":                             expandGreys(0, 0xffff, 0),
	"P4 2 2\n\x80\x40":                         expandGreys(0, 0xffff, 0xffff, 0),
	"P3 1 1 255 1 2 3\n":                       {{0x101, 0x202, 0x303, 0xffff}},
	"P6 1 1 65535\n\x01\x02\x03\x04\x05\x06":   {{0x102, 0x304, 0x506, 0xffff}},
	"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 3\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n\x01\x02": {{0x5555, 0x5555, 0x5555, 0xaaaa}},
}

func TestDecode(t *testing.T) {
	for file, expected := range files {
		img, _, err := image.Decode(strings.NewReader(file))
		if err != nil {
			t.Errorf("%q: %v", file, err)
		} else if got := listLevels(img); !slices.Equal(got, expected) {
			t.Errorf("%q: got %x, expected %x", file, got, expected)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for file, expected := range map[string]string{
		"P5 2 2 255\nabc":       "unexpected EOF",
		"P5 0 2 255\n":          "no pixels",
		"P5 1 1 0\n\x00":        "maxval 0",
		"P5 1 1 15\n\x10":       "above the maxval",
		"P2 1 1 255\n-1":        "where a digit should be",
		"P1 1 1\n2":             "not a bit",
		"P5 99999999999 1 255 ": "too large",
	} {
		if _, err := Decode(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got %v, expected %q", file, err, expected)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for file := range files {
		f.Add([]byte(file))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		config, err := DecodeConfig(bytes.NewReader(data))
		if err != nil || config.Width*config.Height > 1<<16 {
			return
		}
		if img, err := Decode(bytes.NewReader(data)); err == nil && len(listLevels(img)) != config.Width*config.Height {
			t.Errorf("decoded %v, but the header says %+v", img.Bounds(), config)
		}
	})
}
