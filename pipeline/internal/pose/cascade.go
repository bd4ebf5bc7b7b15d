package pose

import (
	"cmp"
	_ "embed"
	"encoding/binary"
	"image"
	"math"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
)

// faceCascade is a header and a sequence of trees. A tree holds the tests of its 63
// inner nodes (row and column of two pixels, in 256ths of the window from its
// centre), the scores of its 64 leaves, and the cumulative score that a window must
// exceed to reach the next tree.
//
//go:embed data/facefinder
var faceCascade []byte

const (
	cascadeHeaderBytes = 16
	cascadeTreeCount   = 468
	treeDepth          = 6
	leafCount          = 1 << treeDepth
	treeBytes          = 4 * ((leafCount - 1) + leafCount + 1)
)

const (
	minWindowSize  = 32   // each size is scanned on the level that makes it 32 to 64 pixels
	windowSizeStep = 1.16 // ratio of successive window sizes
	maxOverhang    = 0.2  // fraction of a window that may lie outside the image
	padding        = 32   // pixels, enough for a rotated window that overhangs
)

// scanConfig describes one sliding-window pass of the cascade.
type scanConfig struct {
	minSize   float64   // of a window, in pixels
	stride    float64   // between windows, as a fraction of their size
	rolls     []float64 // the angles to try
	slack     float32   // subtracted from the cascade's thresholds
	treeCount int
}

// window is a position that the cascade has not yet rejected.
type window struct {
	centre int32 // pixel index
	score  float32
}

// scan returns each window that passes the cascade, scored by its margin.
func (p *Pyramid) scan(config scanConfig) (hits []Face) {
	var paddedLevel, padded *image.Gray
	var windows []window
	maxSize := float64(min(p.size().X, p.size().Y)) / (1 - 2*maxOverhang)
	for size := config.minSize; size <= maxSize; size *= windowSizeStep {
		level, scale := p.selectLevel(size / minWindowSize)
		if level != paddedLevel {
			paddedLevel, padded = level, padImage(level)
		}
		for _, roll := range config.rolls {
			windows = appendWindowGrid(windows[:0], padded, size/scale, config.stride)
			for _, w := range config.filterWindows(windows, padded, size/scale, roll) {
				x, y := int(w.centre)%padded.Stride-padding, int(w.centre)/padded.Stride-padding
				hits = append(hits, Face{Pose: Pose{(float64(x) + 0.5) * scale, (float64(y) + 0.5) * scale, size, roll}, Score: float64(w.score)})
			}
		}
	}
	return hits
}

// An aligned face is verified in a window of verifySize pixels, with a border of one.
const verifySize, verifyStride = 48, 50

var loadVerifyTrees = sync.OnceValue(func() []tree {
	trees := make([]tree, cascadeTreeCount)
	for i := range trees {
		trees[i].load(i, verifySize, 0, verifyStride)
	}
	return trees
})

// computeCascadeMargin returns the whole cascade's score at pose, without early rejection,
// minus its threshold. It is above 10 for most bare faces and below -5 for most clutter.
func (p *Pyramid) computeCascadeMargin(pose Pose) float64 {
	const side = float64(verifyStride) / verifySize
	img := image.NewGray(image.Rect(0, 0, verifyStride, verifyStride))
	p.Sample(img, pose, Frame{-side / 2, -side / 2, side, side})
	trees, windows := loadVerifyTrees(), []window{{centre: verifyStride/2*verifyStride + verifyStride/2}}
	for i := range trees {
		trees[i].scoreWindows(windows, img.Pix, 0)
	}
	return float64(windows[0].score - trees[cascadeTreeCount-1].threshold)
}

// padImage surrounds img with a border that repeats its edge.
func padImage(img *image.Gray) *image.Gray {
	w, h := img.Rect.Dx(), img.Rect.Dy()
	padded := image.NewGray(image.Rect(0, 0, w+2*padding, h+2*padding))
	for y := range h + 2*padding {
		src, dst := img.Pix[clamp(y-padding, h-1)*img.Stride:][:w], padded.Pix[y*padded.Stride:]
		copy(dst[padding:], src)
		for x := range padding {
			dst[x], dst[padding+w+x] = src[0], src[w-1]
		}
	}
	return padded
}

func appendWindowGrid(windows []window, padded *image.Gray, size, stride float64) []window {
	inset, spacing := padding+size*(0.5-maxOverhang), max(1, size*stride)
	for y := inset; y < float64(padded.Rect.Dy())-inset; y += spacing {
		for x := inset; x < float64(padded.Rect.Dx())-inset; x += spacing {
			windows = append(windows, window{centre: int32(int(y)*padded.Stride + int(x))})
		}
	}
	return windows
}

