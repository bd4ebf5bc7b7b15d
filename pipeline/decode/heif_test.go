package decode

import (
	"bytes"
	"encoding/binary"
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/gen2brain/gav1d/avif"
	"github.com/gen2brain/h265/heic"
)

func encodeHEIC(t *testing.T, img image.Image, exif []byte) []byte {
	var file bytes.Buffer
	if err := heic.Encode(&file, img, heic.EncodeOptions{Quality: 90, Exif: exif}); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// moveMetaLast appends a copy of the meta box and turns the original into free space, so that item offsets stay valid.
func moveMetaLast(file []byte) []byte {
	start := bytes.Index(file, []byte("meta")) - 4
	moved := slices.Concat(file, file[start:][:binary.BigEndian.Uint32(file[start:])])
	copy(moved[start+4:], "free")
	return moved
}

func TestHEIFLayouts(t *testing.T) {
	img := drawRamp(45, 31)
	var av1 bytes.Buffer
	if err := avif.Encode(&av1, img, avif.EncodeOptions{Quality: 90, Speed: 10}); err != nil {
		t.Fatal(err)
	}
	withBrand := func(file []byte, brand string) []byte { return slices.Concat(file[:8], []byte(brand), file[12:]) }
	hevc := encodeHEIC(t, img, nil)
	for name, file := range map[string][]byte{
		"small colour HEIC":    hevc,
		"EXIF past 32 KiB":     encodeHEIC(t, img, append(exif(1), make([]byte, 40_000)...)),
		"meta after mdat":      moveMetaLast(hevc),
		"HEIC with brand mif1": withBrand(hevc, "mif1"),
		"AVIF":                 av1.Bytes(),
		"AVIF with brand mif1": withBrand(av1.Bytes(), "mif1"),
		"AVIF, meta last":      moveMetaLast(av1.Bytes()),
	} {
		if decoded, err := Image(file); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if d := meanDifference(decoded, img); d > 3 {
			t.Errorf("%s: off by %.1f", name, d)
		}
	}
}

func TestTruncatedHEICIsReported(t *testing.T) {
	const expected = "the HEIC file is truncated"
	file := encodeHEIC(t, drawRamp(64, 64), nil)
	for _, length := range []int{100, bytes.Index(file, []byte("mdat")), len(file) - 20} {
		if _, err := Image(file[:length]); err == nil || err.Error() != expected {
			t.Errorf("%d of %d bytes: got %v, expected %q", length, len(file), err, expected)
		}
	}
	damaged := bytes.Replace(file, []byte("meta"), []byte("free"), 1)
	if _, err := Image(damaged); err == nil || !strings.HasPrefix(err.Error(), "cannot read the HEIC file") {
		t.Errorf("a complete file without a meta box: got %v", err)
	}
}
