package detect

import (
	"bytes"
	"image"
	"math"
	"slices"
	"sync"

	"github.com/sparsight/sparsight/internal/kernel"
	"github.com/sparsight/sparsight/internal/nn"
	"github.com/sparsight/sparsight/pipeline/internal/pose"
)

// view is a scaled and rotated region of an image, as the network receives it.
type view struct {
	// transform maps the view's pixels, counted from its centre, to the image's.
	transform pose.Pose
	size      image.Point // multiples of maxStride
}

const (
	maxStride   = 32
	maxTileSide = 640 // bounds the network's memory
	tileOverlap = 64  // larger faces are found at the next scale
	scaleStep   = 4
	// An overview shows the whole image overviewSide pixels long, with a border. YuNet
	// needs both for a face that fills the image.
	overviewSide, overviewBorder = 96, 16
	neutralChroma                = 128
)

// listViews returns views that cover an image of the given size at finestScale image
// pixels per view pixel and at coarser scales, rotated by quarterTurns.
func listViews(size image.Point, finestScale float64, quarterTurns int) (views []view) {
	roundUp := func(length float64) int { return int(math.Ceil(length/maxStride)) * maxStride }
	appendView := func(x, y, scale float64, width, height int) {
		if quarterTurns%2 != 0 {
			width, height = height, width
		}
		views = append(views, view{pose.Pose{X: x, Y: y, Size: scale, Roll: float64(quarterTurns) * math.Pi / 2}, image.Pt(width, height)})
	}
	splitAxis := func(length float64) (count, side int) {
		count = max(1, int(math.Ceil((length-tileOverlap)/(maxTileSide-tileOverlap))))
		return count, roundUp((length-tileOverlap)/float64(count) + tileOverlap)
	}
	w, h := float64(size.X), float64(size.Y)
	overviewScale := max(w, h) / overviewSide
	appendView(w/2, h/2, overviewScale, roundUp(w/overviewScale+2*overviewBorder-0.5), roundUp(h/overviewScale+2*overviewBorder-0.5))
	for scale := finestScale; scale < overviewScale; scale *= scaleStep {
		columnCount, width := splitAxis(w / scale)
		rowCount, height := splitAxis(h / scale)
		for i := range columnCount * rowCount {
			x, y := i%columnCount*(width-tileOverlap)+width/2, i/columnCount*(height-tileOverlap)+height/2
			appendView(float64(x)*scale, float64(y)*scale, scale, width, height)
		}
	}
	return views
}

func (v view) getFrame() pose.Frame {
	w, h := float64(v.size.X), float64(v.size.Y)
	return pose.Frame{Left: -w / 2, Top: -h / 2, Width: w, Height: h}
}

// A canvas is the memory in which views are rendered.
type canvas struct {
	planes [3]image.Gray // luma, Cb and Cr
	data   []float32
}

var canvasPool = sync.Pool{New: func() any { return new(canvas) }}

// render returns v as a BGR tensor, with zeros outside the image. A dark view is
// amplified. The tensor is valid until the next call.
func (c *canvas) render(v view, pyramids []*pose.Pyramid, imageSize image.Point) nn.Tensor {
	w, h, frame := v.size.X, v.size.Y, v.getFrame()
	for i := range c.planes {
		plane := &c.planes[i]
		*plane = image.Gray{Pix: slices.Grow(plane.Pix[:0], w*h)[:w*h], Stride: w, Rect: image.Rectangle{Max: v.size}}
		if i < len(pyramids) {
			pyramids[i].Sample(plane, v.transform, frame)
		} else {
			copy(plane.Pix, bytes.Repeat([]byte{neutralChroma}, w*h))
		}
	}
	luma, cb, cr := c.planes[0].Pix, c.planes[1].Pix, c.planes[2].Pix
	gain := computeGain(luma)
	c.data = slices.Grow(c.data[:0], 3*w*h)[:3*w*h]
	blue, green, red := c.data[:w*h], c.data[w*h:2*w*h], c.data[2*w*h:]
	for row := range h {
		from, to := v.clipRow(frame.Top+float64(row)+0.5, imageSize)
		start, end := row*w+from, row*w+to
		for _, channel := range [...][]float32{blue, green, red} {
			clear(channel[row*w : start])
			clear(channel[end : (row+1)*w])
		}
		kernel.ConvertYCbCr(red[start:end], green[start:end], blue[start:end], luma[start:end], cb[start:end], cr[start:end], gain)
	}
	return nn.Tensor{Shape: []int{1, 3, h, w}, Data: c.data}
}

// clipRow returns the range of columns that lie inside the image, in the row at offset
// y from the view's centre.
func (v view) clipRow(y float64, imageSize image.Point) (from, to int) {
	half := float64(v.size.X) / 2
	start, end := v.transform.ToPoint(-half, y), v.transform.ToPoint(half, y)
	low, high := float32(0), float32(1) // fractions of the row
	clipAxis := func(start, end float32, length int) {
		// A row parallel to this axis's limits gives infinities, which clip all of it or none.
		enter, exit := (-0.5-start)/(end-start), (float32(length)-0.5-start)/(end-start)
		low, high = max(low, min(enter, exit)), min(high, max(enter, exit))
	}
	clipAxis(start.X, end.X, imageSize.X)
	clipAxis(start.Y, end.Y, imageSize.Y)
	if !(low < high) {
		return 0, 0
	}
	return int(low*float32(v.size.X) + 0.5), int(high*float32(v.size.X) + 0.5)
}

// computeGain returns the factor, from 1 to 8, that brings the 99th percentile of luma to 160.
func computeGain(luma []byte) float32 {
	const targetLevel, maxGain = 160, 8
	var histogram [targetLevel + 1]int // the last bin holds all brighter levels too
	tailCount := len(luma) / 100
	for _, level := range luma {
		if histogram[min(level, targetLevel)]++; level >= targetLevel && histogram[targetLevel] > tailCount {
			break
		}
	}
	level := targetLevel
	for count := histogram[level]; count <= tailCount; count += histogram[level] {
		level--
	}
	return min(targetLevel/float32(level), maxGain)
}
