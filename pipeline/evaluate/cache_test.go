package evaluate

import (
	"context"
	"image"
	"sync/atomic"
	"testing"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
)

var extractionCount atomic.Int64

type countingExtractor struct{ features.Extractor }

func (x countingExtractor) Extract(ctx context.Context, dst matrix.Matrix, crops []features.Crop) error {
	extractionCount.Add(int64(len(crops)))
	return x.Extractor.Extract(ctx, dst, crops)
}

func init() {
	features.Register(features.Kind{Name: "counted", NewExtractor: func(features.Options) (features.Extractor, error) {
		set, err := features.New(features.Options{Kind: features.Pixels, Dims: 64})
		if err != nil {
			return nil, err
		}
		return countingExtractor{set.Extractors[0]}, nil
	}})
}

func TestEachImageIsExtractedOnce(t *testing.T) {
	extractionCount.Store(0)
	options := Options{Methods: []string{"src", "crc"}, Features: []string{"counted"}, Crop: "none", Sweep: Sweep{Lambda: []float64{0.001, 0.01}}, Tune: true}
	mustRun(t, writeDataset(t, 3, 4, drawFace), Protocol{PerClass: []int{2, 3}, Splits: 2}, options)
	if count := extractionCount.Load(); count != 12 {
		t.Errorf("%d extractions of 12 images", count)
	}
}

type countingDetector struct{ count *int }

func (d countingDetector) Detect(_ context.Context, img image.Image, _ detect.Options) ([]detect.Detection, error) {
	*d.count++
	return []detect.Detection{{Box: img.Bounds()}}, nil
}

func TestDetectionsAreCachedByPixelsAndOptions(t *testing.T) {
	count := 0
	detector := cachingDetector{countingDetector{&count}, newStageCache(), ""}
	for i, call := range []struct{ shot, minFaceSize, expectedCount int }{{1, 0, 1}, {1, 0, 1}, {2, 0, 2}, {1, 30, 3}} {
		detections, err := detector.Detect(t.Context(), drawFace(1, call.shot), detect.Options{MinFaceSize: call.minFaceSize})
		if err != nil || len(detections) != 1 || count != call.expectedCount {
			t.Errorf("call %d: %v, %v after %d runs, expected %d runs", i, detections, err, count, call.expectedCount)
		}
	}
}
