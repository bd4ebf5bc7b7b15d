package decode

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/disintegration/imaging"
	"github.com/hhrutter/tiff"
	"golang.org/x/image/bmp"
)

// drawRamp is a smooth image that no rotation or flip leaves as it was.
func drawRamp(width, height int) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			img.SetRGBA(x, y, color.RGBA{uint8(250 * x / width), uint8(200 * y / height), 90, 255})
		}
	}
	return img
}

func convert(dst draw.Image, src image.Image) image.Image {
	draw.Draw(dst, dst.Bounds(), src, image.Point{}, draw.Src)
	return dst
}

var encoders = map[string]func(io.Writer, image.Image) error{
	"PNG":  png.Encode,
	"BMP":  bmp.Encode,
	"JPEG": func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, &jpeg.Options{Quality: 95}) },
	"TIFF": func(w io.Writer, m image.Image) error { return tiff.Encode(w, m, nil) },
	"GIF":  func(w io.Writer, m image.Image) error { return gif.Encode(w, m, nil) },
}

func encode(t testing.TB, format string, img image.Image) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := encoders[format](&file, img); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func mustDecode(t testing.TB, data []byte) image.Image {
	t.Helper()
	img, err := Image(data)
	if err != nil {
		t.Fatal(err)
	}
	return img
}

// meanDifference is the mean difference in red, green and blue, in levels of 255.
func meanDifference(a, b image.Image) (sum float64) {
	if a.Bounds() != b.Bounds() {
		return math.Inf(1)
	}
	for y := range a.Bounds().Dy() {
		for x := range a.Bounds().Dx() {
			r1, g1, b1, _ := a.At(x, y).RGBA()
			r2, g2, b2, _ := b.At(x, y).RGBA()
			sum += math.Abs(float64(r1)-float64(r2)) + math.Abs(float64(g1)-float64(g2)) + math.Abs(float64(b1)-float64(b2))
		}
	}
	return sum / 3 / 257 / float64(a.Bounds().Dx()*a.Bounds().Dy())
}

func TestPixelTypesAreNormalized(t *testing.T) {
	colour := drawRamp(37, 21)
	r := colour.Bounds()
	for format, images := range map[string][]image.Image{
		"PNG":  {colour, convert(image.NewNRGBA64(r), colour), convert(image.NewGray16(r), colour), convert(image.NewPaletted(r, palette.Plan9), colour)},
		"BMP":  {colour, drawRamp(1, 1), drawRamp(36, 2), convert(image.NewGray(r), colour)},
		"TIFF": {colour, convert(image.NewCMYK(r), colour), convert(image.NewRGBA64(r), colour)},
		"GIF":  {convert(image.NewPaletted(r, palette.WebSafe), colour)},
	} {
		for _, img := range images {
			if d := meanDifference(mustDecode(t, encode(t, format, img)), img); d > 0.5 {
				t.Errorf("%T as %s is off by %.1f", img, format, d)
			}
		}
	}
}

func TestTransparencyIsCompositedOverWhite(t *testing.T) {
	r := image.Rect(0, 0, 9, 1)
	for alpha, expected := range map[uint8]color.RGBA{0: {255, 255, 255, 255}, 51: {244, 204, 204, 255}} {
		hidden := color.NRGBA{R: 200, A: alpha}
		for _, img := range []draw.Image{image.NewNRGBA(r), image.NewNRGBA64(r), image.NewPaletted(r, color.Palette{color.Black, hidden})} {
			convert(img, image.Black)
			img.Set(7, 0, hidden)
			if got := color.RGBAModel.Convert(mustDecode(t, encode(t, "PNG", img)).At(7, 0)); got != expected {
				t.Errorf("%T with alpha %d: got %v, expected %v", img, alpha, got, expected)
			}
		}
	}
}

