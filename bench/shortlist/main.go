// Command shortlist measures what is lost by not scoring every class in full, on real
// faces among distractors.
//
//	go run ./bench/shortlist -classes 20000,100000 lfw-dev.zip [AR]
//
// It enrols each person's first photo, and then adds random mixtures of their features. A query
// filters the classes by the embedding index, by the embedding and by the base pass. Scoring them
// all could correct a wrong answer only if the true class then beat the one that was named, so
// the count of such probes bounds the loss.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sparsight/sparsight/bench/internal/mixer"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

// A dataset is one argument. Its patterns match the names of photos.
type dataset struct {
	labelPattern, enrolledPattern string
	probeSets                     [][2]string // a name and a pattern each
}

var datasets = []dataset{
	{"", `_0001\.`, [][2]string{{"LFW, photos 2 and 3", `_000[23]\.`}}},
	{`([MW]-\d+)-\d+`, `-01\.`, [][2]string{{"AR, sunglasses", `-(08|21)\.`}, {"AR, scarves", `-(11|24)\.`}}},
}

type photo struct {
	label  string
	source source.Source
}

type probeSet struct {
	name   string
	photos []photo
}

func main() {
	sizes := flag.String("classes", "20000,100000", "the gallery `sizes` to report, ascending, after that of the real people alone")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() < 1 || flag.NArg() > len(datasets) {
		log.Fatal("usage: shortlist [-classes N,N] LFW [AR]")
	}
	if err := run(context.Background(), flag.Args(), strings.Split(*sizes, ",")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, paths, sizes []string) error {
	directory, err := os.MkdirTemp("", "sparsight-shortlist")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	path := filepath.Join(directory, "gallery.db")
	gallery, err := pipeline.Create(ctx, path, pipeline.Options{Crop: pipeline.CropFace})
	if err != nil {
		return err
	}
	defer gallery.Close()
	enrolment, probeSets, err := readDatasets(ctx, paths)
	if err != nil {
		return err
	}
	report, err := gallery.Enroll(ctx, enrolment...)
	if err != nil {
		return err
	}
	distractors, err := mixer.New(ctx, gallery, path)
	if err != nil {
		return err
	}
	defer distractors.Close()
	fmt.Println("| Classes | Probes | Count | Rank 1 | Lost, at most | Lost and acceptable |\n|--:|---|--:|--:|--:|--:|")
	for _, size := range slices.Insert(sizes, 0, strconv.Itoa(report.Classes)) {
		classCount, err := strconv.Atoi(size)
		if err != nil {
			return fmt.Errorf("-classes: %w", err)
		}
		if err := distractors.GrowGallery(ctx, classCount); err != nil {
			return err
		}
		for _, set := range probeSets {
			var counts outcomeCounts
			for _, probe := range set.photos {
				if err := counts.addProbe(ctx, gallery, probe); err != nil {
					return err
				}
			}
			fmt.Printf("| %d | %s | %d | %.1f%% | %d | %d |\n", classCount, set.name, counts.total,
				100*float64(counts.correct)/float64(counts.total), counts.lost, counts.lostAcceptable)
		}
	}
	return nil
}

func readDatasets(ctx context.Context, paths []string) (enrolment []source.Source, probeSets []probeSet, err error) {
	for i, path := range paths {
		listing, listErr := source.Open(path, source.Options{LabelFrom: datasets[i].labelPattern}).List(ctx, source.Labelled)
		if listErr != nil {
			return nil, nil, listErr
		}
		readPhotos := func(pattern string) (photos []photo) {
			expression := regexp.MustCompile(pattern)
			for _, item := range sliceutil.Filter(listing.Items, func(item source.Item) bool { return expression.MatchString(item.Name) }) {
				err = errors.Join(err, item.WithData(ctx, func(data []byte) error {
					photos = append(photos, photo{item.Label, source.Bytes(item.Name, item.Label, data)})
					return nil
				}))
			}
			return photos
		}
		for _, photo := range readPhotos(datasets[i].enrolledPattern) {
			enrolment = append(enrolment, photo.source)
		}
		for _, set := range datasets[i].probeSets {
			probeSets = append(probeSets, probeSet{set[0], readPhotos(set[1])})
		}
		err = errors.Join(err, listing.Close())
	}
	return enrolment, probeSets, err
}

// outcomeCounts are of probes. One is lost if its true class, scored in full, beats the best
// candidate, and is acceptable too if that score passes the threshold.
type outcomeCounts struct{ total, correct, lost, lostAcceptable int }

// addProbe counts a photo as correct or lost if any of its faces is. Verifying a claim scores
// the claimed class in full, and does not affect the candidates.
func (c *outcomeCounts) addProbe(ctx context.Context, gallery *pipeline.Gallery, probe photo) error {
	var isCorrect, isLost, isAcceptable bool
	for answer, err := range gallery.Verify(ctx, probe.label, probe.source) {
		if errors.Is(err, pipeline.ErrNotFound) { // the person's first photo could not be enrolled
			return nil
		} else if err != nil {
			return err
		}
		if answer.Claim != nil {
			beatsBest := answer.Claim.Score > answer.Candidates[0].Score
			isCorrect = isCorrect || answer.Candidates[0].Label == probe.label
			isLost, isAcceptable = isLost || beatsBest, isAcceptable || beatsBest && answer.Claim.Confidence >= 0.5
		}
	}
	switch c.total++; {
	case isCorrect:
		c.correct++
	case isAcceptable:
		c.lostAcceptable++
		fallthrough
	case isLost:
		c.lost++
	}
	return nil
}