// filterWindows keeps the windows that pass every tree, scored by their margins. All
// windows go through one tree before the next, so that its offsets are computed once.
func (c scanConfig) filterWindows(windows []window, padded *image.Gray, size, roll float64) []window {
	var t tree
	for i := 0; i < c.treeCount && len(windows) > 0; i++ {
		t.load(i, size, roll, padded.Stride)
		windows = windows[:t.scoreWindows(windows, padded.Pix, t.threshold-c.slack)]
	}
	for i := range windows {
		windows[i].score -= t.threshold - c.slack
	}
	return windows
}

// tree is one tree of the cascade, with pixel offsets for one window size and roll.
type tree struct {
	tests      [leafCount][2]int32 // the root is node 1, and node n leads to 2n and 2n+1
	leafScores *[4 * leafCount]byte
	threshold  float32
}

// load makes t the cascade's tree at index, for an image with the given row stride.
func (t *tree) load(index int, size, roll float64, stride int) {
	sin, cos := math.Sincos(roll)
	axis := kernel.ToFixedPoint(cos*size/256, sin*size/256)
	toOffset := func(row, column byte) int32 {
		u, v := int(int8(column)), int(int8(row))
		return int32((u*axis.Y+v*axis.X+1<<15)>>16*stride + (u*axis.X-v*axis.Y+1<<15)>>16)
	}
	data := faceCascade[cascadeHeaderBytes+index*treeBytes:][:treeBytes]
	for node := 1; node < leafCount; node++ {
		test := data[4*node-4 : 4*node]
		t.tests[node] = [2]int32{toOffset(test[0], test[1]), toOffset(test[2], test[3])}
	}
	t.leafScores, t.threshold = (*[4 * leafCount]byte)(data[4*(leafCount-1):]), readFloat(data[treeBytes-4:])
}

// scoreWindows adds the tree's score to each window. It moves those above threshold
// to the front, and returns their count.
func (t *tree) scoreWindows(windows []window, pix []byte, threshold float32) (keptCount int) {
	var buffer [256]uint8
	for batch := range slices.Chunk(windows, len(buffer)) {
		nodes := buffer[:len(batch)]
		for i := range nodes {
			nodes[i] = 1
		}
		for range treeDepth {
			t.descend(nodes, batch, pix)
		}
		for i, w := range batch {
			w.score += readFloat(t.leafScores[4*(nodes[i]%leafCount):])
			windows[keptCount] = w
			keptCount += int(toBit(w.score > threshold))
		}
	}
	return keptCount
}

// descend takes each window one level down. The iterations are independent, so the
// CPU overlaps their loads.
func (t *tree) descend(nodes []uint8, windows []window, pix []byte) {
	for i, w := range windows[:len(nodes)] {
		test := &t.tests[nodes[i]%leafCount]
		nodes[i] = 2*nodes[i] + uint8(toBit(pix[w.centre+test[0]] <= pix[w.centre+test[1]]))
	}
}

// toBit compiles without a branch, which would be unpredictable here.
func toBit(b bool) uint {
	if b {
		return 1
	}
	return 0
}

func readFloat(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }

// mergeHits replaces hits whose IoU exceeds minIoU by their weighted mean, with the
// sum of their scores. The highest score comes first.
func mergeHits(hits []Face, minIoU float64) (merged []Face) {
	const maxHits = 1500 // sensor noise in a large photo gives many thousands
	slices.SortStableFunc(hits, compareScores)
	for _, hit := range hits[:min(len(hits), maxHits)] {
		i := slices.IndexFunc(merged, func(f Face) bool { return f.iou(hit.Pose) > minIoU })
		if i < 0 {
			merged = append(merged, hit)
			continue
		}
		f := &merged[i]
		f.Score += hit.Score
		weight := hit.Score / f.Score
		f.X += weight * (hit.X - f.X)
		f.Y += weight * (hit.Y - f.Y)
		f.Size += weight * (hit.Size - f.Size)
		f.Roll += weight * (hit.Roll - f.Roll)
	}
	slices.SortStableFunc(merged, compareScores)
	return merged
}

// compareScores orders faces by descending score.
func compareScores(a, b Face) int { return cmp.Compare(b.Score, a.Score) }

func clamp(v, last int) int { return min(max(v, 0), last) }
