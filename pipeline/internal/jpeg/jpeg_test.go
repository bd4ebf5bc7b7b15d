package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"image/color"
	stdjpeg "image/jpeg"
	"io"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/realdata"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// encodeNoisyRamp returns a baseline 4:2:0 file from the standard library's encoder.
func encodeNoisyRamp(width, height, noise int) []byte {
	img, random := image.NewRGBA(image.Rect(0, 0, width, height)), rand.New(rand.NewPCG(1, 2))
	for y := range height {
		for x := range width {
			n := random.IntN(noise)
			img.SetRGBA(x, y, color.RGBA{uint8(150*x/width + n), uint8(150*y/height + n), uint8(90 + n), 255})
		}
	}
	var file bytes.Buffer
	return must(&file, stdjpeg.Encode(&file, img, &stdjpeg.Options{Quality: 92})).Bytes()
}

func makeSegment(marker byte, payload string) []byte {
	return append(binary.BigEndian.AppendUint16([]byte{0xff, marker}, uint16(len(payload)+2)), payload...)
}

// maxDifference returns the largest difference in red, green or blue, in levels of 255.
func maxDifference(a, b image.Image) (difference int) {
	if a.Bounds() != b.Bounds() {
		return 255
	}
	for y := range a.Bounds().Dy() {
		for x := range a.Bounds().Dx() {
			p, q := color.RGBAModel.Convert(a.At(x, y)).(color.RGBA), color.RGBAModel.Convert(b.At(x, y)).(color.RGBA)
			for _, d := range []int{int(p.R) - int(q.R), int(p.G) - int(q.G), int(p.B) - int(q.B)} {
				difference = max(difference, d, -d)
			}
		}
	}
	return difference
}

// roundingTolerance allows a difference of one level in luma and in chroma.
const roundingTolerance = 3

func TestDecodeAgreesWithStandardLibrary(t *testing.T) {
	for _, size := range []image.Point{{1, 1}, {16, 16}, {37, 21}, {150, 70}} {
		file := encodeNoisyRamp(size.X, size.Y, 100)
		if d := maxDifference(must(Decode(file)), must(stdjpeg.Decode(bytes.NewReader(file)))); d > roundingTolerance {
			t.Errorf("%v: off by %d", size, d)
		}
	}
}

func TestConformanceFilesAgreeWithStandardLibrary(t *testing.T) {
	for _, path := range must(filepath.Glob(filepath.Join(realdata.Path(t, "formats"), "jpeg*", "*.jp*g"))) {
		file := must(os.ReadFile(path))
		img, err := Decode(file)
		if err != nil {
			t.Errorf("%s: %v", path, err)
		} else if d := maxDifference(img, must(stdjpeg.Decode(bytes.NewReader(file)))); d > roundingTolerance {
			t.Errorf("%s: off by %d", path, d)
		}
	}
}

// The two files hold the same coefficients, written by libjpeg-turbo: as one scan,
// and as ten with successive approximation and restart markers.
func TestProgressiveFileEqualsBaselineFile(t *testing.T) {
	baseline, progressive := must(os.ReadFile("testdata/baseline.jpg")), must(os.ReadFile("testdata/progressive.jpg"))
	if d := maxDifference(must(Decode(baseline)), must(Decode(progressive))); d != 0 {
		t.Errorf("off by %d", d)
	}
}

// encodeProgressive returns a 40x24 file with one scan per component and band,
// whose luma has h x v blocks per MCU. Every Huffman symbol is its own 8-bit code.
func encodeProgressive(h, v, restartInterval int) []byte {
	const width, height = 40, 24
	table := make([]byte, 16+255)
	table[7] = 255
	for i := range 255 {
		table[16+i] = byte(i)
	}
	file := slices.Concat([]byte("\xff\xd8"), makeSegment(markerDQT, "\x00"+strings.Repeat("\x04", 64)),
		makeSegment(markerSOF2, string([]byte{8, 0, height, 0, width, 3, 1, byte(h<<4 | v), 0, 2, 0x11, 0, 3, 0x11, 0})),
		makeSegment(markerDHT, "\x00"+string(table)+"\x10"+string(table)), makeSegment(markerDRI, string([]byte{0, byte(restartInterval)})))
	for i, blockCount := range []int{15, ceilDiv(5, h) * ceilDiv(3, v), ceilDiv(5, h) * ceilDiv(3, v)} {
		for _, band := range []string{"\x00\x00", "\x01\x3f"} {
			file = append(file, makeSegment(markerSOS, "\x01"+string(rune(i+1))+"\x00"+band+"\x00")...)
			var code string
			for b, prediction := 0, 0; b < blockCount; b++ {
				value := 7*b + 3
				if band[0] == 0 {
					value, prediction = value-prediction, value
				}
				code += fmt.Sprintf("%08b%b", bits.Len(uint(value)), value) + strings.Repeat("00000000", int(band[0]))
				if isLast := b+1 == blockCount; isLast || restartInterval > 0 && (b+1)%restartInterval == 0 {
					for code += "1111111"; len(code) >= 8; code = code[8:] {
						file = append(file, bytes.ReplaceAll([]byte{byte(must(strconv.ParseUint(code[:8], 2, 8)))}, []byte{0xff}, []byte{0xff, 0})...)
					}
					if code, prediction = "", 0; !isLast {
						file = append(file, 0xff, byte(markerRST0+b/restartInterval%8))
					}
				}
			}
		}
	}
	return append(file, 0xff, markerEOI)
}

