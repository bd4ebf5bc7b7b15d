package jpeg

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"
)

// Marker codes, from table B.1 of ITU-T T.81.
const (
	markerSOF0 = 0xc0 // baseline frame
	markerSOF1 = 0xc1 // extended sequential frame
	markerSOF2 = 0xc2 // progressive frame
	markerSOF3 = 0xc3 // lossless frame
	markerDHT  = 0xc4
	markerSOF5 = 0xc5 // first of the hierarchical frames
	markerSOF7 = 0xc7
	markerSOF9 = 0xc9 // first of the arithmetic-coded frames
	markerSOFF = 0xcf
	markerRST0 = 0xd0
	markerRST7 = 0xd7
	markerSOI  = 0xd8
	markerEOI  = 0xd9
	markerSOS  = 0xda
	markerDQT  = 0xdb
	markerDRI  = 0xdd
	markerAPP0 = 0xe0
	markerAPP1 = 0xe1
	markerAPP2 = 0xe2
	markerAPPE = 0xee
)

// A segment is a marker and the parameters that follow its length field.
type segment struct {
	marker  byte
	payload []byte
}

// findMarker returns the offset of the first marker in data[offset:] other than
// RSTn, or -1. It skips entropy-coded data, stuffed zeros and fill bytes.
func findMarker(data []byte, offset int) int {
	for {
		i := bytes.IndexByte(data[offset:], 0xff)
		if offset += i + 1; i < 0 || offset == len(data) {
			return -1
		}
		if code := data[offset]; code != 0 && code != 0xff && !isRestart(code) {
			return offset - 1
		}
	}
}

func isRestart(code byte) bool { return markerRST0 <= code && code <= markerRST7 }

// readSegment returns the first segment in data[offset:] and the offset of its end.
func readSegment(data []byte, offset int) (s segment, end int, err error) {
	if offset = findMarker(data, offset); offset < 0 {
		return s, 0, io.ErrUnexpectedEOF
	}
	s.marker, offset = data[offset+1], offset+2
	switch {
	case s.marker == markerSOI, s.marker == markerEOI:
		return s, offset, nil
	case s.marker < markerSOF0:
		return s, 0, FormatError("reserved marker")
	case offset+2 > len(data):
		return s, 0, io.ErrUnexpectedEOF
	}
	switch end = offset + int(binary.BigEndian.Uint16(data[offset:])); {
	case end < offset+2:
		return s, 0, FormatError("invalid segment length")
	case end > len(data):
		return s, 0, io.ErrUnexpectedEOF
	}
	s.payload = data[offset+2 : end]
	return s, end, nil
}

// headerSegments yields the well-formed segments before the first scan.
func headerSegments(data []byte) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		s, end, err := readSegment(data, 0)
		for err == nil && s.marker != markerSOS && yield(s) {
			s, end, err = readSegment(data, end)
		}
	}
}

// findApplicationData returns what follows identifier in the first header
// segment that has that marker and starts with it.
func findApplicationData(data []byte, marker byte, identifier string) ([]byte, bool) {
	for s := range headerSegments(data) {
		if rest, ok := bytes.CutPrefix(s.payload, []byte(identifier)); ok && s.marker == marker {
			return rest, true
		}
	}
	return nil, false
}

// EXIF returns an image's EXIF metadata, which has the layout of a TIFF file, or nil.
func EXIF(data []byte) []byte {
	exif, _ := findApplicationData(data, markerAPP1, "Exif\x00")
	return exif[min(1, len(exif)):] // after the pad byte
}
