package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestEachDemoGetsAnEmptyDirectory(t *testing.T) {
	out := filepath.Join(t.TempDir(), "demo")
	for _, expected := range []string{out, filepath.Join(out, "run-1"), filepath.Join(out, "run-2")} {
		got, err := createDemoDirectory(out)
		if err != nil || got != expected {
			t.Fatalf("got %s, %v; expected %s", got, err, expected)
		}
		if err := os.WriteFile(filepath.Join(got, "gallery.db"), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