func TestRestartIntervalsOfProgressiveScans(t *testing.T) {
	for _, sampling := range []image.Point{{1, 1}, {2, 1}, {1, 2}, {2, 2}} {
		expected := must(stdjpeg.Decode(bytes.NewReader(encodeProgressive(sampling.X, sampling.Y, 0))))
		for _, interval := range []int{1, 2, 5} {
			if d := maxDifference(must(Decode(encodeProgressive(sampling.X, sampling.Y, interval))), expected); d > roundingTolerance {
				t.Errorf("sampling %v, interval %d: off by %d", sampling, interval, d)
			}
		}
	}
}

func TestOptionalPartsMayBeOmitted(t *testing.T) {
	baseline, progressive := encodeNoisyRamp(37, 21, 100), must(os.ReadFile("testdata/progressive.jpg"))
	tables, scan := bytes.Index(baseline, []byte{0xff, markerDHT}), bytes.Index(baseline, []byte{0xff, markerSOS})
	for name, files := range map[string][2][]byte{
		"no EOI":              {baseline, baseline[:len(baseline)-2]},
		"half of EOI":         {baseline, baseline[:len(baseline)-1]},
		"progressive, no EOI": {progressive, progressive[:len(progressive)-2]},
		"no Huffman tables":   {baseline, slices.Concat(baseline[:tables], baseline[scan:])},
		"fill bytes":          {baseline, slices.Concat(baseline[:tables], []byte{0xff, 0xff}, baseline[tables:])},
	} {
		if img, err := Decode(files[1]); err != nil || !reflect.DeepEqual(img, must(Decode(files[0]))) {
			t.Errorf("%s: the image differs, with error %v", name, err)
		}
	}
}

func TestEveryTruncationIsReported(t *testing.T) {
	for _, file := range [][]byte{encodeNoisyRamp(37, 21, 100), must(os.ReadFile("testdata/progressive.jpg"))} {
		for length := range len(file) - 3 {
			if _, err := Decode(file[:length]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%d of %d bytes: got %v", length, len(file), err)
			}
		}
	}
}

func TestIsSequence(t *testing.T) {
	frame, preview := encodeNoisyRamp(32, 24, 9), encodeNoisyRamp(16, 12, 9)
	insert := func(marker byte, payload string) []byte {
		return slices.Concat(frame[:2], makeSegment(marker, payload), frame[2:])
	}
	photo := insert(markerAPP1, "Exif\x00\x00II"+string(preview))
	for name, c := range map[string]struct {
		parts    [][]byte
		expected bool
	}{
		"one frame":            {[][]byte{frame}, false},
		"two frames":           {[][]byte{frame, frame}, true},
		"padded frames":        {[][]byte{frame, {0, 0xff, 0}, frame}, true},
		"first frame damaged":  {[][]byte{frame[:len(frame)-20], frame}, true},
		"frames with EXIF":     {[][]byte{photo, photo}, true},
		"thumbnail":            {[][]byte{photo}, false},
		"appended preview":     {[][]byte{photo, preview}, false},
		"MPO":                  {[][]byte{insert(markerAPP2, "MPF\x00"), frame}, false},
		"appended depth image": {[][]byte{insert(markerAPP1, "http://ns.adobe.com/xap/1.0/\x00<Container:Directory>"), frame}, false},
		"motion photo":         {[][]byte{frame, []byte("\x00\x00\x00\x18ftypmp42"), frame}, false},
	} {
		if got := IsSequence(slices.Concat(c.parts...)); got != c.expected {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encodeNoisyRamp(9, 9, 100))
	f.Add(encodeProgressive(2, 2, 2))
	f.Add(must(os.ReadFile("testdata/progressive.jpg")))
	f.Fuzz(func(t *testing.T, data []byte) {
		IsSequence(data)
		config, err := DecodeConfig(data)
		if err != nil || config.Width*config.Height == 0 || config.Width*config.Height > 1<<14 {
			return
		}
		if img, err := Decode(data); err == nil {
			if _, _, _, alpha := img.At(config.Width-1, config.Height-1).RGBA(); alpha != 0xffff || img.Bounds().Dx() != config.Width {
				t.Errorf("bounds %v and alpha %x, for %+v", img.Bounds(), alpha, config)
			}
		}
	})
}

func BenchmarkDecode12Megapixels(b *testing.B) {
	file := encodeNoisyRamp(4000, 3000, 16)
	b.Run("jpeg", func(b *testing.B) {
		b.SetBytes(int64(len(file)))
		for b.Loop() {
			must(Decode(file))
		}
	})
	b.Run("stdlib", func(b *testing.B) {
		for b.Loop() {
			must(stdjpeg.Decode(bytes.NewReader(file)))
		}
	})
}

// A search of the whole header at each gap would take minutes on this input.
func TestFindEndIsLinearInStrayBytes(t *testing.T) {
	file := slices.Concat([]byte("\xff\xd8"), bytes.Repeat([]byte("\xff\xfe\x00\x02x"), 1<<20), []byte("\xff\xd9"))
	if end := new(Delimiter).FindEnd(file); end != len(file) {
		t.Errorf("the image ends at %d, expected %d", end, len(file))
	}
}
