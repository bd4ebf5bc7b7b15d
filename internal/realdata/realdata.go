// Package realdata finds the public data sets for the tests that need them.
package realdata

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// optional are the sets that a directory of data may lack.
var optional = []string{"AR", "gt_db", "101_ObjectCategories"}

// Path returns where a file or directory lies under SPARSIGHT_DATA, and skips the
// test if that is unset. A missing set fails the test unless it is optional, so
// that a wrong directory cannot pass for a good run.
func Path(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("SPARSIGHT_DATA")
	path := filepath.Join(root, name)
	switch _, err := os.Stat(path); {
	case root == "", err != nil && slices.Contains(optional, name):
		t.Skipf("SPARSIGHT_DATA names no directory that holds %s", name)
	case err != nil:
		t.Fatalf("SPARSIGHT_DATA must hold %s: %v", name, err)
	}
	return path
}