func TestSixteenBitGrey(t *testing.T) {
	for stored, expected := range map[[2]uint16][2]uint16{
		{0x0555, 0x0fff}: {0x5555, 0xffff}, // twelve bits in use
		{0x1234, 0xfedc}: {0x1234, 0xfedc},
		{0x0101, 0x0909}: {0x0101, 0x0909}, // a dark 8-bit image
	} {
		data, _ := binary.Append([]byte("P5 2 1 65535\n"), binary.BigEndian, stored)
		img := mustDecode(t, data).(*image.Gray16)
		if got := [2]uint16{img.Gray16At(0, 0).Y, img.Gray16At(1, 0).Y}; got != expected {
			t.Errorf("%x: got %x, expected %x", stored, got, expected)
		}
	}
}

// referenceTransforms undo each EXIF orientation, by another library's means.
var referenceTransforms = map[uint32]func(image.Image) *image.NRGBA{
	1: imaging.Clone, 2: imaging.FlipH, 3: imaging.Rotate180, 4: imaging.FlipV,
	5: imaging.Transpose, 6: imaging.Rotate270, 7: imaging.Transverse, 8: imaging.Rotate90,
}

func exif(orientation uint32) []byte {
	return fmt.Appendf(nil, "MM\x00*\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00%c\x00\x00\x00\x00\x00\x00", orientation)
}

func app1(content string) []byte {
	return append(binary.BigEndian.AppendUint16([]byte{0xff, 0xe1}, uint16(len(content)+2)), content...)
}

func withEXIF(photo []byte, orientation uint32, before, after []byte) []byte {
	return slices.Concat(photo[:2], before, app1("Exif\x00\x00"+string(exif(orientation))), after, photo[2:])
}

func pngChunk(kind string, body []byte) []byte {
	chunk := slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(body))), []byte(kind), body)
	return binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:]))
}

func TestEXIFOrientation(t *testing.T) {
	stored := drawRamp(42, 26)
	photo, drawing := encode(t, "JPEG", stored), encode(t, "PNG", stored)
	xmp := app1("http://ns.adobe.com/xap/1.0/\x00<x:xmpmeta xmlns:x='adobe:ns:meta/'/>")
	for orientation, transform := range referenceTransforms {
		for name, data := range map[string][]byte{
			"XMP first":  withEXIF(photo, orientation, xmp, nil),
			"XMP last":   withEXIF(photo, orientation, nil, xmp),
			"fill bytes": withEXIF(photo, orientation, []byte{0xff, 0xff}, nil),
			"PNG":        slices.Concat(drawing[:33], pngChunk("eXIf", exif(orientation)), drawing[33:]),
		} {
			if d := meanDifference(mustDecode(t, data), transform(stored)); d > 3 {
				t.Errorf("%s, orientation %d: off by %.1f", name, orientation, d)
			}
		}
	}
	if img, ok := mustDecode(t, withEXIF(photo, 6, nil, nil)).(*image.YCbCr); !ok {
		t.Errorf("a rotated JPEG was converted to %T", img)
	}
}

func TestOrientationIsExactForEveryType(t *testing.T) {
	r := image.Rect(0, 0, 76, 18) // two bands of tiles, and edges both ways
	noise := func(planes ...[]byte) {
		for _, pix := range planes {
			for i := range pix {
				pix[i] = byte(i * i % 251)
			}
		}
	}
	grey := image.NewGray(r)
	noise(grey.Pix)
	images := []image.Image{grey, convert(image.NewGray16(r), grey), convert(image.NewRGBA(r), grey), convert(image.NewRGBA64(r), grey)}
	for ratio := range image.YCbCrSubsampleRatio410 + 1 {
		planes := image.NewYCbCr(r, ratio)
		noise(planes.Y, planes.Cb, planes.Cr)
		images = append(images, planes)
	}
	for _, img := range images {
		for orientation, transform := range referenceTransforms {
			if d := meanDifference(imaging.Clone(exifOrientations[orientation].apply(img)), transform(img)); d > 0 {
				t.Errorf("%T, orientation %d: off by %.2f", img, orientation, d)
			}
		}
	}
}

