// Command scenes pastes aligned face crops into pictures that show no face, to
// measure how well covered faces are found and named in photos.
//
//	go run ./bench/scenes -out scenes -match '-(0[1-489]|1[0-3])\.bmp$' AR backgrounds...
//
// Each crop becomes one 640x480 JPEG of the same stem, 120 to 300 pixels high
// and tilted by up to 10 degrees. placements.txt says where each one went.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"image"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/disintegration/imaging"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

const (
	width, height     = 640, 480
	shortest, tallest = 120, 300
	maxTilt           = 10 * math.Pi / 180
)

func main() {
	out := flag.String("out", "scenes", "the `directory` to write")
	match := flag.String("match", `\.bmp$`, "use the crops whose names match this `pattern`")
	seed := flag.Uint64("seed", 1, "the seed of the placements")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() < 2 {
		log.Fatal("usage: scenes [flags] CROPS BACKGROUNDS...")
	}
	if err := run(*out, *match, *seed, flag.Arg(0), flag.Args()[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(out, match string, seed uint64, cropDir string, backgroundDirs []string) error {
	crops, errCrops := list(match, cropDir)
	backgrounds, errBackgrounds := list(`(?i)\.(jpe?g|png)$`, backgroundDirs...)
	if err := errors.Join(errCrops, errBackgrounds); err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	placements := bytes.NewBufferString("# name x y height tilt\n")
	for _, path := range crops {
		stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		// Seeding by name keeps a scene the same whichever others are made.
		name := fnv.New64a()
		name.Write([]byte(stem))
		rng := rand.New(rand.NewPCG(seed, name.Sum64()))
		crop, errCrop := imaging.Open(path)
		background, errBackground := imaging.Open(backgrounds[rng.IntN(len(backgrounds))])
		if err := errors.Join(errCrop, errBackground); err != nil {
			return fmt.Errorf("%s: %w", stem, err)
		}
		scene := imaging.Fill(background, width, height, imaging.Center, imaging.Linear)
		at := place(rng)
		at.paste(scene, crop)
		fmt.Fprintf(placements, "%s %.1f %.1f %.1f %.4f\n", stem, at.x, at.y, at.height, at.tilt)
		if err := imaging.Save(scene, filepath.Join(out, stem+".jpg"), imaging.JPEGQuality(90)); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(out, "placements.txt"), placements.Bytes(), 0o644)
}

// list returns the files in dirs whose names match.
func list(match string, dirs ...string) (paths []string, err error) {
	pattern, err := regexp.Compile(match)
	if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if pattern.MatchString(entry.Name()) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("no file in %s matches %s", strings.Join(dirs, ", "), match)
	}
	return paths, nil
}

// placement is the centre, height and tilt of a pasted crop.
type placement struct{ x, y, height, tilt float64 }

func place(rng *rand.Rand) placement {
	between := func(low, high float64) float64 { return low + (high-low)*rng.Float64() }
	h := between(shortest, tallest)
	return placement{between(0.5*h, width-0.5*h), between(0.6*h, height-0.6*h), h, between(-maxTilt, maxTilt)}
}

func (p placement) paste(scene draw.Image, crop image.Image) {
	w, h := float64(crop.Bounds().Dx()), float64(crop.Bounds().Dy())
	sin, cos := math.Sincos(p.tilt)
	sin, cos = sin*p.height/h, cos*p.height/h
	draw.BiLinear.Transform(scene, f64.Aff3{
		cos, -sin, p.x - (cos*w-sin*h)/2,
		sin, cos, p.y - (sin*w+cos*h)/2,
	}, crop, crop.Bounds(), draw.Over, nil)
}
