package main

import (
	"errors"
	"fmt"
	"hash/fnv"
	"image"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/disintegration/imaging"

	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline/decode"
)

// dataset is one half of the data. The halves share no probe, no ETH-80 object and no Caltech category.
type dataset struct {
	caltechDirectory, coilDirectory, ethDirectory string
	maxCategoryCount                              int
	isDevelopment                                 bool

	categories  [][]string // the paths of each category's pictures
	backgrounds []string   // for clutter and occluders
}

func (d *dataset) listCategories() error {
	entries, err := os.ReadDir(d.caltechDirectory)
	if err != nil {
		return fmt.Errorf("-caltech: %w", err)
	}
	isInHalf := func(index int) bool { return (index%2 == 0) == d.isDevelopment }
	for i, entry := range entries {
		paths, err := filepath.Glob(filepath.Join(d.caltechDirectory, entry.Name(), "*.jpg"))
		switch {
		case err != nil:
			return err
		case entry.Name() == "BACKGROUND_Google":
			for j, path := range paths {
				if isInHalf(j) {
					d.backgrounds = append(d.backgrounds, path)
				}
			}
		case len(paths) >= categorySampleCount+categoryProbeCount && isInHalf(i):
			d.categories = append(d.categories, paths)
		}
	}
	d.categories = sliceutil.SampleEvenly(d.categories, max(d.maxCategoryCount, 0))
	// The categories of faces show each person many times, and those are not impostors to each other.
	d.categories = slices.DeleteFunc(d.categories, func(paths []string) bool { return strings.HasPrefix(filepath.Base(filepath.Dir(paths[0])), "Faces") })
	if len(d.backgrounds) == 0 || len(d.categories) == 0 {
		return fmt.Errorf("-caltech: %s does not hold Caltech-101's categories", d.caltechDirectory)
	}
	return nil
}

// input is an image of a trial.
type input struct {
	label, condition string
	key              string // identifies the pixels
	render           func() (image.Image, error)
}

// trial is a set of classes. Random subsets of them are enrolled, and the rest are impostors.
type trial struct {
	samples, probes []input
	gallerySizes    []int
}

func newPlainInput(label, path string) input {
	return input{label, conditions[0].name, path, func() (image.Image, error) { return loadImage(path) }}
}

// distortInput returns the input under each condition. cutOut returns the object without its background.
func (d dataset) distortInput(in input, cutOut func(*image.NRGBA) *image.NRGBA) (inputs []input) {
	for _, c := range conditions {
		key := in.key + " " + c.name
		inputs = append(inputs, input{in.label, c.name, key, func() (image.Image, error) {
			hash := fnv.New64()
			hash.Write([]byte(in.label + filepath.Base(key)))
			random := rand.New(rand.NewPCG(hash.Sum64(), 0))
			img, err := in.render()
			if err != nil {
				return nil, err
			}
			background, err := loadImage(d.backgrounds[random.IntN(len(d.backgrounds))])
			if err != nil {
				return nil, err
			}
			_, isGrey := img.(*image.Gray)
			if isGrey {
				background = imaging.Grayscale(background)
			}
			return c.apply(scene{imaging.Clone(img), isGrey, background, cutOut, random}), nil
		}})
	}
	return inputs
}

// newCOILTrial enrols a view every 60 degrees. Views are numbered in steps of 5 degrees.
func (d dataset) newCOILTrial() trial {
	t, probeViews := trial{gallerySizes: []int{1, 10}}, []int{1, 9, 15, 19, 29, 35, 41, 45, 55, 67}
	if d.isDevelopment {
		probeViews = []int{2, 6, 16, 22, 30, 34, 44, 52, 62, 68}
	}
	for object := 1; object <= 20; object++ {
		newView := func(view int) input {
			return newPlainInput(fmt.Sprint(object), filepath.Join(d.coilDirectory, fmt.Sprintf("obj%d__%d.png", object, view)))
		}
		for view := 0; view < 72; view += 12 {
			t.samples = append(t.samples, newView(view))
		}
		for _, view := range probeViews {
			t.probes = append(t.probes, d.distortInput(newView(view), removeBlackBackground)...)
		}
	}
	return t
}