func TestOrientationInContainers(t *testing.T) {
	webp := func(exif string) string {
		return fmt.Sprintf("RIFF%c\x00\x00\x00WEBPEXIF%c\x00\x00\x00%s", len(exif)+12, len(exif), exif)
	}
	for data, expected := range map[string]uint32{
		webp(string(exif(8))):                  8,
		webp("Exif\x00\x00" + string(exif(3))): 3,
		string(exif(7)):                        7, // a TIFF
	} {
		if got := (file{format: sniffFormat([]byte(data)), data: []byte(data)}).readOrientation(); got != exifOrientations[expected] {
			t.Errorf("%q: got %+v, expected orientation %d", data, got, expected)
		}
	}
}

func TestSixteenBitColourIsFlattenedInPlace(t *testing.T) {
	img := image.NewNRGBA64(image.Rect(0, 0, 2, 2))
	if flattened := normalize(img).(*image.RGBA64); &flattened.Pix[0] != &img.Pix[0] {
		t.Error("the pixels were copied")
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	photo := encode(t, "JPEG", drawRamp(64, 64))
	bitmap := encode(t, "BMP", drawRamp(64, 64))
	for data, expected := range map[string]string{
		"":                                  "the file is empty",
		"P5 is a kind of portable greymap":  "not an image",
		"BMW parts list, third edition":     "not an image",
		string(photo[:len(photo)-40]):       "the JPEG file is truncated",
		string(bitmap[:len(bitmap)/2]):      "the BMP file is truncated",
		"P5 1 1000000 255\n":                "1x1000000 is over the limit of 65535 pixels a side",
		"P5 60000 60000 255\n":              "60000x60000 is over the limit of 128 megapixels",
		"II+\x00":                           "BigTIFF is not supported",
		"II*\x00\x10\x00\x00\x00CR\x02\x00": "camera raw",
		"FUJIFILMCCD-RAW 0201":              "camera raw",
		string(encodeTIFF(nil, map[uint16]uint32{tagDNGVersion: 1})):              "camera raw",
		string(encodeTIFF(nil, map[uint16]uint32{tagSubfileType: 1, tagMake: 0})): "camera raw",
		string(photo) + string(photo):                                             "video is not supported here",
		"RIFF0000WEBPVP8X0000\x02":                                                "animated WebP",
		strings.Replace(string(photo), "\xff\xc0", "\xff\xc9", 1):                 "arithmetic-coded JPEG",
	} {
		if _, err := Image([]byte(data)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.20q: got %v, expected %q", data, err, expected)
		}
	}
}

func TestWithWaitsForMemory(t *testing.T) {
	large, err := readHeader([]byte("P5 8660 5774 255\n"))
	if err != nil {
		t.Fatalf("a 50-megapixel photo: %v", err)
	}
	held := min(large.estimateMemory(), memoryBudget)
	if !memorySemaphore.TryAcquire(held) {
		t.Fatal("an earlier call kept its memory")
	}
	defer memorySemaphore.Release(held)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := With(ctx, large.data, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a second one did not wait: %v", err)
	}
}

func FuzzImage(f *testing.F) {
	for format := range encoders {
		f.Add(encode(f, format, drawRamp(5, 3)))
	}
	f.Add(encodeTIFF(make([]byte, 4), map[uint16]uint32{tagFillOrder: 2}))
	f.Add(withEXIF(encode(f, "JPEG", drawRamp(9, 9)), 6, nil, nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if header, err := readHeader(data); err != nil || header.Width*header.Height > 1<<16 {
			return
		}
		img, err := Image(data)
		if err != nil {
			return
		}
		r := img.Bounds()
		if _, _, _, alpha := img.At(r.Max.X-1, r.Max.Y-1).RGBA(); r.Empty() || r.Min != (image.Point{}) || alpha != 0xffff {
			t.Errorf("%T has bounds %v and alpha %x", img, r, alpha)
		}
	})
}

func BenchmarkImage(b *testing.B) {
	photo := encode(b, "JPEG", drawRamp(4000, 3000))
	for name, data := range map[string][]byte{
		"BMP crop":     encode(b, "BMP", drawRamp(120, 165)),
		"PGM crop":     append([]byte("P5 168 192 255\n"), make([]byte, 168*192)...),
		"12MP":         photo,
		"12MP rotated": withEXIF(photo, 6, nil, nil),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				mustDecode(b, data)
			}
		})
	}
}
