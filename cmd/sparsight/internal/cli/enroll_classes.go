package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/pipeline"
)

// maxListedLabelCount labels are enough to show whether the labels are the ones that were meant.
const maxListedLabelCount = 5

// noteNewClasses names the first classes that an enrolment made, and those that
// differ from another class only in case.
func noteNewClasses(ctx context.Context, c *call, gallery *pipeline.Gallery, addedCount int) {
	if addedCount == 0 || c.Bool("quiet") {
		return
	}
	classes, err := gallery.List(ctx)
	if err != nil || len(classes) < addedCount {
		return // the enrolment is done, and a note is not worth failing it for
	}
	slices.SortFunc(classes, func(a, b pipeline.Class) int { return cmp.Compare(a.Cover, b.Cover) })
	labels := make([]string, len(classes))
	for i, class := range classes {
		labels[i] = class.Label
	}
	old, added := labels[:len(labels)-addedCount], labels[len(labels)-addedCount:]
	c.notef("%s: %s", sanitize.Count(len(added), "new class"), formatFirstLabels(added, func(label string) string { return fmt.Sprintf("%q", label) }))

	spelling := make(map[string]string, len(old))
	for _, label := range old {
		spelling[strings.ToLower(label)] = label
	}
	var caseVariants []string
	for _, label := range added {
		if _, taken := spelling[strings.ToLower(label)]; taken {
			caseVariants = append(caseVariants, label)
		} else {
			spelling[strings.ToLower(label)] = label
		}
	}
	if len(caseVariants) > 0 {
		c.notef("labels that differ only in case are separate classes: %s; 'sparsight gallery rename OLD NEW --merge' joins two",
			formatFirstLabels(caseVariants, func(label string) string { return fmt.Sprintf("%q beside %q", label, spelling[strings.ToLower(label)]) }))
	}
}

func formatFirstLabels(labels []string, show func(string) string) string {
	var shown []string
	for _, label := range labels[:min(len(labels), maxListedLabelCount)] {
		shown = append(shown, show(label))
	}
	if len(labels) > maxListedLabelCount {
		shown = append(shown, "...")
	}
	return strings.Join(shown, ", ")
}
