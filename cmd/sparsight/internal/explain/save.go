package explain

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sparsight/sparsight/internal/atomicfile"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/sanitize"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline"
)

// Save writes a picture of each explanation into dir, which it makes if need be,
// and yields the answers in order. An input that could not be read gets no picture.
// Only earlier pictures are replaced.
func Save(dir string, explanations iter.Seq2[pipeline.Explanation, error]) iter.Seq2[pipeline.Answer, error] {
	type job struct {
		pipeline.Explanation
		file string
		err  error
	}
	jobs := func(yield func(job) bool) {
		names := nameCounts{}
		for e, err := range explanations {
			j := job{Explanation: e, err: err}
			if err == nil && e.Answer.Status != pipeline.Failed {
				j.file = filepath.Join(dir, names.allocateName(e.Answer.Path))
			}
			if !yield(j) {
				return
			}
		}
	}
	write := func(j job) job {
		if j.file != "" {
			j.err = writePrivate(j.file, EncodePNG(DrawPicture(j.Explanation)))
		}
		return j
	}
	return func(yield func(pipeline.Answer, error) bool) {
		for j := range parallel.Map(jobs, write) {
			if !yield(j.Answer, j.err) {
				return
			}
		}
	}
}

// writePrivate keeps the file from other users, like the gallery whose faces it shows.
func writePrivate(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return usererror.Hint(err, "name a directory that you can write to")
	}
	return atomicfile.WriteBytes(path, atomicfile.Options{Private: true, NoSync: true}, data)
}

// nameCounts counts the uses of each file name, as a file system that ignores case
// and Unicode form would.
type nameCounts map[string]int

// allocateName names a query's picture after its directory and file: alice/1.jpg gives
// alice_1_jpg.explained.png. No safe name has a dot, so repeats can be numbered
// after one.
func (n nameCounts) allocateName(query string) string {
	name := sanitize.FileName(norm.NFC.String(filepath.Base(filepath.Dir(query)) + "/" + filepath.Base(query)))
	key := strings.ToUpper(name)
	if n[key]++; n[key] > 1 {
		name = fmt.Sprintf("%s.%d", name, n[key])
	}
	return name + ".explained.png"
}
