package binenc

import (
	"bytes"
	"testing"

	"github.com/sparsight/sparsight/matrix"
)

func sample() Writer {
	var w Writer
	w.Int(7)
	w.Float(-0.5)
	w.Bytes([]byte("abc"))
	w.Floats([]float32{1, 2})
	w.Matrix(matrix.Identity(3).ColRange(1, 3))
	return w
}

func rewrite(data []byte) (Writer, error) {
	r := NewReader(data)
	var w Writer
	w.Int(r.Int())
	w.Float(r.Float())
	w.Bytes(r.Bytes())
	w.Floats(r.Floats())
	w.Matrix(r.Matrix())
	return w, r.Close()
}

func TestOnlyTheWholeRecordIsAccepted(t *testing.T) {
	whole := sample()
	for n := range len(whole) + 1 {
		if _, err := rewrite(whole[:n]); (err == nil) != (n == len(whole)) {
			t.Errorf("%d of %d bytes: %v", n, len(whole), err)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte(sample()))
	f.Fuzz(func(t *testing.T, data []byte) {
		if again, err := rewrite(data); err == nil && !bytes.Equal(again, data) {
			t.Errorf("read %x, wrote %x", data, again)
		}
	})
}
