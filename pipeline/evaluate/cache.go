package evaluate

import (
	"context"
	"image"
	"slices"
	"sync"
	"time"

	"github.com/sparsight/sparsight/features"
	"github.com/sparsight/sparsight/matrix"
	"github.com/sparsight/sparsight/pipeline/internal/detect"
)

// maxCachedViewBytes holds the embeddings of tens of thousands of images.
const maxCachedViewBytes = 256 << 20

// stageCache memoizes detectors and extractors by the pixels that they are given, so that a
// network sees an image once, whether it is a sample or a probe and in however many jobs.
type stageCache struct {
	mu         sync.Mutex
	detections map[detectionKey]cached[[]detect.Detection]
	views      map[viewKey]cached[matrix.Matrix]
	viewBytes  int
	timeSaved  time.Duration // what the hits would have cost
}

type cached[T any] struct {
	value T
	cost  time.Duration
}

type detectionKey struct {
	features string // the kind, which selects the detector
	image    digest
	options  detect.Options
}

type viewKey struct {
	group, version string
	image          digest
	crop           features.Crop // without its Image
}

func newStageCache() *stageCache {
	return &stageCache{detections: map[detectionKey]cached[[]detect.Detection]{}, views: map[viewKey]cached[matrix.Matrix]{}}
}

func (c *stageCache) getTimeSaved() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.timeSaved
}

type cachingDetector struct {
	detect.Detector
	cache    *stageCache
	features string
}

func (d cachingDetector) Detect(ctx context.Context, img image.Image, options detect.Options) ([]detect.Detection, error) {
	c, key := d.cache, detectionKey{d.features, computeDigest(img), options}
	c.mu.Lock()
	hit, ok := c.detections[key]
	c.timeSaved += hit.cost
	c.mu.Unlock()
	if ok {
		return slices.Clone(hit.value), nil
	}
	start := time.Now()
	detections, err := d.Detector.Detect(ctx, img, options)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.detections[key] = cached[[]detect.Detection]{slices.Clone(detections), time.Since(start)}
	}
	return detections, err
}

type cachingExtractor struct {
	features.Extractor
	cache *stageCache
}

// wrapExtractor leaves a group with shifted views uncached: those are large and cheap.
func (c *stageCache) wrapExtractor(extractor features.Extractor) features.Extractor {
	if extractor.Group().Shifts.WideViewCount() > 1 {
		return extractor
	}
	return cachingExtractor{extractor, c}
}

func (x cachingExtractor) Extract(ctx context.Context, dst matrix.Matrix, crops []features.Crop) error {
	for i, crop := range crops {
		viewCount := dst.Rows / len(crops)
		if err := x.extractCrop(ctx, dst.RowRange(i*viewCount, (i+1)*viewCount), crop); err != nil {
			return err
		}
	}
	return nil
}

func (x cachingExtractor) extractCrop(ctx context.Context, dst matrix.Matrix, crop features.Crop) error {
	c, group := x.cache, x.Group()
	key := viewKey{group.Name, group.Version, computeDigest(crop.Image), crop}
	key.crop.Image = nil
	c.mu.Lock()
	hit := c.views[key]
	if hit.value.Rows >= dst.Rows { // a probe's view is the first of a sample's
		defer c.mu.Unlock()
		dst.Copy(hit.value.RowRange(0, dst.Rows))
		c.timeSaved += hit.cost * time.Duration(dst.Rows) / time.Duration(hit.value.Rows)
		return nil
	}
	c.mu.Unlock()
	start := time.Now()
	if err := x.Extractor.Extract(ctx, dst, []features.Crop{crop}); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if size := 4 * (dst.Rows - hit.value.Rows) * dst.Cols; c.viewBytes+size <= maxCachedViewBytes {
		c.views[key] = cached[matrix.Matrix]{dst.Clone(), time.Since(start)}
		c.viewBytes += size
	}
	return nil
}
