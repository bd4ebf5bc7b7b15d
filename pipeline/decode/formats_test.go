package decode

import (
	"image"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparsight/sparsight/internal/realdata"
)

func decodeFile(path string) (image.Image, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Image(data)
}

func glob(t *testing.T, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(realdata.Path(t, "formats"), pattern))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return paths
}

func TestConformanceFilesAreReadOrRejectedByName(t *testing.T) {
	expectedErrors := map[string]string{
		"planar": "planar TIFF", "32bit": "floating-point TIFF", "16bit.s.": "signed-integer TIFF", ".Lab.": "Lab-colour TIFF",
		"bigtiff": "BigTIFF", "12bit.cropped": "BitsPerSample of 12", "4bpp": "BitsPerSample of 4", "cmyk_jpeg": "4-component JPEG",
		"iss634": "animated WebP",
	}
	for _, path := range glob(t, "*/*") {
		if !NamedLikeImage(path) {
			continue
		}
		expected := ""
		for part, message := range expectedErrors {
			if strings.Contains(filepath.Base(path), part) {
				expected = message
			}
		}
		if _, err := decodeFile(path); (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", path, err, expected)
		}
	}
}

func TestVariantsOfOnePictureAgree(t *testing.T) {
	grey := func(path string) image.Image {
		img, err := decodeFile(path)
		if err != nil {
			t.Fatal(path, err)
		}
		return convert(image.NewGray(img.Bounds()), img)
	}
	for _, c := range []struct {
		reference, variants string
		tolerance           float64
	}{
		{"jpeg/hopper.png", "jpeg/hopper_orientation_*", 6},
		{"jpeg/hopper.png", "heic-avif/hopper.*", 5},
		{"jpeg/hopper.png", "webp/hopper*", 5},
		{"jpeg/hopper.png", "netpbm/hopper_8bit*", 3},
		{"jpeg/hopper.png", "tiff/hopper_[jl]*", 3},
		{"webp/blue-purple-pink.png", "webp/blue-purple-pink.loss*", 3},
		{"jpeg-go/video-001.png", "jpeg-go/video-001.*progressive.jpeg", 6},
		{"jpeg-go/video-001.cmyk.png", "jpeg-go/video-001.cmyk.jpeg", 2},
		{"exif-orientation/Portrait_1.jpg", "exif-orientation/Portrait_[67].jpg", 5},
		{"tiff/g4_orientation_1.tif", "tiff/g4_orientation_*", 10},
		{"bmpsuite-good/pal4.bmp", "bmpsuite-good/pal4rle.bmp", 0},
		{"bmpsuite-good/pal8.bmp", "bmpsuite-good/pal8[rotv]*", 0},
		{"bmpsuite-good/rgb24.bmp", "bmpsuite-good/rgb*", 2},
	} {
		reference := grey(glob(t, c.reference)[0])
		for _, path := range glob(t, c.variants) {
			if d := meanDifference(grey(path), reference); d > c.tolerance {
				t.Errorf("%s is %.1f from %s", path, d, c.reference)
			}
		}
	}
}

func TestContainerRotationIsApplied(t *testing.T) {
	img, err := decodeFile(glob(t, "heic-avif/rot1mir0.avif")[0])
	if err != nil || img.Bounds() != image.Rect(0, 0, 640, 427) {
		t.Errorf("got %T, %v", img, err)
	}
}
