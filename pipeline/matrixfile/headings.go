package matrixfile

import (
	"hash/crc32"
	"slices"
	"strings"
)

// Headings is a checksum of the headings of a table's feature columns. It is zero if there is no header.
type Headings struct {
	Set      uint32 `json:"set"`
	Sequence uint32 `json:"sequence"`
}

func newHeadings(headings []string) Headings {
	checksum := func(headings []string) uint32 { return crc32.ChecksumIEEE([]byte(strings.Join(headings, "\n"))) }
	return Headings{checksum(slices.Sorted(slices.Values(headings))), checksum(headings)}
}

// IsPermutationOf reports whether two tables have the same headings in different orders.
func (h Headings) IsPermutationOf(other Headings) bool { return h.Set == other.Set && h != other }
