package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"image"
	"image/jpeg"
	"iter"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/internal/parallel"
	"github.com/sparsight/sparsight/internal/usererror"
	"github.com/sparsight/sparsight/pipeline/internal/align"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
	"github.com/sparsight/sparsight/pipeline/internal/recognize"
	"github.com/sparsight/sparsight/pipeline/source"
)

// FaceOptions configure an [Analyzer]. The zero value selects the defaults.
type FaceOptions struct {
	Models Models
	// BuiltIn selects the detector that needs no network. Comparing and clustering
	// always use the networks.
	BuiltIn bool
	// KeepCrops sets [Face.Crop] in detection and clustering.
	KeepCrops bool

	Progress  func(Progress)     // as in [Options]
	Skipped   func(files int)    // as in [Options]
	VideoDone func(VideoSummary) // as in [Options]
}

// Analyzer detects, compares and clusters faces without a gallery. It loads each network
// once, on first use, and is safe for concurrent use.
type Analyzer struct {
	options         FaceOptions
	yunet           detect.Detector
	getPreprocessor func() (*recognize.Preprocessor, error)
}

// NewAnalyzer returns an analyzer. It loads no network.
func NewAnalyzer(options FaceOptions) *Analyzer {
	return &Analyzer{options, detect.NewYuNet(options.Models), sync.OnceValues(func() (*recognize.Preprocessor, error) {
		return recognize.NewPreprocessor(FeatureConfig{Features: features.EmbeddingOnly, Framing: Photos}, options.Models)
	})}
}

// Face is a detected face, or else an input that has none.
type Face struct {
	Path   string
	Index  int    // of the input in its source
	Status Status // empty for a face; otherwise NoFace or Failed
	Err    error  // why the status is Failed

	Frame      *int // the index of its frame in a video; nil in a still image
	Box        image.Rectangle
	Landmarks  features.Landmarks
	Confidence float32 // the detector's, from 0 to 1
	// Cluster is set by clustering. Clusters are numbered from 1 by descending size, and a
	// face that joins no other has 0.
	Cluster int
	// Crop is a JPEG file of the upright face, which a gallery of photos can enrol. It is
	// nil without [FaceOptions.KeepCrops].
	Crop []byte

	embedding []float32 // set only in a result of clustering
}

// MarshalJSON returns the line that the commands and the server print.
func (f Face) MarshalJSON() ([]byte, error) {
	line := struct {
		Path       string             `json:"path"`
		Status     Status             `json:"status,omitempty"`
		Box        recognize.Box      `json:"box,omitzero"`
		Landmarks  features.Landmarks `json:"landmarks,omitzero"`
		Confidence float32            `json:"confidence,omitzero"`
		Cluster    **int              `json:"cluster,omitempty"` // absent, null or a number
		Error      string             `json:"error,omitempty"`
		Frame      *int               `json:"frame,omitempty"`
	}{Path: f.Path, Frame: f.Frame, Status: f.Status, Box: recognize.NewBox(f.Box)}
	switch {
	case f.Cluster > 0:
		line.Cluster = new(&f.Cluster)
	case f.embedding != nil:
		line.Cluster = new(*int)
	default:
		line.Landmarks, line.Confidence = f.Landmarks, f.Confidence
	}
	if f.Err != nil {
		line.Error = f.Err.Error()
	}
	return json.Marshal(line)
}

// Detect is [Analyzer.Detect] on a new analyzer.
func Detect(ctx context.Context, src source.Source, q Query, options FaceOptions) iter.Seq2[Face, error] {
	return NewAnalyzer(options).Detect(ctx, src, q)
}

// Detect yields the faces of each input in order, from left to right. An input with no
// face, or an unusable one, yields one Face with a status. An error ends the stream. Of
// q, only MinFaceSize applies. A video yields the faces of every frame.
func (a *Analyzer) Detect(ctx context.Context, src source.Source, q Query) iter.Seq2[Face, error] {
	detector := a.yunet
	if a.options.BuiltIn {
		detector = detect.NewCascade()
	}
	return a.streamFaces(ctx, src, q, detector, nil)
}

