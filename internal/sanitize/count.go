package sanitize

import (
	"strconv"
	"strings"
)

// Count gives a number with its noun: "1 image", "2,600 images", "3 classes".
func Count(n int, noun string) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return digits + " " + noun
}
