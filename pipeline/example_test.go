package pipeline_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/sparsight/sparsight/internal/synth"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

func Example() {
	defer enterPhotoDirectory("alice", "bob", "carol", "dave")()
	ctx, img := context.Background(), synth.Face(1, 9, synth.Sunglasses)

	g, err := pipeline.Create(ctx, "people.db", pipeline.Options{})
	check(err)
	defer g.Close()
	_, err = g.Enroll(ctx, source.Dir("photos"))
	check(err)
	answers, err := g.Classify(ctx, img)
	check(err)

	fmt.Println(answers[0].Status, answers[0].Label)
	// Output: match bob
}

// enterPhotoDirectory moves to a temporary directory that has drawn faces in
// photos/NAME/, and returns the way back.
func enterPhotoDirectory(names ...string) (leave func()) {
	home, err := os.Getwd()
	check(err)
	dir, err := os.MkdirTemp("", "sparsight")
	check(err)
	check(os.Chdir(dir))
	for person, name := range names {
		check(os.MkdirAll(filepath.Join("photos", name), 0o700))
		for shot := range 3 {
			file := filepath.Join("photos", name, fmt.Sprint(shot, ".png"))
			check(os.WriteFile(file, synth.PNG(synth.Face(person, shot, synth.None)), 0o600))
		}
	}
	return func() {
		check(os.Chdir(home))
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
