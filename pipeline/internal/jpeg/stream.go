package jpeg

import (
	"bytes"
	"errors"
	"io"
	"slices"
)

// Signature starts every JPEG image: SOI, and the first byte of the next marker.
const Signature = "\xff\xd8\xff"

// A Delimiter finds the end of one image in a buffer that grows between calls.
// The zero value is ready for use.
type Delimiter struct {
	offset       int  // where parsing resumes
	searchOffset int  // no second Signature starts before it
	inScan       bool // entropy-coded data precedes the next marker
}

// FindEnd returns the length of the image at the start of data, or -1 if more
// data is needed to tell. A damaged image ends where the next one starts.
func (d *Delimiter) FindEnd(data []byte) int {
	d.offset = max(d.offset, 2)
	for d.offset < len(data) {
		start := findMarker(data, d.offset)
		if start < 0 {
			if d.inScan {
				d.offset = len(data) - 1 // it may be half of a marker
			}
			break
		}
		s, end, err := readSegment(data, start)
		switch hasGap := !d.inScan && slices.ContainsFunc(data[d.offset:start], IsStray); {
		case s.marker == markerSOI && d.inScan:
			return start
		case s.marker == markerSOI, errors.As(err, new(FormatError)), hasGap && d.hasSkippedSignature(data[:start]):
			// A wrong segment length may have led past the start of the next image.
			if next := bytes.Index(data[2:], []byte(Signature)); next >= 0 {
				return 2 + next
			}
			return start + 2
		case errors.Is(err, io.ErrUnexpectedEOF):
			return -1
		case s.marker == markerEOI:
			return end
		}
		d.offset, d.inScan = end, s.marker == markerSOS
	}
	return -1
}

// hasSkippedSignature reports whether another image starts within parsed. It searches each byte once.
func (d *Delimiter) hasSkippedSignature(parsed []byte) bool {
	found := bytes.Contains(parsed[max(d.searchOffset, 2):], []byte(Signature))
	if !found {
		d.searchOffset = len(parsed) - len(Signature) + 1
	}
	return found
}

// IsSequence reports whether data starts with two frames of an MJPEG stream. A
// still image may have others appended too: an MPO's second view, a gain or depth
// map, a camera's preview, or a motion photo's clip.
func IsSequence(data []byte) bool {
	end := new(Delimiter).FindEnd(data)
	if end < 0 {
		return false
	}
	padding, _, found := bytes.Cut(data[end:], []byte(Signature))
	if !found || slices.ContainsFunc(padding, IsStray) || declaresAttachments(data) {
		return false
	}
	first, _ := DecodeConfig(data)
	second, _ := DecodeConfig(data[end+len(padding):])
	return len(EXIF(data)) == 0 || first.Width == second.Width && first.Height == second.Height
}

// IsStray reports whether b is other than the padding that writers put between segments or frames.
func IsStray(b byte) bool { return b != 0 && b != 0xff && b != '\r' && b != '\n' && b != ' ' }

// declaresAttachments reports whether the header has a Multi-Picture Format index or an XMP container directory.
func declaresAttachments(data []byte) bool {
	_, isMultiPicture := findApplicationData(data, markerAPP2, "MPF\x00")
	xmp, _ := findApplicationData(data, markerAPP1, "http://ns.adobe.com/xap/1.0/\x00")
	return isMultiPicture || bytes.Contains(xmp, []byte("Container"))
}
