package pipeline_test

import (
	"archive/zip"
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/image/draw"

	"github.com/sparsight/sparsight/classify"
	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/nn/onnxtest"
	"github.com/sparsight/sparsight/internal/realdata"
	"github.com/sparsight/sparsight/internal/sliceutil"
	"github.com/sparsight/sparsight/pipeline"
	"github.com/sparsight/sparsight/pipeline/decode"
	"github.com/sparsight/sparsight/pipeline/source"
)

type labelledPhoto struct {
	label string
	image image.Image
}

// loadLFWTestHalf returns photos of people on whom no shipped statistic was fitted: three
// of each member to enrol, the members' other photos, and one of each impostor.
func loadLFWTestHalf(t *testing.T, memberCount, impostorCount int) (enrolled source.Source, probes, impostors []labelledPhoto) {
	archive, err := zip.OpenReader(realdata.Path(t, "lfw-dev.zip"))
	must(t, err)
	defer archive.Close()
	directories, err := fs.Glob(archive, "lfw/*")
	must(t, err)
	seenCounts := map[bool]int{}
	for _, directory := range directories {
		names, err := fs.Glob(archive, directory+"/*.jpg")
		must(t, err)
		isMember := len(names) >= 10
		seenCounts[isMember]++
		if seen := seenCounts[isMember]; seen%2 == 1 || isMember && seen > 2*memberCount || !isMember && seen > 2*impostorCount {
			continue
		}
		photos := sliceutil.Map(names, func(name string) labelledPhoto {
			data, err := fs.ReadFile(archive, name)
			must(t, err)
			img, err := decode.Image(data)
			must(t, err)
			return labelledPhoto{path.Base(directory), img}
		})
		if isMember {
			enrolled = source.Join(enrolled, source.Images(photos[0].label, photos[0].image, photos[1].image, photos[2].image))
			probes = append(probes, photos[3:]...)
		} else {
			impostors = append(impostors, photos[0])
		}
	}
	return enrolled, probes, impostors
}

func createPhotoGallery(t *testing.T, path string, options pipeline.Options, enrolled ...source.Source) *pipeline.Gallery {
	options.Models.Directory = realdata.Path(t, "models")
	g, err := pipeline.Create(t.Context(), path, options)
	must(t, err)
	t.Cleanup(func() { g.Close() })
	_, err = g.Enroll(t.Context(), enrolled...)
	must(t, err)
	return g
}

// explainCentralFace returns the explanation of the face at the photo's centre, or a zero one.
func explainCentralFace(t *testing.T, g *pipeline.Gallery, img image.Image) (central pipeline.Explanation) {
	for e, err := range g.Explain(t.Context(), source.Images("", img), pipeline.Query{}) {
		must(t, err)
		if img.Bounds().Size().Div(2).In(e.Answer.Box) {
			central = e
		}
	}
	return central
}

// degradePhoto reduces an LFW face to 55 pixels, and compresses it at JPEG quality 40.
func degradePhoto(t *testing.T, img image.Image) image.Image {
	reduced := image.NewRGBA(image.Rect(0, 0, 148, 148))
	draw.BiLinear.Scale(reduced, reduced.Rect, img, img.Bounds(), draw.Src, nil)
	var file bytes.Buffer
	must(t, jpeg.Encode(&file, reduced, &jpeg.Options{Quality: 40}))
	decoded, err := decode.Image(file.Bytes())
	must(t, err)
	return decoded
}

// coverMouth draws a green rectangle, unlike any occlusion atom's mask, over an LFW face.
func coverMouth(_ *testing.T, img image.Image) image.Image {
	covered := image.NewRGBA(img.Bounds())
	draw.Draw(covered, covered.Rect, img, image.Point{}, draw.Src)
	draw.Draw(covered, image.Rect(88, 132, 162, 182), image.NewUniform(color.RGBA{130, 190, 160, 255}), image.Point{}, draw.Src)
	return covered
}

