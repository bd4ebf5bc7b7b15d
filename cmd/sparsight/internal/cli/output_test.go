package cli

import (
	"errors"
	"strings"
	"testing"
)

func TestStreamedTablePrintsItsHeaderOnce(t *testing.T) {
	var output strings.Builder
	table := tableWriter{w: &output, header: []string{"status", "label", "track"}, isStream: true}
	for _, cells := range []row{{"unknown", "", 1}, {"match", "ann", 2}, {"match", "annabel", 3}} {
		if err := errors.Join(table.add(nil, cells), table.flush()); err != nil {
			t.Fatal(err)
		}
	}
	const expected = `status   label  track
unknown             1
match    ann        2
match    annabel      3
`
	if output.String() != expected {
		t.Errorf("got\n%sexpected\n%s", &output, expected)
	}
}
