package realdata

import "testing"

// A witness notes how a test would have ended.
type witness struct {
	testing.TB
	end string
}

func (w *witness) Skipf(string, ...any)  { w.end = "skipped" }
func (w *witness) Fatalf(string, ...any) { w.end = "failed" }

func TestOnlyOptionalSetsMayBeMissing(t *testing.T) {
	empty := t.TempDir()
	for _, c := range []struct{ root, name, expected string }{
		{"", "orl", "skipped"},
		{empty, "AR", "skipped"},
		{empty, "orl", "failed"},
		{empty, ".", ""},
	} {
		t.Setenv("SPARSIGHT_DATA", c.root)
		w := witness{TB: t}
		if Path(&w, c.name); w.end != c.expected {
			t.Errorf("%s in %q: the test %q, expected %q", c.name, c.root, w.end, c.expected)
		}
	}
}
