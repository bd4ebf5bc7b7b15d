package datastore

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
)

// Secure delete zeroes a row where it is, but not the copies that SQLite left in
// the unallocated space of other b-tree pages when it moved that row. Two measures
// remove those. Blobs are padded so that they lie wholly in overflow pages, which
// never move; and after each removal the unallocated space is zeroed in the small
// b-trees that hold labels, names and hashes. Section 1.6 of
// https://www.sqlite.org/fileformat2.html defines the page layout.

// getPadding returns the zeros to store ahead of a blob. A row keeps minLocalSize
// bytes in its b-tree page, and whatever would not fill a whole overflow page.
func getPadding(data []byte) []byte {
	const minLocalSize, overflowSize = (pageSize-12)*32/255 - 23, pageSize - 4
	return zeros[:minLocalSize+(overflowSize-len(data)%overflowSize)%overflowSize]
}

var zeros [2 * pageSize]byte

// erase is a write after which no deleted or replaced name is left in the file.
func (s *Store) erase(ctx context.Context, work func(*tx)) error {
	return s.write(ctx, func(t *tx) {
		work(t)
		// The two named indexes hold only integers.
		t.zeroUnallocatedSpace(t.queryIDs(`SELECT rootpage FROM sqlite_schema WHERE tbl_name IN ('classes', 'samples')
			AND rootpage > 0 AND name NOT IN ('samples_by_class', 'classes_by_revision')`))
	})
}

// zeroUnallocatedSpace reads every page of the b-trees that have these root pages,
// and writes only those whose unallocated space is not yet zero.
func (t *tx) zeroUnallocatedSpace(pageNumbers []int64) {
	visited := map[int64]bool{}
	for len(pageNumbers) > 0 && t.err == nil { // one level of the trees at a time
		var number int64
		var page []byte
		level, _ := json.Marshal(pageNumbers) // integers always encode
		expectedCount, cleared := len(visited)+len(pageNumbers), map[int64][]byte{}
		pageNumbers = nil
		t.queryRows("SELECT pgno, data FROM json_each(?) CROSS JOIN sqlite_dbpage ON pgno = value", []any{string(level)}, []any{&number, (*ownedBlob)(&page)}, func() {
			unallocated, children, ok := parseBTreePage(page)
			if !ok {
				t.fail(errDamaged)
			}
			if bytes.Count(unallocated, zeros[:1]) < len(unallocated) {
				clear(unallocated)
				cleared[number] = page
			}
			visited[number], pageNumbers = true, append(pageNumbers, children...)
		})
		if len(visited) < expectedCount { // a page is missing, or has two parents
			t.fail(errDamaged)
		}
		for number, page := range cleared {
			t.exec("UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", page, number)
		}
	}
}

// parseBTreePage returns the part of page between its cell pointers and its cells,
// and the page numbers of its children. It reports false if page is malformed.
func parseBTreePage(page []byte) (unallocated []byte, children []int64, ok bool) {
	const (
		interiorIndex, interiorTable, leafIndex, leafTable = 2, 5, 10, 13
		leafHeaderSize, interiorHeaderSize                 = 8, 12
	)
	if len(page) < interiorHeaderSize {
		return nil, nil, false
	}
	readUint16 := func(offset int) int { return int(binary.BigEndian.Uint16(page[offset:])) }
	headerSize := leafHeaderSize
	switch page[0] {
	case leafIndex, leafTable:
	case interiorIndex, interiorTable:
		headerSize = interiorHeaderSize
	default:
		return nil, nil, false
	}
	pointersEnd, cellsStart := headerSize+2*readUint16(3), readUint16(5)
	if cellsStart == 0 {
		cellsStart = 1 << 16
	}
	if pointersEnd > cellsStart || cellsStart > len(page) {
		return nil, nil, false
	}
	isInterior := headerSize == interiorHeaderSize
	if isInterior {
		children = append(children, int64(binary.BigEndian.Uint32(page[leafHeaderSize:]))) // the rightmost
	}
	for pointer := headerSize; pointer < pointersEnd; pointer += 2 {
		cell := readUint16(pointer)
		if cell < cellsStart || cell+4 > len(page) {
			return nil, nil, false
		}
		if isInterior {
			children = append(children, int64(binary.BigEndian.Uint32(page[cell:])))
		}
	}
	return page[pointersEnd:cellsStart], children, true
}