func TestHybridNamesLFWMembersAndRejectsImpostors(t *testing.T) {
	enrolled, probes, impostors := loadLFWTestHalf(t, 5, 200)
	g := createPhotoGallery(t, filepath.Join(t.TempDir(), "gallery.db"), pipeline.Options{}, enrolled)

	for _, condition := range []struct {
		name             string
		modify           func(*testing.T, image.Image) image.Image
		minNamedFraction float64 // allows for a sample of five people
		expectedAtom     string  // in the name of the nearest atom's view, for most probes
	}{
		{"unmodified", func(_ *testing.T, img image.Image) image.Image { return img }, 0.9, "plain"},
		{"degraded", degradePhoto, 0.88, ""},
		{"covered", coverMouth, 0.8, "mask"},
	} {
		namedCount, atomCount := 0, 0
		for _, probe := range probes {
			e := explainCentralFace(t, g, condition.modify(t, probe.image))
			if e.Answer.Label != probe.label {
				continue
			}
			namedCount++
			if len(e.Groups) != 2 || e.Groups[0].Name != features.EmbeddingOnly || e.Groups[1].Name != features.Patches {
				t.Fatalf("got the groups %+v, expected embedding and patches", e.Groups)
			}
			if difference := e.Groups[0].Score + e.Groups[1].Score - e.Answer.Candidates[0].Score; max(difference, -difference) > 1e-4 {
				t.Fatalf("the groups %+v do not sum to the score %v", e.Groups, e.Answer.Candidates[0].Score)
			}
			if strings.Contains(e.Groups[0].Atoms[0].View, condition.expectedAtom) {
				atomCount++
			}
		}
		t.Logf("%s: named %d of %d, %d by the expected atom", condition.name, namedCount, len(probes), atomCount)
		if float64(namedCount) < condition.minNamedFraction*float64(len(probes)) || 2*atomCount < namedCount {
			t.Errorf("%s: expected at least %g named, and half of those by a %q atom", condition.name, condition.minNamedFraction, condition.expectedAtom)
		}
	}

	confidences := sliceutil.Map(impostors, func(p labelledPhoto) float32 {
		return append(explainCentralFace(t, g, p.image).Answer.Candidates, pipeline.Candidate{})[0].Confidence
	})
	measureRate := func(statedRate float64) float64 {
		threshold := classify.ComputeConfidence(statedRate, classify.DefaultFalseAccept)
		return float64(len(sliceutil.Filter(confidences, func(c float32) bool { return c >= threshold }))) / float64(len(impostors))
	}
	if strict, lenient := measureRate(0.01), measureRate(0.2); strict > 0.02 || lenient < 0.3*0.2 || lenient > 3*0.2 {
		t.Errorf("named %.3f of impostors at a stated rate of 0.01, and %.3f at 0.2", strict, lenient)
	}
}

func TestReplacedFaceModelRecomputesEveryEmbedding(t *testing.T) {
	enrolled, probes, _ := loadLFWTestHalf(t, 3, 0)
	directory := t.TempDir()
	galleryPath, modelPath := filepath.Join(directory, "gallery.db"), filepath.Join(directory, "model.onnx")
	// The random network has MobileFaceNet's output width, so only its hash tells them apart.
	b := onnxtest.NewBuilder(1, 3, 112, 112)
	b.AddOutput("embedding", b.AddNode("Flatten", nil, b.AddNode("Conv", onnxtest.Attributes{"strides": []int{28, 28}}, onnxtest.Input, b.AddRandom(8, 3, 28, 28))))
	must(t, os.WriteFile(modelPath, b.Encode(), 0o600))
	must(t, createPhotoGallery(t, galleryPath, pipeline.Options{FaceModel: modelPath}, enrolled).Close())

	mobileFaceNet, err := os.ReadFile(filepath.Join(realdata.Path(t, "models"), "MobileFaceNet.onnx"))
	must(t, err)
	must(t, os.WriteFile(modelPath, mobileFaceNet, 0o600))
	reopened, err := pipeline.Open(t.Context(), galleryPath, pipeline.Options{Models: pipeline.Models{Directory: realdata.Path(t, "models")}})
	must(t, err)
	defer reopened.Close()
	fresh := createPhotoGallery(t, filepath.Join(directory, "fresh.db"), pipeline.Options{}, enrolled)
	got, expected := explainCentralFace(t, reopened, probes[0].image).Answer, explainCentralFace(t, fresh, probes[0].image).Answer
	if expected.Status != pipeline.Match || !slices.Equal(got.Candidates, expected.Candidates) {
		t.Errorf("got %v, expected a fresh gallery's match %v", got.Candidates, expected.Candidates)
	}
}
