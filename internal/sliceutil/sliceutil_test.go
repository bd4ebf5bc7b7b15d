package sliceutil

import "testing"

func TestResultsAreCopies(t *testing.T) {
	letters := []byte("abcdefg")
	for expected, got := range map[string][]byte{
		"gaa":     Gather(letters, []int{6, 0, 0}),
		"efg":     Filter(letters, func(c byte) bool { return c > 'd' }),
		"bcdefgh": Map(letters, func(c byte) byte { return c + 1 }),
		"ace":     SampleEvenly(letters, 3),
		"abcdefg": SampleEvenly(letters, 100),
		"":        SampleEvenly(letters[:0], 3),
	} {
		if string(got) != expected {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
	if string(letters) != "abcdefg" {
		t.Errorf("the source became %q", letters)
	}
}