// newETHTrial enrols six level views of five objects of each kind, cropped as closely as COIL's.
// The apples, pears and tomatoes are left out, since most cannot be told apart by eye.
func (d dataset) newETHTrial() trial {
	t := trial{gallerySizes: []int{1, 10}}
	for _, kind := range []string{"car", "cow", "cup", "dog", "horse"} {
		objects := []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}
		if kind == "car" {
			objects = []int{1, 2, 3, 11, 5, 6, 7, 9, 12, 14}
		}
		if !d.isDevelopment {
			objects = objects[5:]
		}
		for _, object := range objects[:5] {
			label := fmt.Sprint(kind, object)
			for _, degrees := range []int{0, 68, 112, 180, 248, 292} {
				sample, _ := d.newETHInput(label, degrees)
				t.samples = append(t.samples, sample)
			}
			for _, degrees := range []int{22, 90, 202, 315} {
				t.probes = append(t.probes, d.distortInput(d.newETHInput(label, degrees))...)
			}
		}
	}
	return t
}

// newETHInput returns a view, and the function that removes its background once it is rendered.
func (d dataset) newETHInput(label string, degrees int) (input, func(*image.NRGBA) *image.NRGBA) {
	name := fmt.Sprintf("%s-090-%03d", label, degrees)
	loadMask := sync.OnceValues(func() (image.Image, error) {
		return loadImage(filepath.Join(d.ethDirectory, label, "maps", name+"-map.png"))
	})
	render := func() (image.Image, error) {
		img, imageErr := loadImage(filepath.Join(d.ethDirectory, label, name+".png"))
		mask, maskErr := loadMask()
		if err := errors.Join(imageErr, maskErr); err != nil {
			return nil, err
		}
		return imaging.Crop(img, findSquare(mask)), nil
	}
	return input{label, conditions[0].name, name, render}, func(object *image.NRGBA) *image.NRGBA {
		mask, _ := loadMask() // render has reported any error
		return applyMask(object, imaging.Crop(mask, findSquare(mask)))
	}
}

const categorySampleCount, categoryProbeCount = 5, 3

// newCategoryTrial enrols some pictures of each category, and probes with others.
func (d dataset) newCategoryTrial() trial {
	t := trial{gallerySizes: []int{1, 10}}
	for label, paths := range d.categories {
		for _, path := range paths[:categorySampleCount] {
			t.samples = append(t.samples, newPlainInput(fmt.Sprint(label), path))
		}
		for _, path := range paths[categorySampleCount:][:categoryProbeCount] {
			t.probes = append(t.probes, newPlainInput(fmt.Sprint(label), path))
		}
	}
	return t
}

// newPictureTrial takes each sample of the category trial as a colour object of its own,
// so that each has lookalikes. One in each category is probed, seen from another angle.
func (d dataset) newPictureTrial() trial {
	t := trial{gallerySizes: []int{1, 10, 100, 200}}
	for i, sample := range d.newCategoryTrial().samples {
		sample.label = fmt.Sprint(i)
		if t.samples = append(t.samples, sample); i%categorySampleCount == 0 {
			tilted := input{label: sample.label, key: sample.key + " tilted", render: func() (image.Image, error) {
				img, err := sample.render()
				if err != nil {
					return nil, err
				}
				return simulateViewpoint(img), nil
			}}
			t.probes = append(t.probes, d.distortInput(tilted, shrinkToEllipse)...)
		}
	}
	return t
}

// loadImage decodes a file, and reduces it as a gallery of objects does.
func loadImage(path string) (image.Image, error) {
	const maxSide = 256
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	img, err := decode.Image(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if size := img.Bounds().Size(); max(size.X, size.Y) > maxSide {
		img = imaging.Fit(img, maxSide, maxSide, imaging.Linear)
	}
	return img, nil
}
