package decode

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// SniffLen is how much of a file's start [LooksLikeImage] needs.
const SniffLen = 64

// LooksLikeImage reports whether a file that starts with head is an image, be
// it in a format that can only be rejected by name.
func LooksLikeImage(head []byte) bool { return sniffFormat(head) != "" }

// NamedLikeImage reports whether a file's extension is an image format's.
func NamedLikeImage(name string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

var extensions = []string{
	".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp",
	".pbm", ".pgm", ".ppm", ".pnm", ".pam", ".heic", ".heif", ".hif", ".avif",
}

const cameraRaw = "camera raw (DNG, CR2, NEF, ARW and the like)"

// In a signature, ? stands for any byte.
var signatures = []struct{ format, magic string }{
	{"JPEG", "\xff\xd8\xff"},
	{"PNG", "\x89PNG"},
	{"BMP", "BM??????????????\x00\x00"},
	{"GIF", "GIF87a"}, {"GIF", "GIF89a"},
	{cameraRaw, "II*\x00????CR\x02"}, {cameraRaw, "????ftypcrx "}, {cameraRaw, "II????HEAPCCDR"}, {cameraRaw, "FUJIFILMCCD-RAW"},
	{cameraRaw, "IIRO\x08"}, {cameraRaw, "IIRS\x08"}, {cameraRaw, "MMOR\x00"}, {cameraRaw, "IIU\x00"}, {cameraRaw, "\x00MRM"}, {cameraRaw, "FOVb"},
	{"TIFF", "II*\x00"}, {"TIFF", "MM\x00*"},
	{"WebP", "RIFF????WEBP"},
	{"BigTIFF", "II+\x00"}, {"BigTIFF", "MM\x00+"},
	{"JPEG 2000", "\x00\x00\x00\x0cjP  "}, {"JPEG 2000", "\xff\x4f\xff\x51"},
	{"JPEG XL", "\x00\x00\x00\x0cJXL "}, {"JPEG XL", "\xff\x0a"},
	{"Photoshop", "8BPS\x00"},
	{"PFM", "Pf\n"}, {"PFM", "PF\n"},
}

// netpbmSignature requires more than the magic number, which plain text can have.
var netpbmSignature = regexp.MustCompile(`^(P[1-6]\s*(#|\s\d+(\s+\d|\s*#))|P7\n)`)

// sniffFormat names the format of a file that starts with head, or returns "".
func sniffFormat(head []byte) string {
	for _, s := range signatures {
		if hasMagic(head, s.magic) {
			return s.format
		}
	}
	if netpbmSignature.Match(head[:min(len(head), SniffLen)]) {
		return "Netpbm"
	}
	return sniffBrands(head)
}

func hasMagic(head []byte, magic string) bool {
	for i := range len(magic) {
		if i == len(head) || magic[i] != '?' && magic[i] != head[i] {
			return false
		}
	}
	return true
}
