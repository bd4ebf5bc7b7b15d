package cli

import (
	"bytes"
	"image/jpeg"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func TestWrittenClustersArePrivateAndLabelledByDirectory(t *testing.T) {
	var crop bytes.Buffer
	if err := jpeg.Encode(&crop, synth.Face(1, 1, synth.None), nil); err != nil {
		t.Fatal(err)
	}
	newFace := func(path string) pipeline.Face { return pipeline.Face{Path: path, Crop: crop.Bytes()} }
	directory := t.TempDir()
	if err := writeClusters(t.Context(), directory, map[int][]pipeline.Face{
		1: {newFace("a/1.png"), newFace("b/1.png"), newFace("c.zip/../con:\n.png")},
		2: {newFace("-"), newFace("José.heic")},
	}); err != nil {
		t.Fatal(err)
	}
	listing, err := source.Dir(directory).List(t.Context(), source.Labelled)
	if err != nil {
		t.Fatal(err)
	}
	defer listing.Close()
	var names []string
	for _, item := range listing.Items {
		names = append(names, item.Label+" "+filepath.Base(item.Name))
	}
	expected := []string{"cluster-1 0001-1.jpg", "cluster-1 0002-1.jpg", "cluster-1 0003-con_.jpg", "cluster-2 0001--.jpg", "cluster-2 0002-José.jpg"}
	if !slices.Equal(names, expected) {
		t.Errorf("got %q, expected %q", names, expected)
	}
	for _, name := range []string{"cluster-2.sheet.jpg", "cluster-1/0001-1.jpg"} {
		if info, err := os.Stat(filepath.Join(directory, name)); err != nil || runtime.GOOS != "windows" && info.Mode() != 0o600 {
			t.Errorf("%s: got %v, %v; expected mode 0600", name, info, err)
		}
	}
}
