package sparsight_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const modulePath = "github.com/sparsight/sparsight/"

// layers lists the directories from the bottom up. A package belongs to the longest one that contains it.
var layers = []string{
	"matrix", "internal", "learners/sparse", "learners", "features", "classify", "datastore",
	"pipeline/internal", "pipeline/decode", "pipeline/matrixfile", "pipeline/source",
	"pipeline/internal/pose", "pipeline/internal/detect", "pipeline/internal/align",
	"pipeline/internal/track", "pipeline/internal/cluster", "pipeline/internal/recognize",
	"pipeline", "pipeline/evaluate", "pipeline/internal/cmd", "cmd", "bench",
}

func findLayer(directory string) int {
	for directory != "." && !slices.Contains(layers, directory) {
		directory = path.Dir(directory)
	}
	return slices.Index(layers, directory)
}

func TestNoPackageImportsAHigherLayer(t *testing.T) {
	importCount := 0
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "node_modules") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imported, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), modulePath); ok {
				if importCount++; findLayer(imported) > findLayer(path.Dir(filepath.ToSlash(name))) {
					t.Errorf("%s imports %s", name, imported)
				}
			}
		}
		return nil
	})
	if err != nil || importCount == 0 {
		t.Fatalf("checked %d imports: %v", importCount, err)
	}
}
