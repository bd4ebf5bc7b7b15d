package pipeline_test

import (
	"bytes"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
)

func getModel(t *testing.T, g *pipeline.Gallery) *classify.Model {
	t.Helper()
	m, err := g.Model(t.Context())
	must(t, err)
	return m
}

func trainPeople(t *testing.T, path string, classCount int) *pipeline.Gallery {
	g := open(t, path, pipeline.Options{Dims: 8, Crop: pipeline.CropNone})
	enroll(t, g, drawPeople(1, classCount, 1))
	_, err := g.Train(t.Context(), classify.Settings{ClosedSet: true, Iterations: 1})
	must(t, err)
	return g
}

func removePerson(t *testing.T, g *pipeline.Gallery, person int) {
	t.Helper()
	_, err := g.Remove(t.Context(), label(person))
	must(t, err)
}

func TestSharedRecordLastsUntilATenthHasChanged(t *testing.T) {
	const n = 30
	path := newPath(t)
	g := trainPeople(t, path, n)
	shared := getModel(t, g).MarshalShared()
	for person := n + 1; person < n+6; person++ {
		enroll(t, g, drawPeople(person, person, 2))
		if getBestLabel(t, g, person) != label(person) || getInfo(t, open(t, path, small)).Model == nil {
			t.Errorf("person %d was not fitted, or not stored", person)
		}
		removePerson(t, g, person)
		if m := getModel(t, g); m.HasClass(label(person)) || !bytes.Equal(m.MarshalShared(), shared) {
			t.Errorf("person %d stayed, or the shared record was refitted", person)
		}
	}
	enroll(t, g, drawPeople(n+1, n+n/10+1, 1))
	if bytes.Equal(getModel(t, g).MarshalShared(), shared) {
		t.Error("adding a tenth kept the shared record")
	}
}

func TestRemovalErasesTheStatisticsOfAContributor(t *testing.T) {
	for _, n := range []int{20, recognize.ClassBatchSize + 10} {
		path := newPath(t)
		g := trainPeople(t, path, n)
		before := getModel(t, g)
		shared := before.MarshalShared()
		fragment := findEstimatedBytes(t, read(t, path), shared, getModel(t, trainPeople(t, newPath(t), 2)).MarshalShared())
		removePerson(t, g, 1)
		if file := read(t, path); bytes.Contains(file, fragment) || bytes.Contains(file, findRecord(before, label(1))[:48]) {
			t.Errorf("%d classes: the statistics or the atoms are still in the file", n)
		}
		got := classifyOne(t, g, drawPattern(n, 99)).Candidates
		if loaded := open(t, path, small); getInfo(t, loaded).Model == nil || !reflect.DeepEqual(classifyOne(t, loaded, drawPattern(n, 99)).Candidates, got) {
			t.Errorf("%d classes: the new estimate was not stored", n)
		}
		if isKept := bytes.Equal(findRecord(getModel(t, g), label(n)), findRecord(before, label(n))); isKept != (n > recognize.ClassBatchSize) {
			t.Errorf("%d classes: another class's record was kept: %t", n, isKept)
		}
		_, err := g.Train(t.Context(), before.Settings())
		must(t, err)
		if expected := classifyOne(t, g, drawPattern(n, 99)).Candidates[0]; got[0].Label != expected.Label || math.Abs(float64(got[0].Score/expected.Score)-1) > 0.02 {
			t.Errorf("%d classes: got %v, and %v after a whole fit", n, got[0], expected)
		}
	}
}

// findEstimatedBytes returns a part of shared that is in file and not in another gallery's record.
func findEstimatedBytes(t *testing.T, file, shared, otherShared []byte) []byte {
	for fragment := range slices.Chunk(shared[256:], 48) {
		if bytes.Contains(file, fragment) && !bytes.Contains(otherShared, fragment) {
			return fragment
		}
	}
	t.Fatal("the shared record is not in the file")
	return nil
}
