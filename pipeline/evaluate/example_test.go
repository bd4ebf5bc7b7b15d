package evaluate_test

import (
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"log"
	"os"
	"path/filepath"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/learners"
	"github.com/sparsight/sparsight/learners/sparse"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/evaluate"
	"github.com/sparsight/sparsight/pipeline/source"
)

// profileExtractor sums the red channel in each of 8 horizontal bands.
type profileExtractor struct{}

func (profileExtractor) Group() features.Group {
	return features.Group{Name: "profile", Version: "1", BlockCount: 1, BlockDims: 8, Weight: 1}
}

func (profileExtractor) Extract(_ context.Context, dst matrix.Matrix, crops []features.Crop) error {
	dst.Clear()
	for i, crop := range crops {
		window := crop.Window
		for y := range window.Dy() {
			for x := range window.Dx() {
				red, _, _, _ := crop.Image.At(window.Min.X+x, window.Min.Y+y).RGBA()
				dst.Row(i)[y*dst.Cols/window.Dy()] += float32(red) / 0xffff
			}
		}
	}
	return nil
}

// meanLearner learns one atom for each class: the direction of its mean.
type meanLearner struct{}

func (meanLearner) Learn(_ context.Context, samples matrix.Matrix, labels []int) (*learners.Dictionary, error) {
	members := learners.Members(samples.Rows, labels)
	d := &learners.Dictionary{Atoms: matrix.New(len(members), samples.Cols)}
	for class, rows := range members {
		d.Labels = append(d.Labels, class)
		for _, row := range rows {
			for j, v := range samples.Row(row) {
				d.Atoms.Row(class)[j] += v
			}
		}
	}
	return d, nil
}

// correlationCoder codes a signal by its inner product with each atom.
type correlationCoder struct{ atoms matrix.Matrix }

func (correlationCoder) Over(atoms matrix.Matrix) (sparse.Encoder, error) {
	return correlationCoder{atoms}, nil
}

func (c correlationCoder) Encode(_ context.Context, signals matrix.Matrix) (matrix.Matrix, error) {
	codes := matrix.New(signals.Rows, c.atoms.Rows)
	for i := range signals.Rows {
		for j := range c.atoms.Rows {
			for k, v := range signals.Row(i) {
				codes.Row(i)[j] += v * c.atoms.At(j, k)
			}
		}
	}
	return codes, nil
}

func init() {
	features.Register(features.Kind{
		Name:         "profile",
		NewExtractor: func(features.Options) (features.Extractor, error) { return profileExtractor{}, nil },
	})
	classify.Register(classify.Method{
		Name:       "nearest-mean",
		NewLearner: func(classify.Settings) learners.Learner { return meanLearner{} },
		NewCoder:   func(classify.Settings) sparse.Coder { return correlationCoder{} },
	})
}

// A program registers its own extractor, learner and coder, compares them with a
// built-in method, and uses them in a gallery.
func Example_register() {
	ctx, directory := context.Background(), must(os.MkdirTemp("", "sparsight"))
	defer os.RemoveAll(directory)
	images := filepath.Join(directory, "images")
	writeStripes(images)

	options := evaluate.Options{Methods: []string{"nearest-mean", "src"}, Features: []string{"profile"}, Crop: "none"}
	for _, r := range must(evaluate.Run(ctx, images, evaluate.Protocol{Folds: 2}, options)).Results {
		fmt.Println(r.Method, "on", r.Features, r.Accuracy)
	}

	gallery := must(pipeline.Create(ctx, filepath.Join(directory, "stripes.db"), pipeline.Options{Features: "profile", Crop: "none"}))
	defer gallery.Close()
	must(gallery.Enroll(ctx, source.Dir(images)))
	must(gallery.Train(ctx, classify.Settings{Method: "nearest-mean"}))
	answer := must(gallery.Classify(ctx, drawStripe(24, 30)))[0]
	fmt.Println(answer.Status, answer.Label)
	// Output:
	// nearest-mean on profile 1
	// src on profile 1
	// match middle
}

// drawStripe returns a black image with a white stripe at row top.
func drawStripe(top, width int) image.Image {
	img := image.NewGray(image.Rect(0, 0, 64, 64))
	draw.Draw(img, image.Rect(8, top, 8+width, top+12), image.NewUniform(color.White), image.Point{}, draw.Src)
	return img
}

// writeStripes writes four images for each of three labels.
func writeStripes(directory string) {
	for label, top := range map[string]int{"top": 4, "middle": 24, "bottom": 44} {
		check(os.MkdirAll(filepath.Join(directory, label), 0o700))
		for i := range 4 {
			file := must(os.Create(filepath.Join(directory, label, fmt.Sprint(i, ".png"))))
			check(png.Encode(file, drawStripe(top+i%2, 20+8*i)))
			check(file.Close())
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