// embedFunc returns the embedding of the face at d.
type embedFunc func(img image.Image, d detect.Detection) ([]float32, error)

// streamFaces implements [Analyzer.Detect] on all cores, and passes each face to embed.
// It reads video only if embed is nil, since frames would swamp a clustering.
func (a *Analyzer) streamFaces(ctx context.Context, src source.Source, q Query, detector detect.Detector, embed embedFunc) iter.Seq2[Face, error] {
	return func(yield func(Face, error) bool) {
		listing, err := a.listSource(ctx, src, q)
		if err != nil {
			yield(Face{}, err)
			return
		}
		defer listing.Close()
		type result struct {
			faces []Face
			err   error // ends the stream
		}
		index := 0
		for r := range parallel.Map(slices.Values(listing.Items), func(item source.Item) (r result) {
			if err := withImage(ctx, item, func(img image.Image) {
				r.faces, r.err = a.findFaces(ctx, img, detect.Options{MinFaceSize: q.MinFaceSize}, detector, embed)
			}); err != nil {
				r.faces = []Face{{Status: Failed, Err: err}}
			}
			return r
		}) {
			if err := cmp.Or(ctx.Err(), r.err); err != nil {
				yield(Face{}, err)
				return
			}
			item := listing.Items[index]
			use := func(face Face) bool {
				face.Path, face.Index = item.Name, index
				return yield(face, nil)
			}
			if item.IsVideo() && embed == nil {
				if err := a.detectInVideo(ctx, item, q, detector, use); err != nil {
					if !errors.Is(err, errStopped) {
						yield(Face{}, err)
					}
					return
				}
			} else if slices.ContainsFunc(r.faces, func(face Face) bool { return !use(face) }) {
				return
			}
			if index++; a.options.Progress != nil {
				a.options.Progress(Progress{"finding faces", index, len(listing.Items)})
			}
		}
	}
}

var errNotAnImage = errors.New("it is a feature vector, and faces are found only in images")

// listSource validates q, and lists src, which must hold no vector.
func (a *Analyzer) listSource(ctx context.Context, src source.Source, q Query) (*source.Listing, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	listing, err := src.List(ctx, source.Unlabelled)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(listing.Items, func(item source.Item) bool { return item.Vector != nil }); i >= 0 {
		listing.Close()
		return nil, usererror.Usagef("%w", &InputError{listing.Items[i].Name, errNotAnImage})
	}
	if listing.Skipped > 0 && a.options.Skipped != nil {
		a.options.Skipped(listing.Skipped)
	}
	return listing, nil
}

// withImage calls use with item's image, or returns the reason why it has none.
func withImage(ctx context.Context, item source.Item, use func(image.Image)) error {
	return item.WithImage(ctx, func(img image.Image) error {
		use(img)
		return nil
	})
}

// findFaces returns the faces of img from left to right, or one with the status NoFace.
func (a *Analyzer) findFaces(ctx context.Context, img image.Image, options detect.Options, detector detect.Detector, embed embedFunc) ([]Face, error) {
	detections, err := detector.Detect(ctx, img, options)
	if len(detections) == 0 {
		return []Face{{Status: NoFace}}, err
	}
	slices.SortStableFunc(detections, func(a, b detect.Detection) int { return cmp.Compare(a.Box.Min.X, b.Box.Min.X) })
	faces := make([]Face, len(detections))
	for i, d := range detections {
		faces[i] = newFace(d)
		if embed != nil {
			if faces[i].embedding, err = embed(img, d); err != nil {
				return nil, err
			}
		}
		if a.options.KeepCrops {
			var file bytes.Buffer
			if err := jpeg.Encode(&file, align.CropLoosely(img, d), &jpeg.Options{Quality: 90}); err != nil {
				return nil, err
			}
			faces[i].Crop = bytes.Clone(file.Bytes()) // drops the buffer's spare capacity
		}
	}
	return faces, nil
}

func newFace(d detect.Detection) Face {
	return Face{Box: d.Box, Landmarks: d.Landmarks, Confidence: d.Confidence}
}
