package spool

import (
	"bytes"
	"errors"
	"testing"
)

func TestReadAllEnforcesItsLimit(t *testing.T) {
	for _, size := range []int64{10, 64<<20 + 1} {
		expected := bytes.Repeat([]byte{7}, int(size))
		for _, fileSize := range []int64{-1, size} {
			if data, err := ReadAll(bytes.NewReader(expected), fileSize, size); err != nil || !bytes.Equal(data, expected) {
				t.Errorf("size %d, fileSize %d: got %d bytes and %v", size, fileSize, len(data), err)
			}
			if _, err := ReadAll(bytes.NewReader(expected), fileSize, size-1); !errors.Is(err, ErrLimit) {
				t.Errorf("size %d, fileSize %d: got %v, expected ErrLimit", size, fileSize, err)
			}
		}
	}
}
