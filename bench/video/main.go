// Command video measures tracking and pooling on a clip composed from LFW photos.
//
//	go run ./bench/video lfw-dev.zip
//
// People with 10 or more photos are enrolled from 3, and the others are impostors.
// By default a visit shows one photo, degraded afresh in every frame. Visits follow each
// other in the same position with no gap, so only appearance separates them.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"image"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/source"
)

const enrolledPhotoCount, minMemberPhotoCount = 3, 10

var (
	half            = flag.Uint("half", 1, "use this half of the people: 0 was used for development, and 1 is reported")
	visitsPerMember = flag.Int("visits", 2, "visits of each enrolled person")
	impostorCount   = flag.Int("impostors", 150, "visits of people who are not enrolled")
	frameCount      = flag.Int("frames", 8, "frames in a visit")
	photosPerVisit  = flag.Int("photos", 1, "photos of the person that a visit shows in turn, if there are so many")
	faceWidth       = flag.Float64("face", 32, "width of a face in pixels")
	frameWidth      = flag.Int("width", 128, "width of a 4:3 frame in pixels")
	blur            = flag.Float64("blur", 0.9, "mean standard deviation of the blur, in pixels")
	noise           = flag.Float64("noise", 8, "standard deviation of the sensor noise, in levels of 255")
	clipPath        = flag.String("clip", "", "also write the clip to this MJPEG `file`")
	fitPath         = flag.String("fit", "", "only write the frames' mean embedding to this `file`")
)

// A visit is some photos of one person, and a label that is empty for an impostor.
type visit struct {
	photos []source.Item
	label  string
}

func main() {
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: video [flags] LFW")
	}
	if err := run(context.Background(), flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, lfw string) error {
	directory, err := os.MkdirTemp("", "sparsight-video-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory)
	gallery, err := pipeline.Create(ctx, filepath.Join(directory, "gallery.db"), pipeline.Options{})
	if err != nil {
		return err
	}
	defer gallery.Close()
	clip, visits, err := prepareClip(ctx, gallery, lfw)
	if err == nil && *clipPath != "" {
		err = os.WriteFile(*clipPath, clip, 0o600)
	}
	if err != nil {
		return err
	}
	frames, err := classifyClip(ctx, gallery, clip, len(visits), pipeline.Query{PerFrame: true})
	if err != nil {
		return err
	}
	if *fitPath != "" {
		return writeMeanEmbedding(ctx, *fitPath, frames)
	}
	start := time.Now()
	tracks, err := classifyClip(ctx, gallery, clip, len(visits), pipeline.Query{})
	if err != nil {
		return err
	}
	fmt.Printf("%.1f frames a second\n", float64(len(visits)**frameCount)/time.Since(start).Seconds())
	printTracking(visits, tracks)
	fmt.Println("pooled:                       ", computeRates(visits, tracks))
	fmt.Println("frame with the best detection:", computeRates(visits, selectBestFrames(frames, getDetectionConfidence)))
	fmt.Println("frame with the best score:    ", computeRates(visits, selectBestFrames(frames, getMatchConfidence)))
	return nil
}

// prepareClip enrols the members in gallery, and returns a clip of the visits.
func prepareClip(ctx context.Context, gallery *pipeline.Gallery, lfw string) (clip []byte, visits []visit, err error) {
	listing, err := source.Open(lfw, source.Options{}).List(ctx, source.Labelled)
	if err != nil {
		return nil, nil, err
	}
	defer listing.Close()
	enrolment, visits, err := planVisits(ctx, listing.Items)
	if err != nil {
		return nil, nil, err
	}
	report, err := gallery.Enroll(ctx, enrolment)
	if err != nil {
		return nil, nil, err
	}
	fmt.Printf("%d people enrolled with %s features; %d visits of %d frames\n", report.Classes, report.FeatureConfig.Features, len(visits), *frameCount)
	clip, err = composeClip(ctx, visits)
	return clip, visits, err
}

// planVisits divides the selected half's photos into an enrolment and shuffled visits.
func planVisits(ctx context.Context, items []source.Item) (enrolment source.Source, visits []visit, err error) {
	photos := map[string][]source.Item{}
	var people []string
	for _, item := range items {
		if uint(crc32.ChecksumIEEE([]byte(item.Label))%2) == *half {
			if photos[item.Label] == nil {
				people = append(people, item.Label)
			}
			photos[item.Label] = append(photos[item.Label], item)
		}
	}
	impostorsLeft := *impostorCount
	for _, person := range people {
		own := photos[person]
		if len(own) < minMemberPhotoCount {
			if impostorsLeft--; impostorsLeft >= 0 {
				visits = append(visits, visit{photos: own[:min(*photosPerVisit, len(own))]})
			}
			continue
		}
		for _, photo := range own[:enrolledPhotoCount] {
			err = errors.Join(err, photo.WithData(ctx, func(data []byte) error {
				enrolment = source.Join(enrolment, source.Bytes(photo.Name, person, data))
				return nil
			}))
		}
		unseen := slices.Collect(slices.Chunk(own[enrolledPhotoCount:], *photosPerVisit))
		for _, shown := range unseen[:min(*visitsPerMember, len(unseen))] {
			visits = append(visits, visit{shown, person})
		}
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(visits), func(i, j int) { visits[i], visits[j] = visits[j], visits[i] })
	return enrolment, visits, err
}

// classifyClip returns, for each visit, the answers that start or end in it. A track may resume
// when its person returns, so one that spans a visit counts there only if no other does.
// It omits the bystanders that some photos show beside the central face.
func classifyClip(ctx context.Context, gallery *pipeline.Gallery, clip []byte, visitCount int, q pipeline.Query) ([][]pipeline.Answer, error) {
	answers, spanning := make([][]pipeline.Answer, visitCount), make([][]pipeline.Answer, visitCount)
	centre := image.Pt(*frameWidth/2, *frameWidth*3/8)
	for answer, err := range gallery.ClassifyAll(ctx, source.Open("-", source.Options{Stdin: bytes.NewReader(clip)}), q) {
		if err = errors.Join(err, answer.Err); err != nil {
			return nil, err
		}
		if !centre.In(answer.Box) {
			continue
		}
		first, last := answer.Video.FirstFrame / *frameCount, answer.Video.LastFrame / *frameCount
		for i := first; i <= last; i++ {
			if i == first || i == last {
				answers[i] = append(answers[i], answer)
			} else {
				spanning[i] = append(spanning[i], answer)
			}
		}
	}
	for i := range answers {
		if answers[i] == nil {
			answers[i] = spanning[i]
		}
	}
	return answers, nil
}
