package main

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/sparsight/sparsight/internal/sliceutil"
)

// A half is one side of a set's split by person.
type half int

const (
	development half = iota
	test
)

// minMemberPhotos is the number of photos from which a person is enrolled, and not an impostor.
const minMemberPhotos = 10

// maxEnrolledPhotos is the number of a member's first photos that are never probes.
const maxEnrolledPhotos = 3

type photo struct {
	path, person string
	index        int // among the person's photos
}

// A person is their photos, sorted by name.
type person []photo

// imageSets maps the name of a set to its people, sorted by name.
type imageSets map[string][]person

// loadSets lists the files root/SET/PERSON/FILE.
func loadSets(root string) (imageSets, error) {
	names, err := fs.Glob(os.DirFS(root), "*/*/*")
	if err != nil {
		return nil, err
	}
	sets := imageSets{}
	for _, name := range names {
		set, personName := path.Dir(path.Dir(name)), path.Base(path.Dir(name))
		people := sets[set]
		if len(people) == 0 || people[len(people)-1][0].person != personName {
			people = append(people, nil)
		}
		last := &people[len(people)-1]
		*last = append(*last, photo{filepath.Join(root, name), personName, len(*last)})
		sets[set] = people
	}
	if len(sets["lfw"]) == 0 {
		return nil, fmt.Errorf("%q holds no files lfw/PERSON/FILE", root)
	}
	return sets, nil
}

// split returns one half's people who have at least minMemberPhotos, and its others. Each
// kind alternates between the halves.
func (s imageSets) split(set string, h half) (members, others []person) {
	selectHalf := func(isMember bool) (selected []person) {
		for i, p := range sliceutil.Filter(s[set], func(p person) bool { return len(p) >= minMemberPhotos == isMember }) {
			if half(i%2) == h {
				selected = append(selected, p)
			}
		}
		return selected
	}
	return selectHalf(true), selectHalf(false)
}

// selectPhotos returns the people's photos whose index satisfies keep.
func selectPhotos(people []person, keep func(index int) bool) []photo {
	return sliceutil.Filter(slices.Concat(people...), func(p photo) bool { return keep(p.index) })
}

// selectFirst returns the first count photos of each person.
func selectFirst(people []person, count int) []photo {
	return selectPhotos(people, func(index int) bool { return index < count })
}

// selectProbes returns the photos of members that are never enrolled.
func selectProbes(members []person) []photo {
	return selectPhotos(members, func(index int) bool { return index >= maxEnrolledPhotos })
}
